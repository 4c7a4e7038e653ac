"""The answer of Converse and ConverseStream."""

from __future__ import annotations

from typing import Any

from acs_harness.formats import blocks
from acs_harness.formats.bedrock.converse_parts import parts_at
from acs_harness.formats.billing import billing_of, tier_of
from acs_harness.formats.content import Content, Editable, hosted
from acs_harness.formats.json_body import JsonObject, as_count, as_object, as_text, object_at, objects_at
from acs_harness.formats.leftovers import Slot, text_slots
from acs_harness.formats.model import Billing, Usage
from acs_harness.formats.pieces import EventText, Kind, pieces_at
from acs_harness.formats.sse import Event, EventReader, Flow, joined

_FINISH_REASONS = {
    **dict.fromkeys(("end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("max_tokens", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("guardrail_intervened", "content_filtered"), "content_filter"),
    **dict.fromkeys(("malformed_model_output", "malformed_tool_use"), "error"),
    "tool_use": "tool_call",
}
# `p` is padding. A guardrail's trace is shown, since it can hold the model's own output.
_FIGURES = ("stopReason", "usage", "metrics", "performanceConfig", "serviceTier", "p")
_LABELS = frozenset({*_FIGURES, "toolUseId", "redactedContent"})
_EVENT_MEMBERS = {
    "messageStart": {"p", "role"},
    "contentBlockStart": {"p", "contentBlockIndex", "start"},
    "contentBlockDelta": {"p", "contentBlockIndex", "delta"},
    "contentBlockStop": {"p", "contentBlockIndex"},
}


class ConverseAnswer(blocks.ParsedAnswer):
    """`events` are those of a stream that hold what a whole answer has beside its output."""

    def __init__(self, body: JsonObject, events: list[JsonObject] | None = None) -> None:
        super().__init__(body)
        self._owners = [body, *(events or ())]
        facts = {key: value for owner in self._owners for key, value in owner.items()}
        self._reason = blocks.finish_reason(facts.get("stopReason"), _FINISH_REASONS)
        self.finish_reasons = [self._reason] if self._reason else []
        self.usage = _usage(as_object(facts.get("usage")))
        self.billing = _billing(facts)
        # Only a prompt router says which model answered.
        router = as_object(as_object(facts.get("trace")).get("promptRouter"))
        self.model = as_text(router.get("invokedModelId"))

    def content(self) -> Content:
        output = object_at(self.body, "output")
        message = object_at(output, "message")
        parts = [shown for part in parts_at(message, "content") for shown in _as_provider_result(part)]
        others = [*text_slots(message, ("content",)), *text_slots(output, ("message",))]
        for owner in self._owners:
            others += text_slots(owner, (*_FIGURES, "output", "trace"))
            others += text_slots(object_at(owner, "trace"), ("promptRouter",))
        return Content(
            output_messages=[self.output_message(blocks.with_other_text(parts, others), self._reason)]
        )


def _as_provider_result(part: Any) -> list[Any]:
    """A tool result in an answer is from a tool that the provider ran."""
    if type(part) is not dict or part["type"] != "tool_call_response":
        return [part]
    results = part["response"] if isinstance(part["response"], list) else [part["response"]]
    texts = [text for result in results if result for text in blocks.strings_of(result)]
    return [blocks.server_response_part(part["id"], "tool_result"), *hosted(texts)]


def _usage(counts: JsonObject) -> Usage | None:
    # Nova's own format has the longer names.
    read = counts.get("cacheReadInputTokens", counts.get("cacheReadInputTokenCount"))
    written = counts.get("cacheWriteInputTokens", counts.get("cacheWriteInputTokenCount"))
    fresh, output = as_count(counts.get("inputTokens")), counts.get("outputTokens")
    return blocks.usage_of(
        input_tokens=blocks.total(fresh, read, written),
        output_tokens=output,
        cache_read_input_tokens=read,
        cache_write_input_tokens=written,
    )


def _billing(facts: JsonObject) -> Billing | None:
    writes = as_object(facts.get("usage")).get("cacheDetails")
    entries = map(as_object, writes if isinstance(writes, list) else ())
    for_an_hour = blocks.total(
        0, *(entry.get("inputTokens") for entry in entries if entry.get("ttl") == "1h")
    )
    tier = tier_of(service_tier=as_object(facts.get("serviceTier")).get("type"))
    return billing_of(tier, {"cache_write_1h_tokens": for_an_hour})


class ConverseStream(EventReader):
    """Reads Converse's frames, and Nova's chunks, which have each event under its name."""

    def __init__(self) -> None:
        super().__init__()
        self._blocks: list[_Block] = []
        self._open: dict[int | None, _Block] = {}
        self._others: list[JsonObject] = []

    def read(self, event: Event) -> Flow:
        data = event.json()
        named = data.items() if event.name == "chunk" else [(event.name or "", data)]
        flows = [self._read(name, value, data, event) for name, value in named]
        return Flow.WITHHOLD if Flow.WITHHOLD in flows else Flow.PASS

    def _read(self, name: str, value: Any, owner: JsonObject, event: Event) -> Flow:
        if not isinstance(value, dict):
            self._others.append(blocks.view_without(owner, *(owner.keys() - {name})))
            return Flow.WITHHOLD
        if name not in _EVENT_MEMBERS:
            self._others.append(value)
            return Flow.WITHHOLD
        self._others += blocks.unknown_members(value, _EVENT_MEMBERS[name])
        if name in ("messageStart", "contentBlockStop"):
            return Flow.PASS
        index = as_count(value.get("contentBlockIndex"))
        if name == "contentBlockStart" or index not in self._open:
            self._open[index] = _Block(object_at(value, "start"))
            self._blocks.append(self._open[index])
        block = self._open[index]
        delta = object_at(value, "delta")
        block.add(delta, event)
        call = object_at(block.start, "toolUse")
        is_call = (call or "toolUse" in delta) and call.get("type") != "server_tool_use"
        return Flow.WITHHOLD if is_call else Flow.PASS

    def text_in(self, data: JsonObject, name: str | None) -> EventText:
        event = as_object(data.get("contentBlockDelta")) if name == "chunk" else data
        delta = as_object(event.get("delta"))
        pieces = pieces_at(as_object(delta.get("reasoningContent")), ["text"], Kind.SIGNABLE)
        pieces += pieces_at(delta, ["text"])
        pieces += pieces_at(as_object(delta.get("toolUse")), ["input"], Kind.DATA)
        # Plain blocks that follow each other are one text, so only a block of another kind ends it.
        start = as_object(data.get("contentBlockStart") if name == "chunk" else data).get("start")
        closes = start or (delta and not delta.keys() & {"text", "toolUse"} and not pieces)
        return EventText(pieces, closes=[0] if closes else ()).add_wholes(data, _LABELS)

    def answer(self) -> ConverseAnswer:
        # Nova can give every piece of one text an index of its own.
        merged: list[_Block] = []
        for block in self._blocks:
            if merged and merged[-1].is_plain_text() and block.is_plain_text():
                merged[-1].text += block.text
            else:
                merged.append(block)
        content = [piece for block in merged for piece in block.assembled()]
        answer = ConverseAnswer({"output": {"message": {"content": content}}}, self._others)
        answer.rebuild = self.rebuilt
        return answer


class _Block:
    def __init__(self, start: JsonObject) -> None:
        self.start = start
        self.text: list[Slot] = []
        self._arguments: list[Slot] = []
        self._thoughts: list[Slot] = []
        self._signature: Any = None
        self._results: list[JsonObject] = []
        self._citations: list[tuple[JsonObject, Event]] = []
        self._others: list[JsonObject] = []

    def add(self, delta: JsonObject, event: Event) -> None:
        if delta.get("text"):
            self.text.append((delta, "text"))
        if delta.keys() <= {"text"}:
            return
        call, thought = object_at(delta, "toolUse"), object_at(delta, "reasoningContent")
        self._arguments += [(call, "input")] if call.get("input") else []
        self._thoughts += [(thought, "text")] if thought.get("text") else []
        self._signature = thought.get("signature") or self._signature
        self._results += objects_at(delta, "toolResult")
        if citation := object_at(delta, "citation"):
            self._citations.append((citation, event))
        rest = (
            blocks.view_without(delta, "text", "toolUse", "reasoningContent", "toolResult", "citation"),
            blocks.view_without(call, "input"),
            blocks.view_without(thought, "text", "signature", "redactedContent"),
        )
        self._others += filter(None, rest)

    def is_plain_text(self) -> bool:
        return not (
            self.start
            or self._arguments
            or self._thoughts
            or self._results
            or self._citations
            or self._others
        )

    def assembled(self) -> list[JsonObject]:
        pieces = [blocks.view_without(self.start, "toolUse", "toolResult"), *self._others]
        if self._thoughts:
            thought = blocks.Assembled({"signature": self._signature})
            thought.bind("text", joined(self._thoughts))
            pieces.append({"reasoningContent": {"reasoningText": thought}})
        text = blocks.Assembled({})
        if self.text:
            text.bind("text", joined(self.text))
        pieces.append({"citationsContent": self._cited(text)} if self._citations else text)
        call = blocks.Assembled(object_at(self.start, "toolUse"))
        if self._arguments:
            call.bind("input", blocks.streamed_arguments(self._arguments))
        result = blocks.Assembled(object_at(self.start, "toolResult"))
        if self._results:
            result.show("content", [*objects_at(result, "content"), *self._results])
        return [*pieces, {"toolUse": call, "toolResult": result}]

    def _cited(self, text: JsonObject) -> JsonObject:
        def drop(_: object) -> None:
            for _citation, event in self._citations:
                event.raw, event.value = b"", None

        cited = blocks.Assembled({"content": [text]})
        cited.bind("citations", Editable([citation for citation, _ in self._citations], drop))
        return cited
