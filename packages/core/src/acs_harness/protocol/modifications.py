"""The `modifications` of a modify decision, checked against the standard's rules."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from acs_harness.errors import CannotApply
from acs_harness.protocol.placeholders import Masking
from acs_harness.protocol.pointer import parse_pointer

DEFAULT_REPLACEMENT = "[REDACTED]"


class Redaction(NamedTuple):
    path: tuple[str, ...]
    replacement: str


@dataclass(frozen=True, repr=False)
class Modifications:
    content: str | None = None
    redactions: list[Redaction] = field(default_factory=list)
    overrides: dict[str, Any] = field(default_factory=dict)
    # From the verdict's `policy_data`, which an allow can carry too.
    masking: Masking | None = None


def read_modifications(raw: Any) -> Modifications:
    if not isinstance(raw, dict):
        raise CannotApply("it has no modifications")
    if "modified_content" in raw:
        if "redactions" in raw or "parameter_overrides" in raw:
            raise CannotApply("it mixes modified_content with other changes")
        if not isinstance(raw["modified_content"], str):
            raise CannotApply("modified_content is not a string")
        return Modifications(content=raw["modified_content"])

    entries, overrides = raw.get("redactions", []), raw.get("parameter_overrides", {})
    if not isinstance(entries, list) or not isinstance(overrides, dict):
        raise CannotApply("redactions must be a list, and parameter_overrides an object")
    if not entries and not overrides:
        raise CannotApply("it changes nothing")
    redactions = [_read_redaction(entry) for entry in entries]
    for path, _ in redactions:
        if any(path[:2] == ("arguments", name)[: len(path)] for name in overrides):
            raise CannotApply("a redaction overlaps a parameter override")
    # Deepest first, so that a redaction inside a redacted value still finds its target.
    redactions.sort(key=lambda redaction: -len(redaction.path))
    return Modifications(redactions=redactions, overrides=overrides)


def _read_redaction(entry: Any) -> Redaction:
    if isinstance(entry, dict):
        path, replacement = entry.get("path"), entry.get("replacement", DEFAULT_REPLACEMENT)
        if isinstance(path, str) and isinstance(replacement, str):
            return Redaction(parse_pointer(path), replacement)
    raise CannotApply("a redaction's path and replacement must be strings")
