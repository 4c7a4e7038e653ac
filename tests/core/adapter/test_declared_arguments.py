"""The Guardian is shown a tool's arguments in the types that the tool will get."""

import pytest

from acs_harness.adapter.arguments import as_declared

BOOLEAN, INTEGER, STRING = ({"type": name} for name in ("boolean", "integer", "string"))
ORDER = {"type": "object", "properties": {"rush": BOOLEAN}}


@pytest.mark.parametrize(
    ("declared", "given", "shown"),
    [
        (BOOLEAN, "Yes", True),
        (BOOLEAN, 0, False),
        (BOOLEAN, "maybe", "maybe"),
        (INTEGER, " 1_000 ", 1000),
        (INTEGER, True, 1),
        (INTEGER, "many", "many"),
        (INTEGER, None, None),
        ({"type": "number"}, "1e3", 1000.0),
        (STRING, "900", "900"),
        ({}, "900", "900"),
        ({"type": ["integer", "null"]}, "900", 900),
        ({"anyOf": [INTEGER, STRING]}, "900", "900"),
        ({"anyOf": [{"$ref": "#/$defs/Order"}, {"type": "null"}]}, {"rush": "on"}, {"rush": True}),
        ({"prefixItems": [STRING], "items": INTEGER}, ["1", "2"], ["1", 2]),
        ({"additionalProperties": INTEGER}, {"a": "1"}, {"a": 1}),
        ({"$ref": "#/$defs/Loop"}, "900", "900"),
    ],
)
def test_a_value_takes_its_declared_type(declared, given, shown):
    schema = {"properties": {"value": declared}, "$defs": {"Order": ORDER, "Loop": {"$ref": "#/$defs/Loop"}}}
    assert repr(as_declared({"value": given}, schema)) == repr({"value": shown})
