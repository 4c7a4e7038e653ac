"""Reads a Chat Completions answer, whole or as the chunks of a stream, into a `Completion`."""

from __future__ import annotations

import re
import time
from typing import Any

from acs_harness.errors import Unreadable
from acs_harness.formats.json_body import (
    JsonObject,
    as_count,
    as_object,
    as_text,
    object_at,
    objects_at,
    parse,
    parse_object,
)
from acs_harness.formats.openai.chat import ChatAnswer, ChunkAnswer
from acs_harness.formats.sse import Event, ServerSentEvent, SseSplitter
from acs_harness.translation.answers.writer import BAD_GATEWAY, Asked, Call, Completion, Finish, RouteFailure
from acs_harness.translation.requests.chat import LONGEST_CALL_ID
from acs_harness.translation.requests.members import json_text

# Every one of the first providers takes such an id back.
_ACCEPTED_ID = re.compile(rf"[A-Za-z0-9_-]{{1,{LONGEST_CALL_ID}}}")
_LONGEST_MESSAGE = 2_000
_CUT_OFF = "The route's stream ended before its answer did."


def from_body(body: bytes, asked: Asked) -> Completion:
    try:
        # Some servers stream whatever they are asked.
        if body.lstrip().startswith((b"data:", b"event:", b":")):
            chunks = Chunks()
            chunks.feed(body)
            return chunks.finish(asked)
        parsed = parse_object(body, "it")
        _raise_if_error(parsed)
        return _completion(ChatAnswer(parsed), head_of(parsed, asked), asked)
    except Unreadable as error:
        raise unreadable(error) from None


def unreadable(error: Unreadable) -> RouteFailure:
    return RouteFailure(f"The route's answer cannot be read: {error}.")


def failure_in(body: bytes, status: int) -> RouteFailure:
    try:
        return _failure(parse(body, "it"), status)
    except Unreadable:
        return _failure(body.decode(errors="replace").strip(), status)


def head_of(chunk: JsonObject, asked: Asked) -> Completion:
    return Completion(
        as_text(chunk.get("model")) or asked.model, as_count(chunk.get("created")) or int(time.time())
    )


def texts_of(message: JsonObject) -> tuple[str, str]:
    """The reasoning and the text of a message or a delta."""
    reasoning = as_text(message.get("reasoning_content")) or as_text(message.get("reasoning")) or ""
    if isinstance(content := message.get("content"), str):
        return reasoning, content
    parts = objects_at(message, "content")
    return reasoning, "".join(as_text(part.get("text")) or "" for part in parts if part.get("type") == "text")


class _Frames(SseSplitter):
    """Leaves each event unread, so that a broken one does not take those before it along."""

    def event(self, raw: bytes) -> Event:
        return Event(raw, raw)


class Chunks:
    """The chunks of one stream. The methods raise `RouteFailure` and `Unreadable`."""

    def __init__(self) -> None:
        # Those that came before an error are kept.
        self.received: list[JsonObject] = []
        self._splitter = _Frames()
        self._done = False

    def feed(self, data: bytes) -> None:
        for frame in self._splitter.feed(data):
            self._take(ServerSentEvent(frame.raw))

    def flush(self) -> None:
        """Take in a last event that no blank line has closed."""
        try:
            if (last := self._splitter.finish()) is not None:
                self._take(ServerSentEvent(last.raw))
        except Unreadable:
            raise RouteFailure(_CUT_OFF) from None
        finally:
            self._splitter = _Frames()

    def finish(self, asked: Asked) -> Completion:
        self.flush()
        answer = ChunkAnswer(self.received)
        if not (self._done or answer.finish_reasons):
            raise RouteFailure(_CUT_OFF)
        first = next((chunk for chunk in self.received if chunk.get("choices")), {})
        return _completion(answer, head_of(first, asked), asked, self.received)

    def _take(self, event: Event) -> None:
        if self._done or not event.data or event.name in ("ping", "keepalive"):
            return
        if event.data == b"[DONE]":
            self._done = True
        elif event.name == "error":
            raise failure_in(event.data, 0)
        else:
            _raise_if_error(chunk := event.json())
            self.received.append(chunk)


