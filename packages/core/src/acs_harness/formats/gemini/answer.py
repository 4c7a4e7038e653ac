"""Gemini's answers. A whole answer is read as a stream of one chunk."""

from __future__ import annotations

import re
from itertools import chain, pairwise
from typing import Any

from acs_harness.errors import Unreadable
from acs_harness.formats import blocks
from acs_harness.formats.content import Content, Editable, item_of, reasoning_part, text_part, tool_call_part
from acs_harness.formats.copies import add_unless_shown
from acs_harness.formats.gemini.billing import content_billing
from acs_harness.formats.gemini.parts import is_signed, other_parts
from acs_harness.formats.gemini.proto import field, key_of, message, number, repeated, spellings
from acs_harness.formats.gemini.suggestions import suggestions_in
from acs_harness.formats.json_body import JsonObject, as_count, as_object, as_text
from acs_harness.formats.leftovers import Slot, text_slots
from acs_harness.formats.model import Usage
from acs_harness.formats.sse import joined
from acs_harness.limits import MAX_DEPTH

_FINISH_REASONS = {
    "STOP": "stop",
    "MAX_TOKENS": "length",
    **dict.fromkeys(("SAFETY", "RECITATION", "LANGUAGE", "BLOCKLIST", "SPII"), "content_filter"),
    **dict.fromkeys(("PROHIBITED_CONTENT", "MODEL_ARMOR", "IMAGE_SAFETY"), "content_filter"),
    **dict.fromkeys(("IMAGE_PROHIBITED_CONTENT", "IMAGE_RECITATION"), "content_filter"),
    **dict.fromkeys(("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS"), "error"),
    **dict.fromkeys(("MALFORMED_RESPONSE", "MISSING_THOUGHT_SIGNATURE", "OTHER"), "error"),
}
_CHUNK_MEMBERS = spellings(
    "candidates usageMetadata modelVersion responseId createTime promptFeedback modelStatus error "
    "sdkHttpResponse"
)
_CANDIDATE_MEMBERS = spellings(
    "content finishReason safetyRatings logprobsResult groundingMetadata continuationToken index"
)
# Supports quote the answer, so they go with an edit of it. The entry point is HTML, which is read apart.
_GROUNDING_MEMBERS = spellings("groundingSupports searchEntryPoint googleMapsWidgetContextToken")
_PATH_STEP = re.compile(r"""\.([^.\[]+)|\[([0-9]{1,6})\]|\['([^']*)'\]|\["([^"]*)"\]""")


class GeminiAnswer(blocks.ParsedAnswer):
    """`body` is one GenerateContentResponse, or the list of a stream's chunks."""

    def __init__(self, body: JsonObject | list[JsonObject]) -> None:
        super().__init__(body)
        self._chunks = body if isinstance(body, list) else [body]
        self._candidates: dict[int, list[JsonObject]] = {}
        self._blocked = False
        counts: JsonObject = {}
        for chunk in self._chunks:
            self.model = as_text(field(chunk, "modelVersion")) or self.model
            self.response_id = as_text(field(chunk, "responseId")) or self.response_id
            counts |= as_object(field(chunk, "usageMetadata"))
            self._blocked |= bool(field(as_object(field(chunk, "promptFeedback")), "blockReason"))
            if chunk.get("error"):
                self.error_type = str(as_count(as_object(chunk["error"]).get("code")) or "provider_error")
            for position, candidate in enumerate(repeated(chunk, "candidates")):
                index = as_count(candidate.get("index"))
                self._candidates.setdefault(position if index is None else index, []).append(candidate)
        self.usage = _usage(counts)
        self.billing = content_billing(counts, list(chain(*self._candidates.values())), self.model)
        if self._blocked and self.usage:
            # Google leaves out the zero, and a budget would charge the whole output limit.
            self.usage.setdefault("output_tokens", 0)
        reasons = [reason for pieces in self._candidates.values() if (reason := _finish_reason(pieces))]
        self.finish_reasons = reasons or (["content_filter"] if self._blocked else [])

    def content(self) -> Content:
        messages = [
            self.output_message(_candidate_parts(pieces), _finish_reason(pieces))
            for pieces in self._candidates.values()
        ]
        if unknown := [slot for chunk in self._chunks for slot in text_slots(chunk, _CHUNK_MEMBERS)]:
            messages = messages or [self.output_message([], None)]
            blocks.with_other_text(messages[-1]["parts"], unknown)
        return Content(output_messages=messages)


def parts_of(candidate: JsonObject) -> list[JsonObject]:
    return repeated(message(candidate, "content"), "parts")


def has_call(candidate: JsonObject) -> bool:
    return any(field(part, "functionCall") is not None for part in parts_of(candidate))


def _finish_reason(pieces: list[JsonObject]) -> str | None:
    word = next(filter(None, (field(piece, "finishReason") for piece in reversed(pieces))), None)
    reason = blocks.finish_reason(word, _FINISH_REASONS)
    return "tool_call" if reason == "stop" and any(map(has_call, pieces)) else reason


def _usage(counts: JsonObject) -> Usage | None:
    prompt, thoughts = number(counts, "promptTokenCount"), number(counts, "thoughtsTokenCount")
    answer = number(counts, "candidatesTokenCount")
    input_tokens = blocks.total(prompt, number(counts, "toolUsePromptTokenCount"))
    # Google leaves out a count of zero.
    output_tokens = blocks.total(0 if answer is None and thoughts else answer, thoughts)
    # Some servers already count thoughts among the candidates' tokens, which the total gives away.
    if answer and blocks.total(answer, input_tokens) == number(counts, "totalTokenCount"):
        output_tokens = answer
    return blocks.usage_of(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_input_tokens=number(counts, "cachedContentTokenCount"),
        reasoning_output_tokens=thoughts,
    )


