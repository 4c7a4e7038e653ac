"""Cuts a body of unknown format into JSON values, texts and media, and puts it together after an edit."""

from __future__ import annotations

import codecs
import json
import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats.bedrock.event_stream import Frame, FrameSplitter
from acs_harness.formats.content import Media
from acs_harness.formats.json_body import dump, parse
from acs_harness.formats.sse import Event, ServerSentEvent, Splitter, SseSplitter, is_event_stream
from acs_harness.text.files import bytes_of, text_of

_OPENS_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*[{\["]')
_OPENS_EVENTS = re.compile(rb"\s*(?:data|event):")
_JSON_LINES = re.compile(r"ndjson|jsonl|stream\+json|json-seq")
_MEDIA_TYPES = ("image/", "audio/", "video/", "application/pdf")
# Text has no NUL byte unless it is UTF-16, and nearly every other file has one this early.
_SNIFFED_BYTES = 8192
_UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class Document:
    """One value, as the only item of `box`, so that an edit can replace it."""

    def __init__(
        self, data: bytes, name: str | None = None, mime_type: str | None = None, *, as_json: bool = True
    ) -> None:
        self.name = name
        self._data = data
        self.is_json = False
        self.box: list[Any] = []
        if as_json and _OPENS_JSON.match(data):
            with suppress(Unreadable):
                self.box, self.is_json = [parse(data, "it")], True
        if not self.is_json:
            is_binary = b"\0" in data[:_SNIFFED_BYTES] and not data.startswith(_UTF_16_MARKS)
            is_media = is_binary or (mime_type or "").startswith(_MEDIA_TYPES)
            self.box = [Media(data, mime_type) if is_media else text_of(data)]

    @property
    def value(self) -> Any:
        return self.box[0]

    def edited(self) -> bytes | None:
        """The new bytes, or None if nothing has changed."""
        if self.is_json:
            return None if self.value == parse(self._data, "it") else dump(self.value)
        if isinstance(self.value, Media) or self.value == text_of(self._data):
            return None
        try:
            self._data.decode(json.detect_encoding(self._data))
        except UnicodeDecodeError:
            raise CannotApply("text that is not UTF-8 or UTF-16 cannot be edited") from None
        return bytes_of(str(self.value), like=self._data)

    def encode(self) -> bytes:
        edited = self.edited()
        return self._data if edited is None else edited


class Split(NamedTuple):
    documents: list[Document]
    encode: Callable[[], bytes]
    is_stream: bool = True


def splitter_for(content_type: str) -> Splitter | None:
    """None for a type that is not a stream's."""
    if is_event_stream(content_type):
        return SseSplitter()
    if "vnd.amazon.eventstream" in content_type:
        return FrameSplitter()
    return Splitter() if _JSON_LINES.search(content_type) else None


def split(content_type: str, body: bytes) -> Split:
    """Servers mislabel their streams, so a body that is not one JSON value is tried as a stream too."""
    splitter = splitter_for(content_type)
    if splitter is None:
        whole = Document(body, mime_type=mime_type_of(content_type))
        if _opens_frames(body):
            splitter = FrameSplitter()
        elif not whole.is_json and _OPENS_EVENTS.match(body):
            splitter = SseSplitter()
        elif not whole.is_json and body.startswith(b"{") and b"}\n" in body.replace(b"\r", b""):
            splitter = Splitter()
        else:
            return Split([whole], whole.encode, is_stream=False)
    events = splitter.feed(body)
    if last := splitter.finish():
        events.append(last)
    if any(event.name == "PayloadPart" for event in events):
        return _split_payload(events)
    read = [_split_event(event) for event in events]
    documents = [document for event in read for document in event.documents]
    return Split(documents, lambda: b"".join(event.encode() for event in read))


def _opens_frames(body: bytes) -> bool:
    """An AWS frame starts with two lengths and their checksum."""
    return body[8:12] == zlib.crc32(body[:8]).to_bytes(4, "big")


def mime_type_of(content_type: str) -> str | None:
    return content_type.partition(";")[0].strip().lower() or None


def _split_event(event: Event) -> Split:
    data = event.payload()
    if not data or event.data == b"[DONE]":
        return Split([], lambda: event.raw)
    # A stream of plain text can send a token such as `[1]`, which only happens to be JSON.
    document = Document(data, event.name, as_json=not re.fullmatch(rb"\s*\[[\d\s,.]*\]\s*", data))
    # A Bedrock agent puts its citations beside the bytes of its text.
    beside = event.wrapper if isinstance(event, Frame) and event.wrapper else {}
    others = Document(dump({key: beside[key] for key in beside.keys() - {"bytes", "p"}}), event.name)

    def encode() -> bytes:
        if document.edited() is None and others.edited() is None:
            return event.raw
        beside.update(others.value)
        new = document.encode()
        return event.with_data(new.replace(b"\n", b"\ndata: ") if isinstance(event, ServerSentEvent) else new)

    return Split([document, others] if others.value else [document], encode)


def _split_payload(events: list[Event]) -> Split:
    """SageMaker's frames cut the model server's own stream anywhere. An edited one goes in the first."""
    parts = [event for event in events if event.name == "PayloadPart"]
    payload = b"".join(part.payload() for part in parts)
    inner = split("", payload)
    others = [_split_event(event) for event in events if event.name != "PayloadPart"]

    def encode() -> bytes:
        new = inner.encode()
        start = b"".join(part.raw for part in parts) if new == payload else parts[0].with_data(new)
        return start + b"".join(other.encode() for other in others)

    documents = [document for piece in (inner, *others) for document in piece.documents]
    return Split(documents, encode, inner.is_stream)
