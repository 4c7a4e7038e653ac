"""InvokeModel bodies that are a prompt and some settings: Llama, Mistral, Titan, Cohere and embeddings."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from acs_harness.formats import blocks
from acs_harness.formats.codec import StreamReader, WireAnswer
from acs_harness.formats.content import Content, text_part
from acs_harness.formats.json_body import (
    JsonObject,
    JsonRequest,
    as_count,
    as_number,
    as_object,
    as_text,
    object_at,
    objects_at,
    parse_object,
)
from acs_harness.formats.leftovers import Slot, inline_media, leftover_parts, text_slots
from acs_harness.formats.model import NothingGenerated
from acs_harness.formats.pieces import EventText, pieces_at
from acs_harness.formats.sse import Event, EventReader, Flow, joined

_SETTINGS = frozenset(
    {"stop", "stop_sequences", "textGenerationConfig", "anthropic_version", "return_likelihoods", "truncate"}
    | {"input_type", "embedding_types", "embeddingTypes", "embeddingConfig", "images", "inputImage"}
)
_GENERATIONS = ("outputs", "results", "generations", "choices")
_TEXTS = ("generation", "outputText", "text", "completion")
_REASONS = ("stop_reason", "completionReason", "finish_reason")
_ANSWER_MEMBERS = frozenset({*_GENERATIONS, *_TEXTS, *_REASONS, "stop", "model", "prompt", "object"})
_TOKENS_OF_TEXT = ("token_likelihoods", "logprobs")
_FINISH_REASONS = {
    **dict.fromkeys(("FINISH", "FINISHED", "STOP_CRITERIA_MET", "COMPLETE", "stop_sequence"), "stop"),
    **dict.fromkeys(("LENGTH", "MAX_TOKENS", "max_tokens"), "length"),
    **dict.fromkeys(("CONTENT_FILTERED", "ERROR_TOXIC"), "content_filter"),
}


@dataclass(frozen=True, slots=True)
class Family:
    """Where a family of models has its prompt and its output limit."""

    prompt: str
    limit: str
    # The member that holds the settings, if they are not at the top.
    settings: str | None = None


FAMILIES = {
    "meta.llama": Family("prompt", "max_gen_len"),
    "mistral.": Family("prompt", "max_tokens"),
    "deepseek.": Family("prompt", "max_tokens"),
    "cohere.command": Family("prompt", "max_tokens"),
    "anthropic.": Family("prompt", "max_tokens_to_sample"),
    "amazon.titan-t": Family("inputText", "maxTokenCount", "textGenerationConfig"),
}


class _PromptRequest(JsonRequest):
    def content(self) -> Content:
        body = self.body
        parts = leftover_parts(body, _SETTINGS)
        images = body.get("images") or []
        images = [*(images if isinstance(images, list) else [images]), body.get("inputImage")]
        for position, image in enumerate(images):
            if image:
                parts.append(inline_media(as_text(image) or "") or blocks.media_at(images, position))
        return Content(input_messages=[{"role": "user", "parts": parts}])


class TextRequest(_PromptRequest):
    operation = "text_completion"

    def __init__(self, body: JsonObject, family: Family) -> None:
        super().__init__(body)
        self._family = family
        settings = object_at(body, family.settings) if family.settings else body
        self.max_tokens = as_count(settings.get(family.limit))
        self.temperature = as_number(settings.get("temperature"))

    def set_max_tokens(self, limit: int) -> None:
        self._configure(self._family.limit, limit)

    def set_temperature(self, temperature: float) -> None:
        self._configure("temperature", temperature)

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        return _TextAnswer(parse_object(body, "the answer"))

    def stream_reader(self, content_type: str) -> StreamReader:
        return _TextStream()

    def _configure(self, key: str, value: float) -> None:
        if member := self._family.settings:
            self.body[member] = object_at(self.body, member) | {key: value}
        else:
            self.body[key] = value


class EmbeddingRequest(NothingGenerated, _PromptRequest):
    operation = "embeddings"

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        answer = blocks.ParsedAnswer(parse_object(body, "the answer"))
        answer.usage = blocks.usage_of(input_tokens=answer.body.get("inputTextTokenCount"))
        return answer


def _generations(chunk: JsonObject) -> list[JsonObject]:
    """Some families give a list of generations, and others make the chunk itself one."""
    return [item for key in _GENERATIONS for item in objects_at(chunk, key)] or [chunk]


def _finish_reason(generation: JsonObject) -> str | None:
    return blocks.finish_reason(next(filter(None, map(generation.get, _REASONS)), None), _FINISH_REASONS)


class _TextAnswer(blocks.ParsedAnswer):
    def __init__(self, body: JsonObject | list[JsonObject]) -> None:
        super().__init__(body)
        self._chunks = body if isinstance(body, list) else [body]
        self._generations: dict[int, list[JsonObject]] = {}
        facts: JsonObject = {}
        for chunk in self._chunks:
            for position, generation in enumerate(_generations(chunk)):
                self._generations.setdefault(as_count(generation.get("index")) or position, []).append(
                    generation
                )
                facts |= {key: value for key, value in (chunk | generation).items() if value is not None}
        self.model = as_text(facts.get("model"))
        self.finish_reasons = list(filter(None, map(self._reason, self._generations.values())))
        counts = as_object(facts.get("usage"))
        self.usage = blocks.usage_of(
            input_tokens=_first(facts | counts, "prompt_token_count", "inputTextTokenCount", "prompt_tokens"),
            output_tokens=_first(
                facts | counts,
                *("generation_token_count", "tokenCount", "totalOutputTextTokenCount", "completion_tokens"),
            ),
        )

    def content(self) -> Content:
        messages = [
            self.output_message(self._parts(pieces), self._reason(pieces))
            for pieces in self._generations.values()
        ]
        lists = [chunk for chunk in self._chunks if _generations(chunk)[0] is not chunk]
        if others := [slot for chunk in lists for slot in text_slots(chunk, _ANSWER_MEMBERS - set(_TEXTS))]:
            blocks.with_other_text(messages[0]["parts"], others)
        return Content(output_messages=messages)

    def _reason(self, pieces: list[JsonObject]) -> str | None:
        return next(filter(None, map(_finish_reason, reversed(pieces))), None)

    def _parts(self, pieces: list[JsonObject]) -> list[Any]:
        def remove_copies() -> None:
            for piece in pieces:
                for key in _TOKENS_OF_TEXT:
                    piece.pop(key, None)

        fragments: list[Slot] = [(piece, key) for piece in pieces for key in _TEXTS if piece.get(key)]
        parts = [text_part(blocks.followed_by(joined(fragments), remove_copies))] if fragments else []
        known = {*_ANSWER_MEMBERS, *_TOKENS_OF_TEXT}
        return blocks.with_other_text(parts, (slot for piece in pieces for slot in text_slots(piece, known)))


def _first(facts: JsonObject, *names: str) -> Any:
    return next((facts[name] for name in names if name in facts), None)


class _TextStream(EventReader):
    def __init__(self) -> None:
        super().__init__()
        self._chunks: list[JsonObject] = []

    def read(self, event: Event) -> Flow:
        self._chunks.append(chunk := event.json())
        return Flow.WITHHOLD if any(map(_finish_reason, _generations(chunk))) else Flow.PASS

    def text_in(self, data: JsonObject, name: str | None) -> EventText:
        pieces = [
            piece
            for position, generation in enumerate(_generations(data))
            for piece in pieces_at(generation, _TEXTS, lane=as_count(generation.get("index")) or position)
        ]
        return EventText(pieces).add_wholes(data, ("model", "object", "prompt"))

    def answer(self) -> WireAnswer:
        return _TextAnswer(self._chunks)
