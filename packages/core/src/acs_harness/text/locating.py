"""Takes a search of plain text through JSON and inline files, and gives spans in the original text."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence

from acs_harness.text.documents import Token, holds_json, json_tokens, opens_json
from acs_harness.text.files import data_url, decoded_text, is_base64, is_text_type
from acs_harness.text.literals import keyed_values
from acs_harness.text.matchers import Matcher
from acs_harness.text.readings import ESCAPE, Reading, unescaped
from acs_harness.text.spans import Span

# Gives the spans in a plain text.
Search = Callable[[str], Iterable[Span]]

# JSON or a file that lies deeper than this inside others is searched as plain text.
_DEEPEST = 8
# How frameworks and providers spell an inline file in JSON: its data, and beside that its type.
_DATA_KEYS = frozenset({"data", "base64", "blob", "bytes", "file_data", "b64_json"})
_NAMES_DATA = re.compile("(?:" + "|".join(sorted(_DATA_KEYS)) + r')\\*"|;base64,')
_TYPE_KEYS = frozenset({"mime_type", "mimeType", "media_type", "mediaType", "content_type", "type", "format"})
_MEDIA_TYPE = re.compile(r"(?:image|audio|video)(?:/.+)?|application/pdf|wav|mp3|pcm16")
# Anything shorter may be a number or a key that only looks like base64.
_SHORTEST_MEDIA = 64


def locate(
    text: str, search: Search, *, with_keys: Search | None = None, keyed: Sequence[Matcher] = ()
) -> list[Span]:
    """The spans that `search` finds in each key, value and file of a text, or in the text if it is plain.

    `with_keys` searches JSON as it is written, for values that only their key gives away. The matchers in
    `keyed` match the values under their `keys`. The spans are not resolved.
    """
    if not (keyed or may_nest(text)):
        return list(search(text))
    return _Locator(search, with_keys, keyed).in_text(text, 0)


def may_nest(text: str) -> bool:
    """False if the text is surely neither JSON nor an inline file."""
    return opens_json(text) or text.startswith("data:")


def plain_texts(text: str) -> list[str]:
    """Each distinct text that `locate` would search."""
    texts: dict[str, tuple[()]] = {}
    locate(text, lambda piece: texts.setdefault(piece, ()))
    return list(texts)


def inline_files(text: str, depth: int = 0) -> dict[str, str | None]:
    """The base64 of each file that `locate` would meet, with the file's text, or None for media."""
    if (url := data_url(text)) and is_text_type(url[0]):
        return {text: decoded_text(text[url[1] :]) or ""}
    # Splitting JSON is slow, and few texts name a file's data.
    if depth >= _DEEPEST or not opens_json(text) or not _NAMES_DATA.search(text) or not holds_json(text):
        return {}
    tokens = json_tokens(text)
    labelled = _inline_files(tokens)
    files: dict[str, str | None] = {}
    for index, token in enumerate(tokens):
        if index in labelled:
            files[token.text] = decoded_text(token.text) if labelled[index] else None
        else:
            files |= inline_files(token.text, depth + 1)
    return files


class _Locator:
    def __init__(self, search: Search, with_keys: Search | None, keyed: Sequence[Matcher]) -> None:
        self._search = search
        self._with_keys = with_keys
        self._keyed = keyed

    def in_text(self, text: str, depth: int) -> list[Span]:
        if depth < _DEEPEST:
            if holds_json(text):
                return self._in_json(text, depth + 1)
            if (url := data_url(text)) and is_text_type(url[0]):
                return self._in_file(text, url[1], depth + 1)
        return [*self._search(text), *(span for each in self._keyed for span in keyed_values(text, each))]

    def _in_file(self, text: str, start: int, depth: int) -> list[Span]:
        content = decoded_text(text[start:])
        if content is None:
            return list(self._search(text))
        return [Span(start, len(text), span.matcher, in_file=span) for span in self.in_text(content, depth)]

    def _in_json(self, text: str, depth: int) -> list[Span]:
        tokens = json_tokens(text)
        files = _inline_files(tokens)
        # Rows repeat their keys, and often their values.
        seen: dict[str, list[Span]] = {}
        found: dict[int, list[Span]] = {}
        for index, token in enumerate(tokens):
            if index in files:
                inner = self._in_file(token.text, 0, depth) if files[index] else []
            elif (known := seen.get(token.text)) is None:
                inner = seen[token.text] = self.in_text(token.text, depth)
            else:
                inner = known
            if inner and token.keys and not token.is_key:
                key = token.keys[-1].lower()
                inner = [span for span in inner if span.depth or not key.endswith(span.matcher.not_under)]
            for matcher in self._keyed:
                if token.text and not token.is_key and not matcher.keys.isdisjoint(token.keys):
                    inner = [*inner, Span(0, len(token.text), matcher)]
            if inner:
                found[index] = list(_placed(text, token, inner))
        spans = [span for placed in found.values() for span in placed]
        if self._with_keys:
            spans += _KeyedValues(text, tokens, found, self._with_keys).spans(skip=files)
        return spans


