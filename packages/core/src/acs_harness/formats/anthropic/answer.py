"""A Message, whole or put together from a stream's events."""

from __future__ import annotations

from acs_harness.errors import Unreadable
from acs_harness.formats import blocks
from acs_harness.formats.anthropic.parts import is_tool_call, other_text, parts_at
from acs_harness.formats.anthropic.usage import read_billing, read_usage
from acs_harness.formats.content import Content, Editable, item_of
from acs_harness.formats.copies import also_write
from acs_harness.formats.json_body import JsonObject, as_count, as_object, as_text, object_at, objects_at
from acs_harness.formats.leftovers import Slot
from acs_harness.formats.pieces import EventText, Kind, pieces_at
from acs_harness.formats.sse import Event, EventReader, Flow, joined

_FINISH_REASONS = {
    **dict.fromkeys(("end_turn", "stop_sequence", "pause_turn", "compaction"), "stop"),
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("schema_enforcement_failed", "server_timeout"), "error"),
    "tool_use": "tool_call",
    "refusal": "content_filter",
}
_MESSAGE_MEMBERS = (
    *(
        "content",
        "incomplete_content",
        "model",
        "stop_reason",
        "stop_sequence",
        "usage",
        "container",
        "error",
    ),
    *("context_management", "diagnostics", "input_transformations", "request_id"),
)
_EVENT_MEMBERS = {
    "message_start": {"type", "message"},
    "content_block_start": {"type", "index", "content_block"},
    "content_block_delta": {"type", "index", "delta"},
    "message_delta": {"type", "delta", "usage", "context_management", "input_transformations"},
    "error": {"type", "error", "request_id"},
}
_TEXT_OF_DELTA = {"text_delta": "text", "thinking_delta": "thinking", "input_json_delta": "partial_json"}
_KINDS_OF_TEXT = (("text", Kind.TEXT), ("thinking", Kind.SIGNABLE), ("partial_json", Kind.DATA))
_LABELS = frozenset({"model", "usage", "tool_use_id", "file_id", "encrypted_index", "data", "container"})


class AnthropicAnswer(blocks.ParsedAnswer):
    def __init__(self, body: JsonObject) -> None:
        super().__init__(body)
        self.model = as_text(body.get("model"))
        self.response_id = as_text(body.get("id"))
        self._reason = blocks.finish_reason(body.get("stop_reason"), _FINISH_REASONS)
        self.finish_reasons = [self._reason] if self._reason else []
        counts = as_object(body.get("usage"))
        self.usage, self.billing = read_usage(counts), read_billing(counts)
        if body.get("error"):
            self.error_type = as_text(as_object(body["error"]).get("type")) or "provider_error"

    def content(self) -> Content:
        body = self.body
        parts = parts_at(body, "content") + parts_at(body, "incomplete_content")
        parts += other_text(body, *_MESSAGE_MEMBERS)
        return Content(output_messages=[self.output_message(parts, self._reason)])


