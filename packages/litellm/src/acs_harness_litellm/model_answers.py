"""What LiteLLM returned, as an answer for the seam gate, and rebuilt after a redaction."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

from acs_harness.adapter import ModelAnswer, SeamAnswer, Unreadable, codecs
from acs_harness_litellm.content import as_edited, document_of, hidden_params
from acs_harness_litellm.model_requests import add_texts

# An answer, and the function that gives LiteLLM's objects back with its edits.
Reading = tuple[ModelAnswer, Callable[[], Any]]

_ANSWERS: dict[str, Any] = {
    "chat": codecs.ChatAnswer,
    "text_completion": codecs.ChatAnswer,
    "responses": codecs.ResponsesAnswer,
    "messages": codecs.AnthropicAnswer,
    "generate_content": codecs.GeminiAnswer,
}
# These shapes stream the provider's own server-sent events, as bytes.
BYTE_STREAMS: dict[str, Any] = {"messages": codecs.AnthropicRequest, "generate_content": codecs.GeminiRequest}


class _OtherAnswer(SeamAnswer):
    usage_names: ClassVar = {"input_tokens": "prompt_tokens"}


def read_result(shape: str, result: Any) -> Reading:
    if shape in _ANSWERS:
        document = _as_object(result)
        return _ANSWERS[shape](document), lambda: as_edited(result, document)
    if shape == "transcription" and not isinstance(result, list):
        add_texts(transcript := _as_object(result), parts := list[Any]())
        return _OtherAnswer([parts]), lambda: as_edited(result, transcript)
    is_unknown = shape in ("transcription", "ocr", "questions")
    return ModelAnswer() if is_unknown else _OtherAnswer(usage=getattr(result, "usage", None)), lambda: result


def read_stream(shape: str, items: list[Any]) -> Reading:
    if shape not in _ANSWERS:
        return read_result(shape, items)
    if shape in BYTE_STREAMS:
        reader = BYTE_STREAMS[shape]({}).stream_reader("text/event-stream")
        for item in items:
            reader.feed(as_bytes(item))
        whole = reader.finish()
        return whole, lambda: [
            event.raw for event in codecs.SseSplitter().feed(whole.encode() + b"\n\n") if event.data
        ]
    documents = list(map(_as_object, items))
    if shape == "responses":
        answer: Any = codecs.EventsAnswer(documents)
        edited = answer.edited_events
    else:
        answer = codecs.ChunkAnswer(documents)
        # A chunk's own `model` is the name that was asked for.
        named = (hidden_params(item).get("provider_response_model") for item in items)
        answer.model, edited = next(filter(None, named), None), answer.edited_chunks
    item_for = dict(zip(map(id, documents), items, strict=True))
    return answer, lambda: [as_edited(item_for[id(document)], document) for document in edited()]


def as_bytes(item: Any) -> bytes:
    if not isinstance(item, bytes | str):
        raise Unreadable(f"the stream holds a {type(item).__name__} where events were expected")
    return item.encode() if isinstance(item, str) else item


def _as_object(result: Any) -> dict[str, Any]:
    document = document_of(result)
    if not isinstance(document, dict):
        raise Unreadable(f"LiteLLM answered with a {type(result).__name__}, which is not a known answer")
    return document
