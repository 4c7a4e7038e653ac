"""A streamed response: which item each event belongs to, and which events a live stream may pass on."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from functools import partial
from typing import Any, NamedTuple

from acs_harness.formats.codec import WireAnswer
from acs_harness.formats.content import Editable, Media
from acs_harness.formats.copies import add_unless_shown, after_any_edit, also_write, editables_at
from acs_harness.formats.json_body import JsonObject, as_count, as_object, as_text, object_at, objects_at
from acs_harness.formats.leftovers import Slot, text_slots
from acs_harness.formats.openai.items import drop_derived, is_for_the_agent, kind_of
from acs_harness.formats.openai.parts import locked, sound
from acs_harness.formats.openai.responses_answer import (
    ResponsesAnswer,
    other_text_of,
    output_text,
    repeats_its_text,
)
from acs_harness.formats.openai.streamed_item import Path, StreamedItem
from acs_harness.formats.pieces import EventText, Kind, Piece
from acs_harness.formats.sse import Event, EventReader, Flow, joined


class _Place(NamedTuple):
    """Where a family of events writes. A name in `path` that ends in `_index` is a member of the event."""

    item_kind: str
    path: tuple[str, ...]
    # The member that holds the whole value, in the events that are not deltas.
    whole: str
    part_kind: str | None = None


_CONTENT = ("content", "content_index")
_SUMMARY = ("summary", "summary_index")
_PLACES = {
    "output_text": _Place("message", (*_CONTENT, "text"), "text", "output_text"),
    "output_text.annotation": _Place("message", (*_CONTENT, "annotations", "annotation_index"), "annotation"),
    "refusal": _Place("message", (*_CONTENT, "refusal"), "refusal", "refusal"),
    "content_part": _Place("message", _CONTENT, "part"),
    "reasoning_text": _Place("reasoning", (*_CONTENT, "text"), "text", "reasoning_text"),
    "reasoning_part": _Place("reasoning", _CONTENT, "part"),
    "reasoning_summary_text": _Place("reasoning", (*_SUMMARY, "text"), "text", "summary_text"),
    "reasoning_summary_part": _Place("reasoning", _SUMMARY, "part"),
    "function_call_arguments": _Place("function_call", ("arguments",), "arguments"),
    "custom_tool_call_input": _Place("custom_tool_call", ("input",), "input"),
    "mcp_call_arguments": _Place("mcp_call", ("arguments",), "arguments"),
    "code_interpreter_call_code": _Place("code_interpreter_call", ("code",), "code"),
    "shell_call_command": _Place("shell_call", ("action", "commands", "command_index"), "command"),
    "shell_call_output_content": _Place("shell_call_output", ("output", "command_index"), "output"),
}
_EVENT_MEMBERS = frozenset({"type", "obfuscation", "logprobs", "name", "model", "stream_id", "response_id"})
_IMAGE_MEMBERS = frozenset({"partial_image_b64", "background", "output_format", "quality", "size"})
_EVENT_LABELS = (_EVENT_MEMBERS | _IMAGE_MEMBERS | {"response"}) - {"logprobs"}
_KINDS_OF_TEXT = {"message": Kind.TEXT, "reasoning": Kind.SIGNABLE}
_CLOSING = frozenset({"completed", "incomplete", "failed", "cancelled", "done"})


def _name_of(event: JsonObject) -> str:
    return (as_text(event.get("type")) or "").removeprefix("response.")


def _place_of(event: JsonObject) -> _Place | None:
    family = _name_of(event).rpartition(".")[0]
    if family == "content_part" and as_object(event.get("part")).get("type") == "reasoning_text":
        family = "reasoning_part"
    return _PLACES.get(family)


def _path_of(place: _Place, event: JsonObject) -> Path:
    return tuple(as_count(event.get(key)) or 0 if key.endswith("_index") else key for key in place.path)


def _is_error(event: JsonObject) -> bool:
    return _name_of(event) == "error" or bool(event.get("error"))


class EventsAnswer(ResponsesAnswer):
    """The answer that parsed events add up to. `body` is the merged response."""

    def __init__(
        self, events: Iterable[JsonObject], encode: Callable[[set[int]], bytes] | None = None
    ) -> None:
        self._events = list(events)
        self._encode_stream = encode
        self._streamed: list[StreamedItem] = []
        self._by_key: dict[tuple[Any, ...], StreamedItem] = {}
        self._edited: set[int] = set()
        self._other_text: list[Slot] = []
        self._other_deltas: dict[tuple[Any, ...], list[Slot]] = {}
        self._other_holders: list[JsonObject] = []
        self._sound: list[str] = []
        self._images: list[Media] = []
        self._repeating: list[JsonObject] = []
        self._merged: JsonObject = {"status": "in_progress"}
        for event in self._events:
            self._add(event)
        for streamed in self._streamed:
            streamed.settle()
        super().__init__({**self._merged, "output": [streamed.item for streamed in self._streamed]})

    def _add(self, event: JsonObject) -> None:
        name = _name_of(event)
        shown = set(_EVENT_MEMBERS)
        if _is_error(event):
            self._merged["error"] = event.get("error") or event
            shown |= {"error", "message", "code", "param"}
        if response := object_at(event, "response"):
            shown.add("response")
            self._add_response(response, name)
        if item := object_at(event, "item"):
            shown.add("item")
            index = as_count(event.get("output_index"))
            self._item_for(item, index, is_new=name.endswith(".added")).add_snapshot(item)
        if place := _place_of(event):
            shown |= {"delta", place.whole}
            self._add_at(place, event)
        elif as_text(event.get("delta")):
            shown.add("delta")
            if name == "audio.delta":
                self._sound.append(event["delta"])
            else:
                key = (name, as_count(event.get("output_index")), as_count(event.get("content_index")))
                self._other_deltas.setdefault(key, []).append((event, "delta"))
        elif as_text(event.get("partial_image_b64")):
            shown |= _IMAGE_MEMBERS
            self._images.append(Media(event["partial_image_b64"]))
        if place is None and event.get("logprobs"):
            self._other_holders.append(event)
        self._other_text += text_slots(event, shown)

    def _add_response(self, response: JsonObject, name: str) -> None:
        facts = ("id", "model", "status", "service_tier", "usage", "error", "incomplete_details")
        if name in _CLOSING:
            self._merged["status"] = "completed" if name == "done" else name
        self._merged.update({key: response[key] for key in facts if response.get(key)})
        self._other_text += other_text_of(response)
        if repeats_its_text(response):
            self._repeating.append(response)
        taken: set[int] = set()
        for index, item in enumerate(objects_at(response, "output")):
            streamed = self._item_for(item, index, taken=taken)
            taken.add(id(streamed))
            streamed.add_snapshot(item)

    def _add_at(self, place: _Place, event: JsonObject) -> None:
        about = {"type": place.item_kind, "id": event.get("item_id"), "name": event.get("name")}
        streamed = self._item_for(about, as_count(event.get("output_index")))
        path = _path_of(place, event)
        if "logprobs" in event or "annotation" in event:
            streamed.holders.append(event)
        if as_text(event.get("name")):
            streamed.add_whole(("name",), event, "name")
        if place.part_kind:
            streamed.expect((*path[:-1], "type"), place.part_kind)
        if "delta" in event:
            streamed.add_piece(path, event, "delta")
        if place.whole in event:
            # The closing event of a shell's output holds the outputs of all its commands.
            streamed.add_whole(path[:1] if place.whole == "output" else path, event, place.whole)
            streamed.holders.append(as_object(event[place.whole]))

    def _item_for(
        self, about: JsonObject, index: int | None, *, is_new: bool = False, taken: Container[int] = ()
    ) -> StreamedItem:
        """Gateways reuse ids and renumber items, so no one of the three keys can be trusted alone."""
        kind, item_id, call_id = kind_of(about), as_text(about.get("id")), as_text(about.get("call_id"))
        keys: list[tuple[Any, ...]] = [(kind, item_id, index), (kind, index)]
        if item_id:
            keys.insert(1, (kind, "id", item_id))
        if call_id:
            keys.insert(0, (kind, "call", call_id))
        for key in keys[:1] if is_new else keys:
            found = self._by_key.get(key)
            if found and id(found) not in taken and not _is_another_call(found.item, about):
                break
        else:
            found = StreamedItem(kind)
            self._streamed.append(found)
        self._by_key.update(dict.fromkeys(keys, found))
        return found

    def add_other_text(self, parts: list[Any]) -> None:
        texts: list[Editable] = []
        for streamed in self._streamed:
            for stray in streamed.strays:
                copy = Editable(stray.value, stray.write)
                also_write(copy, partial(self.item_edited, streamed.item))
                texts.append(copy)
        texts += [joined(pieces) for pieces in self._other_deltas.values()]
        add_unless_shown(parts, texts + editables_at(self._other_text))
        after_any_edit(parts, self._drop_other_logprobs)
        parts += self._images
        if self._sound:
            # The sound says what the text says, so a redaction of the text alone would leave a copy.
            locked(parts).append(sound("".join(self._sound)))

    def _drop_other_logprobs(self, _new: object) -> None:
        """Events of an unknown kind belong to no item, so any edit may concern them."""
        while self._other_holders:
            drop_derived(self._other_holders.pop())

    def item_edited(self, item: JsonObject, _new: object) -> None:
        self._edited.add(id(item))

    def edited_events(self) -> list[JsonObject]:
        """The events that were given, with the redactions made in them, less a redacted text's citations."""
        dropped: set[int] = set()
        for streamed in self._streamed:
            if id(streamed.item) in self._edited:
                streamed.write_back()
                dropped.update(id(holder) for holder in streamed.holders if "annotation" in holder)
        for response in self._repeating:
            response["output_text"] = output_text(response)
        return [event for event in self._events if id(event) not in dropped]

    def encode(self) -> bytes:
        kept = {id(event) for event in self.edited_events()}
        return self._encode_stream(kept) if self._encode_stream else super().encode()


