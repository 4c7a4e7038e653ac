"""What the targets share: the format of an input, and a mutator that keeps JSON well formed.

An input is one byte that picks a case, one that seeds the target's own choices, and then the data.
"""

import json
import random
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

SECRET = "hunter2"
MASK = "[gone]"
_ODD_VALUES = [None, True, 0, 1, -1, 1.5, 10**30, "", "x", "\ud800", SECRET, [], [SECRET], [[]], [{}], {}]


class Target(NamedTuple):
    """`check` gets a case, a source of choices and the data. It raises if an invariant is broken."""

    check: Callable[[Any, random.Random, bytes], None]
    # Each a case and the data to start from.
    seeds: list[tuple[Any, bytes]]

    def corpus(self) -> list[bytes]:
        return [bytes([index, 0]) + data for index, (_, data) in enumerate(self.seeds)]

    def run(self, raw: bytes) -> None:
        if len(raw) >= 2:
            self.check(self.seeds[raw[0] % len(self.seeds)][0], random.Random(raw[1]), raw[2:])


def slots(node: Any) -> Iterator[tuple[Any, Any]]:
    """Each container at any depth, with each of its keys."""
    if isinstance(node, (dict, list)):
        for key in list(node) if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from slots(node[key])


def reshape(raw: bytes, choices: random.Random, donors: list[Any]) -> bytes | None:
    """Change the JSON on one line, since changed bytes alone seldom get past a parser."""
    lines = raw[2:].split(b"\n")
    at = choices.choice([index for index, line in enumerate(lines) if b"{" in line] or [0])
    if len(lines) > 2 and choices.random() < 0.15:
        event = lines[at : at + 2]
        if choices.random() < 0.5:
            del lines[at : at + 2]
        place = choices.randrange(0, len(lines) + 1, 2)
        lines[place:place] = event * choices.randrange(2)
    else:
        head, brace, rest = lines[at].partition(b"{")
        try:
            document = json.loads(brace + rest)
            container, key = choices.choice(list(slots(document)))
        except (ValueError, IndexError, RecursionError):
            return None
        _change(container, key, choices, donors)
        lines[at] = head + json.dumps(document).encode()
    return bytes([raw[0], choices.randrange(256)]) + b"\n".join(lines)


def _change(container: Any, key: Any, choices: random.Random, donors: list[Any]) -> None:
    name, value = choices.choice(donors)
    namesakes = [
        other for other_name, other in choices.sample(donors, min(200, len(donors))) if other_name == key
    ]
    match choices.randrange(5):
        case 0:
            del container[key]
        case 1:
            container[key] = choices.choice(_ODD_VALUES)
        case 2:
            container[key] = choices.choice(namesakes or [value])
        case _ if isinstance(container, list):
            container.insert(key, choices.choice([value, container[key]]))
        case _:
            container[str(name)] = choices.choice([value, value, *_ODD_VALUES[::4]])


def members_in(corpus: list[bytes]) -> list[Any]:
    """The names and values in a corpus, to graft from one input onto another."""
    members = {}
    for line in (line for raw in corpus for line in raw[2:].split(b"\n")):
        try:
            document = json.loads(line[line.index(b"{") :])
        except ValueError:
            continue
        members |= {repr((key, owner[key])): (key, owner[key]) for owner, key in slots(document)}
    return list(members.values())
