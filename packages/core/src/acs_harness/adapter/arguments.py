"""A tool's arguments as its function will get them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

# What pydantic, and so each framework, accepts for a boolean.
_BOOLEANS = {
    **dict.fromkeys(("1", "on", "t", "true", "y", "yes", 1), True),
    **dict.fromkeys(("0", "off", "f", "false", "n", "no", 0), False),
}
_DEEPEST = 32


def as_declared(arguments: Mapping[str, Any], schema: Any) -> dict[str, Any]:
    """Turns "true" and "900" into the boolean and the number that the tool's JSON schema asks for.

    A framework does so only after the verdict, so a rule on `force == true` would miss the text "true".
    """

    def options(node: Any, depth: int) -> Iterator[Mapping[str, Any]]:
        if not isinstance(node, Mapping) or not depth:
            return
        members = [member for key in ("anyOf", "oneOf", "allOf") for member in node.get(key) or ()]
        if reference := node.get("$ref"):
            members.append(schema.get("$defs", {}).get(str(reference).rpartition("/")[2]))
        if not members:
            yield node
        for member in members:
            yield from options(member, depth - 1)

    def convert(value: Any, nodes: list[Any], depth: int) -> Any:
        # Each once, or a recursive union would multiply at every level.
        kinds = {id(kind): kind for node in nodes for kind in options(node, _DEEPEST)}.values()
        if not kinds or not depth:
            return value
        if type(value) is dict:
            return {
                name: convert(item, [_member(kind, name) for kind in kinds], depth - 1)
                for name, item in value.items()
            }
        if type(value) is list:
            return [
                convert(item, [_item(kind, place) for kind in kinds], depth - 1)
                for place, item in enumerate(value)
            ]
        return _scalar(value, {name for kind in kinds for name in _types(kind)})

    converted: dict[str, Any] = convert(dict(arguments), [schema], _DEEPEST)
    return converted


def _member(kind: Mapping[str, Any], name: str) -> Any:
    return (kind.get("properties") or {}).get(name, kind.get("additionalProperties"))


def _item(kind: Mapping[str, Any], place: int) -> Any:
    fixed = kind.get("prefixItems") or ()
    return fixed[place] if place < len(fixed) else kind.get("items")


def _types(kind: Mapping[str, Any]) -> list[str]:
    declared = kind.get("type", "any")
    return list(map(str, declared)) if isinstance(declared, list) else [str(declared)]


def _scalar(value: Any, types: set[str]) -> Any:
    numbers = {"integer", "number"}
    fits = {str: {"string"}, bool: {"boolean"}, int: numbers, float: numbers}.get(type(value))
    if fits is None or types & {"any", *fits}:
        return value
    if types & numbers:
        with suppress(ValueError):
            return int(value)
        with suppress(ValueError):
            return float(value)
    if "boolean" in types:
        return _BOOLEANS.get(value.lower() if isinstance(value, str) else value, value)
    return value
