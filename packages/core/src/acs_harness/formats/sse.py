"""Streams cut into events that keep their raw bytes, and the bookkeeping that every stream reader shares."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any

from acs_harness.errors import Unreadable
from acs_harness.formats.codec import StreamReader, WireAnswer
from acs_harness.formats.content import Editable
from acs_harness.formats.json_body import JsonObject, dump, parse, parse_object
from acs_harness.formats.pieces import EventText
from acs_harness.limits import MAX_ANSWER_BYTES, MIB

_BOM = b"\xef\xbb\xbf"
_AN_EVENT = "an event of the answer's stream"


class Event:
    """One frame of a stream. `data` is its payload, empty for a comment or a blank line.

    A reader redacts by editing what `json()` returned, in place. This class frames one JSON text per line.
    """

    __slots__ = ("data", "name", "raw", "value")

    def __init__(self, raw: bytes, data: bytes, name: str | None = None) -> None:
        self.raw = raw
        self.data = data
        self.name = name
        self.value: JsonObject | None = None

    def json(self) -> JsonObject:
        if self.value is None:
            self.value = parse_object(self.data, _AN_EVENT)
        return self.value

    def encode(self) -> bytes:
        if self.value is None or self.value == parse(self.data, _AN_EVENT):
            return self.raw
        return self.with_data(dump(self.value))

    def payload(self) -> bytes:
        """`data` with the spaces around it, which matter in a stream of plain text."""
        return self.data

    def with_data(self, data: bytes) -> bytes:
        return self.raw.replace(self.data, data, 1)


class ServerSentEvent(Event):
    __slots__ = ()

    def __init__(self, raw: bytes) -> None:
        name = None
        data: list[bytes] = []
        for line in raw.removeprefix(_BOM).splitlines():
            payload = _payload(line)
            if payload is not None:
                data.append(payload)
            elif line:
                text = line.decode(errors="replace")
                # Clients that use `str.splitlines` would find a second line here, which we did not read.
                if len(text.splitlines()) > 1:
                    raise Unreadable("a line of the answer's stream holds a Unicode line break")
                if text.startswith("event:"):
                    name = text[6:].strip()
        super().__init__(raw, b"\n".join(data).strip(), name)

    def payload(self) -> bytes:
        lines = map(_payload, self.raw.removeprefix(_BOM).splitlines())
        return b"\n".join(line for line in lines if line is not None)

    def with_data(self, data: bytes) -> bytes:
        lines = [_BOM] if self.raw.startswith(_BOM) else []
        written = False
        for line in self.raw.removeprefix(_BOM).splitlines(keepends=True):
            bare = line.rstrip(b"\r\n")
            payload = _payload(bare)
            if payload is None:
                lines.append(line)
            elif not written:
                lines.append(bare.removesuffix(payload) + data + line[len(bare) :])
                written = True
        return b"".join(lines)


_FIELD = re.compile(rb":|[A-Za-z][\w-]*(?::|$)|$")


def _payload(line: bytes) -> bytes | None:
    if line.startswith(b"data:"):
        return line[5:].removeprefix(b" ")
    if line == b"data":
        return b""
    # Servers put bare JSON into a stream, mostly errors, and some clients read it: so it counts as data.
    return None if _FIELD.match(line) else line


class Splitter:
    """Cuts bytes into JSON lines, in linear time. Subclasses give another `boundary` and `event`."""

    # Ends a frame, and is at most three bytes long.
    boundary = re.compile(rb"\n")

    def __init__(self) -> None:
        self._buffer = bytearray()

    def event(self, raw: bytes) -> Event:
        return Event(raw, raw.removeprefix(_BOM).strip())

    def feed(self, chunk: bytes) -> list[Event]:
        buffer = self._buffer
        searched = max(len(buffer) - 2, 0)
        buffer += chunk
        events = []
        start = 0
        for match in self.boundary.finditer(buffer, searched):
            end = match.end()
            if end == len(buffer) and buffer.endswith(b"\r"):
                continue  # The next byte may be the rest of a CRLF.
            events.append(self.event(bytes(buffer[start:end])))
            start = end
        del buffer[:start]
        return events

    def finish(self) -> Event | None:
        """The last event, if the stream ended without closing it."""
        return self.event(bytes(self._buffer)) if self._buffer else None


class SseSplitter(Splitter):
    boundary = re.compile(rb"\n\n|\n\r\n?|\r\r\n?")

    def event(self, raw: bytes) -> Event:
        return ServerSentEvent(raw)


class Flow(Enum):
    PASS = auto()
    # A tool call or a closing event: it waits for the verdict, and so does all that follows.
    WITHHOLD = auto()
    # Only the harness asked for this event.
    DROP = auto()


class EventReader(StreamReader, ABC):
    """A subclass gives `read` and `answer`, and its answer's `encode` returns `rebuilt()`.

    One that also gives `text_in` can be filtered as it flows.
    """

    # False where only the whole stream tells what its texts are, so that it must be held to be rewritten.
    can_be_filtered = True

    def __init__(self, splitter: Splitter | None = None) -> None:
        self._splitter = splitter or SseSplitter()
        self._events: list[Event] = []
        self._passed = 0
        self._size = 0

    @abstractmethod
    def read(self, event: Event) -> Flow:
        """Take in an event whose `data` is not empty."""

    @abstractmethod
    def answer(self) -> WireAnswer:
        """What the events so far add up to."""

    def text_in(self, data: JsonObject, name: str | None) -> EventText:
        """Where the text is in an event that `read` has accepted."""
        return EventText(waits=True)

    def texts_from(self, start: int) -> list[tuple[Event, EventText]]:
        """The events from this position on, each with its text."""
        texts = []
        for position, event in enumerate(self._events[start:], start):
            text = EventText() if event.value is None else self.text_in(event.value, event.name)
            text.waits |= position >= self._passed
            texts.append((event, text))
        return texts

    def feed(self, chunk: bytes) -> bytes:
        self._size += len(chunk)
        if self._size > MAX_ANSWER_BYTES:
            raise Unreadable(f"the answer's stream is longer than {MAX_ANSWER_BYTES // MIB} MiB")
        passing = []
        for event in self._splitter.feed(chunk):
            if self._take(event) is Flow.PASS and self._passed == len(self._events) - 1:
                self._passed += 1
                passing.append(event.raw)
        return b"".join(passing)

    def finish(self) -> WireAnswer:
        """Half an event at the very end cannot be judged, so it is never delivered."""
        last = self._splitter.finish()
        torn = last is not None and _is_torn(last)
        if last is not None and not torn:
            self._take(last)
        answer = self.answer()
        if torn and answer.error_type is None:
            answer.error_type = "incomplete_stream"
        return answer

    def withheld(self) -> bytes:
        return b"".join(event.raw for event in self._events[self._passed :])

    def rebuilt(self) -> bytes:
        """The whole stream. Only the events that were edited are written anew."""
        return b"".join(event.encode() for event in self._events)

    def _take(self, event: Event) -> Flow:
        flow = self.read(event) if event.data else Flow.PASS
        if flow is not Flow.DROP:
            self._events.append(event)
        return flow


def _is_torn(event: Event) -> bool:
    if event.data in (b"", b"[DONE]"):
        return False
    try:
        event.json()
    except Unreadable:
        return True
    return False


def is_event_stream(content_type: str) -> bool:
    return content_type.lstrip().lower().startswith("text/event-stream")


def joined(fragments: Sequence[tuple[Any, str | int]]) -> Editable:
    """A text that came in pieces, each at `container[key]`. An edit fills the first, empties the rest."""

    def write(new: str) -> None:
        for position, (container, key) in enumerate(fragments):
            container[key] = "" if position else new

    return Editable(join_text([container[key] for container, key in fragments]), write)


def join_text(pieces: Sequence[Any]) -> str:
    if not all(isinstance(piece, str) for piece in pieces):
        raise Unreadable("the answer's stream has something else where a piece of text belongs")
    text = "".join(pieces)
    if text.isascii():
        return text
    # Servers that count in UTF-16 can split a surrogate pair between two events.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
