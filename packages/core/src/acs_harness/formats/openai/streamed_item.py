"""One output item of a Responses stream, whose every text is sent up to five times.

Each string is filed under its path in the item. The item is built from them, described and edited like any
other, and the edits are written back to every string filed under the same path.
"""

from __future__ import annotations

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

from acs_harness.formats.content import Editable, item_of
from acs_harness.formats.json_body import JsonObject
from acs_harness.formats.leftovers import TAGS, Slot
from acs_harness.formats.openai.items import drop_derived
from acs_harness.formats.sse import joined

Path = tuple[str | int, ...]


class StreamedItem:
    def __init__(self, kind: str) -> None:
        self.item: JsonObject = {"type": kind}
        # Strings that are not in `item`, since the stream contradicts itself.
        self.strays: list[Editable] = []
        # Events and parts that may carry log probabilities or annotations.
        self.holders: list[JsonObject] = []
        self._snapshots: list[JsonObject] = []
        self._whole: dict[Path, list[Slot]] = {}
        self._pieces: dict[Path, list[Slot]] = {}
        self._texts: dict[Path, Any] = {}
        self._before: JsonObject = {}

    def add_snapshot(self, item: JsonObject) -> None:
        self.item = item
        self._snapshots.append(item)
        self.holders.append(item)
        for key in item:
            self.add_whole((key,), item, key)

    def add_whole(self, path: Path, container: Any, key: str | int) -> None:
        for leaf_path, slot in _strings(path, container, key):
            self._whole.setdefault(leaf_path, []).append(slot)

    def expect(self, path: Path, tag: str) -> None:
        """Give a part its type, in case the stream never announces it."""
        self._whole.setdefault(path, [([tag], 0)])

    def add_piece(self, path: Path, container: JsonObject, key: str) -> None:
        for leaf_path, slot in _strings(path, container, key):
            self._pieces.setdefault(leaf_path, []).append(slot)

    def settle(self) -> None:
        """Build `item`: its last snapshot, with what only the other events told."""
        self.item = deepcopy(self.item)
        versions = {path: [item_of(*slot) for slot in slots] for path, slots in self._whole.items()}
        for path, pieces in self._pieces.items():
            versions.setdefault(path, []).append(joined(pieces))
        for path, texts in versions.items():
            current = _get(self.item, path)
            is_tag = path[-1] in TAGS
            for text in texts:
                grows = not is_tag and isinstance(current, str) and text.value.startswith(current)
                if (grows or not current) and _put(self.item, path, text.value):
                    current = text.value
                elif not is_tag and not (isinstance(current, str) and current.startswith(text.value)):
                    self.strays.append(text)
            self._texts[path] = current
        self._before = deepcopy(self.item)

    def write_back(self) -> None:
        for path, old in self._texts.items():
            edited = _get(self.item, path)
            if edited == old:
                continue
            new = edited if isinstance(edited, str) else ""
            for container, key in self._whole.get(path, ()):
                is_start = isinstance(old, str) and container[key] != old and old.startswith(container[key])
                container[key] = "" if is_start else new
            if path in self._pieces:
                joined(self._pieces[path]).write(new)
            self._texts[path] = edited
        # An edit may also replace a number or a whole object, which no path of a string covers.
        for key, value in self.item.items():
            if key in ("content", "summary") or value == self._before.get(key):
                continue
            for snapshot in self._snapshots:
                if snapshot.get(key) and not isinstance(snapshot[key], str):
                    snapshot[key] = deepcopy(value)
        for holder in self.holders:
            drop_derived(holder)


def _strings(path: Path, container: Any, key: str | int) -> Iterator[tuple[Path, Slot]]:
    value = container[key]
    if isinstance(value, str):
        if value:
            yield path, (container, key)
    elif isinstance(value, (dict, list)) and key != "logprobs":
        for child in value if isinstance(value, dict) else range(len(value)):
            yield from _strings((*path, child), value, child)


def _get(node: Any, path: Path) -> Any:
    for key in path:
        if isinstance(node, dict):
            node = node.get(key)
        elif isinstance(node, list) and isinstance(key, int) and 0 <= key < len(node):
            node = node[key]
        else:
            return None
    return node


def _put(node: Any, path: Path, text: str) -> bool:
    """Set a string, making the objects and lists on the way. False if the item has no such place."""
    for position, key in enumerate(path):
        if isinstance(node, list) and isinstance(key, int) and 0 <= key <= len(node):
            if key == len(node):
                node.append(None)
        elif isinstance(node, dict) and isinstance(key, str):
            node.setdefault(key, None)
        else:
            return False
        if position == len(path) - 1:
            node[key] = text
        elif node[key] is None:
            node[key] = [] if isinstance(path[position + 1], int) else {}
        node = node[key]
    return True