class AnthropicStream(EventReader):
    def __init__(self) -> None:
        super().__init__()
        self._message: JsonObject | None = None
        self._facts: JsonObject = {}
        self._usage: JsonObject = {}
        self._blocks: list[tuple[JsonObject, list[Event]]] = []
        self._deltas: dict[int, list[Event]] = {}
        self._unknown: list[JsonObject] = []

    def read(self, event: Event) -> Flow:
        if event.data == b"[DONE]":  # Gateways add this closing event of OpenAI's.
            return Flow.WITHHOLD
        data = event.json()
        kind = as_text(data.get("type")) or event.name
        self._unknown += blocks.unknown_members(data, _EVENT_MEMBERS.get(kind or "", {"type"}))
        if kind == "content_block_delta":
            deltas = self._deltas.get(blocks.index_at(data, "index"))
            if deltas is None:
                raise Unreadable("the answer's stream adds to a block that it never began")
            deltas.append(event)
            if is_tool_call(as_object(data.get("delta"))):
                return Flow.WITHHOLD
        elif kind == "content_block_start":
            block = object_at(data, "content_block")
            deltas = self._deltas[blocks.index_at(data, "index")] = []
            self._blocks.append((block, deltas))
            if block.get("type") == "fallback":
                self._facts["model"] = as_object(block.get("to")).get("model")
            return Flow.WITHHOLD if is_tool_call(block) else Flow.PASS
        elif kind == "message_start":
            if self._message is not None:
                raise Unreadable("the answer's stream holds more than one message")
            self._message = object_at(data, "message")
            self._count(self._message)
            # Code that the provider runs can hand over a finished tool call here.
            return Flow.WITHHOLD if self._message.get("content") else Flow.PASS
        elif kind not in ("ping", "content_block_stop"):
            self._read_closing(kind, data)
            return Flow.WITHHOLD
        return Flow.PASS

    def text_in(self, data: JsonObject, name: str | None) -> EventText:
        index = as_count(data.get("index"))
        holder = as_object(data.get("delta") or data.get("content_block"))
        pieces = [piece for key, kind in _KINDS_OF_TEXT for piece in pieces_at(holder, [key], kind, index)]
        closes = (as_text(data.get("type")) or name) == "content_block_stop"
        return EventText(pieces, closes=[index] if closes else ()).add_wholes(data, _LABELS)

    def _read_closing(self, kind: str | None, data: JsonObject) -> None:
        if kind == "message_delta":
            delta = object_at(data, "delta")
            self._facts["stop_reason"] = delta.get("stop_reason") or self._facts.get("stop_reason")
            self._count(data)
            self._unknown.append(blocks.view_without(delta, *_MESSAGE_MEMBERS[2:]))
        elif kind == "error":
            self._facts["error"] = data.get("error") or True

    def _count(self, owner: JsonObject) -> None:
        self._usage |= {
            name: count for name, count in as_object(owner.get("usage")).items() if count is not None
        }

    def answer(self) -> AnthropicAnswer:
        message = blocks.Assembled(self._message or {})
        content = list(objects_at(message, "content"))
        for opening, deltas in self._blocks:
            content += _assembled(opening, deltas)
        facts = self._facts | {"content": content + self._unknown, "usage": self._usage}
        if not (facts.get("stop_reason") or message.get("stop_reason")):
            # The opening event's count of output tokens is not the final one.
            self._usage.pop("output_tokens", None)
        for key, value in facts.items():
            message.show(key, value)
        answer = AnthropicAnswer(message)
        answer.rebuild = self.rebuilt
        return answer


def _assembled(opening: JsonObject, events: list[Event]) -> list[JsonObject]:
    """The whole block, then each delta that is not known to belong to it."""
    block = blocks.Assembled(opening)
    pieces: dict[str, list[Slot]] = {}
    citations: list[Event] = []
    others: list[JsonObject] = []
    for event in events:
        delta = object_at(event.json(), "delta")
        kind = blocks.name_of(delta, "type")
        if (key := _TEXT_OF_DELTA.get(kind)) and key in delta:
            pieces.setdefault(key, []).append((delta, key))
            if len(delta) > 2:
                others.append(blocks.view_without(delta, key))
        elif kind == "citations_delta":
            citations.append(event)
        elif kind == "signature_delta":
            block.show("signature", delta.get("signature"))
            others.append(delta)
        elif kind == "compaction_delta":
            others.append(whole := blocks.Assembled(delta))
            whole.show("type", "compaction")
        else:
            others.append(delta)
    for key, fragments in pieces.items():
        if key != "partial_json":
            block.bind(key, joined([(opening, key), *fragments] if opening.get(key) else fragments))
        elif (arguments := blocks.streamed_arguments(fragments)).value != "":
            block.bind("input", _replacing_input(opening, arguments, others))
    if citations:
        block.bind("citations", _citations(opening, citations))
    return [block, *others]


def _replacing_input(opening: JsonObject, arguments: Editable, others: list[JsonObject]) -> Editable:
    """Streamed input replaces the opening's, which a caller of the raw stream has seen all the same."""
    if opening.get("input") == arguments.value:
        also_write(arguments, item_of(opening, "input").write)
    elif opening.get("input"):
        others.append(blocks.view_without(opening, *(opening.keys() - {"input"})))
    return arguments


def _citations(opening: JsonObject, events: list[Event]) -> Editable:
    """The only edit of the list as a whole is to drop it."""

    def drop(_: object) -> None:
        opening["citations"] = None
        for event in events:
            event.raw, event.value = b"", None

    return Editable([opening.get("citations"), *(event.json()["delta"] for event in events)], drop)
