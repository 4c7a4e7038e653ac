"""streamGenerateContent: server-sent events with `alt=sse`, else a JSON array that arrives in pieces."""

from __future__ import annotations

import re

from acs_harness.errors import Unreadable
from acs_harness.formats.gemini.answer import GeminiAnswer, has_call, parts_of
from acs_harness.formats.gemini.proto import field, repeated, spellings
from acs_harness.formats.json_body import JsonObject, as_count
from acs_harness.formats.pieces import EventText, Kind, Piece, pieces_at
from acs_harness.formats.sse import Event, EventReader, Flow, Splitter

_STRUCTURE = re.compile(rb'["{}]')
_STRING_END = re.compile(rb'["\\]')
_BETWEEN_ITEMS = b"[], \t\r\n"
_LABELS = spellings(
    "usageMetadata modelVersion responseId createTime safetyRatings sdkHttpResponse inlineData"
)
_BESIDE_TEXT = spellings("text thought thoughtSignature partMetadata")


class GeminiStream(EventReader):
    def __init__(self, splitter: Splitter | None = None) -> None:
        super().__init__(splitter)
        self._chunks: list[JsonObject] = []

    def read(self, event: Event) -> Flow:
        if event.data == b"[DONE]":  # Gateways add this closing event of OpenAI's.
            return Flow.WITHHOLD
        chunk = event.json()
        self._chunks.append(chunk)
        closing = chunk.get("error") or any(
            field(candidate, "finishReason") or has_call(candidate)
            for candidate in repeated(chunk, "candidates")
        )
        return Flow.WITHHOLD if closing else Flow.PASS

    def text_in(self, data: JsonObject, name: str | None) -> EventText:
        pieces: list[Piece] = []
        closes: list[int] = []
        text = EventText(pieces, closes=closes)
        for position, candidate in enumerate(repeated(data, "candidates")):
            index = as_count(candidate.get("index"))
            lane = position if index is None else index
            for part in parts_of(candidate):
                found = pieces_at(part, ["text"], Kind.SIGNABLE if part.get("thought") else Kind.TEXT, lane)
                # Media or code ends a text, and an event can end texts only after all its own pieces.
                text.waits |= bool(found) and lane in closes
                pieces += found
                if any(value for key, value in part.items() if key not in _BESIDE_TEXT):
                    closes.append(lane)
        return text.add_wholes(data, _LABELS)

    def answer(self) -> GeminiAnswer:
        answer = GeminiAnswer(self._chunks)
        answer.rebuild = self.rebuilt
        return answer


class ArraySplitter(Splitter):
    """An event is one object of the array, with the punctuation before it."""

    def __init__(self) -> None:
        super().__init__()
        self._scanned = 0
        self._depth = 0
        self._in_string = False

    def event(self, raw: bytes) -> Event:
        data = raw.lstrip(_BETWEEN_ITEMS)
        if data and not data.startswith(b"{"):
            raise Unreadable("the answer's stream is not a JSON array of objects")
        return Event(raw, data)

    def feed(self, chunk: bytes) -> list[Event]:
        buffer = self._buffer
        buffer += chunk
        events = []
        start = 0
        while found := (_STRING_END if self._in_string else _STRUCTURE).search(buffer, self._scanned):
            self._scanned = found.end()
            if found[0] == b"\\":
                self._scanned += 1
            elif found[0] == b'"':
                self._in_string = not self._in_string
            else:
                self._depth += 1 if found[0] == b"{" else -1
                if self._depth <= 0:
                    events.append(self.event(bytes(buffer[start : self._scanned])))
                    start = self._scanned
        self._scanned = max(self._scanned, len(buffer)) - start
        del buffer[:start]
        return events
