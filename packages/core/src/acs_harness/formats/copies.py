"""Providers repeat a text in several members. It is shown once, and a redaction reaches every copy."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from acs_harness.formats.content import Editable, Part, editables_in, item_of, text_part
from acs_harness.formats.leftovers import Slot, inline_media

Writer = Callable[[Any], object]


class _Writers(list[Writer]):
    def __call__(self, new: Any) -> None:
        for write in self:
            write(new)


def also_write(editable: Editable, write: Writer) -> None:
    if not isinstance(editable.write, _Writers):
        editable.write = _Writers([editable.write])
    editable.write.append(write)


def after_any_edit(tree: Any, write: Writer) -> None:
    for editable in editables_in(tree):
        also_write(editable, write)


def editables_at(slots: Iterable[Slot]) -> list[Editable]:
    return [item_of(container, key) for container, key in slots]


def add_unless_shown(
    parts: list[Any], texts: list[Editable], make_part: Callable[[Editable], Part] = text_part
) -> None:
    """Add a part for each text. One that `parts` already shows is edited along with that part."""
    if not texts:
        return
    shown: dict[str, Editable | str] = {}
    for part in parts:
        content = part.get("content") if type(part) is dict else None
        if content is not None:
            shown.setdefault(content.value if type(content) is Editable else content, content)
    for text in texts:
        original = shown.setdefault(text.value, text)
        if original is text:
            parts.append(inline_media(text.value) or make_part(text))
        elif isinstance(original, Editable):
            also_write(original, text.write)
