"""What LiteLLM returned, as an answer for the seam gate, and rebuilt after a redaction."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from acs_harness.adapter import Content, ModelAnswer, Unreadable, Usage
from acs_harness.adapter.codecs import (
    AnthropicAnswer,
    AnthropicRequest,
    ChatAnswer,
    ChunkAnswer,
    EventsAnswer,
    GeminiAnswer,
    GeminiRequest,
    ResponsesAnswer,
)
from acs_harness_litellm.documents import document_of, write_back

_ANSWERS: dict[str, Any] = {
    "chat": ChatAnswer,
    "responses": ResponsesAnswer,
    "messages": AnthropicAnswer,
    "generate_content": GeminiAnswer,
}
# These stream the provider's own server-sent events, as bytes.
_BYTE_STREAMS: dict[str, Any] = {"messages": AnthropicRequest, "generate_content": GeminiRequest}
_TEXTLESS = frozenset(
    {"embeddings", "image_generation", "video_generation", "speech", "moderation", "rerank"}
)


@dataclass(frozen=True, repr=False)
class Reading:
    answer: ModelAnswer
    rebuild: Callable[[], Any]


class _Textless(ModelAnswer):
    def __init__(self, result: Any) -> None:
        if tokens := getattr(getattr(result, "usage", None), "prompt_tokens", None):
            self.usage = Usage(input_tokens=tokens)

    def content(self) -> Content:
        return Content(output_messages=[])


def read_result(shape: str, result: Any, asked: str | None) -> Reading:
    if shape not in _ANSWERS:
        return Reading(_Textless(result) if shape in _TEXTLESS else ModelAnswer(), lambda: result)
    document = _as_object(result)
    answer = _ANSWERS[shape](document)
    answer.model = _unless_echo(answer.model, asked)
    return Reading(answer, lambda: _without_raw_copy(write_back(result, document)))


def read_stream(shape: str, items: list[Any], asked: str | None) -> Reading:
    if shape not in _ANSWERS:
        return read_result(shape, items, asked)
    if shape in _BYTE_STREAMS:
        return _read_bytes(shape, items, asked)
    documents = [_as_object(item) for item in items]
    if shape == "chat":
        chunks = ChunkAnswer(documents)
        # A chunk's `model` is the name that was asked for.
        named = (hidden_params(item).get("provider_response_model") for item in items)
        chunks.model = next(filter(None, named), None)
        answer: ModelAnswer = chunks
        edited = chunks.edited_chunks
    else:
        answer = events = EventsAnswer(documents)
        answer.model, edited = _unless_echo(answer.model, asked), events.edited_events
    item_for = {id(document): item for document, item in zip(documents, items, strict=True)}
    return Reading(answer, lambda: [_without_raw_copy(write_back(item_for[id(d)], d)) for d in edited()])


def hidden_params(result: Any) -> dict[str, Any]:
    hidden = getattr(result, "_hidden_params", None)
    return hidden if isinstance(hidden, dict) else {}


def forget_text(stream: Any, released: list[Any]) -> None:
    """A stream keeps what it has read, where its caller and the Router can find it."""
    kept = getattr(stream, "__dict__", {})
    if isinstance(kept.get("chunks"), list):
        stream.chunks[:] = released
    for name in kept.keys() & {"response_uptil_now", "complete_response", "thinking_content"}:
        setattr(stream, name, "")
    if kept.get("completed_response") is not None:
        stream.completed_response = released[-1] if released else None


def _read_bytes(shape: str, items: list[Any], asked: str | None) -> Reading:
    reader = _BYTE_STREAMS[shape]({}).stream_reader("text/event-stream")
    for item in items:
        if not isinstance(item, bytes | str):
            raise Unreadable(f"the stream holds a {type(item).__name__} where events were expected")
        reader.feed(item.encode() if isinstance(item, str) else item)
    answer = reader.finish()
    answer.model = _unless_echo(answer.model, asked)
    return Reading(answer, lambda: [event + b"\n\n" for event in answer.encode().split(b"\n\n") if event])


def _as_object(result: Any) -> dict[str, Any]:
    document = document_of(result)
    if not isinstance(document, dict):
        raise Unreadable(f"LiteLLM answered with a {type(result).__name__}, which is not a known answer")
    return document


def _unless_echo(answering: str | None, asked: str | None) -> str | None:
    """LiteLLM fills in the name that was asked for where the provider gives none."""
    return None if f"/{answering}".endswith(f"/{asked}") else answering


def _without_raw_copy(result: Any) -> Any:
    with suppress(KeyError):
        del hidden_params(result)["original_response"]
    return result
