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
from acs_harness.adapter import aread_under
from acs_harness_pydantic_ai import hooks
from acs_harness_pydantic_ai.deferred import judge_streamed_requests
from acs_harness_pydantic_ai.invocation import Guarded, guarded_context, guarded_graph
from acs_harness_pydantic_ai.responses import judge_output, judge_supplied_response, text_of_response

T = TypeVar("T")
Method = Callable[..., Any]


def install() -> None:
    hooks.NODE_RUN.wrap(_advancing)
    hooks.STREAMED_NODE_RUN.wrap(_advancing)
    hooks.LAST_EVENTS.wrap(_delivering_last_events)
    hooks.BEFORE_NODE.wrap(_before_node)
    hooks.wrap_static(hooks.HANDLER, _handing_events)
    hooks.wrap_static(hooks.COMPLETION, _completing)
    hooks.MODEL_NODE_STREAM.wrap(_streaming_model_node)
    hooks.TOOLS_NODE_STREAM.wrap(_streaming_tools_node)
    hooks.STREAM_EVENTS.wrap(_pulling_events)
    hooks.STREAM_TEXT.wrap(_streaming_text)
    hooks.STREAM_OUTPUT.wrap(_validating_output)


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


async def _call_under(guarded: Guarded | None, method: Method, /, *args: Any, **kwargs: Any) -> Any:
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


def _advancing(advance: Method) -> Method:
    def wrapper(agent_run: Any, *args: Any, **kwargs: Any) -> Any:
        guarded, step = guarded_graph(agent_run.ctx.deps), advance(agent_run, *args, **kwargs)
        return step if guarded is None else _advance(guarded, agent_run.ctx.state.message_history, step)

    async def _advance(guarded: Guarded, history: list[Any], step: Any) -> Any:
        with guarded.active():
            node = await step
        # An error hook may have made an answer of a refusal.
        if isinstance(node, End | CallToolsNode):
            guarded.run.raise_if_refused()
        guarded.run.raise_if_ended()
        if isinstance(node, End):
            node.data.output = await judge_output(guarded, node.data.output, history)
        return node

    return wrapper


def _delivering_last_events(deliver: Method) -> Method:
    def wrapper(agent_run: Any, *args: Any, **kwargs: Any) -> Any:
        guarded, manager = guarded_graph(agent_run.ctx.deps), deliver(agent_run, *args, **kwargs)
        return manager if guarded is None else entered_under(guarded, manager)

    return wrapper


def _before_node(before: Method) -> Method:
    async def wrapper(capability: Any, ctx: Any, **kwargs: Any) -> Any:
        return await _call_under(guarded_context(ctx), before, capability, ctx, **kwargs)

    return wrapper


def _handing_events(hand: Method) -> Method:
    async def wrapper(handler: Any, run_ctx: Any, *args: Any, **kwargs: Any) -> Any:
        return await _call_under(guarded_context(run_ctx), hand, handler, run_ctx, *args, **kwargs)

    return wrapper


def _completing(complete: Method) -> Method:
    async def wrapper(agent_run: Any, *args: Any, **kwargs: Any) -> Any:
        return await _call_under(guarded_graph(agent_run.ctx.deps), complete, agent_run, *args, **kwargs)

    return wrapper


def _streaming_model_node(stream: Method) -> Method:
    def wrapper(node: Any, ctx: Any) -> Any:
        guarded = guarded_graph(ctx.deps)
        return stream(node, ctx) if guarded is None else _model_events(guarded, stream(node, ctx))

    return wrapper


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


def _streaming_tools_node(stream: Method) -> Method:
    def wrapper(node: Any, ctx: Any) -> Any:
        guarded = guarded_graph(ctx.deps)
        return stream(node, ctx) if guarded is None else _tool_events(guarded, stream(node, ctx))

    return wrapper


@asynccontextmanager
async def _tool_events(guarded: Guarded, manager: Any) -> AsyncIterator[Any]:
    guarded.run.raise_if_refused()
    async with entered_under(guarded, manager) as events:
        yield _read_under(guarded, events)


def _pulling_events(pull: Method) -> Method:
    def wrapper(stream: Any, events_iterator: Any) -> Any:
        guarded, events = guarded_context(stream._run_ctx), pull(stream, events_iterator)
        return events if guarded is None else _read_under(guarded, events)

    return wrapper


def _streaming_text(stream_text: Method) -> Method:
    async def wrapper(stream: Any, *, delta: bool = False, **options: Any) -> AsyncIterator[str]:
        guarded, texts = guarded_context(stream._run_ctx), stream_text(stream, delta=delta, **options)
        async with aclosing(texts if guarded is None else _read_under(guarded, texts)) as reading:
            async for text in reading:
                # Output validators can rewrite the text so far, though not a delta.
                if guarded is None or delta or not stream._output_validators:
                    yield text
                    continue
                own = text_of_response(stream.response)
                yield text if own.startswith(text) else await judge_output(guarded, text, [], own)

    return wrapper


def _validating_output(validate: Method) -> Method:
    async def wrapper(stream: Any, message: Any, *, allow_partial: bool = False) -> Any:
        guarded = guarded_context(stream._run_ctx)
        output = await _call_under(guarded, validate, stream, message, allow_partial=allow_partial)
        if guarded is None:
            return output
        if isinstance(output, DeferredToolRequests):
            if allow_partial:
                # Arguments that are still arriving cannot have their verdict yet.
                return replace(output, calls=[])
            await judge_streamed_requests(guarded, output)
        return await judge_output(guarded, output, [], text_of_response(message))

    return wrapper