def _candidate_parts(pieces: list[JsonObject]) -> list[Any]:
    """Text is joined across chunks, as the caller will join it, so that no split hides a match."""
    parts: list[Any] = []
    extras: list[Slot] = []
    runs: dict[bool, _Run] = {}
    streamed_call: _StreamedArguments | None = None
    for piece in pieces:
        for part in parts_of(piece):
            if part.get("text") is not None:
                thought = bool(part.get("thought"))
                if thought not in runs:
                    runs[thought] = _Run()
                    parts.append(runs[thought])
                runs[thought].append(part)
            others = other_parts(part)
            call = message(part, "functionCall")
            if call.get("name"):
                streamed_call = None
            if fragments := repeated(call, "partialArgs"):
                if streamed_call is None:
                    streamed_call = _StreamedArguments(_open_call(parts, others))
                streamed_call.add(fragments)
            if any(type(other) is not dict or other["type"] != "text" for other in others):
                runs = {}
            parts += others
        extras += text_slots(message(piece, "content"), ("parts",))
        extras += text_slots(piece, _CANDIDATE_MEMBERS)
    described = [shown for part in parts if (shown := _described(part, pieces)) is not None]
    add_unless_shown(described, _grounding_texts(pieces))
    return blocks.with_other_text(described, extras)


def _grounding_texts(pieces: list[JsonObject]) -> list[Editable]:
    groundings = [grounding for piece in pieces if (grounding := message(piece, "groundingMetadata"))]

    def remove_suggestions() -> None:
        for grounding in groundings:
            grounding.pop(key_of(grounding, "searchEntryPoint"), None)

    texts = []
    for grounding in groundings:
        queries = grounding.get(key_of(grounding, "webSearchQueries"))
        for container, key in text_slots(grounding, _GROUNDING_MEMBERS):
            text = item_of(container, key)
            texts.append(blocks.followed_by(text, remove_suggestions) if container is queries else text)
        html = field(message(grounding, "searchEntryPoint"), "renderedContent")
        texts += suggestions_in(html, remove_suggestions)
    return texts


class _Run(list[JsonObject]):
    """Text parts that follow each other."""


def _described(part: Any, pieces: list[JsonObject]) -> Any:
    if isinstance(part, _Run):
        text = joined([(fragment, "text") for fragment in part])
        if not text.value:
            return None
        if not part[0].get("thought"):
            return text_part(_without_copies(text, pieces))
        return reasoning_part(text.value if any(map(is_signed, part)) else _without_copies(text, pieces))
    if type(part) is dict and part["type"] == "tool_call":
        part["arguments"] = _resolved(part["arguments"], pieces)
    return part


def _resolved(node: Any, pieces: list[JsonObject]) -> Any:
    if isinstance(node, _Fragments):
        return _without_copies(joined(node), pieces)
    if isinstance(node, Editable):
        return _without_copies(node, pieces)
    if isinstance(node, _Items):
        return [_resolved(item, pieces) for item in node.values()]
    if isinstance(node, dict):
        return {key: _resolved(item, pieces) for key, item in node.items()}
    return node


def _without_copies(text: Editable, pieces: list[JsonObject]) -> Editable:
    def remove_copies() -> None:
        for piece in pieces:
            piece.pop(key_of(piece, "logprobsResult"), None)
            grounding = message(piece, "groundingMetadata")
            grounding.pop(key_of(grounding, "groundingSupports"), None)

    return blocks.followed_by(text, remove_copies)


def _open_call(parts: list[Any], new_parts: list[Any]) -> JsonObject:
    """The call that streamed arguments belong to: the latest one."""
    for group in (new_parts, parts):
        for part in reversed(group):
            if type(part) is dict and part["type"] == "tool_call":
                return part
    new_parts.append(call := tool_call_part(None, "", None))
    return call


class _Fragments(list[Slot]):
    """The pieces of one streamed string."""


class _Items(dict[int, Any]):
    """A list whose items arrive by index."""


class _StreamedArguments:
    """Vertex AI can stream a call's arguments as values at JSON paths."""

    def __init__(self, call: JsonObject) -> None:
        whole = call["arguments"].value if isinstance(call["arguments"], Editable) else None
        self._root: JsonObject = {name: item_of(whole, name) for name in as_object(whole)}
        call["arguments"] = self._root

    def add(self, fragments: list[JsonObject]) -> None:
        for fragment in fragments:
            text = key_of(fragment, "stringValue")
            is_text = fragment.get(text) is not None
            if not is_text and not field(fragment, "jsonPath"):
                continue
            owner, key = self._slot(as_text(field(fragment, "jsonPath")) or "")
            if key not in owner:
                scalar = field(fragment, "numberValue")
                scalar = field(fragment, "boolValue") if scalar is None else scalar
                owner[key] = _Fragments() if is_text else scalar
            if is_text:
                if not isinstance(owner[key], _Fragments):
                    raise Unreadable("a streamed tool call gives one argument twice")
                owner[key].append((fragment, text))

    def _slot(self, path: str) -> tuple[Any, str | int]:
        steps: list[str | int] = [
            int(step[2]) if step[2] else step[1] or step[3] or step[4] or ""
            for step in _PATH_STEP.finditer(path)
        ] or [path]
        if len(steps) > MAX_DEPTH // 2:
            raise Unreadable("a streamed tool call's arguments nest too deeply")
        node: Any = self._root
        for step, following in pairwise(steps):
            node = node.setdefault(step, _Items() if isinstance(following, int) else {})
            if not isinstance(node, dict):
                raise Unreadable("a streamed tool call gives one argument twice")
        return node, steps[-1] if isinstance(node, _Items) else str(steps[-1])
