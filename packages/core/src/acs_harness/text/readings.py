r"""The ways in which one text is read: as it is, through JSON's escapes, and folded.

A model reads `\u00fc` as a letter and a full-width digit as a digit, where a pattern would not.
"""

from __future__ import annotations

import json
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, lru_cache, partial

from acs_harness.text.matchers import Range

# JSON text inside JSON text, as a tool behind MCP returns it, is escaped twice.
LAYERS_OF_ESCAPES = 3
ESCAPE = re.compile(
    r'\\(?:[\\"/bfnrt]|u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4})'
)
# A run that is not ASCII, with the character before it, which a combining mark may belong to.
_NOT_ASCII = re.compile(r"[\x00-\x7f]?[^\x00-\x7f]+")
# Characters that show nothing, apart from those in Unicode's category Cf.
_INVISIBLE = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]"
)
# Long dashes stand between words with no space. As hyphens, they would join a word to an address.
_LONG_DASHES = "\u2014\u2015\u2e3a\u2e3b"
_OTHER_HYPHENS = "\u2043\u2212"
# Unicode's stream-safe limit. Putting a longer run of marks in order takes quadratic time.
_MOST_MARKS = 30

# A range of the source, and what it is read as.
_Change = tuple[int, int, str]


class Reading:
    """A text as it is read, with the way back to the characters that it was read from."""

    def __init__(
        self, text: str, changes: Callable[[], Iterable[_Change]] = tuple, source: Reading | None = None
    ) -> None:
        self.text = text
        self._changes = changes
        self._source = source

    def original(self, start: int, end: int) -> Range:
        """The range of the original text that covers this range of the reading."""
        starts, changes = self._index
        if (before := bisect_right(starts, start)) > 0:
            read_end, source_start, source_end = changes[before - 1]
            start = source_start if start < read_end else source_end + start - read_end
        if (before := bisect_left(starts, end)) > 0:
            read_end, _, source_end = changes[before - 1]
            end = source_end + max(0, end - read_end)
        return self._source.original(start, end) if self._source else (start, end)

    @cached_property
    def _index(self) -> tuple[list[int], list[tuple[int, int, int]]]:
        """Built on the first match, since most texts have none."""
        starts, changes, shift = [], [], 0
        for start, end, new in self._changes():
            starts.append(start + shift)
            changes.append((start + shift + len(new), start, end))
            shift += len(new) - (end - start)
        return starts, changes


def readings(text: str, layers: int = LAYERS_OF_ESCAPES) -> Iterator[Reading]:
    """The text and each layer under its escapes, each as it is and folded. Repeats are left out."""
    reading = Reading(text)
    while True:
        yield reading
        if not reading.text.isascii() and (as_folded := folded(reading)).text != reading.text:
            yield as_folded
        if not layers or "\\" not in reading.text:
            return
        inner = unescaped(reading)
        if inner.text == reading.text:
            return
        reading, layers = inner, layers - 1


def folded(source: Reading) -> Reading:
    return Reading(fold(source.text), partial(_folds, source.text), source)


def unescaped(source: Reading) -> Reading:
    return Reading(unescape(source.text), partial(_escapes, source.text), source)


def unescape(text: str) -> str:
    return ESCAPE.sub(lambda escape: _character(escape[0]), text) if "\\" in text else text


def fold(text: str) -> str:
    """NFKC, with no invisible characters, and with plain spaces, hyphens and digits.

    Each character is folded with the marks that follow it, and with nothing else. So a text that is cut
    before any character but a mark folds to the same as the whole.
    """
    if text.isascii():
        return text
    pieces, done = [], 0
    for start, end, new in _folds(text):
        pieces += [text[done:start], new]
        done = end
    return "".join(pieces) + text[done:]


@lru_cache(maxsize=8192)
def is_mark(character: str) -> bool:
    """Whether it is folded together with the character before it."""
    # The two half-width sound marks of Japanese are letters until NFKC makes them marks.
    return unicodedata.category(character)[0] == "M" or character in "\uff9e\uff9f"


def _folds(text: str) -> Iterator[_Change]:
    changing = {character for character in set(text) if _may_change(character)}
    if not changing:
        return
    for run in _NOT_ASCII.finditer(text):
        if changing.isdisjoint(run[0]):
            continue
        start, last = run.span()
        for end in range(start + 1, last + 1):
            if end == last or not is_mark(text[end]):
                if (new := _fold_cluster(text[start:end])) != text[start:end]:
                    yield start, end, new
                start = end


@lru_cache(maxsize=8192)
def _may_change(character: str) -> bool:
    return is_mark(character) or _fold_short(character) != character


def _fold_cluster(cluster: str) -> str:
    return _fold_short(cluster[: _MOST_MARKS + 1]) + cluster[_MOST_MARKS + 1 :]


@lru_cache(maxsize=8192)
def _fold_short(cluster: str) -> str:
    return "".join(map(_plain, unicodedata.normalize("NFKC", _INVISIBLE.sub("", cluster))))


def _plain(character: str) -> str:
    category = unicodedata.category(character)
    if category == "Cf":
        return ""
    if category == "Zs":
        return " "
    if character in _OTHER_HYPHENS or (category == "Pd" and character not in _LONG_DASHES):
        return "-"
    return str(unicodedata.decimal(character)) if category == "Nd" else character


def _escapes(text: str) -> Iterator[_Change]:
    return ((*escape.span(), _character(escape[0])) for escape in ESCAPE.finditer(text))


@lru_cache(maxsize=8192)
def _character(escape: str) -> str:
    return str(json.loads(f'"{escape}"'))
