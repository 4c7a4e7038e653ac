"""The tool hooks, below every capability, so that they carry the arguments that really run."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from copy import copy
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError
from pydantic_ai import (
    AbstractToolset,
    ApprovalRequired,
    CallDeferred,
    CombinedToolset,
    ModelRetry,
    ToolFailed,
    ToolReturn,
    WrapperToolset,
)
from pydantic_ai.messages import is_multi_modal_content

from acs_harness.adapter import (
    NEUTRAL_SENTENCE,
    Function,
    MethodCall,
    Pausing,
    Unreadable,
    call_tool,
    current_run,
    run_async,
    setting,
    to_json,
    with_edits,
)
from acs_harness_pydantic_ai.invocation import Guarded, guarded_around, guarded_context
from acs_harness_pydantic_ai.patches import PATCHES

Arguments = dict[str, Any]
_AGAIN = "Arguments that were changed after their verdict get another"


@dataclass(frozen=True, repr=False)
class _Approval:
    guarded: Guarded
    # Of the agent whose call it is.
    run_id: str | None
    name: str
    # A snapshot, since a wrapper can change the arguments in place.
    arguments: Any
    pausing: Pausing
    # The one that the call has reached.
    toolset: Any = None


# Set from a call's verdict until the tool has run.
_APPROVAL: ContextVar[_Approval | None] = ContextVar("acs_harness_pydantic_ai_approval", default=None)


class _UnusableArguments(ToolFailed):
    """The Guardian's arguments do not fit the tool."""


async def judged_call(
    guarded: Guarded,
    name: str,
    arguments: Arguments,
    execute: Callable[[Arguments], Awaitable[Any]],
    tool: Any = None,
    pausing: Pausing | None = None,
) -> Any:
    """What the model may read. A refusal raises `ToolFailed`, which costs the tool no retry."""
    asks_for_retry = False

    def status_of(outcome: Any) -> str | None:
        nonlocal asks_for_retry
        asks_for_retry = isinstance(outcome, ModelRetry)
        # The framework's own time limit raises ModelRetry from None.
        if asks_for_retry and isinstance(outcome.__context__, TimeoutError):
            return "timeout"
        if isinstance(outcome, ApprovalRequired | _UnusableArguments):
            return "blocked"
        return "success" if isinstance(outcome, CallDeferred) else None

    with guarded.active():
        run = current_run() or guarded.run
    # The arguments of an MCP tool, or of one made from a schema, get their types only where it runs.
    schema = tool.tool_def.parameters_json_schema if tool else None
    outcome = await run_async(
        call_tool(
            run,
            name,
            arguments,
            execute,
            outputs_of=_outputs,
            status_of=status_of,
            schema=schema,
            pausing=pausing,
        )
    )
    if outcome.pause:
        raise ApprovalRequired(metadata=outcome.pause)
    if outcome.replacement is None:
        return outcome.value
    if outcome.blocked:
        raise ToolFailed(NEUTRAL_SENTENCE)
    if outcome.failed:
        raise (ModelRetry if asks_for_retry else ToolFailed)(str(outcome.replacement[0]))
    return _with_outputs(outcome.value, outcome.replacement)


@PATCHES.wrap(
    "pydantic_ai.tool_manager:ToolManager._raw_execute(validated)",
    why="The tool hooks, below every capability",
)
def _execute(execute: Function, manager: Any, validated: Any, **options: Any) -> Any:
    guarded = guarded_context(validated.ctx) or guarded_around()
    if guarded is not None and validated.tool.tool_def.kind != "output":
        # Here a tool's error is still its own: the manager has yet to count it and word it.
        manager = copy(manager)
        manager.toolset = _JudgedToolset(guarded, manager.toolset)
    return execute(manager, validated, **options)


@dataclass(repr=False)
class _JudgedToolset:
    guarded: Guarded
    toolset: AbstractToolset[Any]

    async def call_tool(self, name: str, arguments: Arguments, ctx: Any, tool: Any) -> Any:
        pausing = Pausing(ctx.tool_call_id, possible=self.guarded.can_pause, resumed=ctx.tool_call_approved)

        async def execute(approved: Arguments) -> Any:
            approved = _typed(approved, arguments, ctx, tool)
            with setting(_APPROVAL, _Approval(self.guarded, ctx.run_id, name, _snapshot(approved), pausing)):
                return await self.toolset.call_tool(name, approved, ctx, tool)

        return await judged_call(self.guarded, name, arguments, execute, tool, pausing)