def _completion(
    answer: ChatAnswer, completion: Completion, asked: Asked, chunks: list[JsonObject] | None = None
) -> Completion:
    if not answer.choices:
        raise Unreadable("it has no `choices`")
    if "error" in answer.finish_reasons:
        raise RouteFailure("The route's model stopped with an error.")
    message = object_at(answer.choices[0], "message")
    completion.reasoning, text = texts_of(message)
    # Claude rejects a blank text in a later request, and local models write one before their tool calls.
    completion.text = text if text.strip() else ""
    completion.refusal = as_text(message.get("refusal")) or ""
    completion.calls = _calls(message, asked)
    completion.finish = _finish(answer, completion)
    if completion.finish == "length" and completion.calls and not _is_whole(completion.calls[-1], message):
        completion.calls.pop()
    # vLLM and SGLang name the stop sequence.
    choices = [choice for chunk in chunks or [answer.body] for choice in objects_at(chunk, "choices")]
    stops = (as_text(choice.get("stop_reason")) or as_text(choice.get("matched_stop")) for choice in choices)
    completion.stopped_at = next(filter(None, stops), None)
    completion.usage = answer.usage or completion.usage
    return completion


def _finish(answer: ChatAnswer, completion: Completion) -> Finish:
    if "length" in answer.finish_reasons:
        return "length"
    if "content_filter" in answer.finish_reasons:
        return "content_filter"
    # Servers differ on what they call an answer that has tool calls.
    return "tool_calls" if completion.calls else "stop"


def _functions(message: JsonObject) -> list[tuple[str, JsonObject]]:
    calls = [
        (as_text(call.get("id")) or "", object_at(call, "function"))
        for call in objects_at(message, "tool_calls")
    ]
    legacy = object_at(message, "function_call")
    return [*calls, ("", legacy)] if legacy.get("name") else calls


def _calls(message: JsonObject, asked: Asked) -> list[Call]:
    calls: list[Call] = []
    taken = set(asked.call_ids)
    for position, (call_id, function) in enumerate(_functions(message)):
        if call_id in taken or not _ACCEPTED_ID.fullmatch(call_id):
            call_id = f"call_{asked.serial}{position}"
        taken.add(call_id)
        if not (name := as_text(function.get("name"))):
            raise Unreadable("a tool call has no name")
        # The codec keeps arguments that came parsed, after an empty text, under a name of their own.
        arguments = function.get("arguments") or function.get("arguments+") or {}
        text = arguments if isinstance(arguments, str) else json_text(arguments)
        calls.append(Call(call_id, name, text if text.strip() else "{}"))
    return calls


def _is_whole(call: Call, message: JsonObject) -> bool:
    """A call that the output limit has cut off must not run, even if the cut came before its arguments."""
    try:
        call.parsed()
    except RouteFailure:
        return False
    return bool(_functions(message)[-1][1].get("arguments"))


def _raise_if_error(body: JsonObject) -> None:
    if body.get("error") or body.get("object") == "error":
        raise _failure(body, 0)
    for choice in objects_at(body, "choices"):
        if choice.get("error"):
            raise _failure(choice, 0)


def _failure(body: Any, status: int) -> RouteFailure:
    """With no `status`, the error came in a 2xx answer, and may give its own."""
    error = as_object(body).get("error") or as_object(body).get("detail") or body
    details = as_object(error)
    message = as_text(details.get("message")) or (error if isinstance(error, str) else json_text(error))
    own = as_count(details.get("code")) or 0
    status = status or (own if 400 <= own < 600 else BAD_GATEWAY)
    message = message[:_LONGEST_MESSAGE] or f"The route answered with status {status}."
    return RouteFailure(message, status, as_text(details.get("code")))
