"""Where a match lies in the original text, and how to put something else there."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable
from itertools import groupby
from typing import NamedTuple

from acs_harness.text.files import decoded_text, encoded_text
from acs_harness.text.matchers import Matcher, Range
from acs_harness.text.readings import unescape


class Span(NamedTuple):
    start: int
    end: int
    matcher: Matcher
    # How many JSON strings lie around it. A replacement is escaped once for each.
    depth: int = 0
    # The JSON number that it is part of, which a replacement turns into a string.
    number: Range | None = None
    # It is part of a JSON key.
    in_key: bool = False
    # Set when the span covers a text file in base64: the match in the file's own text.
    in_file: Span | None = None

    @property
    def kind(self) -> str:
        return self.matcher.kind


def resolve(spans: Iterable[Span]) -> list[Span]:
    """In order, and with no overlap. Matches that overlap become one, of the first and longest's matcher."""
    resolved: list[Span] = []
    for span in sorted(spans, key=_order):
        if not resolved or span.start >= resolved[-1].end:
            resolved.append(span)
            continue
        last = resolved[-1]
        if last.in_file and span.in_file:
            resolved[-1:] = [last._replace(in_file=inner) for inner in resolve([last.in_file, span.in_file])]
        elif span.end > last.end:
            resolved[-1] = last._replace(end=span.end)
    return resolved


def _order(span: Span) -> tuple[object, ...]:
    inner = _order(span.in_file) if span.in_file else ()
    return span.start, -span.end, inner, span.depth, span.matcher.replacement, span.kind


def with_matcher(span: Span, matcher: Matcher) -> Span:
    return span._replace(matcher=matcher, in_file=span.in_file and with_matcher(span.in_file, matcher))


def value_at(text: str, span: Span) -> str:
    """The matched characters, without the escapes of the JSON around them."""
    value = _covered(text, span)
    return value_at(decoded_text(value) or "", span.in_file) if span.in_file else value


def replace(text: str, spans: Iterable[Span], new: Callable[[Span, str], str] | None = None) -> str:
    """`spans` are resolved. `new` gets each with its value, and by default gives its matcher's replacement.

    JSON in the text stays valid, at every depth.
    """
    pieces, done = [], 0
    for (start, end), grouped in groupby(spans, key=lambda span: span.number or span[:2]):
        group = list(grouped)
        first = group[0]
        if first.in_file:
            encoded = _covered(text, first)
            inner = [span.in_file for span in group if span.in_file]
            replacement = encoded_text(replace(decoded_text(encoded) or "", inner, new), like=encoded)
        elif first.number:
            digits = [Span(span.start - start, span.end - start, span.matcher) for span in group]
            replacement = replace(text[start:end], digits, new)
            if replacement != text[start:end]:
                replacement = f'"{_escaped(replacement, 1)}"'
        elif new is None:
            replacement = first.matcher.replacement
        else:
            value = _covered(text, first)
            if (replacement := new(first, value)) == value:
                continue
        pieces += [text[done:start], _escaped(replacement, first.depth)]
        done = end
    return "".join(pieces) + text[done:]


def _covered(text: str, span: Span) -> str:
    value = text[span.start : span.end]
    for _ in range(span.depth):
        value = unescape(value)
    return value


def _escaped(text: str, depth: int) -> str:
    for _ in range(depth):
        text = json.dumps(text, ensure_ascii=False)[1:-1]
    return text
