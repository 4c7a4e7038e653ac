"""JSON bodies, read so that no other parser can find text in them that we did not."""

from __future__ import annotations

import json
import math
from abc import ABC
from typing import Any

import orjson

from acs_harness.errors import Unreadable
from acs_harness.formats.billing import tier_of
from acs_harness.formats.codec import WireRequest
from acs_harness.limits import MAX_DEPTH

JsonObject = dict[str, Any]

_TOO_DEEP = f"nests deeper than {MAX_DEPTH} levels"


class _RepeatedMember(Exception):
    pass


def parse(data: bytes, what: str) -> Any:
    """The value that `data` spells, or `Unreadable` naming `what`, such as "the request body".

    All that Python's own parser takes is taken, without loss: a BOM, UTF-16 and UTF-32, NaN, integers of any
    size, lone surrogates. A member given twice with two values is refused, as parsers differ on the winner.
    """
    try:
        # Bytes that come back unchanged cannot have lost a repeated member or the digits of a number.
        # orjson writes no spaces, so JSON that has them cannot come out the same, and is not tried.
        exact = b'": ' not in data[:64] and orjson.dumps(value := orjson.loads(data)) == data
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        exact = False
    if not exact:
        value = _parse_with_care(data, what)
    if len(data) > 2 * MAX_DEPTH and _is_too_deep(value):
        raise Unreadable(f"{what} {_TOO_DEEP}")
    return value


def parse_object(data: bytes, what: str) -> JsonObject:
    value = parse(data, what)
    if not isinstance(value, dict):
        raise Unreadable(f"{what} is not a JSON object")
    return value


def dump(value: Any) -> bytes:
    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()
    except UnicodeEncodeError:  # A lone surrogate can only be written as an escape.
        return json.dumps(value, separators=(",", ":")).encode()


def _parse_with_care(data: bytes, what: str) -> Any:
    try:
        return json.loads(data, object_pairs_hook=_unique_members)
    except _RepeatedMember:
        fault = "gives one member twice, with different values"
    except RecursionError:
        fault = _TOO_DEEP
    except ValueError:
        fault = "is not valid JSON"
    # Raised out here because the parser's own error holds the whole document.
    raise Unreadable(f"{what} {fault}")


def _unique_members(pairs: list[tuple[str, Any]]) -> JsonObject:
    members = dict(pairs)
    if len(members) != len(pairs) and any(
        members[key] is not value and members[key] != value for key, value in pairs
    ):
        raise _RepeatedMember
    return members


def _is_too_deep(value: Any) -> bool:
    level: list[Any] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        level = [
            child
            for node in level
            for child in (node.values() if type(node) is dict else node)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True


def as_text(value: Any) -> str | None:
    """A name or an id. An empty one is unknown."""
    return value if isinstance(value, str) and value else None


def as_count(value: Any) -> int | None:
    """A whole number of tokens, or None for anything else."""
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value < 2**53 else None


def as_number(value: Any) -> float | None:
    if type(value) is int:
        return value if abs(value) < 2**53 else None
    return value if type(value) is float and math.isfinite(value) else None


def as_object(value: Any) -> JsonObject:
    """For figures such as usage, which cannot hide text: anything but an object counts as an empty one."""
    return value if isinstance(value, dict) else {}


def object_at(container: JsonObject, key: str) -> JsonObject:
    """A member that must be an object, if it is there and not null."""
    value = container.get(key)
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise Unreadable(f"`{key}` is not an object")
    return value


def objects_at(container: JsonObject, key: str) -> list[JsonObject]:
    """A member that must be a list of objects, if it is there and not null."""
    items = container.get(key)
    if items is None:
        return []
    if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
        raise Unreadable(f"`{key}` is not a list of objects")
    return items


def remove(container: JsonObject, *keys: str) -> None:
    for key in keys:
        container.pop(key, None)


class JsonRequest(WireRequest, ABC):
    """A request with `model`, `temperature` and `stream` at the top of a JSON object, edited in place."""

    # The API's own path, which follows a route's `base_url`.
    route_path: str

    def __init__(self, body: JsonObject, path: str = "", query: str = "") -> None:
        # Servers written in Go match member names in any case, so `Model` could overrule `model`.
        if len({key.casefold() for key in body}) != len(body):
            raise Unreadable("the request body has two members whose names differ only in case")
        self.body = body
        self.path = path
        self.query = query
        self.model = as_text(body.get("model"))
        self.temperature = as_number(body.get("temperature"))
        self.tier = tier_of(
            service_tier=body.get("service_tier") or body.get("serviceTier"), speed=body.get("speed")
        )
        stream = body.get("stream")
        self.stream = stream if isinstance(stream, bool) else None

    def encode(self) -> bytes:
        return dump(self.body)

    def set_model(self, name: str) -> None:
        self.body["model"] = name

    def set_temperature(self, temperature: float) -> None:
        self.body["temperature"] = temperature

    def suit_model(self, name: str) -> None:
        if not self.takes_temperature(name):
            remove(self.body, "temperature", "top_p", "top_k")

    def check_movable(self) -> None:
        """Movable, unless a subclass knows of something that the first server holds."""

    def for_route(self, api_key: str | None) -> tuple[str, dict[str, str]]:
        return self.route_path, {"authorization": f"Bearer {api_key}"} if api_key else {}
