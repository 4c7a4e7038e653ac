"""Google's dialect of OpenAPI schemas, as JSON Schema."""

from __future__ import annotations

import re
from typing import Any

from acs_harness.formats.json_body import JsonObject, as_object

_COUNTS = frozenset(bound + unit for bound in ("min", "max") for unit in ("Items", "Length", "Properties"))
_UNDERSCORE = re.compile(r"_([a-z])")
_NAMES = {"defs": "$defs", "ref": "$ref"}


def json_schema(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    converted: JsonObject = {}
    for spelling, value in schema.items():
        key = _UNDERSCORE.sub(lambda found: found[1].upper(), spelling) if "_" in spelling else spelling
        if value is not None:
            converted[_NAMES.get(key, key)] = _member(_NAMES.get(key, key), value)
    if isinstance(order := converted.pop("propertyOrdering", None), list) and "properties" in converted:
        # A server that constrains its output writes the properties in the schema's order.
        properties = converted["properties"]
        converted["properties"] = {
            name: properties[name] for name in map(str, order) if name in properties
        } | properties
    if converted.get("type") == "type_unspecified":
        del converted["type"]
    if converted.get("type") in ("integer", "number") and isinstance(converted.get("enum"), list):
        converted["enum"] = list(map(_as_number, converted["enum"]))
    if converted.get("format") == "enum":
        del converted["format"]
    return {"anyOf": [converted, {"type": "null"}]} if converted.pop("nullable", False) else converted


def _member(key: str, value: Any) -> Any:
    if key in ("properties", "$defs"):
        return {name: json_schema(child) for name, child in as_object(value).items()}
    if key in ("items", "additionalProperties"):
        return json_schema(value)
    if key == "anyOf" and isinstance(value, list):
        return list(map(json_schema, value))
    if key == "type" and isinstance(value, str):
        return value.lower()
    if key == "$ref" and isinstance(value, str):
        return value.replace("#/defs/", "#/$defs/", 1)
    return _as_number(value) if key in _COUNTS else value


def _as_number(value: Any) -> Any:
    """The dialect writes counts, and the values of any enum, as text."""
    if not isinstance(value, str) or not re.fullmatch(r"-?[0-9]{1,18}(\.[0-9]+)?", value):
        return value
    return float(value) if "." in value else int(value)
