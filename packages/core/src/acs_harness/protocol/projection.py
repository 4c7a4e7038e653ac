"""Any Python value as JSON that can be signed."""

from __future__ import annotations

import dataclasses
import enum
import hashlib
import math
import re
from collections.abc import Mapping, Set
from typing import Any

from acs_harness.errors import Unreadable
from acs_harness.limits import MAX_DEPTH

_LARGEST_EXACT_INTEGER = 2**53 - 1
_SURROGATE = re.compile("[\ud800-\udfff]")
# Room for the envelope around a payload.
_VALUE_DEPTH = MAX_DEPTH - 8


def to_json(value: Any) -> Any:
    """Raises only for nesting past the limit, since cutting it off would hide text from the Guardian."""
    return _project(value, _VALUE_DEPTH, set())


def encodable(text: str) -> str:
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def _project(value: Any, depth: int, parents: set[int]) -> Any:
    if value is None or isinstance(value, bool):
        return value
    if isinstance(value, enum.Enum):
        return _project(value.value, depth, parents)
    if isinstance(value, str):
        return encodable(str.__str__(value))
    if isinstance(value, int):
        return int(value) if abs(value) <= _LARGEST_EXACT_INTEGER else _as_text(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, bytes | bytearray | memoryview):
        return _project_bytes(bytes(value))
    if id(value) in parents:
        return "[cycle]"
    if depth <= 0:
        raise Unreadable(f"a value is nested more than {_VALUE_DEPTH} levels deep")
    parents.add(id(value))
    try:
        return _project_container(value, depth - 1, parents)
    except Unreadable:
        raise
    except Exception:
        return _as_text(value)
    finally:
        parents.discard(id(value))


def _project_container(value: Any, depth: int, parents: set[int]) -> Any:
    if isinstance(value, list | tuple | Set):
        items = [_project(item, depth, parents) for item in value]
        # A set's order differs between processes, and a stored approval must know its arguments in each.
        return sorted(items, key=repr) if isinstance(value, set | frozenset) else items
    if isinstance(value, Mapping):
        members: Any = value.items()
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        members = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
    elif callable(getattr(value, "model_dump", None)):
        return _project(value.model_dump(), depth + 1, parents)
    else:
        return _as_text(value)
    projected: dict[str, Any] = {}
    for key, item in members:
        name = _as_text(key)
        # Keys such as 1 and "1" meet here, and neither value may be dropped.
        while name in projected:
            name += "_"
        projected[name] = _project(item, depth, parents)
    return projected


def _project_bytes(data: bytes) -> Any:
    try:
        return data.decode()
    except UnicodeDecodeError:
        return {"type": "bytes", "size": len(data), "sha256": hashlib.sha256(data).hexdigest()}


def _as_text(value: Any) -> str:
    try:
        return encodable(str.__str__(str(value)))
    except Exception:
        return f"[{type(value).__name__}]"
