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


def replaced(document: Any, path: Sequence[str], replacement: Any) -> Any:
    """A copy of `document` with one value replaced. What lies off the path is shared."""
    if not path:
        return replacement
    key = child_key(document, path[0])
    copy = document.copy()
    copy[key] = replaced(document[key], path[1:], replacement)
    return copy
