"""Finds the text in JSON of unknown meaning, and joins what a stream or a list of tokens sent in pieces."""

from __future__ import annotations

import base64
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import pairwise
from os.path import commonprefix
from typing import Any

from acs_harness.formats.content import Editable, Media, Part, item_of, tool_call_part
from acs_harness.formats.copies import add_unless_shown
from acs_harness.formats.json_body import JsonObject, as_text
from acs_harness.formats.leftovers import TAGS, Slot, inline_media
from acs_harness.formats.sse import join_text

# A single word under one of these names is a label. Anything else under it is text.
_LABELS = TAGS | (
    {"model", "model_id", "modelId", "model_version", "version", "object", "event", "event_type"}
    | {"created_at", "finish_reason", "stop_reason", "stopReason", "response_type", "input_type"}
    | {"generation_id", "response_id", "project_id", "space_id", "agent_id", "assistant_id", "thread_id"}
    | {"run_id", "conversation_id", "tool_call_id", "file_id", "purpose", "p"}
)
_ONE_WORD = re.compile(r"[^\s@]+")
# Lists whose entries spell one text, token by token.
_TOKEN_LISTS = frozenset(
    {"tokens", "token_strings", "prefill", "generated_tokens", "input_tokens", "token_likelihoods"}
)
# Under these names a piece that repeats the last one is more text. Elsewhere it is the same value again.
_RUNNING_TEXTS = frozenset({0, "text", "content", "delta", "token", "value", "completion", "generated_text"})
_EVENT_KINDS = ("type", "event", "event_type")
_INDEXES = ("index", "output_index", "content_index", "contentBlockIndex")
_ARGUMENTS = ("arguments", "args", "input", "parameters", "partial_json", "toolUseId")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{512,}={0,2}")
_NUMBERS = {int, float}

_Place = tuple[Any, ...]


def text_parts(
    documents: Iterable[tuple[str | None, list[Any]]],
    *,
    hidden: Collection[str] = (),
    token_lists: Collection[str] = (),
    parts: list[Any] | None = None,
) -> list[Any]:
    """The parts of some documents, each an event's name and a list that holds its one value.

    Strings at the same place in events of the same kind are one text. They are added to `parts`.
    """
    parts = [] if parts is None else parts
    finder = _Finder(hidden, {*_TOKEN_LISTS, *token_lists})
    for name, box in documents:
        kinds = [as_text(box[0].get(key)) for key in _EVENT_KINDS] if isinstance(box[0], dict) else []
        finder.visit(box, 0, (name, *kinds))
    by_tool: dict[str | None, list[Editable]] = {None: []}
    for (tool, _), pieces in finder.texts.items():
        text = _one_text(pieces)
        text.tool = tool
        by_tool.setdefault(tool, []).append(text)
    add_unless_shown(parts, by_tool.pop(None))
    # A tool may not be trusted with a masked value, so its arguments are never edited along with other text.
    for texts in by_tool.values():
        arguments: list[Any] = []
        add_unless_shown(arguments, texts)
        parts += arguments
    parts += finder.media
    return parts


class _Finder:
    def __init__(self, hidden: Collection[str], token_lists: Collection[str]) -> None:
        self._hidden, self._token_lists = hidden, token_lists
        # By the tool whose arguments they are, if any, and by their place.
        self.texts: dict[tuple[str | None, _Place], list[Slot]] = {}
        self.media: list[Any] = []
        # A stream names a tool once, before the pieces of its arguments.
        self._last_named = ""

    def visit(self, container: Any, key: str | int, place: _Place, tool: str | None = None) -> None:
        value = container[key]
        if tool is None and key in _ARGUMENTS:
            tool = self._last_named
        if isinstance(value, str):
            self._add(container, key, place, tool)
        elif isinstance(value, Media):
            self.media.append(value)
        elif isinstance(value, dict):
            place = (*place, *(value[name] for name in _INDEXES if type(value.get(name)) is int))
            if tool is None:
                self._last_named = as_text(value.get("name")) or self._last_named
            for name in value:
                if name not in self._hidden:
                    self.visit(value, name, (*place, name), tool)
        elif isinstance(value, list) and not _NUMBERS.issuperset(map(type, value)):
            for position in range(len(value)):
                self.visit(value, position, place if key in self._token_lists else (*place, position), tool)

    def _add(self, container: Any, key: str | int, place: _Place, tool: str | None) -> None:
        text = container[key]
        if not text or (key in _LABELS and _ONE_WORD.fullmatch(text)):
            return
        if media := inline_media(text) or _bare_media(text):
            self.media.append(media)
        else:
            self.texts.setdefault((tool, place), []).append((container, key))


def _bare_media(text: str) -> Media | None:
    """Long base64 of bytes that are not text, which is how many APIs carry an image or a sound."""
    if not _BASE64.fullmatch(text):
        return None
    start = base64.b64decode(text[:512])
    is_text = b"\0" not in start and start.decode(errors="replace").count("\ufffd") < 2
    return None if is_text else Media(text)


def _one_text(slots: list[Slot]) -> Editable:
    if len(slots) == 1:
        return item_of(*slots[0])
    pieces = [container[key] for container, key in slots]
    key = slots[0][1]
    may_be_deltas = (key in _RUNNING_TEXTS or isinstance(key, int)) and (
        len(pieces) < 3 or pieces[0] == pieces[-1]
    )
    if not may_be_deltas and all(later.startswith(earlier) for earlier, later in pairwise(pieces)):
        return _snapshots(slots, pieces)
    return _deltas(slots, pieces)


def _snapshots(slots: list[Slot], pieces: list[str]) -> Editable:
    """Each piece is the whole text so far. After an edit, an earlier one stops where the edit starts."""

    def write(new: str) -> None:
        unchanged = commonprefix([pieces[-1], new])  # noqa: RUF071 - these are texts, not paths
        for (container, key), piece in zip(slots, pieces, strict=True):
            container[key] = new if piece == pieces[-1] else unchanged[: len(piece)]

    return Editable(pieces[-1], write)


def _deltas(slots: list[Slot], pieces: list[str]) -> Editable:
    """The pieces before and after an edit stay as they are, in case they were separate texts."""

    def write(new: str) -> None:
        first, last, start, end = 0, len(pieces) - 1, 0, len(new)
        while first < last and new.startswith(pieces[first], start):
            start += len(pieces[first])
            first += 1
        while first < last and new.endswith(pieces[last], start, end):
            end -= len(pieces[last])
            last -= 1
        written = [*pieces[:first], new[start:end], *[""] * (last - first), *pieces[last + 1 :]]
        for (container, key), piece in zip(slots, written, strict=True):
            container[key] = piece

    return Editable(join_text(pieces), write)


def tool_call_marks(value: Any) -> list[Part]:
    """A part for each object that looks like a tool call. Its arguments are among the text parts."""
    return [tool_call_part(as_text(call.get("id")), call["name"], None) for call in _calls_in(value)]


def _calls_in(node: Any) -> Iterator[JsonObject]:
    if isinstance(node, dict):
        if as_text(node.get("name")) and "description" not in node and any(key in node for key in _ARGUMENTS):
            yield node
            return
        # Answers repeat the definitions of the request's tools.
        node = [child for key, child in node.items() if key != "tools"]
    if isinstance(node, list) and not _NUMBERS.issuperset(map(type, node)):
        for child in node:
            yield from _calls_in(child)
