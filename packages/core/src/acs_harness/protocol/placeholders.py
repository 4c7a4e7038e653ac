"""What both sides know of masking: the placeholder, and a verdict's `policy_data.mask`."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

from acs_harness.errors import CannotApply
from acs_harness.protocol.pointer import parse_pointer

# These patterns mean the same to RE2 and to `re`.
LABEL = "[A-Z][A-Z0-9_]{0,31}"
PLACEHOLDER = f"<{LABEL}_[a-z0-9]{{8}}>"
# A model may take the brackets for markup, and leave them out.
PLACEHOLDER_OR_BARE = rf"{PLACEHOLDER}|\b{PLACEHOLDER[1:-1]}\b"
# A shorter value is masked only where a rule finds it. Elsewhere it is too likely to be another word.
SHORTEST_SOUGHT = 4
# What a model writes in answer to these, then or later, can name a placeholder. On the rest, masks redact.
RESTORED_OPERATIONS = frozenset(
    {"chat", "generate_content", "text_completion", "compaction", "invoke_agent"}
    | {"count_tokens", "create_cache", "store_conversation"}
)

_WHOLE_PLACEHOLDER = re.compile(PLACEHOLDER)


def label_of(placeholder: str) -> str:
    return placeholder[1:-10]


def is_sought_in_keys(value: str) -> bool:
    """Whether a harness masks this value where it is a JSON key. A key such as `city` is a name."""
    return len(value) >= SHORTEST_SOUGHT and not (value.isidentifier() and value[0].islower())


@dataclass(frozen=True, repr=False)
class MaskRule:
    """A `mask` rule that holds for a request."""

    id: str
    # What its placeholders start with, such as "EMAIL".
    labels: frozenset[str]
    # The tools that get real values. None if all do.
    tools: frozenset[str] | None
    # What it found in this request, by placeholder.
    values: dict[str, str]

    def trusts(self, tool: str) -> bool:
        return self.tools is None or tool in self.tools


@dataclass(frozen=True, repr=False)
class Masking:
    rules: list[MaskRule]
    # The ids of the policy's other `mask` rules. What only they have masked may go out in this request.
    idle: frozenset[str]
    # The paths of the verdict's redactions that hold nothing but masks.
    paths: frozenset[tuple[str, ...]]


def read_masking(raw: Any) -> Masking:
    if not isinstance(raw, dict) or not isinstance(raw.get("rules"), list):
        raise CannotApply("its `mask` has no list of rules")
    return Masking(
        rules=[_read_rule(rule) for rule in raw["rules"]],
        idle=_strings(raw.get("idle", [])),
        paths=frozenset(map(parse_pointer, _strings(raw.get("paths", [])))),
    )


def _read_rule(raw: Any) -> MaskRule:
    if not (isinstance(raw, dict) and isinstance(raw.get("id"), str) and isinstance(raw.get("values"), dict)):
        raise CannotApply("a rule in its `mask` needs an id and values")
    for placeholder, value in raw["values"].items():
        if not (_WHOLE_PLACEHOLDER.fullmatch(placeholder) and isinstance(value, str)):
            raise CannotApply("the values in its `mask` must be strings, each under a placeholder")
    tools = _strings(raw["tools"]) if "tools" in raw else None
    return MaskRule(raw["id"], _strings(raw.get("labels", [])), tools, raw["values"])


def _strings(raw: Any) -> frozenset[str]:
    if not (isinstance(raw, list) and all(isinstance(item, str) for item in raw)):
        raise CannotApply("its `mask` has something else where a list of strings belongs")
    return frozenset(raw)
