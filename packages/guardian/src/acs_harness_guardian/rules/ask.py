"""`ask: QUESTION` pauses the step for an approver. engine/approvals.py binds the answer to the step."""

from __future__ import annotations

from yaml import Node

from acs_harness.protocol import methods
from acs_harness_guardian.rules.action import Action, Reading, Settings
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.rules.step import Step
from acs_harness_guardian.syntax import values


class _Ask(Action[str]):
    key = "ask"
    hooks = (methods.TOOL_CALL_REQUEST, methods.MODEL_CALL_REQUEST)

    def read(self, node: Node, reading: Reading) -> str:
        return values.sentence(node, self.key)

    def apply(self, holding: Settings[str], step: Step, ruling: Ruling) -> None:
        for rule, question in holding:
            ruling.add(rule, "ask", question)


ASK = _Ask()
