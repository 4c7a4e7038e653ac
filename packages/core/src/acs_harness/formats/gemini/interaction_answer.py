"""The answer of the Interactions API, whole or streamed."""

from __future__ import annotations

from typing import Any

from acs_harness.errors import Unreadable
from acs_harness.formats import blocks
from acs_harness.formats.codec import WireAnswer
from acs_harness.formats.content import Content, Editable
from acs_harness.formats.copies import also_write
from acs_harness.formats.gemini.billing import interaction_billing
from acs_harness.formats.gemini.interaction_steps import ROLES, SETTINGS, item_parts, items_at
from acs_harness.formats.json_body import (
    JsonObject,
    as_count,
    as_object,
    as_text,
    object_at,
    objects_at,
)
from acs_harness.formats.leftovers import Slot, leftover_parts
from acs_harness.formats.pieces import EventText, Kind, pieces_at
from acs_harness.formats.sse import Event, EventReader, Flow, joined

_ANSWER_MEMBERS = SETTINGS | {
    *("steps", "outputs", "object", "created", "updated", "usage", "errors", "environment_id"),
    *("continuation_ids", "response_format", "output_text", "output_image", "output_audio", "output_video"),
}
_EVENT_MEMBERS = frozenset(
    {"event_type", "event_id", "index", "interaction_id", "usage", "continuation_token"}
)
_LABELS = _EVENT_MEMBERS | SETTINGS | {"object", "created", "updated", "data", "mime_type"}
_MEMBER_OF_EVENT = {"step.start": "step", "step.delta": "delta", "error": "error"}
_STEP_OF_DELTA = {"arguments_delta": "function_call", "thought_summary": "thought"}
_UNFINISHED = ("queued", "in_progress")
_FINISH_REASONS = {
    "completed": "stop",
    "requires_action": "tool_call",
    "incomplete": "length",
    "failed": "error",
}


class InteractionAnswer(blocks.ParsedAnswer):
    """`snapshots` are the interaction as the provider gave it. `streamed` are the steps from events."""

    def __init__(self, snapshots: list[JsonObject], streamed: list[JsonObject] | None = None) -> None:
        super().__init__(snapshots[0] if snapshots else {})
        self._snapshots = snapshots
        self._streamed = streamed or []
        latest = {key: value for snapshot in snapshots for key, value in snapshot.items() if value}
        self.model = as_text(latest.get("model"))
        self.response_id = as_text(latest.get("id"))
        status = latest.get("status")
        self._reason = None if status in _UNFINISHED else blocks.finish_reason(status, _FINISH_REASONS)
        self.finish_reasons = [self._reason] if self._reason else []
        self.error_type = "provider_error" if self._reason == "error" else None
        self.billing = interaction_billing(latest)
        counts = as_object(latest.get("usage"))
        self.usage = blocks.usage_of(
            input_tokens=blocks.total(counts.get("total_input_tokens"), counts.get("total_tool_use_tokens")),
            output_tokens=blocks.total(counts.get("total_output_tokens"), counts.get("total_thought_tokens")),
            cache_read_input_tokens=counts.get("total_cached_tokens"),
            reasoning_output_tokens=counts.get("total_thought_tokens"),
        )

    def content(self) -> Content:
        parts = _output_parts(self._streamed)
        for snapshot in self._snapshots:
            steps = objects_at(snapshot, "steps") + objects_at(snapshot, "outputs")
            parts = _with_copies(parts, _output_parts(steps) + leftover_parts(snapshot, _ANSWER_MEMBERS))
            parts = _with_copies(parts, blocks.text_parts(snapshot, "output_text"))
        return Content(output_messages=[self.output_message(parts, self._reason)])


def _output_parts(steps: list[JsonObject]) -> list[Any]:
    return [part for step in steps if step.get("type") != "user_input" for part in item_parts(step)]


def _with_copies(parts: list[Any], more: list[Any]) -> list[Any]:
    """Add `more`. A part that repeats an earlier one is not shown again, but is edited with it."""
    originals = {key: part for part in parts if (key := _identity(part))}
    added = []
    for part in more:
        original = originals.get(_identity(part) or ())
        if original is None:
            added.append(part)
        else:
            member = "arguments" if part["type"] == "tool_call" else "content"
            also_write(original[member], part[member].write)
    return parts + added


def _identity(part: Any) -> tuple[Any, ...] | None:
    value = part.get("content", part.get("arguments")) if type(part) is dict else None
    if not isinstance(value, Editable):
        return None
    return part["type"], part.get("id"), part.get("name"), repr(value.value)


