"""Reads single values from their text as typed, so that YAML's guesses (`no`, `010`) change nothing."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping
from decimal import Decimal
from typing import Any

from yaml import Node, ScalarNode

from acs_harness_guardian.syntax.document import Mistake, Mistakes, members, suggest

Reader = Callable[[Node, str], Any]

_NULL_TAG = "tag:yaml.org,2002:null"
_FLAGS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NUMBER = re.compile(r"\+?([0-9][0-9_]{0,20}\.?[0-9]{0,20}|\.[0-9]{1,20})([eE][-+]?[0-9]{1,2})?")
# Words from other policy languages, and the key that does their job here.
_USUAL_WORDS = {
    "on": "hook",
    "if": "when",
    "condition": "when",
    "name": "id",
    "block": "deny",
    "replacement": "with",
}


def is_null(node: Node) -> bool:
    return bool(node.tag == _NULL_TAG)


def any_text(node: Node, name: str) -> str:
    if not isinstance(node, ScalarNode):
        raise Mistake(f"`{name}` must be text.", "Put the whole value in single quotes.")
    if is_null(node):
        raise Mistake(f"`{name}` has no value.", "Give it one, in quotes if it starts with # or &.")
    try:
        # JSON writes an emoji as two escapes, which YAML leaves apart.
        return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeError:
        raise Mistake(f"`{name}` holds half of a surrogate pair.", "Write the character itself.") from None


def text(node: Node, name: str) -> str:
    if value := any_text(node, name).strip():
        return value
    raise Mistake(f"`{name}` is empty.", "Give it a value.")


def sentence(node: Node, name: str) -> str:
    value = text(node, name)
    if value.lower() in ("true", "false"):
        raise Mistake(f"`{name}` takes a sentence, not {value}.", "Say why, and put any condition in `when`.")
    return value


def flag(node: Node, name: str) -> bool:
    value = _FLAGS.get(text(node, name).lower())
    if value is None:
        raise Mistake(f"`{name}` must be true or false.", f"Write `{name}: true`.")
    return value


def amount(node: Node, name: str, most: int = 10**9) -> Decimal:
    value = text(node, name)
    if not _NUMBER.fullmatch(value) or Decimal(value) > most:
        raise Mistake(
            f"`{name}` must be a number from 0 to {most:,}, not `{value}`.",
            "Write digits with a decimal point, and no sign, unit or comma.",
        )
    return Decimal(value)


def whole(node: Node, name: str, least: int = 0) -> int:
    value = amount(node, name, most=10**15)
    # 1.000 is a thousand in much of the world.
    if value != int(value) or value < least or re.search(r"\.000$", node.value):
        raise Mistake(f"`{name}` must be a whole number, {least} or more.", "Write digits only.")
    return int(value)


def one_of(choices: Collection[str]) -> Reader:
    def read(node: Node, name: str) -> str:
        value = text(node, name)
        if value not in choices:
            raise Mistake(f"`{name}` cannot be `{value}`.", suggest(value, choices))
        return value

    return read


class Fields:
    """A mapping read key by key. `nodes` has each known key, and `values` each one without a mistake."""

    def __init__(self, node: Node, what: str, readers: Mapping[str, Reader], mistakes: Mistakes) -> None:
        self.nodes: dict[str, Node] = {}
        self.values: dict[str, Any] = {}
        self.has_unknown_key = False
        for name, (key, value) in members(node, what, mistakes).items():
            if name in readers:
                self.nodes[name] = key
                with mistakes.at(value):
                    self.values[name] = readers[name](value, name)
            else:
                self.has_unknown_key = True
                usual = _USUAL_WORDS.get(name, name)
                fix = suggest(usual if usual in readers else name, readers)
                mistakes.add(key, Mistake(f"{what} has no key `{name}`.", fix))

    def lacks(self, *names: str) -> bool:
        """None of the keys is there, and no misspelt key, which is already reported, explains it."""
        return not self.has_unknown_key and self.nodes.keys().isdisjoint(names)
