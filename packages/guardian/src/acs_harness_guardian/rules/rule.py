"""One rule, after it has been read and checked."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from acs_harness.protocol import methods
from acs_harness.text.matchers import Matcher
from acs_harness_guardian.conditions.expressions import Condition

_RELEASED_ATTRIBUTES = ("deny", "ask", "reroute", "max_tokens", "temperature", "redact", "budget", "notice")


class Stage(IntEnum):
    """The order within a step. A rule's condition sees what the stages before its own have done."""

    LABELS = 1
    REROUTES = 2
    OTHERS = 3


@dataclass(frozen=True, eq=False)
class Rule:
    id: str
    hooks: tuple[str, ...]
    when: Condition | None
    # What the file gives for each action, by its key.
    actions: Mapping[str, Any]
    watch: bool
    # What its condition looks for through `detected`.
    detects: tuple[Matcher, ...]
    # The registry works the rest out from the actions.
    stage: Stage
    acts_on_text: bool
    matchers: tuple[Matcher, ...]
    needs_text: bool
    needed_methods: frozenset[str]
    stops_answers: bool

    def reads(self, variable: str) -> bool:
        return self.when is not None and variable in self.when.reads

    @property
    def needs_content(self) -> bool:
        """The text of model calls, which a harness sends only with `send_content`."""
        return self.needs_text and any(hook in methods.MODEL_HOOKS for hook in self.hooks)

    def __getattr__(self, key: str) -> Any:
        """Programs that inspect a policy read an action as an attribute, such as `rule.deny`."""
        if key not in _RELEASED_ATTRIBUTES:
            raise AttributeError(key)
        return self.actions.get(key)
