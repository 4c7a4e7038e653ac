"""Context that several detectors take into their candidates."""

from __future__ import annotations

import re

# A number that is joined to more letters or digits is part of an id, a hash or a fraction.
JOINED_BEFORE = r"(?:[0-9A-Za-z_]+[-.]?)?"
JOINED_AFTER = r"(?:[-.]?[0-9A-Za-z_]+)?"
# What stands between a label and its value, in prose, a form, code or JSON.
AFTER_LABEL = r"""["'*.]{0,3} ?(?:[:=#]|is|was)?["'* \t]{0,4}"""

_JOINED_BEFORE = re.compile(r"(?:\w|\d\.|\w-)\Z", re.ASCII)
# A table of data writes a whole number as `1.0`.
_JOINED_AFTER = re.compile(r"\w|\.(?!0\b)\d|-\w", re.ASCII)


def stands_alone(text: str, start: int, end: int) -> bool:
    return not (_JOINED_BEFORE.search(text, max(0, start - 2), start) or _JOINED_AFTER.match(text, end))