def _inline_files(tokens: list[Token]) -> dict[int, bool]:
    """The tokens that are a file in base64, each with whether that file is text."""
    data: dict[int, Token] = {}
    types: dict[tuple[int, ...], list[str]] = defaultdict(list)
    for index, token in enumerate(tokens):
        if token.keys and not token.is_key and not token.is_number:
            if token.keys[-1] in _TYPE_KEYS:
                types[token.parents].append(token.text)
            elif token.keys[-1] in _DATA_KEYS and is_base64(token.text):
                data[index] = token
    files = {}
    for index, token in data.items():
        labels = types[token.parents][: len(_TYPE_KEYS)]
        # Anthropic's text source has a type too, and holds the text itself.
        if any(map(is_text_type, labels)) and _spells_text(token.text):
            files[index] = True
        elif len(token.text) >= _SHORTEST_MEDIA and any(map(_MEDIA_TYPE.fullmatch, labels)):
            files[index] = False
    return files


def _spells_text(data: str) -> bool:
    """Digits or a word are valid base64 too, but of bytes that are mostly not text."""
    content = decoded_text(data) or ""
    return content.count("\ufffd") < len(content) / 5


def _placed(text: str, token: Token, inner: list[Span]) -> Iterator[Span]:
    """Spans in a token's own text, as spans in the JSON around it."""
    if token.is_number:
        fraction = token.text.find(".") % (len(token.text) + 1)
        for span in inner:
            if span.start < fraction:
                yield Span(token.start + span.start, token.start + span.end, span.matcher, 0, token[:2])
        return
    has_escapes = len(token.text) != token.end - token.start
    reading = unescaped(Reading(text[token.start : token.end])) if has_escapes else None

    def outer(start: int, end: int) -> tuple[int, int]:
        start, end = reading.original(start, end) if reading else (start, end)
        return token.start + start, token.start + end

    for span in inner:
        number = span.number and outer(*span.number)
        in_key = span.in_key or token.is_key
        yield Span(*outer(span.start, span.end), span.matcher, span.depth + 1, number, in_key, span.in_file)


class _KeyedValues:
    """Finds the values that a pattern matches only together with their key or their quotes."""

    def __init__(self, text: str, tokens: list[Token], found: dict[int, list[Span]], search: Search) -> None:
        self._text = text
        self._tokens = tokens
        self._found = found
        self._search = search

    def spans(self, skip: dict[int, bool]) -> Iterator[Span]:
        ends = [token.end for token in self._tokens]
        touched: set[int] = set()
        for match in self._search(self._text):
            first = last = bisect_right(ends, match.start)
            while last < len(ends) and self._tokens[last].start < match.end:
                last += 1
            touched.update(range(first, last))
            if last - first > 2 and self._names_container(first, match):
                depth = len(self._tokens[first].parents)
                container = self._tokens[first + 1].parents[: depth + 1]
                for index in range(first + 1, last):
                    if self._tokens[index].parents[: depth + 1] == container and index not in skip:
                        yield from self._clipped(index, [match])
        for index in sorted(touched - skip.keys()):
            yield from self._clipped(index, self._around(index))

    def _names_container(self, index: int, match: Span) -> bool:
        """Whether the match starts at the key of an object or array, and would not start at another key."""
        key = self._tokens[index]
        if not key.is_key or len(self._tokens[index + 1].parents) <= len(key.parents):
            return False
        start = min(match.start, key.start)
        renamed = (
            self._text[start : key.start] + "x" * (key.end - key.start) + self._text[key.end : match.end]
        )
        others = self._search(renamed)
        return not any(other.matcher == match.matcher and start + other.start < key.end for other in others)

    def _around(self, index: int) -> list[Span]:
        """The matches in one value with its key and punctuation, so that none reaches into the next value."""
        tokens = self._tokens
        if tokens[index].is_key:
            return []
        before = index - (2 if index and tokens[index - 1].is_key else 1)
        start = tokens[before].end + (not tokens[before].is_number) if before >= 0 else 0
        after = tokens[index + 1] if index + 1 < len(tokens) else None
        end = after.start - (not after.is_number) if after else len(self._text)
        matches = self._search(self._text[start:end])
        return [Span(start + match.start, start + match.end, match.matcher) for match in matches]

    def _clipped(self, index: int, matches: list[Span]) -> Iterator[Span]:
        """The part of each match that lies in a value, unless the value gave that match by itself."""
        token = self._tokens[index]
        if token.is_key or not matches:
            return
        own = self._found.get(index, [])
        own_starts = {(span.start, span.matcher) for span in own}
        own_matchers = {span.matcher for span in own}
        is_json = holds_json(token.text)
        escapes = [escape.span() for escape in ESCAPE.finditer(self._text, token.start, token.end)]
        inside_escapes = {place: escape for escape in escapes for place in range(escape[0] + 1, escape[1])}
        for match in matches:
            start, end = max(match.start, token.start), min(match.end, token.end)
            starts_inside = match.start >= token.start
            if start >= end or (start, match.matcher) in own_starts:
                continue
            # The digits of an escape are not part of the text that it stands for.
            if start in inside_escapes:
                continue
            if (starts_inside or is_json) and match.matcher in own_matchers:
                continue
            if token.is_number:
                inner = Span(start - token.start, end - token.start, match.matcher)
                yield from _placed(self._text, token, [inner])
            elif not is_json:
                yield Span(start, inside_escapes.get(end, (0, end))[1], match.matcher, 1)
            elif not starts_inside:
                yield Span(token.start, token.end, match.matcher, 1)
