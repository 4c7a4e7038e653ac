r"""Turns a user's pattern into a matcher.

RE2's `\w` and `\b` know only ASCII, so `\bJosé\b` alone would match nothing that its author meant. Such a
pattern gets a second candidate, in which they know the letters of other alphabets too.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import count

import re2

from acs_harness.protocol.modifications import DEFAULT_REPLACEMENT
from acs_harness.text.matchers import Candidate, Matcher, Range

# The scripts that put spaces between words. In the others, a word can end anywhere.
_SCRIPTS = ("Latin", "Greek", "Cyrillic", "Armenian", "Georgian", "Hebrew", "Arabic", "Devanagari", "Bengali")
_WORD_MEMBERS = r"0-9_\x{300}-\x{36F}" + "".join(rf"\p{{{script}}}" for script in _SCRIPTS)
_WORD = f"[{_WORD_MEMBERS}]"
_ESCAPE = r"\\[pPx]\{[^}]*\}|\\."
# Quoted text, a class, an escape or one character.
_ATOM = re.compile(
    rf"\\Q.*?(?:\\E|\Z)|\[\^?\]?(?:\[:\^?[a-z]+:\]|{_ESCAPE}|[^\]\\])*\]|{_ESCAPE}|.", re.DOTALL
)
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]|\\[pw]|\\x\{|\\x[89a-fA-F]")
_BOUNDARY_GROUP = "acs_boundary_"


class BadPattern(ValueError):
    """RE2 refuses the pattern. The message is RE2's."""


def options() -> re2.Options:
    chosen = re2.Options()
    chosen.log_errors = False
    chosen.never_capture = True
    return chosen


def compile_pattern(pattern: str) -> re2._Regexp:
    try:
        return re2.compile(pattern, options())
    except re2.error as error:
        reason = error.args[0]
        raise BadPattern(reason.decode(errors="replace") if isinstance(reason, bytes) else reason) from None
    except UnicodeEncodeError:
        raise BadPattern("it holds half of a surrogate pair") from None


def atoms(pattern: str) -> list[str]:
    """The pattern in pieces: each class, escape and quoted run is one, and so is each other character."""
    return _ATOM.findall(pattern)


def pattern_matcher(pattern: str, kind: str = "pattern", replacement: str = DEFAULT_REPLACEMENT) -> Matcher:
    """Raises `BadPattern`."""
    return Matcher(kind, _candidates(pattern), replacement)


def is_too_large_to_widen(pattern: str) -> bool:
    return _needs_widening(pattern) and len(_candidates(pattern)) == 1


@lru_cache(maxsize=512)
def _candidates(pattern: str) -> tuple[Candidate, ...]:
    compile_pattern(pattern)
    as_written = Candidate(pattern, reads_keys=True)
    if not _needs_widening(pattern):
        return (as_written,)
    pieces = [_widened(atom) for atom in atoms(pattern)]
    # RE2 cannot look around. So the candidate takes in the rest of the word, and the check refuses that.
    whole_words = "".join(f"(?:{_WORD}*)" if piece == r"\b" else piece for piece in pieces)
    numbers = count()
    marked = "".join(f"(?P<{_BOUNDARY_GROUP}{next(numbers)}>)" if each == r"\b" else each for each in pieces)
    try:
        compile_pattern(whole_words)
        boundaries = compile_pattern(marked)
    except BadPattern:
        return (as_written,)
    return (
        Candidate(pattern, partial(_unless_cut_short, boundaries), reads_keys=True),
        Candidate(whole_words, partial(_between_words, boundaries), reads_keys=True),
    )


def _needs_widening(pattern: str) -> bool:
    pieces = atoms(pattern)
    has_word_class = any(_widened(atom) != atom for atom in pieces)
    return has_word_class or (r"\b" in pieces and bool(_BEYOND_ASCII.search(pattern)))


def _widened(atom: str) -> str:
    if atom == r"\w":
        return _WORD
    if atom.startswith("["):
        return re.sub(_ESCAPE, lambda escape: _WORD_MEMBERS if escape[0] == r"\w" else escape[0], atom)
    return atom


def _unless_cut_short(marked: re2._Regexp, text: str) -> Iterator[Range]:
    r"""To RE2, `José\b` matches only before an ASCII letter or digit, which is inside a word."""
    ends = {0: text[0], len(text): text[-1]}
    letters = {place for place, each in ends.items() if not each.isascii() and _is_inside_word(f"a{each}")}
    if not letters or letters.isdisjoint(_boundaries(marked, text) or ()):
        yield 0, len(text)


def _between_words(marked: re2._Regexp, text: str) -> Iterator[Range]:
    # The pattern as it was written has the last word on ASCII.
    places = None if text.isascii() else _boundaries(marked, text)
    if places is not None and not any(
        place and _is_inside_word(text[place - 1 : place + 1]) for place in places
    ):
        yield 0, len(text)


def _boundaries(marked: re2._Regexp, text: str) -> list[int] | None:
    """Where the pattern wants word boundaries in a text that it matches whole."""
    match = marked.fullmatch(text.encode(errors="replace").decode())
    groups = (group for name, group in marked.groupindex.items() if name.startswith(_BOUNDARY_GROUP))
    return match and [match.start(group) for group in groups if match.start(group) >= 0]


def _is_inside_word(pair: str) -> bool:
    return bool(_two_letters().fullmatch(pair.encode(errors="replace").decode()))


@lru_cache(maxsize=1)
def _two_letters() -> re2._Regexp:
    return compile_pattern(_WORD * 2)
