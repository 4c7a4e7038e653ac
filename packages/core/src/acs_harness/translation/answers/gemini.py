"""An answer of Gemini's generateContent. A stream is server-sent events, or a JSON array."""

from __future__ import annotations

from acs_harness.formats.gemini.proto import field, message
from acs_harness.formats.gemini.signatures import STAND_IN
from acs_harness.formats.json_body import JsonObject, as_object, dump
from acs_harness.translation.answers.writer import (
    Asked,
    Completion,
    RouteFailure,
    Writer,
    server_sent,
    total_tokens,
)

_FINISH_REASONS = {"stop": "STOP", "tool_calls": "STOP", "length": "MAX_TOKENS", "content_filter": "SAFETY"}
_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


class GeminiWriter(Writer):
    def __init__(self, asked: Asked, *, as_events: bool) -> None:
        super().__init__(asked)
        self._as_events = as_events
        if not as_events:
            self.stream_type = "application/json"
        thinking = as_object(field(message(asked.body, "generationConfig"), "thinkingConfig"))
        self._shows_thoughts = bool(thinking.get("includeThoughts") or thinking.get("include_thoughts"))
        self._model = asked.model
        self._before_item = b"["

    def whole(self, answer: Completion) -> JsonObject:
        self._model = answer.model
        thoughts = (
            [{"text": answer.reasoning, "thought": True}] if answer.reasoning and self._shows_thoughts else []
        )
        return self._last_response(answer, [*thoughts, *([{"text": answer.text}] if answer.text else [])])

    def error(self, failure: RouteFailure) -> JsonObject:
        status = _STATUSES.get(failure.status, "INVALID_ARGUMENT" if failure.status < 500 else "INTERNAL")
        return {"error": {"code": failure.status, "message": failure.message, "status": status}}

    def start(self, answer: Completion) -> bytes:
        self._model = answer.model
        return b""

    def reasoning(self, piece: str) -> bytes:
        return self._item(self._response([{"text": piece, "thought": True}])) if self._shows_thoughts else b""

    def text(self, piece: str) -> bytes:
        return self._item(self._response([{"text": piece}]))

    def end(self, answer: Completion) -> bytes:
        return self._item(self._last_response(answer, []), last=True)

    def broken(self, failure: RouteFailure) -> bytes:
        return self._item(self.error(failure), last=True)

    def _item(self, item: JsonObject, *, last: bool = False) -> bytes:
        if self._as_events:
            return server_sent(item)
        before, self._before_item = self._before_item, b",\n"
        return before + dump(item) + (b"]" if last else b"")

    def _response(self, parts: list[JsonObject], **ending: str) -> JsonObject:
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **ending}
        return {"candidates": [candidate], "modelVersion": self._model, "responseId": self.asked.serial}

    def _last_response(self, answer: Completion, parts: list[JsonObject]) -> JsonObject:
        if answer.refusal:
            parts.append({"text": answer.refusal})
        for position, call in enumerate(answer.calls):
            # Gemini signs the first of its calls, and rejects a history in which that one is unsigned.
            signature = {} if position else {"thoughtSignature": STAND_IN}
            parts.append(
                {"functionCall": {"id": call.id, "name": call.name, "args": call.parsed()}, **signature}
            )
        response = self._response(parts or [{"text": ""}], finishReason=_FINISH_REASONS[answer.finish])
        return response | {"usageMetadata": _usage(answer)} if answer.usage else response


def _usage(answer: Completion) -> JsonObject:
    usage = answer.usage
    thoughts = usage.get("reasoning_output_tokens")
    counts = {
        "promptTokenCount": usage.get("input_tokens"),
        "cachedContentTokenCount": usage.get("cache_read_input_tokens"),
        "candidatesTokenCount": max(usage.get("output_tokens", 0) - (thoughts or 0), 0),
        "thoughtsTokenCount": thoughts,
        "totalTokenCount": total_tokens(usage),
    }
    return {name: count for name, count in counts.items() if count is not None}
