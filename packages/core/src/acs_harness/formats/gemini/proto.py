"""Google's JSON for protocol buffers: two spellings of each name, numbers as text, one item for a list."""

from __future__ import annotations

import re
from functools import cache
from typing import Any

from acs_harness.errors import Unreadable
from acs_harness.formats.json_body import JsonObject, object_at, objects_at

_NUMBER = re.compile(r"[0-9]{1,15}(\.[0-9]{1,15})?")


@cache
def snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: "_" + capital[0].lower(), name)


def spellings(names: str) -> frozenset[str]:
    """Both spellings of each of these space-separated names."""
    return frozenset(spelling for name in names.split() for spelling in (name, snake_case(name)))


def key_of(container: JsonObject, name: str) -> str:
    """The spelling of the camelCase `name` that `container` uses."""
    other = snake_case(name)
    if other == name or container.get(other) is None:
        return name
    if container.get(name) is not None:
        raise Unreadable(f"both `{name}` and `{other}` are given")
    return other


def field(container: JsonObject, name: str) -> Any:
    return container.get(key_of(container, name))


def message(container: JsonObject, name: str) -> JsonObject:
    return object_at(container, key_of(container, name))


def repeated(container: JsonObject, name: str) -> list[JsonObject]:
    key = key_of(container, name)
    return [container[key]] if isinstance(container.get(key), dict) else objects_at(container, key)


def number(container: JsonObject, name: str) -> Any:
    value = field(container, name)
    return float(value) if isinstance(value, str) and _NUMBER.fullmatch(value) else value
