"""`deny: REASON` stops the step."""

from __future__ import annotations

from yaml import Node

from acs_harness_guardian.rules.action import Action, Reading, Settings
from acs_harness_guardian.rules.hooks import DENIABLE_METHODS
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.rules.step import Step
from acs_harness_guardian.syntax import values


class _Deny(Action[str]):
    key = "deny"
    hooks = DENIABLE_METHODS
    stops_answers = True

    def read(self, node: Node, reading: Reading) -> str:
        return values.sentence(node, self.key)

    def apply(self, holding: Settings[str], step: Step, ruling: Ruling) -> None:
        for rule, reason in holding:
            ruling.add(rule, "deny", reason)


DENY = _Deny()
