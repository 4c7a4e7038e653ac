"""The tool hooks, around the tool itself: no callback comes between the verdict and the call."""

from __future__ import annotations

import dataclasses
from contextlib import nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any

from google.adk.code_executors.code_execution_utils import CodeExecutionResult
from google.adk.tools.function_tool import FunctionTool

from acs_harness.adapter import (
    NEUTRAL_SENTENCE,
    Function,
    MethodCall,
    Run,
    ToolOutcome,
    call_tool,
    current_run,
    guard_around,
    run_async,
    run_sync,
    setting,
    to_json,
    with_edits,
)
from acs_harness_google_adk.patches import FRAMEWORK, PATCHES, defined_by
from acs_harness_google_adk.pauses import pausing_of, request_confirmation
from acs_harness_google_adk.tool_copies import Copies

# The call that is running, so that a tool which hands it unchanged to an inner tool is judged once.
_RUNNING: ContextVar[tuple[object, str, Any] | None] = ContextVar("acs_harness_adk_tool", default=None)
_MCP_TIMEOUTS = ("timed out", "timeout")
_TOOL = "google.adk.tools.base_tool:BaseTool"
_PAUSE = PATCHES.read("google.adk.workflow._errors:NodeInterruptedError", why="Tells a pause from a failure")
PATCHES.read(f"{_TOOL}._get_declaration", why="Shows arguments in the types that the tool will get")


def _agents_run() -> Run | None:
    return current_run() if guard_around(FRAMEWORK) else None


@PATCHES.gate(
    f"{_TOOL}.run_async(args, tool_context)",
    why="The tool hooks, below every callback",
    position="lookup",
    # The first one's call is the final response. The second does nothing: its task is dispatched apart.
    skip=lambda _, definition: defined_by(definition) in ("SetModelResponseTool", "_TaskAgentTool"),
)
async def _run_tool(method: MethodCall) -> Any:
    tool, context, arguments = method.instance, method["tool_context"], method["args"] or {}
    run, running = _agents_run(), _RUNNING.get()
    if run is None or (running and running[0] is context and running[1:] == (tool.name, to_json(arguments))):
        return await method()
    results = []

    async def execute(approved: dict[str, Any]) -> Any:
        with setting(_RUNNING, (context, tool.name, to_json(approved))):
            results.append(await method.changed({"args": approved})())
        return results[0]

    copies = Copies(tool, context)
    may_be_node = isinstance(tool, FunctionTool) or defined_by(method.definition) == "NodeTool"
    async with copies.holding_outputs() if may_be_node and not run.watching else nullcontext():
        status_of = partial(_status, method=method.definition)
        outcome = await run_async(
            call_tool(
                run,
                tool.name,
                arguments,
                execute,
                status_of=status_of,
                schema=_schema_of(tool),
                pausing=pausing_of(run, context),
            )
        )
        if outcome.pause:
            request_confirmation(context, outcome.pause)
        allowed = _result_of(outcome)
        if not results:
            copies.drop_outputs()
        elif outcome.replacement is not None and context is not None:
            copies.replace(results[0], allowed)
    return allowed


@PATCHES.wrap(
    "google.adk.workflow._llm_agent_wrapper:_dispatch_task_fc(parent_agent, fc, ctx)",
    why="A task is delegated without its tool being run",
)
async def _dispatch_task(dispatch: Function, parent_agent: Any, fc: Any, ctx: Any) -> Any:
    """A task's agent reads its input from the stored call, so a change of arguments blocks the task."""
    if (run := _agents_run()) is None:
        return await dispatch(parent_agent, fc, ctx)
    arguments, blocked = fc.args or {}, {"error": NEUTRAL_SENTENCE}
    flow = call_tool(
        run,
        fc.name,
        arguments,
        lambda approved: dispatch(parent_agent, fc, ctx) if approved == arguments else blocked,
        status_of=lambda value: "blocked" if value is blocked else _status(value),
    )
    return _result_of(await run_async(flow))


@PATCHES.gate(
    "google.adk.code_executors.base_code_executor:BaseCodeExecutor"
    ".execute_code(invocation_context, code_execution_input)",
    why="To the Guardian, a code executor is a tool named `execute_code`",
    position="lookup",
)
def _execute_code(method: MethodCall) -> Any:
    if (run := _agents_run()) is None:
        return method()
    given = method["code_execution_input"]
    flow = call_tool(
        run,
        "execute_code",
        {"code": given.code},
        lambda new: method.replacing(given, dataclasses.replace(given, code=new["code"]))(),
        outputs_of=lambda result: [result.stdout, result.stderr],
        status_of=_exit_status,
    )
    outcome = run_sync(flow)
    if outcome.replacement is None:
        return outcome.value
    if outcome.blocked or outcome.failed:
        return CodeExecutionResult(stderr=str(outcome.replacement[0]))
    stdout, stderr, *_ = *outcome.replacement, ""
    return dataclasses.replace(outcome.value, stdout=stdout, stderr=stderr)


def _schema_of(tool: Any) -> Any:
    try:
        declared = tool._get_declaration()
    except Exception:
        # No model can have been offered this tool, so code gives it its arguments.
        return None
    if getattr(declared, "parameters", None) is not None:
        return declared.parameters.json_schema.model_dump(mode="json", by_alias=True, exclude_none=True)
    return getattr(declared, "parameters_json_schema", None)


def _result_of(outcome: ToolOutcome) -> Any:
    if outcome.replacement is None:
        return outcome.value
    if outcome.blocked or outcome.failed:
        return {"error": outcome.replacement[0]}
    # ADK sends a `Part` in a result as media, and its JSON as text.
    return with_edits(outcome.value, outcome.replacement[0])


def _status(value: Any, method: Any = None) -> str | None:
    """ADK's tools report most failures in their result."""
    # A node that waits for the user has not failed. It is asked about again when it resumes.
    if isinstance(value, BaseException) and isinstance(value, _PAUSE.value):
        return "success"
    if not isinstance(value, dict):
        return None
    error = value.get("error")
    if defined_by(method) == "McpTool" and any(words in str(error).lower() for words in _MCP_TIMEOUTS):
        return "timeout"
    failed = value.get("isError") is True or value.get("is_error") is True
    return "failure" if failed or (isinstance(error, str | dict) and error) else None


def _exit_status(result: Any) -> str | None:
    if not isinstance(result, CodeExecutionResult):
        return None
    if "Code execution timed out" in (result.stderr or ""):
        return "timeout"
    return "failure" if (result.stderr if result.exit_code is None else result.exit_code) else None
