"""The seam gate around `request_stream`, which is a context manager rather than an iterator."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from typing import Any

from pydantic_ai import messages as m
from pydantic_ai.models import StreamedResponse

from acs_harness.adapter import Chunk, SeamGate, aread_stream, run_async
from acs_harness_pydantic_ai.model_answers import Answer
from acs_harness_pydantic_ai.model_calls import ChatCall


class StreamCall(ChatCall):
    """Its items are the events that start or extend a part. `_Judged` makes the others anew."""

    source: StreamedResponse
    # The response after a modify, the parts that the caller has been given, and the starts that replace one.
    edited: m.ModelResponse | None = None
    started: frozenset[int] = frozenset()
    _restarts: tuple[Any, ...] = ()

    async def events(self) -> AsyncIterator[Any]:
        seen: set[int] = set()
        async for event in self.source:
            if isinstance(event, m.PartStartEvent):
                self._restarts += (event,) * (event.index in seen)
                seen.add(event.index)
            if not isinstance(event, m.PartEndEvent | m.FinalResultEvent):
                yield event

    def read(self, result: Any) -> Answer:
        return super().read(self.source.get())

    def rebuild(self, result: Any, answer: Any) -> list[Any]:
        self.edited = answer.rebuilt()
        return _starts_of(self.edited)

    def as_judged(self, items: Any) -> Any:
        # A part that was replaced is not in the response, so the Guardian has not seen it.
        return _starts_of(self.source.get()) if self._restarts else items

    def read_chunk(self, item: Any) -> Chunk:
        starts = isinstance(item, m.PartStartEvent)
        piece = item.part if starts else item.delta
        if isinstance(piece, m.ToolCallPart | m.ToolCallPartDelta) or any(item is e for e in self._restarts):
            return Chunk(waits=True)
        text = getattr(piece, "content" if starts else "content_delta", None) or ""
        if isinstance(piece, m.TextPart | m.TextPartDelta):
            quotes = piece.provider_details or getattr(piece, "citations" if starts else "citations_delta")
            return Chunk(text, ends_part=starts, fixed=bool(quotes))
        # Reasoning may get a signature, which must then still fit it.
        is_reasoning = isinstance(piece, m.ThinkingPart | m.ThinkingPartDelta)
        return Chunk(reasoning=text if is_reasoning else "", ends_part=starts, fixed=True)

    def with_text(self, item: Any, text: str, reasoning: str, *, alone: bool) -> Any:
        new = text or reasoning
        if isinstance(item, m.PartDeltaEvent):
            delta: Any = item.delta
            return replace(item, delta=type(delta)(new) if alone else replace(delta, content_delta=new))
        if item.index not in self.started:
            return replace(item, part=replace(item.part, content=new))
        kind = m.TextPartDelta if isinstance(item.part, m.TextPart) else m.ThinkingPartDelta
        return m.PartDeltaEvent(index=item.index, delta=kind(content_delta=new))


@asynccontextmanager
async def gated_stream(call: StreamCall) -> AsyncIterator[StreamedResponse]:
    gate = SeamGate(call)
    try:
        edited = await run_async(gate.before())
        async with AsyncExitStack() as stack:
            with gate.active():
                call.source = await stack.enter_async_context(call.send(edited))
            stream = call.source if gate.passes_through else _Judged(call, aread_stream(gate, call.events))
            yield stream
        if not stream._finished:
            await run_async(gate.failed(GeneratorExit(), [stream]))
        elif stream is call.source:
            await run_async(gate.after([]))
    except BaseException as error:
        await run_async(gate.failed(error))
        raise


def _starts_of(response: Any) -> list[Any]:
    return [m.PartStartEvent(index=index, part=part) for index, part in enumerate(response.parts)]


def _of_source(name: str) -> Any:
    return property(lambda self: getattr(self._call.source, name))


class _Judged(StreamedResponse):
    """The stream that the caller gets. Until its end it holds only what the gate has let through."""

    usage, model_name, timestamp = map(_of_source, ("usage", "model_name", "timestamp"))
    provider_name, provider_url = map(_of_source, ("provider_name", "provider_url"))

    def __init__(self, call: StreamCall, events: AsyncIterator[Any]) -> None:
        super().__init__(call.source.model_request_parameters)
        self._call, self._events = call, events
        self.canonical_system, self.pricing_provider = (
            call.source.canonical_system,
            call.source.pricing_provider,
        )

    async def _get_event_iterator(self) -> AsyncIterator[Any]:
        async for event in self._events:
            self._parts_manager.apply_event(event)
            self.provider_response_id = self._call.source.provider_response_id
            if isinstance(event, m.PartStartEvent):
                self._call.started |= {event.index}
            yield event

    async def close_stream(self) -> None:
        await self._call.source.cancel()

    def get(self) -> m.ModelResponse:
        if not self._finished:
            return super().get()
        response = self._call.edited or self._call.source.get()
        attempts = [*(self.failed_attempts or ()), *(response.failed_attempts or ())]
        return replace(response, failed_attempts=attempts or None)
