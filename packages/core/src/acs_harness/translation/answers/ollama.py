"""An answer of Ollama's chat. A stream is JSON lines."""

from __future__ import annotations

import time

from acs_harness.formats.json_body import JsonObject, dump
from acs_harness.translation.answers.writer import Completion, RouteFailure, Writer


class OllamaWriter(Writer):
    stream_type = "application/x-ndjson"
    _head: JsonObject

    def whole(self, answer: Completion) -> JsonObject:
        self.start(answer)
        thinking = {"thinking": answer.reasoning} if answer.reasoning and self._shows_thinking() else {}
        return self._line(answer.text + answer.refusal, **thinking, **_calls(answer)) | _ending(answer)

    def error(self, failure: RouteFailure) -> JsonObject:
        return {"error": failure.message}

    def start(self, answer: Completion) -> bytes:
        # Some servers give the time in milliseconds.
        seconds = answer.created if answer.created < 10**11 else answer.created // 1000
        self._head = {
            "model": answer.model,
            "created_at": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds)),
        }
        return b""

    def reasoning(self, piece: str) -> bytes:
        return dump(self._line("", thinking=piece)) + b"\n" if self._shows_thinking() else b""

    def text(self, piece: str) -> bytes:
        return dump(self._line(piece)) + b"\n"

    def end(self, answer: Completion) -> bytes:
        return dump(self._line(answer.refusal, **_calls(answer)) | _ending(answer)) + b"\n"

    def broken(self, failure: RouteFailure) -> bytes:
        return dump(self.error(failure)) + b"\n"

    def _shows_thinking(self) -> bool:
        return self.asked.body.get("think") is not False

    def _line(self, text: str, **members: object) -> JsonObject:
        return {**self._head, "message": {"role": "assistant", "content": text, **members}, "done": False}


def _calls(answer: Completion) -> JsonObject:
    calls = [
        {"id": call.id, "function": {"index": index, "name": call.name, "arguments": call.parsed()}}
        for index, call in enumerate(answer.calls)
    ]
    return {"tool_calls": calls} if calls else {}


def _ending(answer: Completion) -> JsonObject:
    ending: JsonObject = {
        "done": True,
        "done_reason": "stop" if answer.finish == "tool_calls" else answer.finish,
    }
    if usage := answer.usage:
        ending |= {"prompt_eval_count": usage.get("input_tokens"), "eval_count": usage.get("output_tokens")}
    return ending
