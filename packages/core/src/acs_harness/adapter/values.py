"""Puts a redaction, which comes as JSON, back into the Python value that it was made on."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from acs_harness.protocol.projection import to_json


def with_edits(value: Any, edited: Any, rebuild: Callable[[Any, Any], Any] = lambda old, new: new) -> Any:
    """`edited` is a changed `to_json(value)`. What was not changed stays the object that it was.

    Dicts, lists and tuples are copied around a change. `rebuild` gives what replaces any other changed value.
    """
    shown = to_json(value)
    if shown == edited:
        return value
    if type(value) in (list, tuple) and isinstance(edited, list) and len(edited) == len(value):
        return type(value)(with_edits(old, new, rebuild) for old, new in zip(value, edited, strict=True))
    if type(value) is dict and isinstance(edited, dict) and edited.keys() == shown.keys():
        return {
            key: with_edits(value[key], edited[name], rebuild) for key, name in zip(value, shown, strict=True)
        }
    return rebuild(value, edited)
