"""Message content in the OpenTelemetry GenAI format, with a way back to where each value came from.

A codec or an adapter builds plain OTel JSON, and puts an `Editable` wherever a redaction may land and a
`Media` wherever the message holds inline media. Everything else in the tree refuses a redaction.
"""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from operator import setitem
from typing import Any

from acs_harness.errors import CannotApply
from acs_harness.protocol.pointer import child_key, replaced_all

Part = dict[str, Any]


@dataclass(slots=True, repr=False)
class Editable:
    """A JSON value. `write` gets the whole new value and must change every copy, or raise `CannotApply`."""

    value: Any
    write: Callable[[Any], object]
    # Signed reasoning in a request's history cannot be reworded, so `write` leaves it out of the request.
    drops: bool = False
    # Part of an output schema or a choice of tool, which masking leaves alone.
    in_schema: bool = False
    # What a tool that the provider runs was given or gave. No masked value is put back in it.
    hosted: bool = False
    # The tool that is to get this text, which stands outside its `tool_call` part. Empty if it is not named.
    tool: str | None = None


@dataclass(slots=True, repr=False)
class Media:
    """A part with inline media, as bytes or base64. The Guardian gets a description, never the data."""

    data: bytes | str
    mime_type: str | None = None

    def describe(self) -> Part:
        data = self.data
        if isinstance(data, str):
            text = data
            try:
                data = base64.b64decode(text + "==", altchars=b"-_")
            except ValueError:
                data = text.encode(errors="replace")
        part: Part = {"type": "media", "size": len(data), "sha256": hashlib.sha256(data).hexdigest()}
        if self.mime_type:
            part["mime_type"] = self.mime_type
        return part


def item_of(container: Any, key: str | int) -> Editable:
    return Editable(container[key], partial(setitem, container, key))


def attribute_of(owner: object, name: str) -> Editable:
    return Editable(getattr(owner, name), partial(setattr, owner, name))


def parsed_json(text: Editable) -> Editable:
    """Tool arguments that travel as JSON text, shown as the object they spell. Other text stays text."""
    try:
        value = json.loads(text.value)
    except (TypeError, ValueError, RecursionError):
        return text
    if not isinstance(value, dict):
        return text
    return Editable(value, lambda new: text.write(json.dumps(new, ensure_ascii=False)))


def text_part(content: Editable | str) -> Part:
    return {"type": "text", "content": content}


def reasoning_part(content: Editable | str) -> Part:
    """Pass signed or encrypted reasoning as a plain string, so that a redaction of it is refused."""
    return {"type": "reasoning", "content": content}


def drop_if_redacted(parts: list[Any], drop: Callable[[], object]) -> None:
    """Have a redaction of the signed reasoning among `parts` call `drop`, instead of being refused."""
    for part in parts:
        if type(part) is dict and part["type"] == "reasoning" and type(part["content"]) is str:
            part["content"] = Editable(part["content"], lambda _: drop(), drops=True)


def tool_call_part(call_id: str | None, name: str, arguments: Any) -> Part:
    return {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}


def tool_response_part(call_id: str | None, response: Any, name: str | None = None) -> Part:
    """Give `name` where the format has it. Otherwise it is found through the call with the same id."""
    part: Part = {"type": "tool_call_response", "id": call_id, "response": response}
    if name:
        part["name"] = name
    return part


def plain(node: Any) -> Any:
    """The JSON that a tree, or any piece of one, stands for."""
    kind = type(node)
    if kind is dict:
        members = node.copy()
        for key, item in node.items():
            if type(item) is not str:
                members[key] = item.value if type(item) is Editable else plain(item)
        return members
    if kind is list:
        return list(map(plain, node))
    if kind is Editable:
        return node.value
    return node.describe() if kind is Media else node


def strings_in(node: Any) -> Iterator[str]:
    """Every string value in a tree or a piece of one. Media has none."""
    pending = [node]
    while pending:
        node = pending.pop()
        if isinstance(node, str):
            yield node
        elif isinstance(node, Editable):
            pending.append(node.value)
        elif isinstance(node, dict):
            pending.extend(reversed(node.values()))
        elif isinstance(node, list):
            pending.extend(reversed(node))


def editables_in(node: Any) -> Iterator[Editable]:
    if type(node) is Editable:
        yield node
    elif isinstance(node, (dict, list)):
        for child in node.values() if isinstance(node, dict) else node:
            yield from editables_in(child)


def hosted(parts: list[Any]) -> list[Any]:
    """The same parts, marked as those of a tool that the provider runs."""
    for editable in editables_in(parts):
        editable.hosted = True
    return parts


class Content:
    """A request's `system_instructions`, `input_messages` and `tool_definitions`, or an answer's
    `output_messages`."""

    __slots__ = ("tree",)

    def __init__(self, **tree: list[Any]) -> None:
        self.tree = tree

    def to_json(self) -> dict[str, Any]:
        document: dict[str, Any] = plain(self.tree)
        return document

    def parts(self, section: str, kind: str) -> list[Part]:
        """The parts of one type in `input_messages` or `output_messages`."""
        return [
            part
            for message in self.tree.get(section, ())
            for part in message["parts"]
            if type(part) is dict and part["type"] == kind
        ]

    def redact(self, path: Sequence[str], replacement: str) -> None:
        """Replace the value at `path`, which starts below the payload's `content`."""
        redact_tree(self.tree, path, replacement)

    def redact_all(self, redactions: Iterable[tuple[Sequence[str], str]]) -> None:
        redact_all(self.tree, redactions)


def redact_tree(node: Any, path: Sequence[str], replacement: str) -> None:
    redact_all(node, [(path, replacement)])


def redact_all(tree: Any, redactions: Iterable[tuple[Sequence[str], str]]) -> None:
    """Each `Editable` is written once, since a write may encode its whole value again."""
    edits: dict[int, tuple[Editable, list[tuple[Sequence[str], str]]]] = {}
    for path, replacement in redactions:
        editable, rest = _editable_at(tree, path)
        edits.setdefault(id(editable), (editable, []))[1].append((rest, replacement))
    for editable, changes in edits.values():
        new = replaced_all(editable.value, changes)
        editable.write(new)
        editable.value = new


def _editable_at(node: Any, path: Sequence[str]) -> tuple[Editable, Sequence[str]]:
    for position, token in enumerate(path):
        node = node[child_key(node, token)]
        if isinstance(node, Editable):
            return node, path[position + 1 :]
    raise CannotApply("a redaction points at something that cannot be edited, such as signed reasoning")
