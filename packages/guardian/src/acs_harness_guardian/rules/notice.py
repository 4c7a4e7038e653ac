"""`notice: TEXT` tells the user. Beside another action, the ruling gives it only when that one acts."""

from __future__ import annotations

from yaml import Node

from acs_harness_guardian.rules.action import Action, Reading, Settings
from acs_harness_guardian.rules.hooks import STEP_METHODS
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.rules.step import Step
from acs_harness_guardian.syntax import values


class _Notice(Action[str]):
    key = "notice"
    hooks = STEP_METHODS

    def read(self, node: Node, reading: Reading) -> str:
        return values.sentence(node, self.key)

    def apply(self, holding: Settings[str], step: Step, ruling: Ruling) -> None:
        for rule, _ in holding:
            if len(rule.actions) == 1:
                ruling.add(rule, "allow", "")


NOTICE = _Notice()
