"""Reads a file that holds `version: 1` and one list or mapping, as the keys file and the cases file do."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from yaml import MappingNode, Node, SequenceNode

from acs_harness.errors import ConfigError
from acs_harness_guardian.syntax import document, values
from acs_harness_guardian.syntax.document import Mistake, Mistakes, PolicyError
from acs_harness_guardian.syntax.values import Fields

T = TypeVar("T")


class FileError(ConfigError):
    """`problems` has one `file:line: what is wrong, and the fix` for each mistake."""

    def __init__(self, kind: str, problems: tuple[str, ...]) -> None:
        super().__init__("\n".join((f"The {kind} file cannot be used.", *problems)))
        self.problems = problems


def read_listing(path: str, kind: str, read: Callable[[Node, Mistakes], T]) -> T:
    """`kind` is the file's one member beside `version`, and `read` reads it. Raises `FileError`."""
    mistakes, start = Mistakes(path), f"Start it with `version: 1` and `{kind}:`."
    with mistakes.at(None):
        root = document.parse(document.decode(document.read_bytes(path)), mistakes, start)
        if not isinstance(root, MappingNode):
            raise Mistake(f"This is not a {kind} file.", start, 1)
        readers = {"version": values.one_of(("1", "1.0")), kind: lambda node, _: read(node, mistakes)}
        top = Fields(root, f"A {kind} file", readers, mistakes)
        for name in filter(top.lacks, readers):
            mistakes.add(root, Mistake(f"`{name}` is missing.", start))
    try:
        mistakes.raise_any()
    except PolicyError as error:
        raise FileError(kind, error.problems) from None
    listing: T = top.values[kind]
    return listing


def names(node: Node, name: str) -> list[str]:
    """A list of names, or one name alone."""
    if isinstance(node, SequenceNode):
        return [values.text(item, name) for item in node.value]
    if "," in (single := values.text(node, name)):
        raise Mistake(f"`{name}` has a comma, but is no list.", f"Write `{name}: [{single}]`.")
    return [single]
