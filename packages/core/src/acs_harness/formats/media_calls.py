"""Image, audio and video calls, and those that score, sort or embed the text that they are sent.

Providers differ on their members, so every text but a known setting is shown. A transcript is repeated
in its words and segments, so the answers to media calls can be denied but not redacted.
"""

from __future__ import annotations

from typing import Any

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats.codec import WireAnswer
from acs_harness.formats.content import Content, Media, item_of, text_part
from acs_harness.formats.generic.answer import GenericAnswer
from acs_harness.formats.json_body import JsonObject, as_text, parse
from acs_harness.formats.leftovers import inline_media, text_slots
from acs_harness.formats.model import WORDLESS_OPERATIONS, NothingGenerated
from acs_harness.formats.multipart import Field
from acs_harness.formats.openai.base import SETTINGS, JsonAnswer, OpenAIRequest
from acs_harness.formats.openai.parts import CREDENTIALS
from acs_harness.formats.sse import SseSplitter, is_event_stream, join_text

_SETTINGS = SETTINGS | (
    {"voice", "response_format", "stream_format", "output_format", "size", "quality", "style", "background"}
    | {"language", "input_fidelity", "seconds", "chunking_strategy", "timestamp_granularities", "include"}
    | {"n", "stream", "temperature", "partial_images", "output_compression"}
    | {"truncate", "embedding_types", "output_dtype"}
)
_ANSWER_MEMBERS = _SETTINGS | {"object", "task", "usage", "meta", "error"}
_DERIVED = frozenset({"logprobs", "words"})
_BASE64_MEMBERS = frozenset({"b64_json", "audio"})


class MediaRequest(NothingGenerated, OpenAIRequest):
    def __init__(self, operation: str, route_path: str, body: JsonObject, path: str, query: str) -> None:
        super().__init__(body, path, query)
        self.operation = operation
        self.route_path = route_path

    def content(self) -> Content:
        parts = [
            inline_media(container[key]) or text_part(item_of(container, key))
            for container, key in text_slots(self.body, _SETTINGS, CREDENTIALS)
        ]
        return _user_content(parts)

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        if self.operation in WORDLESS_OPERATIONS:
            return GenericAnswer(self.operation, content_type, body)
        return MediaAnswer(content_type, body)


class RemixRequest(MediaRequest):
    """A new prompt for a video that the provider holds."""

    def set_model(self, name: str) -> None:
        raise CannotApply("a remix uses the model that made the video")

    def check_movable(self) -> None:
        raise CannotApply("the call names a video that only the first provider holds")


class FormRequest(MediaRequest):
    """An upload. It can be moved to a route as it is, but not edited."""

    def __init__(
        self, operation: str, route_path: str, fields: list[Field], raw: bytes, path: str, query: str
    ) -> None:
        models = {field.data.decode(errors="replace") for field in fields if field.name == "model"}
        if len(models) > 1:
            raise Unreadable("the request body names two models")
        super().__init__(operation, route_path, {"model": models.pop() if models else None}, path, query)
        self._fields = fields
        self._raw = raw

    def content(self) -> Content:
        return _user_content(
            [
                Media(field.data, field.mime_type)
                if field.is_file
                else _part(field.data.decode(errors="replace"))
                for field in self._fields
                if field.is_file or field.name.removesuffix("[]") not in _SETTINGS
            ]
        )

    def set_model(self, name: str) -> None:
        raise CannotApply("the model of a file upload cannot be changed")

    def encode(self) -> bytes:
        return self._raw


def _user_content(parts: list[Any]) -> Content:
    messages = [{"role": "user", "parts": parts}]
    return Content(system_instructions=[], input_messages=messages, tool_definitions=[])


def _part(text: str) -> Any:
    return inline_media(text) or text_part(text)


class MediaAnswer(JsonAnswer):
    def __init__(self, content_type: str, body: bytes) -> None:
        self._raw = body
        self._mime_type = content_type.partition(";")[0].strip().lower()
        self._documents: list[Any] = []
        if is_event_stream(content_type):
            splitter = SseSplitter()
            events = [*splitter.feed(body), splitter.finish()]
            self._documents = [e.json() for e in events if e and e.data not in (b"", b"[DONE]")]
        elif "json" in self._mime_type and body.lstrip()[:1] in (b"{", b"["):
            self._documents = [parse(body, "the answer")]
        merged: JsonObject = {}
        for document in self._documents:
            merged.update(document if isinstance(document, dict) else {})
        super().__init__(merged)

    def content(self) -> Content:
        parts = self._parts() if self._documents else [self._whole()]
        message = {
            "role": "assistant",
            "parts": parts,
            "finish_reason": "error" if self.error_type else "stop",
        }
        return Content(output_messages=[message] if parts else [])

    def _whole(self) -> Any:
        if not self._mime_type.startswith(("audio/", "image/", "video/", "application/octet-stream")):
            try:
                return text_part(self._raw.decode())
            except UnicodeDecodeError:
                pass
        return Media(self._raw, as_text(self._mime_type))

    def _parts(self) -> list[Any]:
        texts: list[str] = []
        deltas: list[str] = []
        media: list[Media] = []
        for document in self._documents:
            for container, key in text_slots(document, _ANSWER_MEMBERS, _DERIVED):
                if key in _BASE64_MEMBERS:
                    media.append(Media(container[key]))
                else:
                    (deltas if key == "delta" else texts).append(container[key])
        return [*(_part(text) for text in dict.fromkeys([join_text(deltas), *texts]) if text), *media]

    def encode(self) -> bytes:
        return self._raw
