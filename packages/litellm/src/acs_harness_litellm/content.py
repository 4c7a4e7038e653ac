"""LiteLLM's objects as JSON for a codec to edit, and the edits put back."""

from __future__ import annotations

import copy
from typing import Any

from pydantic import BaseModel

from acs_harness.adapter import plain_copy


def document_of(value: Any) -> Any:
    return plain_copy(value, mode="json", by_alias=False)


def hidden_params(result: Any) -> dict[str, Any]:
    hidden = getattr(result, "_hidden_params", None)
    return hidden if isinstance(hidden, dict) else {}


def as_edited(original: Any, document: Any) -> Any:
    """A copy that says what its edited document does. Its parts keep their classes."""
    hidden_params(original).pop("original_response", None)
    return _edited(original, document_of(original), document)


def _edited(original: Any, before: Any, after: Any) -> Any:
    if before == after:
        return original
    if isinstance(before, dict) and isinstance(after, dict):
        changed = copy.copy(original)
        for key in before.keys() | after.keys():
            if (old := before.get(key)) == (new := after.get(key)):
                continue
            if isinstance(changed, BaseModel):
                setattr(changed, key, _edited(getattr(original, key, None), old, new))
            else:
                changed[key] = _edited(original.get(key), old, new)
        return changed
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        return list(map(_edited, original, before, after))
    return after
