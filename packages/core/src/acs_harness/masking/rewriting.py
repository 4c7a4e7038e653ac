"""Replaces what a search finds in a string or a JSON value, so that JSON stays valid at every depth."""

from __future__ import annotations

import json
from collections.abc import Callable

from acs_harness.formats.content import Editable
from acs_harness.protocol.projection import to_json


def text_of(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=to_json)


def rewrite(editable: Editable, change: Callable[[str], str]) -> bool:
    """`change` gets a string as it is, and any other value as JSON text. True if it changed anything."""
    text = text_of(editable.value)
    changed = change(text)
    if changed == text:
        return False
    new = changed if isinstance(editable.value, str) else json.loads(changed)
    editable.write(new)
    editable.value = new
    return True
