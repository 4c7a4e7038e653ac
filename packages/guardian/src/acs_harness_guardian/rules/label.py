"""`label: NAME` puts a label on the conversation, which rules then find in `session.labels`."""

from __future__ import annotations

from yaml import Node

from acs_harness.protocol import methods
from acs_harness_guardian.conditions.expressions import ConditionFailed
from acs_harness_guardian.rules.action import Action, Reading, Settings
from acs_harness_guardian.rules.hooks import DENIABLE_METHODS
from acs_harness_guardian.rules.rule import Stage
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.rules.step import DETACHED, Step
from acs_harness_guardian.syntax import values


class _Label(Action[str]):
    key = "label"
    hooks = DENIABLE_METHODS
    stage = Stage.LABELS

    def read(self, node: Node, reading: Reading) -> str:
        return values.text(node, self.key)

    def apply(self, holding: Settings[str], step: Step, ruling: Ruling) -> None:
        for rule, label in holding:
            if step.detached:
                # There is no conversation to put it on, so what the step would bring in must not come.
                if step.method not in methods.MODEL_HOOKS:
                    ruling.cannot_evaluate(rule, ConditionFailed(DETACHED))
            elif step.lacks_label(label, watched=rule.watch):
                ruling.label(rule, label)


LABEL = _Label()
