"""Cohere's /v2/chat. Its requests are like OpenAI's, and its answers and streams are its own."""

from __future__ import annotations

from typing import Any

from acs_harness.formats import blocks
from acs_harness.formats.codec import StreamReader, WireAnswer
from acs_harness.formats.cohere.base import CohereAnswer, CohereReader, CohereRequest, drop_citations
from acs_harness.formats.content import Content, Part, item_of, reasoning_part, text_part, tool_call_part
from acs_harness.formats.copies import after_any_edit
from acs_harness.formats.json_body import (
    JsonObject,
    as_count,
    as_object,
    as_text,
    object_at,
    objects_at,
    parse_object,
)
from acs_harness.formats.leftovers import Slot, text_slots
from acs_harness.formats.openai.base import request_content
from acs_harness.formats.openai.chat_messages import message_parts
from acs_harness.formats.openai.parts import tool_definitions
from acs_harness.formats.pieces import EventText, Kind, pieces_at
from acs_harness.formats.sse import is_event_stream, joined

_EVENT_MEMBERS = ("message", "delta", "finish_reason", "usage", "logprobs", "error")


class V2Request(CohereRequest):
    def content(self) -> Content:
        instructions: list[Any] = []
        messages: list[Part] = []
        for message in objects_at(self.body, "messages"):
            role = blocks.name_of(message, "role").lower() or "user"
            if role == "system":
                instructions += message_parts(message)
            else:
                messages.append({"role": role, "parts": message_parts(message)})
        other_text = self.other_text({"messages"})
        tools = tool_definitions(objects_at(self.body, "tools"), other_text)
        return request_content(instructions, messages, tools, other_text)

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        return V2Answer(parse_object(body, "the answer"))

    def stream_reader(self, content_type: str) -> StreamReader | None:
        is_stream = is_event_stream(content_type) or (self.stream and "json" not in content_type.lower())
        return _Reader() if is_stream else None


def _facts_in(event: JsonObject) -> JsonObject:
    """An event has under `delta` what a whole answer has at its top."""
    return object_at(event, "delta") or event


def _message_in(event: JsonObject) -> JsonObject:
    return object_at(_facts_in(event), "message")


def _entries(event: JsonObject, key: str) -> list[tuple[int, JsonObject]]:
    """A whole answer lists its blocks or calls. An event has one, and gives its index."""
    message = _message_in(event)
    if isinstance(message.get(key), dict):
        return [(as_count(event.get("index")) or 0, message[key])]
    return list(enumerate(objects_at(message, key)))


class V2Answer(CohereAnswer):
    def __init__(self, body: JsonObject | list[JsonObject]) -> None:
        super().__init__(body)
        latest = {key: value for event in self.events for key, value in _facts_in(event).items() if value}
        self.response_id = as_text(self.events[0].get("id")) if self.events else None
        self.conclude(latest.get("finish_reason"), as_object(latest.get("usage")))

    def content(self) -> Content:
        others: list[Slot] = []
        parts = self._texts(others) + self._calls(others)
        after_any_edit(parts, lambda _: self._remove_copies())
        for event in self.events:
            message = _message_in(event)
            others += text_slots(message, ("content", "tool_plan", "tool_calls"))
            others += text_slots(object_at(event, "delta"), _EVENT_MEMBERS)
            others += text_slots(event, _EVENT_MEMBERS if _facts_in(event) is event else _EVENT_MEMBERS[1:])
        parts = blocks.with_other_text(parts, others)
        return Content(output_messages=[self.output_message(parts, self.reason)])

    def _texts(self, others: list[Slot]) -> list[Any]:
        pieces: dict[tuple[int, str], list[Slot]] = {}
        for event in self.events:
            if (message := _message_in(event)).get("tool_plan"):
                pieces.setdefault((0, "tool_plan"), []).append((message, "tool_plan"))
            for index, block in _entries(event, "content"):
                for key in ("thinking", "text"):
                    if block.get(key):
                        pieces.setdefault((index, key), []).append((block, key))
                others += text_slots(block, ("thinking", "text"))
        return [
            (text_part if key == "text" else reasoning_part)(joined(slots))
            for (_, key), slots in pieces.items()
        ]

    def _calls(self, others: list[Slot]) -> list[Any]:
        pieces: dict[int, list[JsonObject]] = {}
        for event in self.events:
            for index, call in _entries(event, "tool_calls"):
                pieces.setdefault(index, []).append(call)
                others += text_slots(call, ("function",))
                others += text_slots(object_at(call, "function"), ("name", "arguments"))
        return [_call_part(calls) for calls in pieces.values()]

    def _remove_copies(self) -> None:
        for event in self.events:
            event.pop("logprobs", None)
            drop_citations(_message_in(event))


def _call_part(pieces: list[JsonObject]) -> Part:
    functions = [object_at(piece, "function") for piece in pieces]
    slots: list[Slot] = [(function, "arguments") for function in functions if function.get("arguments")]
    is_parsed = len(slots) == 1 and not isinstance(slots[0][0]["arguments"], str)
    arguments = item_of(*slots[0]) if is_parsed else blocks.streamed_arguments(slots) if slots else None
    name = "".join(dict.fromkeys(map(blocks.name_of, functions)))
    return tool_call_part(as_text(pieces[0].get("id")), name, arguments)


class _Reader(CohereReader):
    answer_type = V2Answer

    def must_wait(self, event: JsonObject) -> bool:
        return event.get("type") == "message-end" or bool(_message_in(event).get("tool_calls"))

    def text_in(self, data: JsonObject, name: str | None) -> EventText:
        message = _message_in(data)
        pieces = pieces_at(message, ["tool_plan"], Kind.REASONING, "plan")
        for index, block in _entries(data, "content"):
            pieces += pieces_at(block, ["thinking"], Kind.REASONING, index)
            pieces += pieces_at(block, ["text"], lane=index)
        closes = [as_count(data.get("index")) or 0] if data.get("type") == "content-end" else []
        # A citation quotes a piece of the text, in which a filter would find no whole match.
        return EventText(pieces, closes=closes, waits=bool(message.get("citations"))).add_wholes(data, ())
