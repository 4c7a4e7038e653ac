"""A stream at the seam gate. It is held or passed on live by the same rules as at the wire."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Generator, Hashable
from functools import partial
from typing import Generic, TypeVar

from acs_harness.adapter.live_text import LiveText
from acs_harness.adapter.reading import aread_under, read_under
from acs_harness.adapter.seam import SeamGate
from acs_harness.adapter.seam_call import Chunk, SeamCall
from acs_harness.errors import CannotApply, Denied
from acs_harness.filtering.stream_filter import Rewriters
from acs_harness.formats.content import plain
from acs_harness.formats.model import ModelAnswer
from acs_harness.formats.pieces import Kind
from acs_harness.formats.sse import join_text
from acs_harness.protocol import methods
from acs_harness.runtime.flow import Flow, run_async, run_sync

T = TypeVar("T")

_FROZEN = "the answer's text was passed on as it came. Hold the stream to redact it"


class _Lead:
    """Finds the items at the head of a stream that may go before the verdict."""

    def __init__(self, *, filtered: bool) -> None:
        self._filtered = filtered
        self._open = True
        self._has_reasoning = self._reasoning_ended = False
        self._part: Hashable = None
        self._parts: set[Hashable] = set()

    def ends_part(self, chunk: Chunk) -> bool:
        """Ask before `includes`."""
        return chunk.ends_part or chunk.part not in (None, self._part)

    def includes(self, chunk: Chunk) -> bool:
        """Ask once for each item, in order."""
        if self.ends_part(chunk):
            self._has_reasoning = self._reasoning_ended = False
        # A part that goes on after another, or reasoning after text, could go on with the rest of a match.
        resumes = chunk.part != self._part and chunk.part in self._parts
        unfilterable = chunk.fixed or resumes or (bool(chunk.reasoning) and self._reasoning_ended)
        if chunk.part is not None:
            self._part = chunk.part
            self._parts.add(chunk.part)
        self._open &= not (chunk.waits or (self._filtered and unfilterable))
        self._has_reasoning |= bool(chunk.reasoning)
        self._reasoning_ended |= self._has_reasoning and bool(chunk.text)
        return self._open


class SeamStream(Generic[T]):
    """One stream on its way through a `SeamGate`. Give it each item with `take`, and then call `end`.

    If the reader stops early, or either of those raises, call `failed`.
    """

    def __init__(self, gate: SeamGate[list[T]]) -> None:
        """Make it after `gate.before`, whose verdict says what to filter."""
        self._gate, self._call = gate, gate.call
        self._items: list[T] = []
        self._passed = 0
        # Whether the wire gate, or watch mode, leaves nothing to do here. The first item settles it.
        self._untouched: bool | None = None
        rewriters = Rewriters() if gate.judged is None else gate.judged.rewriters
        self._filtered = bool(rewriters)
        self._text = LiveText("text", rewriters.of(Kind.TEXT))
        self._reasoning = LiveText("reasoning", rewriters.of(Kind.REASONING))
        self._lead = _Lead(filtered=self._filtered)

    def take(self, item: T) -> list[T]:
        """The items that the reader may have, now that this one has come."""
        gate = self._gate
        if self._untouched is None:
            self._untouched = gate.passes_through
            if gate.judged is not None and (self._untouched or gate.passes_text):
                gate.judged.go_live()
        if gate.needs_result or not self._untouched:
            self._items.append(item)
        if self._untouched:
            return [item]
        chunk = self._chunk_of(item) if gate.passes_text else Chunk(waits=True)
        ends_part = self._lead.ends_part(chunk)
        if not self._lead.includes(chunk):
            return []
        self._passed += 1
        self._text.received.append(chunk.text)
        self._reasoning.received.append(chunk.reasoning)
        return self._pass_on(item, chunk, ends_part=ends_part)

    def end(self, error: Exception | None = None) -> Flow[list[T]]:
        """The items that were kept back, once the verdict allows them. Raise `error` after they are read."""
        gate, items = self._gate, self._items
        if error is not None and (
            isinstance(error, Denied) or self._untouched or not (items and gate.judged)
        ):
            raise error
        if not self._passed:
            allowed = yield from gate.after(items, error=error)
            return [] if self._untouched else self._call.as_judged(items) if allowed is items else allowed
        is_frozen = not self._filtered and any((*self._text.shown, *self._reasoning.shown))
        allowed = yield from gate.after(
            items, read=self._read, error=error, frozen=_FROZEN if is_frozen else None
        )
        changed = self._filtered or allowed is not items
        if allowed is items:
            allowed = self._call.as_judged(items)
        if changed or allowed is not items:
            try:
                return self._not_shown_of(allowed)
            except CannotApply as problem:
                # Otherwise the model took text back, and the Guardian has allowed that text too.
                if changed:
                    raise gate.refusal(methods.MODEL_CALL_RESULT, str(problem)) from None
        return items[self._passed :]

    def failed(self, error: BaseException) -> Flow[None]:
        return self._gate.failed(error, self._items)

    def _chunk_of(self, item: T) -> Chunk:
        try:
            return self._call.read_chunk(item)
        except Exception:
            # `read` meets the same item, and refuses the answer if it cannot be read.
            return Chunk(waits=True)

    def _pass_on(self, item: T, chunk: Chunk, *, ends_part: bool) -> list[T]:
        """Every piece of live text and reasoning goes through here."""
        ready, rewritten = [], self._gate.rewritten
        if ends_part or (chunk.text and not chunk.reasoning):
            like, rest = self._reasoning.last_item, self._reasoning.end_part()
            ready += [rewritten(like, "", rest, alone=True)] if rest else []
        if ends_part:
            like, rest = self._text.last_item, self._text.end_part()
            ready += [rewritten(like, rest, "", alone=True)] if rest else []
        texts = (self._text.pass_on(chunk.text, item), self._reasoning.pass_on(chunk.reasoning, item))
        return [*ready, item if texts == chunk[:2] else rewritten(item, *texts)]

    def _not_shown_of(self, allowed: list[T]) -> list[T]:
        """What the allowed stream has beyond what was shown. Raises `CannotApply` if it begins otherwise."""
        chunks = list(map(self._chunk_of, allowed))
        texts = self._text.not_shown_of([chunk.text for chunk in chunks])
        reasonings = self._reasoning.not_shown_of([chunk.reasoning for chunk in chunks])
        rest, lead = [], _Lead(filtered=self._filtered)
        for item, chunk, *new in zip(allowed, chunks, texts, reasonings, strict=True):
            # The items of the lead have been delivered, but for text that was kept back.
            delivered = lead.includes(chunk)
            if not delivered and tuple(new) == chunk[:2]:
                rest.append(item)
            elif not delivered or any(new):
                rest.append(self._gate.rewritten(item, *new, alone=delivered))
        return rest

    def _read(self, items: list[T]) -> ModelAnswer:
        """A stream can take back text that it has sent. The caller has seen it, so the Guardian must too."""
        answer = self._call.read(items)
        if (content := answer.content()) is None:
            return answer
        for live in (self._text, self._reasoning):
            text, parts = join_text(live.received), content.parts("output_messages", live.kind)
            if text.strip() not in join_text([str(plain(part["content"])) for part in parts]):
                message = {"role": "assistant", "parts": [{"type": live.kind, "content": text}]}
                content.tree["output_messages"].append({**message, "finish_reason": "stop"})
        answer.content = lambda: content  # type: ignore[method-assign]
        return answer


def stream_model(call: SeamCall[list[T]]) -> Generator[T, None, None]:
    """One streamed model call. Raises the adapter's `Denied`."""
    gate = SeamGate(call)
    try:
        edited = run_sync(gate.before())
    except BaseException as stop:
        run_sync(gate.failed(stop))
        raise
    stream, error = SeamStream(gate), None
    try:
        items = read_under(gate.active, partial(call.send, edited))
        try:
            while True:
                try:
                    item = next(items)
                except StopIteration:
                    break
                except Exception as broken:
                    error = broken
                    break
                yield from stream.take(item)
        finally:
            items.close()
        rest = run_sync(stream.end(error))
    except BaseException as stop:
        run_sync(stream.failed(stop))
        raise
    yield from rest
    if error is not None:
        raise error


async def astream_model(call: SeamCall[list[T]]) -> AsyncGenerator[T, None]:
    gate = SeamGate(call)
    try:
        edited = await run_async(gate.before())
    except BaseException as stop:
        await run_async(gate.failed(stop))
        raise
    items = aread_stream(gate, partial(call.send, edited))
    try:
        async for item in items:
            yield item
    finally:
        await items.aclose()


async def aread_stream(
    gate: SeamGate[list[T]], make_stream: Callable[[], AsyncIterable[T] | Awaitable[AsyncIterable[T]]]
) -> AsyncGenerator[T, None]:
    """The second half of `astream_model`, for a seam that opens its stream itself after `gate.before`."""
    stream, error = SeamStream(gate), None
    try:
        items = aread_under(gate.active, make_stream)
        try:
            while True:
                try:
                    item = await anext(items)
                except StopAsyncIteration:
                    break
                except Exception as broken:
                    error = broken
                    break
                for ready in stream.take(item):
                    yield ready
        finally:
            await items.aclose()
        rest = await run_async(stream.end(error))
    except BaseException as stop:
        await run_async(stream.failed(stop))
        raise
    for ready in rest:
        yield ready
    if error is not None:
        raise error
