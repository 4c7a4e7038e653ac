"""RFC 6901 JSON pointers."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any

from acs_harness.errors import CannotApply

_BAD_ESCAPE = re.compile(r"~(?![01])")
_INDEX = re.compile(r"0|[1-9][0-9]{0,17}")
_UNRESOLVED = "a redaction points at nothing in the payload"


def parse_pointer(pointer: str) -> tuple[str, ...]:
    if not pointer.startswith("/") or _BAD_ESCAPE.search(pointer):
        raise CannotApply("a redaction's path is not a JSON pointer to a part of the payload")
    return tuple(token.replace("~1", "/").replace("~0", "~") for token in pointer[1:].split("/"))


def format_pointer(path: Iterable[str | int]) -> str:
    return "".join("/" + str(token).replace("~", "~0").replace("/", "~1") for token in path)


def child_key(container: Any, token: str) -> Any:
    """The key or index of `container` that `token` names."""
    if isinstance(container, dict) and token in container:
        return token
    if isinstance(container, list) and _INDEX.fullmatch(token) and int(token) < len(container):
        return int(token)
    raise CannotApply(_UNRESOLVED)


def replaced_all(document: Any, changes: Iterable[tuple[Sequence[str], Any]]) -> Any:
    """A copy of `document` with the value at each path replaced. What lies off the paths is shared."""
    root = [document]
    # By id. The copies are kept, so that no id is used again.
    copies: dict[int, Any] = {}
    for path, replacement in changes:
        container, key = root, 0
        for token in path:
            child = container[key]
            next_key = child_key(child, token)
            if id(child) not in copies:
                child = container[key] = child.copy()
                copies[id(child)] = child
            container, key = child, next_key
        container[key] = replacement
    return root[0]
