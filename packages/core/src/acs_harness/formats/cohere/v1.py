"""Cohere's /v1/chat, which Bedrock's Command R models take too. Its streams are JSON lines."""

from __future__ import annotations

from typing import Any

from acs_harness.formats import blocks
from acs_harness.formats.codec import StreamReader, WireAnswer
from acs_harness.formats.cohere.base import CohereAnswer, CohereReader, CohereRequest, drop_citations
from acs_harness.formats.content import Content, Part, text_part, tool_call_part, tool_response_part
from acs_harness.formats.copies import after_any_edit
from acs_harness.formats.generic.texts import text_parts
from acs_harness.formats.json_body import JsonObject, as_object, as_text, object_at, objects_at, parse_object
from acs_harness.formats.leftovers import leftover_parts
from acs_harness.formats.openai.base import request_content
from acs_harness.formats.openai.parts import setting_parts
from acs_harness.formats.pieces import EventText, Piece
from acs_harness.formats.sse import Splitter, is_event_stream, joined

_ROLES = {"chatbot": "assistant", "": "user"}


class V1Request(CohereRequest):
    def content(self) -> Content:
        body = self.body
        instructions = blocks.text_parts(body, "preamble")
        messages: list[Part] = []
        for message in objects_at(body, "chat_history"):
            role = blocks.name_of(message, "role").lower()
            parts = blocks.text_parts(message, "message") + _calls(message) + _results(message)
            parts += leftover_parts(message, ("message", "tool_calls", "tool_results"))
            if role == "system":
                instructions += parts
            else:
                messages.append({"role": _ROLES.get(role, role), "parts": parts})
        for role, parts in (("user", blocks.text_parts(body, "message")), ("tool", _results(body))):
            if parts:
                messages.append({"role": role, "parts": parts})
        other_text = self.other_text({"preamble", "chat_history", "message", "tool_results", "connectors"})
        for connector in objects_at(body, "connectors"):
            other_text += setting_parts(connector, ("user_access_token",))
        tools = objects_at(body, "tools")
        messages += blocks.leftover_tool_messages(tools, ("parameter_definitions",))
        definitions = [
            blocks.function_definition(tool, blocks.value_at(tool, "parameter_definitions")) for tool in tools
        ]
        return request_content(instructions, messages, definitions, other_text)

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        return V1Answer(parse_object(body, "the answer"))

    def stream_reader(self, content_type: str) -> StreamReader | None:
        if is_event_stream(content_type):
            return _Reader()
        return _Reader(Splitter()) if self.stream else None


def _calls(owner: JsonObject) -> list[Any]:
    return [part for call in objects_at(owner, "tool_calls") for part in _call_parts(call)]


def _call_parts(call: JsonObject) -> list[Any]:
    part = tool_call_part(None, blocks.name_of(call), blocks.value_at(call, "parameters"))
    return [part, *leftover_parts(call, ("name", "parameters"))]


def _results(owner: JsonObject) -> list[Any]:
    """Calls have no ids, so a result repeats its call."""
    parts: list[Any] = []
    for result in objects_at(owner, "tool_results"):
        call = object_at(result, "call")
        parts += _call_parts(call)
        parts.append(tool_response_part(None, blocks.value_at(result, "outputs"), blocks.name_of(call)))
        parts += leftover_parts(result, ("call", "outputs"))
    return parts


class V1Answer(CohereAnswer):
    def __init__(self, body: JsonObject | list[JsonObject]) -> None:
        super().__init__(body)
        last = self.events[-1] if self.events else {}
        # A stream's last event holds the whole answer again.
        self._whole = object_at(last, "response") if isinstance(body, list) else last
        self.response_id = as_text(self._whole.get("response_id"))
        reason = last.get("finish_reason")
        self.conclude(
            "TOOL_CALL" if reason == "COMPLETE" and self._whole.get("tool_calls") else reason,
            as_object(self._whole.get("meta")),
        )

    def content(self) -> Content:
        writing = [event for event in self.events if event.get("event_type") in (None, "text-generation")]
        pieces = [(event, "text") for event in writing if event.get("text")]
        parts: list[Any] = [text_part(joined(pieces))] if pieces else []
        calling = next((owner for owner in (*self.events, self._whole) if owner.get("tool_calls")), None)
        parts += _calls(calling or {})
        # The rest repeats the text, the calls and the history, and each copy is redacted where it stands.
        shown = {id(event): ["text"] for event in writing}
        shown.setdefault(id(calling), []).append("tool_calls")
        rest = [blocks.view_without(event, *shown.get(id(event), ())) for event in self.events]
        text_parts([(None, [event]) for event in rest], hidden=("api_version",), parts=parts)
        after_any_edit(parts[:1] if pieces else [], lambda _: self._remove_citations())
        return Content(output_messages=[self.output_message(parts, self.reason)])

    def _remove_citations(self) -> None:
        for owner in (*self.events, self._whole):
            drop_citations(owner)


class _Reader(CohereReader):
    answer_type = V1Answer

    def must_wait(self, event: JsonObject) -> bool:
        closes = event.get("event_type") == "stream-end"
        return closes or any(event.get(key) for key in ("tool_calls", "tool_call_delta", "response"))

    def text_in(self, data: JsonObject, name: str | None) -> EventText:
        # The plan before a tool call is a text of its own, in events of another type.
        pieces = [Piece(data, "text", as_text(data.get("event_type")))] if as_text(data.get("text")) else []
        # A citation quotes a piece of the text, in which a filter would find no whole match.
        text = EventText(pieces, waits=bool(data.get("citations")))
        return text.add_wholes(data, ("event_type", "generation_id"))
