"""Rewrites an RE2 pattern so that it matches where the text ends in the beginning of a match."""

from __future__ import annotations

import re

_TOKEN = re.compile(
    r"""
      \\Q(?P<quoted>.*?)(?:\\E|\Z)
    | (?P<named_group>\(\?P?<\w+>)
    | (?P<structure>\(\?[A-Za-z-]*[:)] | [()|*+?] | \{(?:0|[1-9][0-9]*)(?:,(?:0|[1-9][0-9]*)?)?\})
    | \[\^?\]?(?:\[:\^?[a-z]+:\] | \\. | [^\]])*\]
    | \\(?:[pPx]\{[^}]*\} | [pP]. | x[0-9A-Fa-f]{2} | [0-7]{1,3} | .)
    | .
    """,
    re.VERBOSE | re.DOTALL,
)


def beginnings_of(pattern: str) -> str:
    r"""A pattern for all that a match of `pattern` can begin with, if the text ends there.

    Each atom and assertion `X` becomes `(?:X|\z)`, so the end of the text stands in for whatever may follow.
    `pattern` must be valid.
    """
    return f"(?:{_TOKEN.sub(_or_the_end, pattern)})"


def unnamed(pattern: str) -> str:
    """The pattern as a group that can be joined to others."""
    return f"(?:{_TOKEN.sub(_without_name, pattern)})"


def _without_name(token: re.Match[str]) -> str:
    if token["quoted"] is not None:
        return rf"\Q{token['quoted']}\E"
    return "(?:" if token["named_group"] else token[0]


def _or_the_end(token: re.Match[str]) -> str:
    if token["quoted"] is not None:
        return "".join(rf"(?:\x{{{ord(character):x}}}|\z)" for character in token["quoted"])
    if token["named_group"]:
        # Several patterns are joined into one, where their names could clash.
        return "(?:"
    return token["structure"] or rf"(?:{token[0]}|\z)"
