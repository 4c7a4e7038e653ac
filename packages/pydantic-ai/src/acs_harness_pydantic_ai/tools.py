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
    ToolApproved,
    ToolDenied,
    ToolFailed,
    ToolReturn,
    WrapperToolset,
)
from pydantic_ai.messages import is_multi_modal_content

from acs_harness.adapter import (
    NEUTRAL_SENTENCE,
    Unreadable,
    call_tool,
    current_run,
    for_every_subclass,
    run_async,
    to_json,
    wrap_attribute,
)
from acs_harness_pydantic_ai import hooks
from acs_harness_pydantic_ai.guarded import Guarded, guarded_context, guarded_graph, holding

Arguments = dict[str, Any]
Method = Callable[..., Any]


@dataclass(frozen=True, repr=False)
class _Approval:
    name: str
    # A snapshot, since a wrapper can change the arguments in place.
    arguments: Any


# Set from a call's verdict until it reaches the toolset that runs it.
_APPROVAL: ContextVar[_Approval | None] = ContextVar("acs_harness_pydantic_ai_approval", default=None)


class _UnusableArguments(ToolFailed):
    """The Guardian's arguments do not fit the tool."""


def install() -> None:
    hooks.TOOL_EXECUTION.wrap(_executing)
    hooks.TOOL_VALIDATION.wrap(_handing_over)
    hooks.TOOL_OUTCOME.wrap(_taking_results)
    for_every_subclass(AbstractToolset, _check_arguments_in)


async def _judged(
    guarded: Guarded, name: str, arguments: Arguments, execute: Callable[[Arguments], Awaitable[Any]]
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
    outcome = await run_async(
        call_tool(run, name, arguments, execute, outputs_of=_outputs, status_of=status_of)
    )
    if outcome.replacement is None:
        return outcome.value
    if outcome.blocked:
        raise ToolFailed(NEUTRAL_SENTENCE)
    if outcome.failed:
        raise (ModelRetry if asks_for_retry else ToolFailed)(str(outcome.replacement[0]))
    return _with_outputs(outcome.value, outcome.replacement)


def _executing(execute: Method) -> Method:
    async def wrapper(manager: Any, validated: Any, **options: Any) -> Any:
        guarded = guarded_context(validated.ctx)
        if guarded is not None and validated.tool.tool_def.kind != "output":
            # Here a tool's error is still its own: the manager has yet to count it and word it.
            manager = copy(manager)
            manager.toolset = _JudgedToolset(manager.toolset)
        return await execute(manager, validated, **options)

    return wrapper


@dataclass(repr=False)
class _JudgedToolset:
    toolset: AbstractToolset[Any]

    async def call_tool(self, name: str, arguments: Arguments, ctx: Any, tool: Any) -> Any:
        async def execute(approved: Arguments) -> Any:
            approved = _typed(approved, arguments, ctx, tool)
            with holding(_APPROVAL, _Approval(name, _snapshot(approved))):
                return await self.toolset.call_tool(name, approved, ctx, tool)

        guarded = guarded_context(ctx)
        assert guarded is not None
        return await _judged(guarded, name, arguments, execute)


def _check_arguments_in(kind: type) -> None:
    if "call_tool" in vars(kind) and not (
        kind is AbstractToolset or issubclass(kind, WrapperToolset | CombinedToolset)
    ):
        wrap_attribute(kind, "call_tool", _asking_again)


def _asking_again(call: Method) -> Method:
    """A wrapper toolset can change the arguments after their verdict. Then they get another."""

    async def wrapper(toolset: Any, name: str, tool_args: Arguments, ctx: Any, tool: Any) -> Any:
        approval = _APPROVAL.get()
        guarded = guarded_context(ctx) if approval is not None else None
        if approval is None or guarded is None or _snapshot(tool_args) == approval.arguments:
            return await call(toolset, name, tool_args, ctx, tool)

        async def execute(approved: Arguments) -> Any:
            approved = _typed(approved, tool_args, ctx, tool)
            with holding(_APPROVAL, _Approval(approval.name, _snapshot(approved))):
                return await call(toolset, name, approved, ctx, tool)

        return await _judged(guarded, approval.name, tool_args, execute)

    return wrapper


def _handing_over(validate: Method) -> Method:
    """An external tool is run by the caller, so its verdict comes before the caller is given the call."""

    async def wrapper(manager: Any, call: Any, **options: Any) -> Any:
        validated = await validate(manager, call, **options)
        guarded = guarded_context(validated.ctx)
        if guarded is None or not validated.args_valid:
            return validated
        if validated.tool.tool_def.kind != "external" and not isinstance(validated.deferral, CallDeferred):
            return validated
        arguments = validated.validated_args

        async def hand_over(approved: Arguments) -> None:
            if _differences(approved, arguments):
                validated.validated_args = approved
                call.args = validated.call.args = to_json(approved)

        try:
            await _judged(guarded, call.tool_name, arguments, hand_over)
        except ToolFailed as refusal:
            error = manager._wrap_error_as_failed(call.tool_name, validated.call, refusal)
            return replace(
                validated, args_valid=False, validated_args=None, validation_error=error, deferral=None
            )
        return validated

    return wrapper


def _taking_results(settle: Method) -> Method:
    """The result of a deferred call comes from the caller, and is judged before the model reads it."""

    async def wrapper(processor: Any, tool_call: Any, *, tool_call_result: Any) -> Any:
        guarded = guarded_graph(processor.ctx.deps)
        if guarded is not None and not isinstance(tool_call_result, ToolApproved | ToolDenied | None):
            call, given = getattr(tool_call, "call", tool_call), tool_call_result

            async def supply(_: Arguments) -> Any:
                if isinstance(given, Exception):
                    raise given
                return given

            try:
                allowed = await _judged(guarded, call.tool_name, call.args_as_dict(), supply)
            except (ToolFailed, ModelRetry) as failure:
                allowed = failure
            tool_call_result = (
                allowed
                if allowed is given or isinstance(allowed, Exception | ToolReturn)
                else ToolReturn(allowed)
            )
        return await settle(processor, tool_call, tool_call_result=tool_call_result)

    return wrapper


def _snapshot(arguments: Arguments) -> Any:
    try:
        return to_json(arguments)
    except Unreadable:
        return object()


def _differences(approved: Arguments, given: Arguments) -> list[str]:
    return [name for name, value in approved.items() if name not in given or value is not given[name]]


def _typed(approved: Arguments, given: Arguments, ctx: Any, tool: Any) -> Arguments:
    """The Guardian's values are JSON, and the tool expects the types that it declares."""
    changed = _differences(approved, given)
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
    return outputs if _holds_files(value) else outputs[0]


def _holds_files(value: Any) -> bool:
    return isinstance(value, list | tuple) and any(map(is_multi_modal_content, value))
