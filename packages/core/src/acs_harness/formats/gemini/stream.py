"""streamGenerateContent: server-sent events with `alt=sse`, else a JSON array that arrives in pieces."""

from __future__ import annotations

import re

from acs_harness.errors import Unreadable
from acs_harness.formats.gemini.answer import GeminiAnswer, has_call
from acs_harness.formats.gemini.proto import field, repeated
from acs_harness.formats.json_body import JsonObject
from acs_harness.formats.sse import Event, EventReader, Flow, Splitter

_STRUCTURE = re.compile(rb'["{}]')
_STRING_END = re.compile(rb'["\\]')
_BETWEEN_ITEMS = b"[], \t\r\n"


class GeminiStream(EventReader):
    def __init__(self, splitter: Splitter | None = None) -> None:
        super().__init__(splitter)
        self._chunks: list[JsonObject] = []

    def read(self, event: Event) -> Flow:
        if event.data == b"[DONE]":  # Gateways add it.
            return Flow.WITHHOLD
        chunk = event.json()
        self._chunks.append(chunk)
        closing = chunk.get("error") or any(
            field(candidate, "finishReason") or has_call(candidate)
            for candidate in repeated(chunk, "candidates")
        )
        return Flow.WITHHOLD if closing else Flow.PASS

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
