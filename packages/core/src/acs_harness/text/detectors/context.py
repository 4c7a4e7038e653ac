"""Context that several detectors take into their candidates."""

from __future__ import annotations

import re

# A number that is joined to more letters or digits is part of an id, a hash or a fraction.
JOINED_BEFORE = r"(?:[0-9A-Za-z_]+[-.]?)?"
JOINED_AFTER = r"(?:[-.]?[0-9A-Za-z_]+)?"
# What stands between a label and its value, in prose, a form, a table, code, XML or JSON.
AFTER_LABEL = r"""(?:>|["'`*.\]]{0,3}[ \t]{0,16}(?:is|was|: ?str )?(?:[:=#|]|=>|:=| - )?["'`* \t]{0,16})"""

# Underscores with no word beyond them are Markdown's emphasis.
_JOINED_BEFORE = re.compile(r"(?:[0-9A-Za-z]_{0,2}|\d\.|\w-)\Z", re.ASCII)
# A table of data writes a whole number as `1.0`.
_JOINED_AFTER = re.compile(r"_*[0-9A-Za-z]|\.(?!0\b)\d|-\w", re.ASCII)


def stands_alone(text: str, start: int, end: int) -> bool:
    return not (_JOINED_BEFORE.search(text, max(0, start - 3), start) or _JOINED_AFTER.match(text, end))