class InteractionStream(EventReader):
    """A `resumed` stream may begin in the middle of a step."""

    def __init__(self, *, resumed: bool = False) -> None:
        super().__init__()
        self._resumed = resumed
        self._snapshots: list[JsonObject] = []
        self._steps: list[tuple[JsonObject, list[JsonObject]]] = []
        self._deltas: dict[int, list[JsonObject]] = {}
        self._unknown: list[JsonObject] = []
        self._error_type: str | None = None

    def read(self, event: Event) -> Flow:
        if event.data == b"[DONE]":
            return Flow.WITHHOLD
        data = event.json()
        kind = as_text(data.get("event_type")) or event.name
        member = _MEMBER_OF_EVENT.get(kind or "", "interaction")
        self._unknown += blocks.unknown_members(data, _EVENT_MEMBERS | {member})
        if kind == "step.start":
            step = object_at(data, "step")
            deltas = self._deltas[blocks.index_at(data, "index")] = []
            self._steps.append((step, deltas))
            return _flow_of(step)
        if kind == "step.delta":
            index, delta = blocks.index_at(data, "index"), object_at(data, "delta")
            if index not in self._deltas:
                return self._resume(index, delta)
            self._deltas[index].append(delta)
            return _flow_of(delta)
        if kind == "interaction.status_update" and "interaction" not in data:
            self._snapshots.append({"status": data.get("status"), "usage": data.get("usage")})
        elif member == "interaction" and member in data:
            snapshot = object_at(data, "interaction")
            self._snapshots.append(snapshot)
            opens = kind == "interaction.created" and not (snapshot.get("steps") or snapshot.get("outputs"))
            return Flow.PASS if opens else Flow.WITHHOLD
        elif kind == "error":
            self._error_type = "provider_error"
            return Flow.WITHHOLD
        elif kind != "step.stop":
            return Flow.WITHHOLD
        return Flow.PASS

    def text_in(self, data: JsonObject, name: str | None) -> EventText:
        index = as_count(data.get("index"))
        step, delta = as_object(data.get("step")), as_object(data.get("delta"))
        texts = [*_text_items(step.get("content")), *_text_items(delta)]
        thoughts = [*_text_items(step.get("summary")), *_text_items(delta.get("content"))]
        pieces = [
            *(piece for item in texts for piece in pieces_at(item, ["text"], Kind.TEXT, index)),
            *(piece for item in thoughts for piece in pieces_at(item, ["text"], Kind.SIGNABLE, index)),
        ]
        closes = (as_text(data.get("event_type")) or name) == "step.stop"
        return EventText(pieces, closes=[index] if closes else ()).add_wholes(data, _LABELS)

    def _resume(self, index: int, delta: JsonObject) -> Flow:
        if not self._resumed:
            raise Unreadable("the answer's stream adds to a step that it never began")
        kind = _STEP_OF_DELTA.get(blocks.name_of(delta, "type"), "model_output")
        self._deltas[index] = [delta]
        self._steps.append(({"type": kind}, self._deltas[index]))
        return Flow.WITHHOLD if kind == "function_call" else _flow_of(delta)

    def answer(self) -> WireAnswer:
        steps = [item for step, deltas in self._steps for item in _assembled(step, deltas)]
        answer = InteractionAnswer(self._snapshots, steps + self._unknown)
        answer.error_type = self._error_type or answer.error_type
        answer.rebuild = self.rebuilt
        return answer


def _text_items(value: Any) -> list[JsonObject]:
    items = map(as_object, value if isinstance(value, list) else [value])
    return [item for item in items if item.get("type") == "text"]


def _flow_of(item: JsonObject) -> Flow:
    """A call may also come as a delta, or inside a message."""
    parts = () if item.get("type") == "text" else item_parts(item)
    calls = any(type(part) is dict and part["type"] == "tool_call" for part in parts)
    return Flow.WITHHOLD if calls else Flow.PASS


def _assembled(opening: JsonObject, deltas: list[JsonObject]) -> list[JsonObject]:
    """The step with its text or arguments joined, then each other delta as an item of its own."""
    step = blocks.Assembled(opening)
    is_message = blocks.name_of(opening, "type") in ROLES
    member = "summary" if opening.get("type") == "thought" else "content"
    arguments: list[Slot] = []
    items = list(items_at(opening, member)) if is_message else []
    others = []
    for delta in deltas:
        kind = delta.get("type")
        if kind == "arguments_delta" and opening.get("type") == "function_call":
            arguments += [(delta, "arguments")] if delta.get("arguments") else []
            others += blocks.unknown_members(delta, {"type", "arguments"})
        elif kind == "thought_signature":
            step.show("signature", delta.get("signature"))
            others.append(delta)
        elif kind == "thought_summary" and member == "summary":
            items.append(object_at(delta, "content"))
            others += blocks.unknown_members(delta, {"type", "content"})
        elif kind == "text" and is_message:
            items.append(delta)
        else:
            others.append(delta)
    if arguments:
        others += [opening["arguments"]] if as_object(opening.get("arguments")) else []
        step.bind("arguments", blocks.streamed_arguments(arguments))
    texts = [item for item in items if item.get("type") == "text" and item.get("text")]
    if texts:
        whole = blocks.Assembled({"type": "text"})
        whole.bind("text", joined([(item, "text") for item in texts]))
        rest = [blocks.view_without(item, "text") if item.get("type") == "text" else item for item in items]
        items = [whole, *rest]
    if items:
        step.show(member, items)
    return [step, *others]
