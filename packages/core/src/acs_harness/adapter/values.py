"""A framework's values as JSON that a redaction can edit, and the edits put back."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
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


def plain_copy(value: Any, **dump_options: Any) -> Any:
    """A copy that shares no container with the value. Pydantic models become dicts, with these options."""
    if hasattr(type(value), "model_dump"):
        options = {"exclude_none": True, "by_alias": True, "warnings": False, **dump_options}
        return plain_copy(value.model_dump(**options), **dump_options)
    if isinstance(value, Mapping):
        return {key: plain_copy(item, **dump_options) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_copy(item, **dump_options) for item in value]
    return value


def as_text(value: Any) -> str:
    """Text as it is, and anything else as JSON text."""
    return value if isinstance(value, str) else json.dumps(to_json(value), ensure_ascii=False)
