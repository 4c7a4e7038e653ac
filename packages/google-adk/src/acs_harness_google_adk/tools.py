"""The tool hooks, around the tool itself: no callback comes between the verdict and the call."""

from __future__ import annotations

import asyncio
import dataclasses
from collections.abc import Callable
from contextlib import nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any

from google.adk.code_executors.code_execution_utils import CodeExecutionResult
from google.adk.tools.base_tool import BaseTool
from google.adk.tools.function_tool import FunctionTool

from acs_harness.adapter import (
    NEUTRAL_SENTENCE,
    ToolOutcome,
    call_tool,
    run_async,
    run_sync,
    setting,
    to_json,
    with_edits,
)
from acs_harness_google_adk import hooks
from acs_harness_google_adk.interception import defined_by, intercept
from acs_harness_google_adk.invocation import agents_run
from acs_harness_google_adk.tool_copies import Copies

# The call that is running, so that a tool which hands it unchanged to an inner tool is judged once.
_RUNNING: ContextVar[tuple[object, str, Any] | None] = ContextVar("acs_harness_adk_tool", default=None)
# When the earliest `timeout` of the nodes around this code runs out, by the event loop's clock.
_DEADLINE: ContextVar[float] = ContextVar("acs_harness_adk_deadline", default=float("inf"))
# The first one's call is the final response. The second does nothing: its task is dispatched apart from it.
_JUDGED_ELSEWHERE = ("SetModelResponseTool", "_TaskAgentTool")
_MCP_TIMEOUTS = ("timed out", "timeout")


def install() -> None:
    intercept({hooks.TOOL: _gated_tool})
    intercept({hooks.EXECUTE_CODE: _gated_executor})
    hooks.TASK.wrap(_gating_tasks)
    hooks.NODE_TIMEOUT.wrap(_noting_deadline)


def _gated_tool(tool: BaseTool, method: Callable[..., Any]) -> Callable[..., Any]:
    if defined_by(method) in _JUDGED_ELSEWHERE:
        return method

    async def run_tool(*positional: Any, **named: Any) -> Any:
        run = agents_run()
        if run is None:
            return await method(*positional, **named)
        named = dict(zip(("args", "tool_context"), positional, strict=False)) | named
        context, arguments = named.get("tool_context"), named.get("args") or {}
        running = _RUNNING.get()
        if running and running[0] is context and running[1:] == (tool.name, to_json(arguments)):
            return await method(**named)

        results = []

        async def execute(approved: dict[str, Any]) -> Any:
            with setting(_RUNNING, (context, tool.name, to_json(approved))):
                results.append(await method(**named | {"args": approved}))
            return results[0]

        copies = Copies(tool, context)
        may_be_node = isinstance(tool, FunctionTool) or defined_by(method) == "NodeTool"
        async with copies.holding_outputs() if may_be_node and not run.watching else nullcontext():
            status_of, schema = partial(_status, method=method), hooks.schema_of(tool)
            flow = call_tool(run, tool.name, arguments, execute, status_of=status_of, schema=schema)
            outcome = await run_async(flow)
            allowed = _result_of(outcome)
            if not results:
                copies.drop_outputs()
            elif outcome.replacement is not None and context is not None:
                copies.replace(results[0], allowed)
        return allowed

    return run_tool


def _gating_tasks(original: Callable[..., Any]) -> Callable[..., Any]:
    """A task's agent reads its input from the stored call, so a change of arguments blocks the task."""

    async def wrapper(parent_agent: Any, fc: Any, ctx: Any) -> Any:
        run = agents_run()
        if run is None:
            return await original(parent_agent, fc, ctx)
        arguments, blocked = fc.args or {}, {"error": NEUTRAL_SENTENCE}
        flow = call_tool(
            run,
            fc.name,
            arguments,
            lambda approved: original(parent_agent, fc, ctx) if approved == arguments else blocked,
            status_of=lambda value: "blocked" if value is blocked else _status(value),
        )
        return _result_of(await run_async(flow))

    return wrapper


def _result_of(outcome: ToolOutcome) -> Any:
    if outcome.replacement is None:
        return outcome.value
    if outcome.blocked or outcome.failed:
        return {"error": outcome.replacement[0]}
    # ADK sends a `Part` in a result as media, and its JSON as text.
    return with_edits(outcome.value, outcome.replacement[0])


def _status(value: Any, method: Any = None) -> str | None:
    """ADK's tools report most failures in their result, and a node's timeout comes as a cancellation."""
    if isinstance(value, asyncio.CancelledError):
        return "timeout" if asyncio.get_running_loop().time() >= _DEADLINE.get() else None
    # A node that waits for the user has not failed. It is asked about again when it resumes.
    if isinstance(value, BaseException) and isinstance(value, hooks.PAUSE.check()):
        return "success"
    if not isinstance(value, dict):
        return None
    error = value.get("error")
    if defined_by(method) == "McpTool" and any(words in str(error).lower() for words in _MCP_TIMEOUTS):
        return "timeout"
    failed = value.get("isError") is True or value.get("is_error") is True
    return "failure" if failed or (isinstance(error, str | dict) and error) else None


def _noting_deadline(original: Callable[..., Any]) -> Callable[..., Any]:
    async def wrapper(self: Any, ctx: Any, node_input: Any, timeout: float) -> Any:
        with setting(_DEADLINE, min(_DEADLINE.get(), asyncio.get_running_loop().time() + timeout)):
            return await original(self, ctx, node_input, timeout)

    return wrapper


def _gated_executor(_: Any, method: Callable[..., CodeExecutionResult]) -> Callable[..., CodeExecutionResult]:
    """To the Guardian, a code executor is a tool named `execute_code`."""

    def execute_code(invocation_context: Any, code_execution_input: Any) -> CodeExecutionResult:
        run = agents_run()
        if run is None:
            return method(invocation_context, code_execution_input)

        def execute(approved: dict[str, Any]) -> CodeExecutionResult:
            return method(
                invocation_context, dataclasses.replace(code_execution_input, code=approved["code"])
            )

        outcome = run_sync(
            call_tool(
                run,
                "execute_code",
                {"code": code_execution_input.code},
                execute,
                outputs_of=lambda result: [result.stdout, result.stderr],
                status_of=_exit_status,
            )
        )
        result: CodeExecutionResult = outcome.value
        if outcome.replacement is None:
            return result
        if outcome.blocked or outcome.failed:
            return CodeExecutionResult(stderr=str(outcome.replacement[0]))
        stdout, stderr, *_ = *outcome.replacement, ""
        return dataclasses.replace(result, stdout=stdout, stderr=stderr)

    return execute_code


def _exit_status(result: Any) -> str | None:
    if not isinstance(result, CodeExecutionResult):
        return None
    if "Code execution timed out" in (result.stderr or ""):
        return "timeout"
    return "failure" if (result.stderr if result.exit_code is None else result.exit_code) else None
