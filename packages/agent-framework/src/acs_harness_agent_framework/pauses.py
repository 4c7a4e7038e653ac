"""A tool call that waits for an approval, as a function approval request."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from typing import Any

from agent_framework import Content, MiddlewareTermination
from agent_framework.exceptions import UserInputRequiredException

from acs_harness.adapter import (
    NEUTRAL_SENTENCE,
    Function,
    Pausing,
    drop_tool_call,
    run_async,
    run_within,
    setting,
)
from acs_harness_agent_framework.patches import FRAMEWORK, PATCHES

_TOOLS = "agent_framework._tools"
_can_resume = PATCHES.read(
    f"{_TOOLS}:_has_authoritative_approval_session(invocation_session)",
    why="Tells whether a run can pause for an approval",
)
_ask_again = PATCHES.read(
    f"{_TOOLS}:_replacement_approval_request(function_call, arguments, tool)",
    why="A resumed call that still waits needs a new request",
)
_PAUSING: ContextVar[Pausing | None] = ContextVar("acs_harness_agent_framework_pausing", default=None)


class Paused(UserInputRequiredException):
    """Passes through function middleware, where another error would become the tool's result."""

    def __init__(self, pause: dict[str, Any]) -> None:
        super().__init__([])
        self.pause = pause


def pausing_of(call_id: str | None) -> Pausing | None:
    """None for a tool that code invokes, and not the agent's loop."""
    pausing = _PAUSING.get()
    return pausing if pausing is not None and pausing.call_id == call_id else None


@PATCHES.wrap(
    f"{_TOOLS}:_auto_invoke_function(function_call_content, tool_map, invocation_session)",
    why="Turns a call that waits into an approval request",
)
async def _invoke(invoke: Function, function_call_content: Content, *args: Any, **options: Any) -> Any:
    given = function_call_content
    if (run := run_within(FRAMEWORK)) is None:
        return await invoke(given, *args, **options)
    call: Any = given.function_call or given
    possible = _can_resume(options.get("invocation_session")) and not run.is_subagent
    try:
        with setting(_PAUSING, Pausing(call.call_id, possible=possible, resumed=call is not given)):
            return await invoke(given, *args, **options)
    except Paused as paused:
        if call is given:
            request = Content.from_function_approval_request(
                id=str(call.id or call.call_id), function_call=call
            )
        else:
            request = _ask_again(call, call.parse_arguments() or {}, options["tool_map"][call.name])
            request.additional_properties.pop("reason", None)
        request.additional_properties.update(paused.pause)
        raise MiddlewareTermination(result=request) from None


@PATCHES.wrap(
    f"{_TOOLS}:_resolve_approval_responses(prepared_messages)",
    why="Closes the question of a rejected call, which reaches no tool hook",
)
async def _resolve(resolve: Function, /, *, prepared_messages: list[Any], **options: Any) -> Any:
    closed = set()
    if (run := run_within(FRAMEWORK)) is not None:
        settled = {result.call_id for result in _contents(prepared_messages, "function_result")}
        for response in _contents(prepared_messages, "function_approval_response"):
            call = response.function_call
            is_rejected = response.approved is not True and call is not None and call.call_id not in settled
            if is_rejected and await run_async(drop_tool_call(run, call.name or "", call.call_id)):
                closed.add(call.call_id)
    resolved = await resolve(prepared_messages=prepared_messages, **options)
    if closed:
        messages = [*prepared_messages, *resolved.response_messages, *resolved.streaming_updates]
        for result in _contents(messages, "function_result"):
            if result.call_id in closed:
                result.result, result.items = NEUTRAL_SENTENCE, [Content.from_text(NEUTRAL_SENTENCE)]
    return resolved


def _contents(messages: Iterable[Any], kind: str) -> Iterator[Any]:
    return (content for message in messages for content in message.contents if content.type == kind)
