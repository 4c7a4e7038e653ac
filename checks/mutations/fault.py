"""A one-line fault in the enforcing code, with the test that must catch it."""

from typing import NamedTuple


class Fault(NamedTuple):
    """`old` is part of exactly one line of `file`, and `new` takes its place."""

    name: str
    file: str
    old: str
    new: str
    test: str


def in_file(file: str, *faults: tuple[str, str, str, str]) -> list[Fault]:
    return [Fault(name, file, old, new, f"tests/{test}") for name, old, new, test in faults]
