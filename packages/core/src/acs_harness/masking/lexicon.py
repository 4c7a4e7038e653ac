"""Finds any of a growing set of values in a text, as whole words, in one pass."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Generic, TypeVar

from acs_harness.protocol.placeholders import PLACEHOLDER, SHORTEST_SOUGHT
from acs_harness.text.files import MEDIA_PATTERN
from acs_harness.text.readings import fold

T = TypeVar("T")

# Thai, Lao, Burmese, Khmer, Japanese, Chinese and Korean do not end each word with a space.
_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
)
_LETTER = rf"[^\W{_UNSPACED}]"
_INSIDE_WORD = re.compile(rf"(?<={_LETTER}){_LETTER}")
# A placeholder and a picture are each one token, so that no value is found inside them.
_TOKEN = re.compile(rf"{PLACEHOLDER}|{MEDIA_PATTERN}|{_LETTER}+|\S")
# Up to this many values, a search for each is quicker than splitting a text into tokens.
_FEW = 64


def tokens_of(value: str) -> set[str]:
    return set(_TOKEN.findall(value))


class Lexicon(Generic[T]):
    """The values to find. Each is kept with a `T`, which a search gives back."""

    def __init__(self) -> None:
        self._entries: dict[str, T] = {}
        # For each token that starts a value, the lengths of those values.
        self._lengths: dict[str, set[int]] = {}

    def add(self, value: str, entry: T) -> None:
        for form in (value.strip(), fold(value).strip()):
            if len(form) >= SHORTEST_SOUGHT and (first := _TOKEN.match(form)):
                self._entries[form] = entry
                self._lengths.setdefault(first[0], set()).add(len(form))

    def may_be_in(self, text: str) -> bool:
        """A quick test that is never wrong when it says no."""
        if len(self._entries) <= _FEW:
            return any(form in text for form in list(self._entries))
        return not self._lengths.keys().isdisjoint(_TOKEN.findall(text))

    def find(self, text: str) -> Iterator[tuple[int, int, T]]:
        """The start and end of each occurrence, overlapping ones too."""
        if not self.may_be_in(text):
            return
        for token in _TOKEN.finditer(text):
            for length in tuple(self._lengths.get(token[0], ())):
                start = token.start()
                end = start + length
                entry = self._entries.get(text[start:end]) if end <= len(text) else None
                if entry is not None and not _INSIDE_WORD.match(text, end):
                    yield start, end, entry
