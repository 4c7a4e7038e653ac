"""A request in a format that has no codec. It can be redacted, and capped where its limit is known."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import Any
from urllib.parse import parse_qsl, urlencode

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats.blocks import view_without
from acs_harness.formats.codec import StreamReader, WireAnswer, WireRequest
from acs_harness.formats.content import Content, Media, Part, item_of, text_part
from acs_harness.formats.generic.answer import GenericAnswer, reader_for
from acs_harness.formats.generic.documents import Document, Split, mime_type_of, split
from acs_harness.formats.generic.texts import text_parts
from acs_harness.formats.json_body import JsonObject, as_count, as_number, as_object, as_text
from acs_harness.formats.model import WORDLESS_OPERATIONS
from acs_harness.formats.multipart import form_fields, with_field_data
from acs_harness.formats.opaque import Opaque
from acs_harness.formats.openai.chat_messages import message_parts
from acs_harness.formats.openai.parts import CREDENTIALS

_LIMITS = (
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens", "maxTokens"),
    *("max_tokens_to_sample", "maximum_tokens", "maxOutputTokens"),
)
# Where APIs keep their settings, beside the top of the body.
_SETTINGS = ("parameters", "params", "completion_args", "sampling_params", "inferenceConfig", "input")


class GenericRequest(WireRequest):
    """`body` is None if it is too large or cannot be had. The call is then judged without its text."""

    def __init__(self, call: Opaque, path: str, content_type: str, body: bytes | None) -> None:
        self.operation, self.model, self.path = call.operation, call.model, path
        self._limit_at, self._content_type, self._body = call.limit_at, content_type, body
        if self.operation not in WORDLESS_OPERATIONS:
            self._read_settings()

    def _read_settings(self) -> None:
        limits = [as_count(holder[name]) or 0 for holder, name in self._slots(_LIMITS, self._limit_at)]
        self.max_tokens = max(limits) if limits and all(limits) else None
        temperatures = (as_number(holder[name]) for holder, name in self._slots(("temperature",)))
        self.temperature = next(temperatures, None)
        self.stream = stream if isinstance(stream := self._top.get("stream"), bool) else None

    @cached_property
    def _split(self) -> Split:
        body = self._body or b""
        mime_type = mime_type_of(self._content_type)
        if mime_type == "multipart/form-data":
            with suppress(Unreadable):
                return _split_form(self._content_type, body)
        if mime_type == "application/x-www-form-urlencoded" and not body.lstrip().startswith((b"{", b"[")):
            with suppress(ValueError):
                return _split_query(body)
        return split(self._content_type, body)

    @property
    def _top(self) -> JsonObject:
        return {} if self._split.is_stream else as_object(self._split.documents[0].value)

    def content(self) -> Content | None:
        if self._body is None:
            return None
        messages = _chat_messages(self._top.get("messages"))
        parts: list[Any] = []
        for document in self._split.documents:
            if not document.is_json:
                parts += _whole_parts(document)
            elif messages:
                parts += text_parts([(None, [view_without(self._top, "messages")])], hidden=CREDENTIALS)
            else:
                parts += text_parts([(None, document.box)], hidden=CREDENTIALS)
        if parts:
            messages.append({"role": "request" if messages else "user", "parts": parts})
        return Content(system_instructions=[], input_messages=messages, tool_definitions=[])

    def set_max_tokens(self, limit: int) -> None:
        if self.operation in WORDLESS_OPERATIONS:
            return
        slots = self._slots(_LIMITS, self._limit_at) or [self._new_slot(self._limit_at, "an output limit")]
        for holder, name in slots:
            holder[name] = min(as_count(holder.get(name)) or limit, limit)

    def set_temperature(self, temperature: float) -> None:
        if self.operation in WORDLESS_OPERATIONS:
            return
        beside_limit = (*self._limit_at[:-1], "temperature") if self._limit_at else ()
        for holder, name in self._slots(("temperature",)) or [self._new_slot(beside_limit, "a temperature")]:
            holder[name] = temperature

    def _slots(self, names: tuple[str, ...], known: tuple[str, ...] = ()) -> list[tuple[JsonObject, str]]:
        """Where the request has a setting. If the API's own place is known, only that counts."""
        if known:
            holder = as_object(self._top.get(known[0])) if len(known) > 1 else self._top
            return [(holder, known[-1])] if holder.get(known[-1]) is not None else []
        holders = [self._top, *(as_object(self._top.get(name)) for name in _SETTINGS)]
        return [(holder, name) for holder in holders for name in names if holder.get(name) is not None]

    def _new_slot(self, place: tuple[str, ...], what: str) -> tuple[JsonObject, str]:
        if not place or not self._top:
            raise CannotApply(f"the harness does not know where this call's format takes {what}")
        holder = self._top
        for name in place[:-1]:
            holder[name] = as_object(holder.get(name))
            holder = holder[name]
        return holder, place[-1]

    def encode(self) -> bytes:
        return self._split.encode()

    def for_route(self, api_key: str | None) -> tuple[str, dict[str, str]]:
        raise CannotApply("this call cannot be moved to another server")

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        return GenericAnswer(self.operation, content_type, body)

    def stream_reader(self, content_type: str) -> StreamReader | None:
        return reader_for(self.operation, content_type)


def _chat_messages(messages: Any) -> list[Part]:
    """Messages that are like OpenAI's keep their roles and tool results. Empty for any others."""
    if isinstance(messages, list) and all(as_text(as_object(message).get("role")) for message in messages):
        with suppress(Unreadable):
            return [{"role": message["role"], "parts": message_parts(message)} for message in messages]
    return []


def _whole_parts(document: Document) -> list[Any]:
    if isinstance(document.value, Media):
        return [document.value]
    return [text_part(item_of(document.box, 0))] if document.value else []


def _split_form(content_type: str, body: bytes) -> Split:
    """A file is one text, JSON or not, so that its keys and numbers are seen too."""
    fields = form_fields(content_type, body)
    documents = [Document(field.data, field.name, field.mime_type, as_json=False) for field in fields]
    shown = [document for document in documents if document.name not in ("model", "purpose", *CREDENTIALS)]
    return Split(shown, lambda: with_field_data(content_type, body, [item.encode() for item in documents]))


def _split_query(body: bytes) -> Split:
    pairs = parse_qsl(body.decode(), keep_blank_values=True, strict_parsing=True, errors="strict")
    documents = [Document(value.encode(), name, as_json=False) for name, value in pairs]
    return Split(documents, lambda: urlencode([(doc.name or "", doc.encode()) for doc in documents]).encode())
