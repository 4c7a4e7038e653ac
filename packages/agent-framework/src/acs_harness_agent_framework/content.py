"""The framework's messages in the Guardian's format, over copies that a redaction may edit."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

from agent_framework import Content, Message

from acs_harness.adapter import (
    Editable,
    Media,
    Part,
    as_text,
    parsed_json,
    reasoning_part,
    spread,
    text_part,
    to_json,
    tool_call_part,
    tool_response_part,
)

# Tags, ids and opaque data, which hold no prose and which an edit could only break.
_NOT_TEXT = frozenset(
    {"type", "id", "call_id", "status", "media_type", "merge_mode", "protected_data", "usage_details"}
    | {"raw_representation", "additional_properties"}
)
_SHORTEST_WORD = 3


class Draft:
    """Copies of some messages. The parts that it gives write to the copies alone."""

    def __init__(self, messages: Iterable[Message]) -> None:
        self.messages = [copy.copy(message) for message in messages]
        self.removed: set[str] = set()
        for message in self.messages:
            message.contents = [_copied(content) for content in message.contents]

    def parts(self, message: Message) -> list[Any]:
        return [
            part
            for content in message.contents
            for part in _parts_of(content, partial(self._editable, (message, content)))
        ]

    def _editable(self, holders: tuple[Any, ...], container: Any, key: Any) -> Editable:
        slots = vars(container) if isinstance(container, Content) else container

        def write(new: Any) -> None:
            self.removed |= removed_words(slots[key], new)
            slots[key] = new
            for holder in (*holders, container) if isinstance(container, Content) else holders:
                drop_copies(holder, self.removed)

        return Editable(slots[key], write)


def removed_words(old: Any, new: Any) -> set[str]:
    return _words(old) - _words(new)


def drop_copies(holder: Any, removed: set[str]) -> None:
    """Drop the provider's object, a parsed value, and each property that may repeat the removed words."""
    holder.raw_representation = None
    if hasattr(holder, "_value_parsed"):
        holder._value, holder._value_parsed = None, False
    holder.additional_properties = {
        key: value
        for key, value in (holder.additional_properties or {}).items()
        if "logprobs" not in key and not any(_overlaps(word, removed) for word in _words(value))
    }


def with_text(content: Content, text: str) -> Content:
    """A copy of a text, with other words and no trace of the old ones."""
    changed = copy.copy(content)
    changed.text, changed.annotations = text, None
    drop_copies(changed, removed_words(content.text, text))
    return changed


def media_of(content: Content) -> Media | None:
    header, marker, data = (content.uri or "").partition(";base64,")
    return Media(data, content.media_type) if marker and header.startswith("data:") else None


def reworded(holder: Any, text: str, kind: str = "text") -> Any:
    """A copy of a message or an update whose texts join to `text`. The last ones keep their places."""
    texts, changed = [content for content in holder.contents if content.type == kind], copy.copy(holder)
    pieces = iter(spread(text, [content.text or "" for content in texts]))
    removed = removed_words(text_of(texts, kind), text)
    changed.contents = []
    for content in holder.contents:
        if content.type != kind:
            changed.contents.append(content)
        elif (piece := next(pieces)) or (not text and content is texts[0]):
            changed.contents.append(with_text(content, piece))
            drop_copies(changed.contents[-1], removed)
    drop_copies(changed, removed)
    return changed


def text_of(contents: Iterable[Content], kind: str = "text") -> str:
    return "".join([content.text or "" for content in contents if content.type == kind])


def assistant_text(*holders: Any) -> str:
    """The text of those messages or updates that are the assistant's."""
    return "".join([text_of(each.contents) for each in holders if each.role in (None, "assistant")])


_Edit = Callable[[Any, Any], Editable]


def _parts_of(content: Content, edit: _Edit) -> list[Any]:
    kind = content.type
    if kind == "text":
        return [text_part(edit(content, "text")), *_other_text(content.annotations, edit)]
    if kind == "text_reasoning":
        if not content.text:
            return []
        return [reasoning_part(content.text if content.protected_data else edit(content, "text"))]
    if kind == "function_call" and not (content.informational_only or content.hosted):
        return [tool_call_part(content.call_id, content.name or "", _arguments_of(content, edit))]
    if kind == "function_result":
        return _result_parts(content, edit)
    if kind == "uri" and media_of(content) is None:
        modality = (content.media_type or "").partition("/")[0]
        modality = modality if modality in ("image", "audio", "video") else "document"
        return [{"type": "uri", "modality": modality, "uri": edit(content, "uri")}]
    return _other_text(content, edit)


def _arguments_of(call: Content, edit: _Edit) -> Editable:
    arguments = edit(call, "arguments")
    if isinstance(arguments.value, str):
        return parsed_json(arguments)
    return Editable(to_json(arguments.value), arguments.write)


def _result_parts(result: Content, edit: _Edit) -> list[Part]:
    items = result.items or []

    def joined() -> str:
        return "\n".join(item.text for item in items if item.type == "text" and item.text)

    def with_summary(text: Editable) -> Editable:
        def write(new: Any) -> None:
            text.write(new)
            if repeats_items:
                result.result = joined()

        return Editable(text.value, write)

    repeats_items = result.result == joined()
    pieces: list[Any] = []
    for item in items:
        for part in _parts_of(item, edit):
            is_text = isinstance(part, dict) and part["type"] == "text"
            pieces.append(with_summary(part["content"]) if is_text else part)
    if not repeats_items:
        pieces.append(Editable(to_json(result.result), edit(result, "result").write))
    parts = [tool_response_part(result.call_id, pieces[0] if len(pieces) == 1 else pieces)]
    return [*parts, text_part(edit(result, "exception"))] if result.exception else parts


def _other_text(node: Any, edit: _Edit) -> list[Any]:
    """One part for each string in what has no part of its own, such as a hosted tool's call or a citation."""
    if isinstance(node, Content) and (media := media_of(node)):
        return [media]
    parts: list[Any] = []
    for key, value in _members(node):
        if isinstance(value, str):
            parts.append(text_part(edit(node, key)))
        else:
            parts += _other_text(value, edit)
    return parts


def _members(node: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(node, Content):
        node = vars(node)
    members = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    return ((key, value) for key, value in members if value is not None and key not in _NOT_TEXT)


def _copied(node: Any) -> Any:
    """As deep as `_members` looks. `deepcopy` would lose the raw objects that providers need sent back."""
    if isinstance(node, tuple):
        node = list(node)
    if not isinstance(node, Content | dict | list):
        return node
    duplicate = copy.copy(node)
    slots: Any = vars(duplicate) if isinstance(duplicate, Content) else duplicate
    for key, value in _members(node):
        slots[key] = _copied(value)
    return duplicate


def _words(value: Any) -> set[str]:
    return {word for word in as_text(value).replace('"', " ").split() if len(word) >= _SHORTEST_WORD}


def _overlaps(word: str, removed: set[str]) -> bool:
    return any(word in other or other in word for other in removed)
