"""What to look for in text, as data, so that a whole text and a stream are searched alike."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from acs_harness.protocol.modifications import DEFAULT_REPLACEMENT

# A start and an end, in characters.
Range = tuple[int, int]


class Candidate(NamedTuple):
    """An RE2 pattern, and a check of its matches.

    The check is pure and sees only the matched text, so any context that it needs is part of the pattern.
    It returns the ranges of that text to replace. With no check, the whole match is replaced.
    """

    pattern: str
    check: Callable[[str], Iterable[Range]] | None = None
    # In JSON, the pattern is also tried on each value together with its key.
    reads_keys: bool = False


class Matcher(NamedTuple):
    """One kind of data, and what a redaction puts in its place."""

    kind: str
    candidates: tuple[Candidate, ...] = ()
    replacement: str = DEFAULT_REPLACEMENT
    # Every string and number under one of these JSON keys is a match.
    keys: frozenset[str] = frozenset()
    # A value whose JSON key ends in one of these is something else. They are in lower case.
    not_under: tuple[str, ...] = ()
