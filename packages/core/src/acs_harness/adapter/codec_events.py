"""`SeamCall.read_chunk` and `with_text` for a stream whose items are a provider's own events, as dicts."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from acs_harness.adapter.seam_call import Chunk
from acs_harness.formats.anthropic.answer import AnthropicStream
from acs_harness.formats.gemini.stream import GeminiStream
from acs_harness.formats.json_body import JsonObject, objects_at
from acs_harness.formats.openai.chat_stream import ChatReader
from acs_harness.formats.openai.responses_stream import ResponsesReader
from acs_harness.formats.pieces import Kind, Piece
from acs_harness.formats.sse import Event, EventReader, Flow


class EventFormat:
    """Asks the wire gate's own reader, so that both gates agree on which events may pass."""

    def __init__(self, new_reader: Callable[[], EventReader]) -> None:
        self._new_reader = new_reader

    def chunk_of(self, event: JsonObject) -> Chunk:
        reader = self._new_reader()
        if event.get("type") == "content_block_delta":
            # Anthropic's reader takes a delta only for a block that has begun.
            reader.read(_parsed({"type": "content_block_start", "index": event.get("index")}))
        # A `Chunk` has one text, so the candidates after the first wait.
        candidates = objects_at(event, "choices") + objects_at(event, "candidates")
        waits = reader.read(_parsed(event)) is Flow.WITHHOLD or any(each.get("index") for each in candidates)
        found = reader.text_in(event, None)
        texts = _by_channel(found.pieces)
        is_rewritable = all(piece.kind in (Kind.TEXT, Kind.REASONING) for piece in found.pieces) and all(
            len({piece.name for piece in pieces}) <= 1 for pieces in texts
        )
        text, reasoning = ("".join(piece.container[piece.key] for piece in pieces) for pieces in texts)
        return Chunk(
            text,
            reasoning,
            waits=waits or len(candidates) > 1,
            ends_part=bool(found.closes),
            fixed=not is_rewritable or found.waits or found.points or bool(found.wholes),
        )

    def rewrite(self, event: JsonObject, text: str, reasoning: str, *, alone: bool) -> JsonObject:
        """Edits the event in place, and returns it."""
        texts = _by_channel(self._new_reader().text_in(event, None).pieces)
        for new, pieces in zip((text, reasoning), texts, strict=True):
            for place, piece in enumerate(pieces):
                piece.container[piece.key] = "" if place else new
                if alone:
                    piece.container.pop("role", None)
        if alone:
            event.pop("usage", None)
        return event


def _by_channel(pieces: Sequence[Piece]) -> tuple[list[Piece], list[Piece]]:
    return (
        [piece for piece in pieces if piece.kind is Kind.TEXT],
        [piece for piece in pieces if piece.kind in (Kind.REASONING, Kind.SIGNABLE)],
    )


def _parsed(value: JsonObject) -> Event:
    event = Event(b"", b"{}")
    event.value = value
    return event


ANTHROPIC_EVENTS = EventFormat(AnthropicStream)
CHAT_EVENTS = EventFormat(ChatReader)
GEMINI_EVENTS = EventFormat(GeminiStream)
RESPONSES_EVENTS = EventFormat(ResponsesReader)