def _is_another_call(known: JsonObject, about: JsonObject) -> bool:
    return any(known.get(key) and about.get(key) and known[key] != about[key] for key in ("call_id", "name"))


class ResponsesReader(EventReader):
    def __init__(self) -> None:
        super().__init__()
        self._read: list[JsonObject] = []

    def read(self, event: Event) -> Flow:
        if event.data == b"[DONE]":
            return Flow.WITHHOLD
        value = event.json()
        # A server that ignores `stream` sends the bare response.
        if "type" not in value and "output" in value:
            self._read.append({"type": "response.done", "response": value})
            return Flow.WITHHOLD
        self._read.append(value)
        return Flow.WITHHOLD if _must_wait(value) else Flow.PASS

    def text_in(self, data: JsonObject, name: str | None) -> EventText:
        return event_text(data)

    def answer(self) -> WireAnswer:
        return EventsAnswer(self._read, self._rebuilt_with)

    def _rebuilt_with(self, kept: set[int]) -> bytes:
        dropped = {id(value) for value in self._read} - kept
        for event in self._events:
            if id(event.value) in dropped:
                event.raw, event.value = b"", None
        return self.rebuilt()


def event_text(event: JsonObject) -> EventText:
    place, name = _place_of(event), _name_of(event)
    # Gateways renumber items, so a text is known by the kind of its item, and ends with its closing event.
    lane = place.item_kind if place else as_text(as_object(event.get("item")).get("type"))
    text = EventText(waits=name.startswith("audio."))
    if place and as_text(event.get("delta")):
        kind = _KINDS_OF_TEXT.get(place.item_kind, Kind.DATA)
        text.pieces = [Piece(event, "delta", _path_of(place, event), kind, lane)]
    elif name.endswith(".done"):
        text.closes = [lane]
    elif as_object(event.get("part")).get("text") or as_object(event.get("item")).get("content"):
        # A part that opens with text may go on in deltas, or repeat it in them.
        text.waits = True
    response = as_object(event.get("response"))
    text.wholes += other_text_of(response)
    if response.get("output"):
        text.add_wholes(response["output"], _EVENT_LABELS)
    return text.add_wholes(event, _EVENT_LABELS)


def _must_wait(event: JsonObject) -> bool:
    name = _name_of(event)
    if name in _CLOSING or _is_error(event) or as_object(event.get("response")).get("output"):
        return True
    if item := as_object(event.get("item")):
        return is_for_the_agent(item)
    if place := _place_of(event):
        return is_for_the_agent({"type": place.item_kind})
    # An event of an unknown kind may be part of a tool call.
    return not name.startswith("audio.") and any(
        text_slots(event, _EVENT_MEMBERS | _IMAGE_MEMBERS | {"response"})
    )
