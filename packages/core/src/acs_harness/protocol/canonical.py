"""RFC 8785 canonical JSON.

orjson does the work. rfc8785 writes the values on which orjson differs from the standard: floats, and
objects with a key outside the Basic Multilingual Plane, which the standard sorts by UTF-16 code unit.
"""

from __future__ import annotations

from typing import Any

import orjson
import rfc8785

from acs_harness.limits import MAX_DEPTH

_OPTIONS = orjson.OPT_SORT_KEYS | orjson.OPT_STRICT_INTEGER
_SAME_IN_ORJSON = frozenset({str, int, bool, type(None)})


class NotCanonical(ValueError):
    """The value has no RFC 8785 form. `projection.to_json` gives one that has."""


def canonical_json(value: Any) -> bytes:
    try:
        return orjson.dumps(_for_orjson(value, MAX_DEPTH), option=_OPTIONS)
    except (TypeError, AttributeError, UnicodeError, rfc8785.CanonicalizationError):
        # The libraries' own messages can quote the value.
        raise NotCanonical("it holds a value that canonical JSON cannot encode") from None


def _for_orjson(value: Any, depth: int) -> Any:
    """The value itself, unless it holds something that orjson must not write. Copying is the slow part."""
    if depth < 0:
        raise NotCanonical(f"it is nested more than {MAX_DEPTH} levels deep")
    kind = type(value)
    if kind is dict:
        members, in_basic_plane = value, True
        for key, item in value.items():
            if not key.isascii() and max(key) > "\uffff":
                in_basic_plane = False
            if type(item) not in _SAME_IN_ORJSON and (new := _for_orjson(item, depth - 1)) is not item:
                members = dict(value) if members is value else members
                members[key] = new
        return members if in_basic_plane else orjson.Fragment(rfc8785.dumps(value))
    if kind is list or kind is tuple:
        items = value
        for index, item in enumerate(value):
            if type(item) not in _SAME_IN_ORJSON and (new := _for_orjson(item, depth - 1)) is not item:
                items = list(value) if items is value else items
                items[index] = new
        return items
    if kind in _SAME_IN_ORJSON:
        return value
    if kind is float:
        return orjson.Fragment(rfc8785.dumps(value))
    raise NotCanonical(f"it holds a {kind.__name__}, which is not JSON")
