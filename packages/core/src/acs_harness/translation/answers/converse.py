"""An answer of Bedrock's Converse."""

from __future__ import annotations

from acs_harness.formats.json_body import JsonObject, as_object, dump
from acs_harness.translation.answers.frames import event_frame
from acs_harness.translation.answers.writer import (
    Completion,
    RouteFailure,
    Writer,
    total_tokens,
    uncached_input,
)

_STOP_REASONS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "content_filtered",
}
_EXCEPTIONS = {
    401: "AccessDeniedException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    408: "ModelTimeoutException",
    429: "ThrottlingException",
    503: "ServiceUnavailableException",
}
_STREAM_EXCEPTIONS = {
    400: "validationException",
    429: "throttlingException",
    503: "serviceUnavailableException",
}
# The SDKs require it, and the route does not report it.
_METRICS = {"latencyMs": 0}


class ConverseWriter(Writer):
    stream_type = "application/vnd.amazon.eventstream"
    _has_text = False

    def whole(self, answer: Completion) -> JsonObject:
        text = answer.text + answer.refusal
        content: list[JsonObject] = [{"text": text}] if text else []
        content += (
            {"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.parsed()}}
            for call in answer.calls
        )
        output = {"message": {"role": "assistant", "content": content}}
        return {
            "output": output,
            "stopReason": self._reason(answer),
            "usage": _usage(answer),
            "metrics": _METRICS,
        }

    def error(self, failure: RouteFailure) -> JsonObject:
        return {"message": failure.message}

    def error_headers(self, failure: RouteFailure) -> list[tuple[str, str]]:
        return error_headers(failure)

    def start(self, answer: Completion) -> bytes:
        return event_frame("messageStart", {"role": "assistant"})

    def text(self, piece: str) -> bytes:
        self._has_text = True
        return _block_event("Delta", 0, delta={"text": piece})

    def end(self, answer: Completion) -> bytes:
        arguments = [dump(call.parsed()).decode() for call in answer.calls]
        events = [self.pieces("", answer.refusal)]
        if self._has_text:
            events.append(_block_event("Stop", 0))
        for index, (call, text) in enumerate(zip(answer.calls, arguments, strict=True), int(self._has_text)):
            events += (
                _block_event("Start", index, start={"toolUse": {"toolUseId": call.id, "name": call.name}}),
                _block_event("Delta", index, delta={"toolUse": {"input": text}}),
                _block_event("Stop", index),
            )
        events.append(event_frame("messageStop", {"stopReason": self._reason(answer)}))
        events.append(event_frame("metadata", {"usage": _usage(answer), "metrics": _METRICS}))
        return b"".join(events)

    def broken(self, failure: RouteFailure) -> bytes:
        return exception_frame(failure)

    def _reason(self, answer: Completion) -> str:
        stops = as_object(self.asked.body.get("inferenceConfig")).get("stopSequences")
        if answer.finish == "stop" and isinstance(stops, list) and answer.stopped_at in stops:
            return "stop_sequence"
        return _STOP_REASONS["content_filter" if answer.refusal else answer.finish]


def error_headers(failure: RouteFailure) -> list[tuple[str, str]]:
    usual = "ValidationException" if failure.status < 500 else "InternalServerException"
    return [("x-amzn-errortype", _EXCEPTIONS.get(failure.status, usual))]


def exception_frame(failure: RouteFailure) -> bytes:
    name = _STREAM_EXCEPTIONS.get(failure.status, "modelStreamErrorException")
    return event_frame(name, {"message": failure.message}, kind="exception")


def _block_event(stage: str, index: int, **members: JsonObject) -> bytes:
    return event_frame(f"contentBlock{stage}", {"contentBlockIndex": index, **members})


def _usage(answer: Completion) -> JsonObject:
    usage = answer.usage
    counts = {
        "inputTokens": uncached_input(usage),
        "outputTokens": usage.get("output_tokens", 0),
        "totalTokens": total_tokens(usage),
        "cacheReadInputTokens": usage.get("cache_read_input_tokens"),
        "cacheWriteInputTokens": usage.get("cache_write_input_tokens"),
    }
    return {name: count for name, count in counts.items() if count is not None}
