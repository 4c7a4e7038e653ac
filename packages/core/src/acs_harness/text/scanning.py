"""Finds the matches of a set of matchers in a text. The Guardian and the stream filter both use this."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial

import re2

from acs_harness.text.cache import SpanCache, digest
from acs_harness.text.files import MEDIA_PATTERN
from acs_harness.text.locating import locate
from acs_harness.text.matchers import Candidate, Matcher, Range
from acs_harness.text.patterns import compile_pattern, options
from acs_harness.text.readings import LAYERS_OF_ESCAPES, Reading, readings
from acs_harness.text.spans import Span, replace, resolve

_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_MEDIA = compile_pattern(MEDIA_PATTERN)
_LEFT_OUT = Matcher("media", replacement="")
_cache = SpanCache()


def find_spans(matchers: Iterable[Matcher], text: str) -> list[Span]:
    """What the matchers find in a text, in order and with overlaps resolved."""
    return resolve(scanner_for(tuple(matchers)).matches(text))


@lru_cache(maxsize=64)
def scanner_for(matchers: tuple[Matcher, ...]) -> Scanner:
    return Scanner(matchers)


class Scanner:
    """A set of matchers, compiled. Each is tried on the original text, so their order has no effect."""

    def __init__(self, matchers: Sequence[Matcher]) -> None:
        pairs = [(matcher, each) for matcher in dict.fromkeys(matchers) for each in matcher.candidates]
        # A match of any of these can change the result. The last is media, in which nothing matches.
        self.patterns = [candidate.pattern for _, candidate in pairs] + [MEDIA_PATTERN]
        self._all = _Candidates(pairs)
        reading_keys = [pair for pair in pairs if pair[1].reads_keys]
        self._with_keys = partial(_Candidates(reading_keys).search, layers=0) if reading_keys else None
        self._keyed = [matcher for matcher in matchers if matcher.keys]
        # The cache must not keep a scanner's compiled patterns alive.
        self._name = object()

    def matches(self, text: str, *, by_keys: bool = True) -> tuple[Span, ...]:
        """Every match, before overlaps are resolved. A text that was seen lately is not searched again.

        Turn `by_keys` off for JSON whose keys do not say what their values are, such as a schema.
        """
        key = (self._name, by_keys, digest(text))
        spans = _cache.get(key)
        if spans is None:
            with_keys, keyed = (self._with_keys, self._keyed) if by_keys else (None, [])
            spans = tuple(locate(text, self._all.search, with_keys=with_keys, keyed=keyed))
            _cache.put(key, spans)
        return spans

    def candidates_in(self, reading: Reading, before: str) -> Iterator[tuple[Range, list[Span]]]:
        """For a plain text that goes on from the character `before`: each match of `patterns` in the reading,
        with the spans of the original text that its check gives."""
        yield from self._all.candidates_in(reading, before)
        # Media is never shorter than its header.
        if len(reading.text) > len("data:font/a;base64,"):
            yield from ((media, []) for media in ranges_of(_MEDIA, reading.text.encode(errors="replace")))


class _Candidates:
    def __init__(self, pairs: Sequence[tuple[Matcher, Candidate]]) -> None:
        self._pairs = pairs
        self._compiled = [compile_pattern(candidate.pattern) for _, candidate in pairs]
        self._present = _first_pass([candidate.pattern for _, candidate in pairs])

    def search(self, text: str, layers: int = LAYERS_OF_ESCAPES) -> list[Span]:
        # Most texts have only one reading, and nothing in it.
        if text.isascii() and "\\" not in text and not self._present(text.encode()):
            return []
        spans = {
            (span.start, span.end, id(span.matcher)): span
            for reading in readings(text, layers)
            for _, found in self.candidates_in(reading)
            for span in found
        }
        return outside_media(text, list(spans.values())) if spans else []

    def candidates_in(self, reading: Reading, before: str = "") -> Iterator[tuple[Range, list[Span]]]:
        skipped = before.encode(errors="replace")
        data = skipped + reading.text.encode(errors="replace")
        for index in self._present(data) or ():
            matcher, candidate = self._pairs[index]
            for start, end in ranges_of(self._compiled[index], data, len(skipped)):
                found = candidate.check(reading.text[start:end]) if candidate.check else [(0, end - start)]
                spans = [
                    Span(*reading.original(start + first, start + last), matcher) for first, last in found
                ]
                yield (start, end), spans


def _first_pass(patterns: list[str]) -> Callable[[bytes], Iterable[int] | None]:
    """Says in one pass which patterns match at all. Most texts need no second."""
    together = re2.Set.SearchSet(options())
    try:
        for pattern in patterns:
            together.Add(pattern)
        together.Compile()
    except re2.error:
        # Patterns that each fit RE2's memory may not fit it together.
        return lambda data: range(len(patterns))
    return together.Match  # type: ignore[no-any-return]


_has_media = _first_pass([MEDIA_PATTERN])


def ranges_of(pattern: re2._Regexp, data: bytes, skip: int = 0) -> Iterator[Range]:
    """The matches in UTF-8 that are not empty, counted in characters from the byte `skip`."""
    is_ascii = data.isascii()
    done, characters = skip, 0
    for match in pattern.finditer(data, skip):
        start, end = match.span()
        if is_ascii:
            start, end = start - skip, end - skip
        else:
            first = characters + len(data[done:start].translate(None, _CONTINUATION_BYTES))
            characters = first + len(data[start:end].translate(None, _CONTINUATION_BYTES))
            done, start, end = end, first, characters
        if end > start:
            yield start, end


def without_media(text: str) -> str:
    media = _media_in(text)
    return replace(text, [Span(*place, _LEFT_OUT) for place in media]) if media else text


def media_left_out(source: Reading) -> Reading:
    return Reading(
        without_media(source.text), lambda: [(*each, "") for each in _media_in(source.text)], source
    )


def _media_in(text: str) -> list[Range]:
    data = text.encode(errors="replace")
    return list(ranges_of(_MEDIA, data)) if _has_media(data) else []


def outside_media(text: str, spans: list[Span]) -> list[Span]:
    """A match that lies wholly in a picture's base64 is chance, and replacing it would break the picture."""
    media = _media_in(text)
    starts = [start for start, _ in media]

    def is_inside(span: Span) -> bool:
        before = bisect_right(starts, span.start)
        return before > 0 and span.end <= media[before - 1][1]

    return [span for span in spans if not is_inside(span)] if media else spans
