r"""Reads through JSON's escapes. Frameworks send a tool's result as JSON text, where a model reads `\n` as
a line break and `\u00fc` as a letter, and a pattern would not."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Callable
from functools import lru_cache

_ESCAPE = re.compile(
    rb'\\(?:[\\"/bfnrt]|u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}|u[0-9a-fA-F]{4})'
)


def unescaped(data: bytes) -> bytes:
    return _ESCAPE.sub(lambda escape: _character(escape[0]), data)


def way_back(data: bytes) -> Callable[[int], int]:
    """Turns a position in `unescaped(data)` into the same place in `data`."""
    ends, shifts = [0], [0]
    for escape in _ESCAPE.finditer(data):
        shifts.append(shifts[-1] + len(escape[0]) - len(_character(escape[0])))
        ends.append(escape.end() - shifts[-1])
    return lambda position: position + shifts[bisect_right(ends, position) - 1]


def as_read(text: str) -> str:
    """JSON text without its escapes. In any other text a backslash may be meant as it stands."""
    if "\\" not in text:
        return text
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return text
    return unescaped(text.encode(errors="replace")).decode()


@lru_cache(maxsize=8192)
def _character(escape: bytes) -> bytes:
    return str(json.loads(b'"%b"' % escape)).encode(errors="replace")
