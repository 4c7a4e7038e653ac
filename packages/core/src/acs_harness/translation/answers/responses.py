"""An answer of OpenAI's Responses API."""

from __future__ import annotations

import itertools

from acs_harness.formats.json_body import JsonObject
from acs_harness.translation.answers.writer import (
    Asked,
    Call,
    Completion,
    RouteFailure,
    Writer,
    server_sent,
    total_tokens,
)

_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}
# The member that holds the text of each kind of part.
_TEXT_MEMBER = {"output_text": "text", "refusal": "refusal"}


class ResponsesWriter(Writer):
    def __init__(self, asked: Asked) -> None:
        super().__init__(asked)
        self._sequence = itertools.count()
        self._in_message: JsonObject = {"item_id": f"msg_{asked.serial}", "output_index": 0}
        # The kinds of the message's parts that a stream has opened.
        self._opened: list[str] = []

    def whole(self, answer: Completion) -> JsonObject:
        reason = _INCOMPLETE.get(answer.finish)
        parts = [_part(kind, text) for kind, text in _texts(answer).items()]
        output = [self._message(parts, "incomplete" if reason else "completed")] if parts else []
        output += (self._function_call(call, position) for position, call in enumerate(answer.calls))
        return self._response(answer) | {
            "status": "incomplete" if reason else "completed",
            "incomplete_details": reason and {"reason": reason},
            "output": output,
            "usage": _usage(answer) if answer.usage else None,
        }

    def error(self, failure: RouteFailure) -> JsonObject:
        kind = "invalid_request_error" if failure.status < 500 else "server_error"
        return {"error": {"message": failure.message, "type": kind, "param": None, "code": failure.code}}

    def start(self, answer: Completion) -> bytes:
        response = self._response(answer)
        return self._event("created", response=response) + self._event("in_progress", response=response)

    def text(self, piece: str) -> bytes:
        return self._delta("output_text", piece)

    def end(self, answer: Completion) -> bytes:
        response = self.whole(answer)
        events = [self._delta("refusal", answer.refusal)] if answer.refusal else []
        for index, item in enumerate(response["output"]):
            events += self._closed_parts(answer) if item["type"] == "message" else self._called(item, index)
            events.append(self._event("output_item.done", output_index=index, item=item))
        return b"".join(events) + self._event(response["status"], response=response)

    def broken(self, failure: RouteFailure) -> bytes:
        # The API documents the members at the top, and the SDK raises for those under `error`.
        error = self.error(failure)
        details = {"code": failure.code or error["error"]["type"], "message": failure.message, "param": None}
        return server_sent(
            {"type": "error", "sequence_number": next(self._sequence), **details, **error}, "error"
        )

    def _delta(self, kind: str, piece: str) -> bytes:
        events = []
        if not self._opened:
            events.append(
                self._event("output_item.added", output_index=0, item=self._message([], "in_progress"))
            )
        if kind not in self._opened:
            self._opened.append(kind)
            events.append(self._event("content_part.added", **self._in_part(kind), part=_part(kind, "")))
        events.append(self._event(f"{kind}.delta", **self._in_part(kind), delta=piece, **_no_logprobs(kind)))
        return b"".join(events)

    def _closed_parts(self, answer: Completion) -> list[bytes]:
        events: list[bytes] = []
        for kind, text in _texts(answer).items():
            place = self._in_part(kind)
            events.append(
                self._event(f"{kind}.done", **place, **{_TEXT_MEMBER[kind]: text}, **_no_logprobs(kind))
            )
            events.append(self._event("content_part.done", **place, part=_part(kind, text)))
        return events

    def _called(self, item: JsonObject, index: int) -> list[bytes]:
        place = {"item_id": item["id"], "output_index": index}
        opening = item | {"arguments": "", "status": "in_progress"}
        return [
            self._event("output_item.added", output_index=index, item=opening),
            self._event("function_call_arguments.delta", **place, delta=item["arguments"]),
            self._event(
                "function_call_arguments.done", **place, name=item["name"], arguments=item["arguments"]
            ),
        ]

    def _in_part(self, kind: str) -> JsonObject:
        return self._in_message | {"content_index": self._opened.index(kind)}

    def _event(self, name: str, /, **members: object) -> bytes:
        kind = f"response.{name}"
        return server_sent({"type": kind, "sequence_number": next(self._sequence), **members}, kind)

    def _response(self, answer: Completion) -> JsonObject:
        asked = self.asked.body
        return {
            "id": f"resp_{self.asked.serial}",
            "object": "response",
            "created_at": answer.created,
            "model": answer.model,
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "output": [],
            "usage": None,
            # No provider holds this answer, so a later call cannot continue from its id.
            "store": False,
            "parallel_tool_calls": asked.get("parallel_tool_calls") is not False,
            "tool_choice": asked.get("tool_choice") or "auto",
            "tools": asked.get("tools") or [],
            "text": {"format": {"type": "text"}} | (asked.get("text") or {}),
        }

    def _message(self, parts: list[JsonObject], status: str) -> JsonObject:
        item_id = self._in_message["item_id"]
        return {"type": "message", "id": item_id, "role": "assistant", "status": status, "content": parts}

    def _function_call(self, call: Call, position: int) -> JsonObject:
        ids = {"id": f"fc_{self.asked.serial}{position}", "call_id": call.id}
        return {
            "type": "function_call",
            **ids,
            "name": call.name,
            "arguments": call.arguments,
            "status": "completed",
        }


def _texts(answer: Completion) -> dict[str, str]:
    return {kind: text for kind, text in (("output_text", answer.text), ("refusal", answer.refusal)) if text}


def _part(kind: str, text: str) -> JsonObject:
    part: JsonObject = {"type": kind, _TEXT_MEMBER[kind]: text}
    return part | {"annotations": []} if kind == "output_text" else part


def _no_logprobs(kind: str) -> JsonObject:
    return {"logprobs": []} if kind == "output_text" else {}


def _usage(answer: Completion) -> JsonObject:
    usage = answer.usage
    return {
        "input_tokens": usage.get("input_tokens", 0),
        "input_tokens_details": {
            "cached_tokens": usage.get("cache_read_input_tokens", 0),
            "cache_write_tokens": usage.get("cache_write_input_tokens", 0),
        },
        "output_tokens": usage.get("output_tokens", 0),
        "output_tokens_details": {"reasoning_tokens": usage.get("reasoning_output_tokens", 0)},
        "total_tokens": total_tokens(usage),
    }
