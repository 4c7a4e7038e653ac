"""Splits a string that holds JSON into its keys and values, each with its place in the string."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from acs_harness.text.readings import unescape

_OPENING = re.compile(r'[ \t\r\n]*[\[{"]')
_TOKEN = re.compile(r'"([^"\\]*+(?:\\.[^"\\]*+)*+)"([ \t\r\n]*:)?|(-?[0-9][0-9.eE+-]*)|([\[{])|[\]}]')
_STRING, _KEY, _NUMBER, _OPEN = 1, 2, 3, 4


class Token(NamedTuple):
    """A key, a string or a number. Its range leaves out the quotes, and its text has no escapes."""

    start: int
    end: int
    text: str
    is_key: bool
    is_number: bool
    # The keys that it lies under, outermost first.
    keys: tuple[str, ...]
    # Where each object or array around it starts, outermost first.
    parents: tuple[int, ...]


def opens_json(text: str) -> bool:
    """Whether a text that starts like this may be read as JSON. A bare number is read as plain text."""
    return bool(_OPENING.match(text))


def holds_json(text: str) -> bool:
    if not opens_json(text):
        return False
    try:
        # Python refuses to convert a very long integer, and no value is needed here.
        json.loads(text, parse_int=len)
    except (ValueError, RecursionError):
        return False
    return True


def json_tokens(text: str) -> list[Token]:
    """The tokens of a text for which `holds_json` is true."""
    tokens = []
    keys: tuple[str, ...] = ()
    parents: tuple[int, ...] = ()
    # For each open object or array, the keys that it lies under.
    outer_keys: list[tuple[str, ...]] = []
    for match in _TOKEN.finditer(text):
        found = match.lastindex
        if found == _STRING:
            tokens.append(Token(*match.span(1), unescape(match[1]), False, False, keys, parents))
        elif found == _KEY:
            key = unescape(match[1])
            tokens.append(Token(*match.span(1), key, True, False, outer_keys[-1], parents))
            keys = (*outer_keys[-1], key)
        elif found == _NUMBER:
            tokens.append(Token(*match.span(), match[0], False, True, keys, parents))
        elif found == _OPEN:
            outer_keys.append(keys)
            parents = (*parents, match.start())
        else:
            keys, parents = outer_keys.pop(), parents[:-1]
    return tokens
