"""Spots patterns that RE2 accepts, and that will not match what their author meant."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from typing import NamedTuple

from acs_harness.text.patterns import atoms, is_too_large_to_widen
from acs_harness.text.readings import fold

_CURLY_QUOTES = "\u2018\u2019\u201a\u201c\u201d\u201e"
# They are part of emoji, and of words in some scripts.
_JOINERS = "\u200c\u200d\ufe0f"
_PYTHON = re.compile(r"""(?:re\.compile\(r?|r)(['"]).+\1(?:\)|, .*\))?|re\.compile\(.+\)""", re.DOTALL)
_FLAGS = re.compile("[gimsuxy]{0,4}")
_DOUBLED_BACKSLASH = re.compile(r"(?<!\\)\\\\[dsw][{+*]|\A\\\\b")
_DASH_IN_RANGE = re.compile("[0-9A-Za-z][\u2010-\u2015\u2212][0-9A-Za-z]")
_MULTILINE = re.compile(r"\(\?[a-zA-Z]*m")
# A string literal that is the argument of `matches` in a condition.
_IN_CONDITION = re.compile(r"""\bmatches\(\s*([rR]?)(["'])((?:\\.|(?!\2).)+)\2\s*\)""")


class Doubt(NamedTuple):
    problem: str
    fix: str
    # Nobody means this, so version 2 refuses it. Any other doubt is a warning in both versions.
    is_sure: bool = True


def doubts_about(pattern: str) -> list[Doubt]:
    """For a valid pattern of `redact`, `mask` or `detectors`."""
    doubts = list(_doubts(pattern))
    if is_too_large_to_widen(pattern):
        problem = r"In a pattern this large, \w and \b know only ASCII letters."
        doubts.append(Doubt(problem, "Use smaller counts, or split the pattern.", is_sure=False))
    return doubts


def doubts_about_condition(condition: str) -> Iterator[Doubt]:
    """CEL runs its patterns as they are written, so there `\\w` and `\\b` know only ASCII."""
    for is_raw, _, literal in _IN_CONDITION.findall(condition):
        pattern = literal if is_raw else literal.replace("\\\\", "\\")
        # A condition may well test for a path such as `/admin/`.
        yield from (
            doubt._replace(is_sure=False) for doubt in _doubts(pattern) if "slashes" not in doubt.problem
        )
        if re.search(r"\\[bw]", pattern) and any(map(str.isalpha, re.sub(r"[\x00-\x7f]", "", pattern))):
            problem = r"In a condition, \b and \w know only ASCII letters."
            yield Doubt(problem, "Put the pattern under `detectors`, and test `detected`.", is_sure=False)


def _doubts(pattern: str) -> Iterator[Doubt]:
    pieces = atoms(pattern)
    if len(pattern) > 2 and {pattern[0], pattern[-1]} <= set(_CURLY_QUOTES):
        yield Doubt(
            "The pattern is in curly quotes, so it matches only text that has them too.",
            r"Use straight single quotes. If a curly one is meant, write it as [" + pattern[0] + "].",
        )
    elif _PYTHON.fullmatch(pattern):
        yield Doubt("The pattern is written as Python code.", "Keep only the quotes and what is inside them.")
    elif _is_in_slashes(pieces):
        yield Doubt(
            "The pattern is between slashes, so it matches only text that has them too.",
            "Remove them, and write a flag as (?i). If a slash is meant, write it as [/].",
        )
    elif (
        len(pattern) > 2
        and pattern[0] == pattern[-1]
        and pattern[0] in "`'"
        and pattern.count(pattern[0]) == 2
    ):
        problem = f"The pattern starts and ends with {pattern[0]}, so it matches only text that does too."
        yield Doubt(problem, f"Remove both. If they are meant, write one as [{pattern[0]}].", is_sure=False)
    yield from _unseen_characters(pattern)
    if _DOUBLED_BACKSLASH.search(pattern):
        fix = r"In single quotes, write \d and not \\d. If a backslash is meant, write it as [\\]."
        yield Doubt("The pattern's backslashes are doubled, so each matches a backslash.", fix)
    if any(piece.startswith("[") and _DASH_IN_RANGE.search(piece) for piece in pieces):
        yield Doubt("A range in the pattern has a dash in place of its hyphen.", "Type the hyphen again.")
    if _needs_text_after_the_end(pieces) and not _MULTILINE.search(pattern):
        yield Doubt("In the pattern, $ is the end of the text, so nothing can follow it.", r"Write \$.")
    if not unicodedata.is_normalized("NFC", pattern):
        problem = "A letter in the pattern is stored apart from its accent, and most text has them as one."
        yield Doubt(problem, "Type the letter again.", is_sure=False)


def _is_in_slashes(pieces: list[str]) -> bool:
    """A path such as `/home/[a-z]+/` has more than two."""
    if pieces.count("/") != 2 or pieces[0] != "/":
        return False
    closing = pieces.index("/", 1)
    return closing > 1 and bool(_FLAGS.fullmatch("".join(pieces[closing + 1 :])))


def _unseen_characters(pattern: str) -> Iterator[Doubt]:
    """A pattern that has nothing else, or has one in a class, is there to find them."""
    pieces = atoms(pattern)
    unseen = [piece for piece in pieces if len(piece) == 1 and piece != " " and fold(piece) in ("", " ")]
    if not fold(pattern).isascii():
        unseen = [piece for piece in unseen if piece not in _JOINERS]
    if unseen and fold(pattern).strip(" |+*"):
        at_an_end = next((piece for piece in (pieces[0], pieces[-1]) if piece in unseen), None)
        character = at_an_end or unseen[0]
        yield Doubt(
            f"The pattern holds U+{ord(character):04X} ({unicodedata.name(character, 'unnamed').lower()}), "
            "so it matches only text that does too.",
            rf"Remove it. If it is meant, write it as \x{{{ord(character):X}}}.",
            is_sure=at_an_end is not None,
        )


def _needs_text_after_the_end(pieces: list[str]) -> bool:
    padded = [*pieces, "", ""]
    return any(
        piece == "$"
        and (
            padded[index + 1] in (r"\d", r"\w") or padded[index + 1].isalnum() or padded[index + 1][:1] == "["
        )
        and padded[index + 2] not in ("*", "?")
        for index, piece in enumerate(pieces)
    )
