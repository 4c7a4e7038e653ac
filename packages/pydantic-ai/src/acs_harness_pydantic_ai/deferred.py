"""Tools that the caller runs: a pair of hooks when a call is handed over, and one when its result comes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pydantic_ai import (
    CallDeferred,
    DeferredToolRequests,
    ModelRetry,
    ToolApproved,
    ToolDenied,
    ToolFailed,
    ToolReturn,
)

from acs_harness.adapter import NEUTRAL_SENTENCE, Flow, Function, ToolCall, drop_tool_call, run_async, to_json
from acs_harness_pydantic_ai.invocation import Guarded, guarded_context, guarded_graph
from acs_harness_pydantic_ai.patches import PATCHES
from acs_harness_pydantic_ai.tools import Arguments, differences, judged_call


async def judge_streamed_requests(guarded: Guarded, requests: DeferredToolRequests) -> None:
    """`run_stream` takes them straight from the answer and asks no model again, so a refusal ends it."""
    for call in requests.calls:
        arguments = call.args_as_dict()
        step = ToolCall(guarded.run, call.tool_name, arguments)
        approved = await run_async(_hand_over(step))
        if step.refusal is not None:
            guarded.run.end_with(step.refusal)
        if approved is not None and differences(approved, arguments):
            call.args = approved


def _hand_over(step: ToolCall) -> Flow[Arguments | None]:
    approved = yield from step.request()
    yield from step.result([None])
    return approved


@PATCHES.wrap(
    "pydantic_ai.tool_manager:ToolManager.validate_tool_call(call)",
    why="Judges an external tool's call before it is handed over",
)
async def _validate(validate: Function, manager: Any, call: Any, **options: Any) -> Any:
    validated = await validate(manager, call, **options)
    guarded = guarded_context(validated.ctx)
    if guarded is None or not validated.args_valid:
        return validated
    if validated.tool.tool_def.kind != "external" and not isinstance(validated.deferral, CallDeferred):
        return validated
    arguments = validated.validated_args

    async def hand_over(approved: Arguments) -> None:
        if differences(approved, arguments):
            validated.validated_args = approved
            call.args = validated.call.args = to_json(approved)

    try:
        await judged_call(guarded, call.tool_name, arguments, hand_over, validated.tool)
    except ToolFailed as refusal:
        error = manager._wrap_error_as_failed(call.tool_name, validated.call, refusal)
        return replace(
            validated, args_valid=False, validated_args=None, validation_error=error, deferral=None
        )
    return validated


@PATCHES.wrap(
    "pydantic_ai._tool_execution:_ToolCallProcessor._call_tool(tool_call, tool_call_result)",
    why="Judges an external tool's result as it is supplied, and closes a rejected call's question",
)
async def _take_result(settle: Function, processor: Any, tool_call: Any, *, tool_call_result: Any) -> Any:
    guarded = guarded_graph(processor.ctx.deps)
    call = getattr(tool_call, "call", tool_call)
    if guarded is not None and isinstance(tool_call_result, ToolDenied):
        had_question = await run_async(drop_tool_call(guarded.run, call.tool_name, call.tool_call_id))
        if had_question and tool_call_result == ToolDenied():
            tool_call_result = ToolDenied(NEUTRAL_SENTENCE)
    elif guarded is not None and not isinstance(tool_call_result, ToolApproved | None):
        tool_call_result = await _judge_result(guarded, call, tool_call_result)
    return await settle(processor, tool_call, tool_call_result=tool_call_result)


async def _judge_result(guarded: Guarded, call: Any, given: Any) -> Any:
    async def supply(_: Arguments) -> Any:
        if isinstance(given, Exception):
            raise given
        return given

    try:
        allowed = await judged_call(guarded, call.tool_name, call.args_as_dict(), supply)
    except (ToolFailed, ModelRetry) as failure:
        return failure
    return allowed if allowed is given or isinstance(allowed, ToolReturn) else ToolReturn(allowed)
