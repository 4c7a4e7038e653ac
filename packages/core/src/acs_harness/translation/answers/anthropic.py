"""An answer of Anthropic's Messages, also as Bedrock's InvokeModel sends it."""

from __future__ import annotations

import base64

from acs_harness.formats.json_body import JsonObject, dump
from acs_harness.translation.answers import converse
from acs_harness.translation.answers.frames import event_frame
from acs_harness.translation.answers.writer import (
    Call,
    Completion,
    RouteFailure,
    Writer,
    server_sent,
    uncached_input,
)

_STOP_REASONS = {
    "stop": "end_turn",
    "tool_calls": "tool_use",
    "length": "max_tokens",
    "content_filter": "refusal",
}
_ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    504: "timeout_error",
    529: "overloaded_error",
}


class AnthropicWriter(Writer):
    _has_text = False

    def whole(self, answer: Completion) -> JsonObject:
        text = answer.text + answer.refusal
        content = [{"type": "text", "text": text}] if text else []
        content += (_tool_use(call, call.parsed()) for call in answer.calls)
        return {**self._head(answer), "content": content, **self._stop(answer), "usage": _usage(answer)}

    def error(self, failure: RouteFailure) -> JsonObject:
        kind = _ERROR_TYPES.get(
            failure.status, "invalid_request_error" if failure.status < 500 else "api_error"
        )
        return {"type": "error", "error": {"type": kind, "message": failure.message}}

    def start(self, answer: Completion) -> bytes:
        unfinished: JsonObject = {"content": [], "stop_reason": None, "stop_sequence": None}
        usage = {"input_tokens": 0, "output_tokens": 0}
        return self._event("message_start", message={**self._head(answer), **unfinished, "usage": usage})

    def text(self, piece: str) -> bytes:
        opening = b""
        if not self._has_text:
            self._has_text = True
            opening = self._event("content_block_start", index=0, content_block={"type": "text", "text": ""})
        return opening + self._event(
            "content_block_delta", index=0, delta={"type": "text_delta", "text": piece}
        )

    def end(self, answer: Completion) -> bytes:
        arguments = [dump(call.parsed()).decode() for call in answer.calls]
        events = [self.pieces("", answer.refusal)]
        if self._has_text:
            events.append(self._event("content_block_stop", index=0))
        for index, (call, text) in enumerate(zip(answer.calls, arguments, strict=True), int(self._has_text)):
            events += (
                self._event("content_block_start", index=index, content_block=_tool_use(call, {})),
                self._event(
                    "content_block_delta",
                    index=index,
                    delta={"type": "input_json_delta", "partial_json": text},
                ),
                self._event("content_block_stop", index=index),
            )
        events.append(self._event("message_delta", delta=self._stop(answer), usage=_usage(answer)))
        return b"".join(events) + self._last_event(answer)

    def broken(self, failure: RouteFailure) -> bytes:
        return server_sent(self.error(failure), "error")

    def _event(self, kind: str, **members: object) -> bytes:
        return server_sent({"type": kind, **members}, kind)

    def _last_event(self, answer: Completion) -> bytes:
        return self._event("message_stop")

    def _head(self, answer: Completion) -> JsonObject:
        return {
            "id": f"msg_{self.asked.serial}",
            "type": "message",
            "role": "assistant",
            "model": answer.model,
        }

    def _stop(self, answer: Completion) -> JsonObject:
        if answer.finish == "stop" and answer.stopped_at in (self.asked.body.get("stop_sequences") or ()):
            return {"stop_reason": "stop_sequence", "stop_sequence": answer.stopped_at}
        return {
            "stop_reason": "refusal" if answer.refusal else _STOP_REASONS[answer.finish],
            "stop_sequence": None,
        }


class ClaudeOnBedrockWriter(AnthropicWriter):
    """The same events, each in a frame of Bedrock's, and Bedrock's errors."""

    stream_type = converse.ConverseWriter.stream_type

    def error(self, failure: RouteFailure) -> JsonObject:
        return {"message": failure.message}

    def error_headers(self, failure: RouteFailure) -> list[tuple[str, str]]:
        return converse.error_headers(failure)

    def broken(self, failure: RouteFailure) -> bytes:
        return converse.exception_frame(failure)

    def _event(self, kind: str, **members: object) -> bytes:
        return event_frame("chunk", {"bytes": base64.b64encode(dump({"type": kind, **members})).decode()})

    def _last_event(self, answer: Completion) -> bytes:
        metrics = {
            "inputTokenCount": uncached_input(answer.usage),
            "outputTokenCount": answer.usage.get("output_tokens", 0),
            "cacheReadInputTokenCount": answer.usage.get("cache_read_input_tokens", 0),
            "cacheWriteInputTokenCount": answer.usage.get("cache_write_input_tokens", 0),
        }
        return self._event("message_stop", **{"amazon-bedrock-invocationMetrics": metrics})


def _tool_use(call: Call, arguments: JsonObject) -> JsonObject:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments}


def _usage(answer: Completion) -> JsonObject:
    usage = answer.usage
    counts: JsonObject = {
        "input_tokens": uncached_input(usage),
        "output_tokens": usage.get("output_tokens", 0),
    }
    if "cache_read_input_tokens" in usage:
        counts["cache_read_input_tokens"] = usage["cache_read_input_tokens"]
    if "cache_write_input_tokens" in usage:
        counts["cache_creation_input_tokens"] = usage["cache_write_input_tokens"]
    if "reasoning_output_tokens" in usage:
        counts["output_tokens_details"] = {"thinking_tokens": usage["reasoning_output_tokens"]}
    return counts
