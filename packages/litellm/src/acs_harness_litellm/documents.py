"""LiteLLM's objects as JSON for a codec to edit, and the edits put back."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel


def document_of(value: Any) -> Any:
    """A copy that shares no container with the value."""
    if isinstance(value, BaseModel):
        return document_of(value.model_dump(mode="json", exclude_none=True, warnings=False))
    if isinstance(value, Mapping):
        return {key: document_of(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [document_of(item) for item in value]
    return value


def write_back(target: Any, edited: Any) -> Any:
    """Make the target say what its edited document does, in place, so that its parts keep their classes."""
    return _written(target, document_of(target), edited)


def _written(target: Any, before: Any, after: Any) -> Any:
    if before == after:
        return target
    if isinstance(before, dict) and isinstance(after, dict):
        for key in before.keys() | after.keys():
            if before.get(key) == after.get(key):
                continue
            if isinstance(target, BaseModel):
                setattr(target, key, _written(getattr(target, key, None), before.get(key), after.get(key)))
            else:
                target[key] = _written(target.get(key), before.get(key), after.get(key))
        return target
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        return [_written(*versions) for versions in zip(target, before, after, strict=True)]
    return after