@PATCHES.gate(
    "pydantic_ai.toolsets:AbstractToolset.call_tool(name, tool_args, ctx, tool)",
    why=_AGAIN,
    skip=lambda kind, _: issubclass(kind, WrapperToolset | CombinedToolset),
)
async def _call_toolset(call: MethodCall) -> Any:
    approval, arguments, ctx = _APPROVAL.get(), call["tool_args"], call["ctx"]
    # Another agent may be running inside the approved tool.
    if approval is None or getattr(ctx, "run_id", None) != approval.run_id:
        with setting(_APPROVAL, None):
            return await call()
    with setting(_APPROVAL, replace(approval, toolset=call.instance)):
        return await _as_approved(
            arguments, lambda new: call.changed({"tool_args": _typed(new, arguments, ctx, call["tool"])})()
        )


@PATCHES.wrap("pydantic_ai.mcp:MCPToolset._call_tool_checked(name, args)", why=_AGAIN, when="optional")
async def _call_server(call: Function, toolset: Any, name: str, args: Arguments, **options: Any) -> Any:
    approval = _APPROVAL.get()
    # Code in a function tool may use an MCP server for its own ends.
    if approval is None or approval.toolset is not toolset:
        return await call(toolset, name, args, **options)
    return await _as_approved(args, lambda approved: call(toolset, name, approved, **options))


async def _as_approved(arguments: Arguments, execute: Callable[[Arguments], Awaitable[Any]]) -> Any:
    """A wrapper toolset or `process_tool_call` can change arguments after their verdict. They get another."""
    approval = _APPROVAL.get()
    if approval is None or _snapshot(arguments) == approval.arguments:
        return await execute(arguments)

    results = []

    async def execute_approved(approved: Arguments) -> None:
        with setting(_APPROVAL, replace(approval, arguments=_snapshot(approved))):
            results.append(await execute(approved))

    # The result is judged once, by the pair around this one, in the form in which the model will read it.
    await judged_call(approval.guarded, approval.name, arguments, execute_approved, pausing=approval.pausing)
    return results[0]


def _snapshot(arguments: Arguments) -> Any:
    try:
        return to_json(arguments)
    except Unreadable:
        return object()


def differences(approved: Arguments, given: Arguments) -> list[str]:
    return [name for name, value in approved.items() if name not in given or value is not given[name]]


def _typed(approved: Arguments, given: Arguments, ctx: Any, tool: Any) -> Arguments:
    """The Guardian's values are JSON, and the tool expects the types that it declares."""
    changed = differences(approved, given)
    if not changed:
        return approved
    try:
        parsed = tool.args_validator.validate_python(approved, context=ctx.validation_context)
        return {**approved, **{name: parsed[name] for name in changed}}
    except (ValidationError, KeyError):
        raise _UnusableArguments(NEUTRAL_SENTENCE) from None


def _outputs(value: Any) -> list[Any]:
    if isinstance(value, ToolReturn):
        content = [value.content] if isinstance(value.content, str) else list(value.content or ())
        return [*_outputs(value.return_value), *content]
    # Files stand apart, so that redacting the text beside them does not turn them into JSON.
    return list(value) if _holds_files(value) else [value]


def _with_outputs(value: Any, outputs: list[Any]) -> Any:
    if len(outputs) != len(_outputs(value)):
        return outputs[0]
    if isinstance(value, ToolReturn):
        count = len(_outputs(value.return_value))
        content = outputs[count] if isinstance(value.content, str) else outputs[count:] or None
        # Metadata goes to the history and to UIs, and may hold a copy of what was redacted.
        return_value = _with_outputs(value.return_value, outputs[:count])
        return replace(value, return_value=return_value, content=content, metadata=None)
    return outputs if _holds_files(value) else with_edits(value, outputs[0])


def _holds_files(value: Any) -> bool:
    return isinstance(value, list | tuple) and any(map(is_multi_modal_content, value))
