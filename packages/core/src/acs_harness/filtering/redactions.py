"""Redacts text as it comes. Needs RE2, which the core's `text` extra installs."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache

import re2

from acs_harness.filtering.beginnings import beginnings_of, unnamed
from acs_harness.filtering.text_filter import Edit, Settled, may_be_a_document
from acs_harness.protocol.stream_filter import Search
from acs_harness.text.detectors import BUILT_IN, DETECTORS_VERSION
from acs_harness.text.matchers import Matcher, Range
from acs_harness.text.patterns import BadPattern, options, pattern_matcher
from acs_harness.text.readings import LAYERS_OF_ESCAPES, Reading, folded, is_mark, unescaped
from acs_harness.text.scanning import find_spans, outside_media, scanner_for
from acs_harness.text.spans import Span, replace, resolve

# All that can be part of an escape, at any depth of escaping.
_ESCAPES = re.compile(r'\\[\\"/0-9a-fA-Fnrtu]*')
# No combining mark makes another character of these.
_NEVER_COMBINED = frozenset(" \t\r\n.,:;!?\"')]")
_READINGS = 2 * (LAYERS_OF_ESCAPES + 1)
_NO_CONTEXT = ("",) * _READINGS
_MEMORY_FOR_BEGINNINGS = 64 << 20


def redactions_for(searches: Iterable[Search], version: object) -> Redactions | None:
    """None unless they find here just what they find in a Guardian with this version of the detectors."""
    if version != DETECTORS_VERSION:
        return None
    try:
        return redactions_of(tuple(map(_matcher_for, searches)))
    except BadPattern:
        return None


def _matcher_for(search: Search) -> Matcher:
    if "pattern" in search:
        return pattern_matcher(search["pattern"], search["kind"], search["replacement"])
    return BUILT_IN[search["kind"]]._replace(replacement=search["replacement"])


@lru_cache(maxsize=32)
def redactions_of(matchers: tuple[Matcher, ...]) -> Redactions | None:
    """None if the patterns are too large to follow a stream."""
    roomy = options()
    roomy.max_mem = _MEMORY_FOR_BEGINNINGS
    patterns = scanner_for(matchers).patterns
    beginning = rf"(?:{'|'.join(map(beginnings_of, patterns))})\z"
    beginning_or_match = "|".join([beginning, *map(unnamed, patterns)])
    try:
        return Redactions(matchers, re2.compile(beginning, roomy), re2.compile(beginning_or_match, roomy))
    except re2.error:
        return None


class Redactions:
    """The redactions of one hook. The context is the last character released, in each reading of the text."""

    def __init__(self, matchers: tuple[Matcher, ...], beginnings: re2._Regexp, either: re2._Regexp) -> None:
        self._matchers = matchers
        self._scanner = scanner_for(matchers)
        self._beginnings = beginnings
        self._beginning_or_match = either

    def rewrite(self, text: str) -> str:
        return replace(text, find_spans(self._matchers, text))

    def settle(self, context: tuple[str, ...] | None, text: str, *, complete: bool) -> Settled:
        if context is None and may_be_a_document(text):
            return Settled(0)
        context = context or _NO_CONTEXT
        if not complete and (plain := self._settle_plain(context, text)):
            return plain
        cuts = _Cuts(text)
        known = text if complete else text[: cuts.last_up_to(len(text))]
        readings = {(before, each.text): each for before, each in zip(context, _readings(known), strict=True)}
        end = len(known)
        for (before, _), reading in () if complete else readings.items():
            end = min(end, cuts.last_up_to(self._first_open(before, reading, end)))
        if not end:
            return Settled(0)
        covered, spans = self._search(readings)
        # A candidate that ends after the cut must be found again from its start.
        for start, stop in sorted(covered, reverse=True):
            if start < end < stop:
                end = cuts.last_up_to(start)
        final = text[:end]
        spans = [span for span in spans if span.start < end]
        found = resolve(outside_media(final, spans)) if spans else ()
        edits = [Edit(span.start, span.end, span.matcher.replacement) for span in found]
        lasts = (each.text[-1:] or before for before, each in zip(context, _readings(final), strict=True))
        return Settled(end, edits, tuple(lasts))

    def _settle_plain(self, context: tuple[str, ...], text: str) -> Settled | None:
        """Most pieces have one reading and no match, which a single search shows. None for the others."""
        before = context[0]
        joined = before + text
        if not text or not joined.isascii() or "\\" in joined or context.count(before) < _READINGS:
            return None
        # A combining mark may yet change the last character.
        known = len(joined) - (text[-1] not in _NEVER_COMBINED)
        start, end = self._beginning_or_match.search(joined[:known].encode(), len(before)).span()
        if end < known:
            return None
        return Settled(start - len(before), (), (joined[start - 1 : start],) * _READINGS)

    def _first_open(self, before: str, reading: Reading, otherwise: int) -> int:
        """The first position that more text could make part of a match."""
        skipped, data = _encoded(before), _encoded(reading.text)
        start = self._beginnings.search(skipped + data, len(skipped)).start() - len(skipped)
        if start >= len(data):
            return otherwise
        position = start if data.isascii() else len(data[:start].decode(errors="ignore"))
        return reading.original(position, position + 1)[0]

    def _search(self, readings: dict[tuple[str, str], Reading]) -> tuple[list[Range], list[Span]]:
        """The range of each candidate, and the spans that passed their checks."""
        covered: list[Range] = []
        spans: list[Span] = []
        for (before, _), reading in readings.items():
            for candidate, found in self._scanner.candidates_in(reading, before):
                covered.append(reading.original(*candidate))
                spans += found
        return covered, spans


class _Cuts:
    """The places where a text can be cut without changing how either side is read."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._escapes = [run.span() for run in _ESCAPES.finditer(text)] if "\\" in text else []

    def last_up_to(self, position: int) -> int:
        text = self._text
        while position:
            before = bisect_right(self._escapes, (position, 0))
            start, end = self._escapes[before - 1] if before else (0, 0)
            if position < end or position == end == len(text):
                position = start
            elif text[position - 1] in _NEVER_COMBINED or _starts_a_character(text[position : position + 1]):
                break
            else:
                position -= 1
        return position


def _starts_a_character(following: str) -> bool:
    """An escape may stand for a combining mark."""
    return following not in ("", "\\") and not is_mark(following)


def _readings(text: str) -> Iterator[Reading]:
    """Every reading, repeats too, since each has its own context."""
    reading = Reading(text)
    if text.isascii() and "\\" not in text:
        yield from [reading] * _READINGS
        return
    as_folded = folded(reading)
    for _ in range(LAYERS_OF_ESCAPES + 1):
        yield from (reading, as_folded)
        if "\\" in reading.text:
            reading = unescaped(reading)
            as_folded = folded(reading)


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")
