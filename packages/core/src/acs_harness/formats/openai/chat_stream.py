"""Streamed chat and legacy completions.

The chunks are merged into the completion they add up to, which is described and edited like any other. The
edits are then written back to the chunks that each text came from.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats.codec import WireAnswer
from acs_harness.formats.content import Editable, item_of
from acs_harness.formats.json_body import JsonObject, as_object, as_text, object_at, objects_at
from acs_harness.formats.leftovers import TAGS, Slot, text_slots
from acs_harness.formats.openai.chat_messages import (
    ANSWER_MEMBERS,
    CHOICE_MEMBERS,
    REASONING_BLOCKS,
    ChatAnswer,
    drop_derived,
)
from acs_harness.formats.pieces import EventText, Kind, Piece
from acs_harness.formats.sse import Event, EventReader, Flow, joined

# These members of a delta come whole, and some servers repeat them in every chunk.
_NOT_IN_PIECES = frozenset({"role", "id", "type", "format", "channel", "index"})
# Lists whose entries continue the last one of their type, when they have no index.
_RUNNING_LISTS = frozenset({"content", "content+", "thinking", "thinking_blocks", "reasoning_details"})
_DERIVED = frozenset({"logprobs", "token_ids"})
_CHOICE_LABELS = (CHOICE_MEMBERS | _NOT_IN_PIECES) - _DERIVED


@dataclass(slots=True, repr=False)
class _Choice:
    """One choice, merged. Until `settle`, a text in `merged` is the `_Pieces` it came in."""

    merged: JsonObject = field(default_factory=dict)
    sources: list[JsonObject] = field(default_factory=list)
    # Some servers add the whole message so far to each delta.
    snapshots: list[JsonObject] = field(default_factory=list)
    texts: list[tuple[Any, Any, _Pieces]] = field(default_factory=list)
    links: list[tuple[Any, Any, Editable]] = field(default_factory=list)
    # The objects and lists that were merged from several chunks, each with its place.
    branches: list[tuple[JsonObject, str, Any]] = field(default_factory=list)
    entries: dict[tuple[Any, ...], JsonObject] = field(default_factory=dict)

    def add(self, choice: JsonObject) -> None:
        self.sources.append(choice)
        delta, message = object_at(choice, "delta"), object_at(choice, "message")
        if message and choice.get("delta") is not None and not _calls_tools(message):
            self.snapshots.append(message)
        elif message:
            self._merge(self.merged.setdefault("message", {}), message)
        self._merge(self.merged.setdefault("message", {}), delta)
        for key, value in choice.items():
            if key in ("finish_reason", "error") and value:
                self.merged[key] = value
            elif key not in CHOICE_MEMBERS and key != "delta":
                self._merge_member(self.merged, choice, key)

    def _merge(self, target: JsonObject, source: JsonObject) -> None:
        for key in source:
            self._merge_member(target, source, key)

    def _merge_member(self, target: JsonObject, source: JsonObject, key: str) -> None:
        value = source[key]
        if not value and (key, value) != ("arguments", ""):
            return
        if key in ("arguments", "input") and not isinstance(value, str):
            # Some servers send arguments parsed. They come whole, and are edited whole.
            name = key
            while name in target:
                name += "+"
            target[name] = value
            self.links.append((target, name, item_of(source, key)))
            return
        if not isinstance(value, (str, dict, list)) or (key in _NOT_IN_PIECES and isinstance(value, str)):
            if not target.get(key):
                target[key] = value
            return
        kind = _Pieces if isinstance(value, str) else type(value)
        name = key
        # Mistral's `content` is a list while the model reasons, and then a string.
        while name in target and type(target[name]) is not kind:
            name += "+"
        if name not in target:
            target[name] = kind()
            if kind is _Pieces:
                self.texts.append((target, name, target[name]))
            elif key != "logprobs":
                self.branches.append((target, name, target[name]))
        merged = target[name]
        if isinstance(value, dict):
            self._merge(merged, value)
        elif isinstance(value, list):
            self._merge_list(merged, value, name)
        elif value and not (key == "name" and merged and merged[0][0][key] == value):
            merged.append((source, key))

    def _merge_list(self, merged: list[Any], entries: list[Any], name: str) -> None:
        for position, entry in enumerate(entries):
            if isinstance(entry, dict):
                self._merge(self._entry_for(merged, entry, name), entry)
            elif isinstance(entry, str):
                self.texts.append((merged, len(merged), _Pieces([(entries, position)])))
                merged.append(entry)
            elif isinstance(entry, list):
                merged.append([])
                self._merge_list(merged[-1], entry, name)

    def _entry_for(self, merged: list[Any], entry: JsonObject, name: str) -> JsonObject:
        """The merged entry that this one continues, or a new one."""
        index, entry_id = entry.get("index"), as_text(entry.get("id"))
        last = as_object(merged[-1]) if merged else None
        keys: list[tuple[Any, ...]] = []
        if name == "tool_calls":
            keys = [(id(merged), index)] if type(index) is int else []
            keys += [(id(merged), entry_id)] if entry_id else []
            found = self.entries.get(keys[0]) if keys else last
            # Gemini gives its calls no index, or all the same one: a name under another id starts a call.
            if found and _tool_name(entry) and _tool_name(found):
                other_id = entry_id and entry_id != found.get("id")
                found = None if other_id or not keys else found
        elif type(index) is int:
            keys = [(id(merged), index, as_text(entry.get("type")))]
            found = self.entries.get(keys[0])
        else:
            continues = name in _RUNNING_LISTS and last and last.get("type") == entry.get("type")
            found = last if continues else None
        if found is None:
            found = {}
            merged.append(found)
        self.entries.update(dict.fromkeys(keys, found))
        return found

    def settle(self) -> list[Slot]:
        """Join each text. Returns the text of the snapshots that the deltas do not hold."""
        for container, key, pieces in self.texts:
            text = joined(pieces)
            container[key] = text.value
            self.links.append((container, key, text))
        other_text: list[Slot] = []
        for snapshot in self.snapshots:
            message = self.merged["message"]
            repeated = [key for key in snapshot if _starts_with(message.get(key), snapshot[key])]
            other_text += text_slots(snapshot, repeated)
        return other_text

    def write_back(self) -> None:
        if any(target.get(name) is not branch for target, name, branch in self.branches):
            raise CannotApply("a redaction replaces a value that the stream sent in parts")
        message = self.merged["message"]
        for container, key, text in self.links:
            if container[key] == text.value:
                continue
            for snapshot in self.snapshots if container is message else ():
                if _starts_with(text.value, snapshot.get(key)):
                    snapshot[key] = container[key] if snapshot[key] == text.value else ""
            text.write(container[key])
            text.value = container[key]
        for source in self.sources:
            drop_derived(source)


class _Pieces(list[Slot]):
    pass


def _starts_with(text: Any, start: Any) -> bool:
    return isinstance(text, str) and isinstance(start, str) and text.startswith(start)


def _tool_name(call: JsonObject) -> Any:
    return as_object(call.get("function") or call.get("custom")).get("name")


def _calls_tools(message: Any) -> bool:
    members = as_object(message)
    return bool(members.get("tool_calls")) or any(object_at(members, "function_call").values())


_FACTS = ("id", "model", "service_tier", "usage", "error")


class ChunkAnswer(ChatAnswer):
    """The answer that parsed chunks add up to. `body` is the merged completion."""

    def __init__(self, chunks: Iterable[JsonObject], encode: Callable[[], bytes] | None = None) -> None:
        self._chunks = list(chunks)
        self._encode_stream = encode
        self._edited: set[int] = set()
        body: JsonObject = {}
        choices: dict[int, _Choice] = {}
        other_text: list[Slot] = []
        for chunk in self._chunks:
            # Azure opens and closes a stream with chunks whose id and model are empty.
            body.update({key: chunk[key] for key in _FACTS if chunk.get(key)})
            if not ANSWER_MEMBERS.issuperset(chunk):
                other_text += text_slots(chunk, ANSWER_MEMBERS)
            if usage := as_object(chunk.get("x_groq")).get("usage"):
                body["usage"] = usage
            for choice in objects_at(chunk, "choices"):
                index = choice.get("index") or 0
                if type(index) is not int:
                    raise Unreadable("a choice in the answer's stream has an index that is not a number")
                if index not in choices:
                    choices[index] = _Choice()
                choices[index].add(choice)
        self._choices = [choices[index] for index in sorted(choices)]
        for merging in self._choices:
            other_text += merging.settle()
        super().__init__({**body, "choices": [choice.merged for choice in self._choices]}, other_text)

    def choice_edited(self, choice: JsonObject, _new: object) -> None:
        self._edited.add(id(choice))

    def edited_chunks(self) -> list[JsonObject]:
        """The chunks that were given, with the redactions made in them."""
        for choice in self._choices:
            if id(choice.merged) in self._edited:
                choice.write_back()
        return self._chunks

    def encode(self) -> bytes:
        self.edited_chunks()
        return self._encode_stream() if self._encode_stream else super().encode()


class ChatReader(EventReader):
    def __init__(self, *, hide_usage: bool = False) -> None:
        super().__init__()
        self._hide_usage = hide_usage
        self._chunks: list[JsonObject] = []

    def read(self, event: Event) -> Flow:
        if event.data == b"[DONE]":
            return Flow.WITHHOLD
        if event.name in ("ping", "keepalive") and not event.data.startswith(b"{"):
            return Flow.PASS
        chunk = event.json()
        if event.name == "error" or chunk.get("object") == "error":
            self._chunks.append({"error": chunk.get("error") or chunk})
            if not chunk.get("choices"):
                return Flow.WITHHOLD
        self._chunks.append(chunk)
        choices = objects_at(chunk, "choices")
        if chunk.get("error") or any(map(_must_wait, choices)):
            return Flow.WITHHOLD
        if self._hide_usage and chunk.get("usage") and all(map(_is_blank, choices)):
            return Flow.DROP
        return Flow.PASS

    def text_in(self, data: JsonObject, name: str | None) -> EventText:
        return chunk_text(data)

    def answer(self) -> WireAnswer:
        return ChunkAnswer(self._chunks, self.rebuilt)


def chunk_text(chunk: JsonObject) -> EventText:
    pieces: list[Piece] = []
    text = EventText(pieces)
    for choice in objects_at(chunk, "choices"):
        delta, lane = object_at(choice, "delta"), choice.get("index") or 0
        if _is_plain_text(choice, delta) and type(lane) is int:
            pieces.append(Piece(delta, "content", ("delta", "content"), Kind.TEXT, lane))
            continue
        signable = any(delta.get(key) for key in REASONING_BLOCKS)
        reasoning = Kind.SIGNABLE if signable else Kind.REASONING
        pieces += _pieces_in(choice, _CHOICE_LABELS, (), reasoning, lane if type(lane) is int else 0)
        text.add_wholes(choice, _CHOICE_LABELS)
        # The message so far, and the sound of it, repeat text that a filter has taken out.
        text.waits |= bool(choice.get("message") or delta.get("audio"))
    return text if ANSWER_MEMBERS.issuperset(chunk) else text.add_wholes(chunk, ANSWER_MEMBERS)


def _is_plain_text(choice: JsonObject, delta: JsonObject) -> bool:
    """Nearly every chunk holds one piece of text and nothing else, and needs no search."""
    others = sum(map(bool, choice.values())) - bool(choice.get("index"))
    return others == len(delta) == 1 and type(delta.get("content")) is str and delta["content"] != ""


def _pieces_in(
    node: JsonObject, labels: frozenset[str], path: tuple[str, ...], reasoning: Kind, lane: int
) -> Iterator[Piece]:
    """The strings that `_Choice` joins with those at the same place in other chunks."""
    for key, value in node.items():
        if not value or key in labels or key in TAGS or key == "tool_calls":
            continue
        here = (*path, key)
        if isinstance(value, str):
            is_reasoning = any(name.startswith(("reasoning", "thinking")) for name in here)
            yield Piece(node, key, here, reasoning if is_reasoning else Kind.TEXT, lane)
        elif isinstance(value, dict) and key not in _DERIVED:
            yield from _pieces_in(value, labels, here, reasoning, lane)
        elif isinstance(value, list):
            for entry in map(as_object, value):
                if key in _RUNNING_LISTS or "index" in entry:
                    yield from _pieces_in(entry, labels, here, reasoning, lane)


def _must_wait(choice: JsonObject) -> bool:
    return (
        bool(choice.get("finish_reason"))
        or _calls_tools(choice.get("delta"))
        or _calls_tools(choice.get("message"))
    )


def _is_blank(choice: JsonObject) -> bool:
    """Gateways put an empty choice into the usage chunk."""
    rest = (value for key, value in choice.items() if key not in ("index", "delta"))
    return not any(rest) and not any(as_object(choice.get("delta")).values())
