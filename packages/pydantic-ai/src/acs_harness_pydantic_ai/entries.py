"""Sets the Run at each way into an agent run, so that it is never set in the caller's own code.

The caller of `iter` and `run_stream` drives the run from its own block, and may do so from another task.
"""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager
from dataclasses import replace
from typing import Any, Generic, TypeVar

from pydantic_ai import CallToolsNode, DeferredToolRequests, PartDeltaEvent, PartStartEvent
from pydantic_ai.models import CompletedStreamedResponse
from pydantic_graph import End

from acs_harness import Denied
from acs_harness.adapter import Function, aread_under
from acs_harness_pydantic_ai.deferred import judge_streamed_requests
from acs_harness_pydantic_ai.invocation import Guarded, guarded_context, guarded_graph
from acs_harness_pydantic_ai.patches import PATCHES
from acs_harness_pydantic_ai.responses import judge_output, judge_supplied_response, text_of_response

T = TypeVar("T")


def _way_in(target: str) -> Callable[[Function], Function]:
    why = "A way into a run from the caller's block. It sets the Run, and stops an answer made of a refusal"
    return PATCHES.wrap(f"pydantic_ai.{target}", why=why)


class entered_under(Generic[T]):
    """Enters and leaves `manager` in the Run. The block between is outside it."""

    def __init__(self, guarded: Guarded, manager: AbstractAsyncContextManager[T]) -> None:
        self._guarded, self._manager = guarded, manager

    async def __aenter__(self) -> T:
        with self._guarded.active():
            return await self._manager.__aenter__()

    async def __aexit__(self, *failure: Any) -> bool | None:
        with self._guarded.active():
            return await self._manager.__aexit__(*failure)


async def _call_under(guarded: Guarded | None, method: Function, /, *args: Any, **kwargs: Any) -> Any:
    if guarded is None:
        return await method(*args, **kwargs)
    with guarded.active():
        return await method(*args, **kwargs)


async def _read_under(guarded: Guarded, items: AsyncIterable[T]) -> AsyncGenerator[T, None]:
    try:
        async with aclosing(aread_under(guarded.active, lambda: items)) as reading:
            async for item in reading:
                if isinstance(item, PartStartEvent | PartDeltaEvent):
                    guarded.run.raise_if_refused()
                yield item
    except Exception as error:
        # The caller may catch this inside its block, before the Run's end could translate it.
        if isinstance(error, Denied) or (refusal := guarded.run.refusal_behind(error)) is None:
            raise
        raise refusal from error


@_way_in("run:AgentRun.{_run_node_with_hooks,_wrap_and_advance_streaming}(node)")
async def _advance(advance: Function, agent_run: Any, /, *args: Any, **kwargs: Any) -> Any:
    guarded, history = guarded_graph(agent_run.ctx.deps), agent_run.ctx.state.message_history
    node = await _call_under(guarded, advance, agent_run, *args, **kwargs)
    if guarded is None:
        return node
    # An error hook may have made an answer of a refusal.
    if isinstance(node, End | CallToolsNode):
        guarded.run.raise_if_refused()
    guarded.run.raise_if_ended()
    if isinstance(node, End):
        node.data.output = await judge_output(guarded, node.data.output, history)
    return node


@_way_in("run:AgentRun._deliver_buffered_events")
def _deliver_last_events(deliver: Function, agent_run: Any, /, *args: Any, **kwargs: Any) -> Any:
    return _call_under(guarded_graph(agent_run.ctx.deps), deliver, agent_run, *args, **kwargs)


@_way_in("capabilities:CombinedCapability.before_node_run(ctx)")
def _before_node(before: Function, capability: Any, ctx: Any, **kwargs: Any) -> Any:
    return _call_under(guarded_context(ctx), before, capability, ctx, **kwargs)


@_way_in("agent.abstract:AbstractAgent._hand_events_to(handler, run_ctx)")
def _hand_events(hand: Function, handler: Any, run_ctx: Any, *args: Any, **kwargs: Any) -> Any:
    return _call_under(guarded_context(run_ctx), hand, handler, run_ctx, *args, **kwargs)


@_way_in("agent.abstract:AbstractAgent._complete_streamed_run(agent_run)")
def _complete(complete: Function, agent_run: Any, *args: Any, **kwargs: Any) -> Any:
    return _call_under(guarded_graph(agent_run.ctx.deps), complete, agent_run, *args, **kwargs)


@_way_in("_agent_graph:ModelRequestNode.stream(ctx)")
def _stream_model_node(stream: Function, node: Any, ctx: Any) -> Any:
    guarded = guarded_graph(ctx.deps)
    return stream(node, ctx) if guarded is None else _model_events(guarded, stream(node, ctx))


@asynccontextmanager
async def _model_events(guarded: Guarded, manager: Any) -> AsyncIterator[Any]:
    async with entered_under(guarded, manager) as stream:
        raw = stream._raw_stream_response
        # A hook gave this response, from a cache or in the place of an error. No model call has judged it.
        if isinstance(raw, CompletedStreamedResponse) and raw.response.parts:
            made_up = raw.response
            try:
                guarded.run.raise_if_refused()
                await judge_supplied_response(guarded, made_up)
            except Denied:
                # The history of a stream that broke off keeps what the stream holds.
                raw.response = type(made_up)(parts=[])
                raise
        yield stream


@_way_in("_agent_graph:CallToolsNode.stream(ctx)")
def _stream_tools_node(stream: Function, node: Any, ctx: Any) -> Any:
    guarded = guarded_graph(ctx.deps)
    return stream(node, ctx) if guarded is None else _tool_events(guarded, stream(node, ctx))


@asynccontextmanager
async def _tool_events(guarded: Guarded, manager: Any) -> AsyncIterator[Any]:
    guarded.run.raise_if_refused()
    async with entered_under(guarded, manager) as events:
        yield _read_under(guarded, events)


@_way_in("result:AgentStream._pull_shared(events_iterator)")
def _pull_events(pull: Function, stream: Any, events_iterator: Any) -> Any:
    guarded, events = guarded_context(stream._run_ctx), pull(stream, events_iterator)
    return events if guarded is None else _read_under(guarded, events)


@_way_in("result:AgentStream.stream_text(delta)")
async def _stream_text(stream_text: Function, stream: Any, **options: Any) -> AsyncIterator[str]:
    guarded, texts = guarded_context(stream._run_ctx), stream_text(stream, **options)
    async with aclosing(texts if guarded is None else _read_under(guarded, texts)) as reading:
        async for text in reading:
            # Output validators can rewrite the text so far, though not a delta.
            if guarded is None or options.get("delta") or not stream._output_validators:
                yield text
                continue
            own = text_of_response(stream.response)
            yield text if own.startswith(text) else await judge_output(guarded, text, [], own)


@_way_in("result:AgentStream.validate_response_output(message, allow_partial)")
async def _validate_output(validate: Function, stream: Any, message: Any, **options: Any) -> Any:
    guarded = guarded_context(stream._run_ctx)
    output = await _call_under(guarded, validate, stream, message, **options)
    if guarded is None:
        return output
    if isinstance(output, DeferredToolRequests):
        if options.get("allow_partial"):
            # Arguments that are still arriving cannot have their verdict yet.
            return replace(output, calls=[])
        await judge_streamed_requests(guarded, output)
    return await judge_output(guarded, output, [], text_of_response(message))
