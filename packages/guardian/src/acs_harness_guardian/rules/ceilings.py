"""`max_tokens` and `temperature` lower a call's settings, and never raise them."""

from __future__ import annotations

from yaml import Node

from acs_harness.protocol import methods
from acs_harness_guardian.rules.action import Action, Reading, Settings
from acs_harness_guardian.rules.operations import NO_OUTPUT
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.rules.step import Step
from acs_harness_guardian.syntax import values

# What providers use when a call sets none.
_USUAL_TEMPERATURE = 1.0


class _MaxTokens(Action[int]):
    key = "max_tokens"
    hooks = (methods.MODEL_CALL_REQUEST,)

    def read(self, node: Node, reading: Reading) -> int:
        return values.whole(node, self.key, least=1)

    def apply(self, holding: Settings[int], step: Step, ruling: Ruling) -> None:
        if step.value_of("operation") not in NO_OUTPUT:
            for rule, ceiling in holding:
                if not step.max_tokens or ceiling < step.max_tokens:
                    ruling.lower(rule, self.key, ceiling)


class _Temperature(Action[float]):
    key = "temperature"
    hooks = (methods.MODEL_CALL_REQUEST,)

    def read(self, node: Node, reading: Reading) -> float:
        return float(values.amount(node, self.key, most=2))

    def apply(self, holding: Settings[float], step: Step, ruling: Ruling) -> None:
        if step.value_of("operation") not in NO_OUTPUT:
            for rule, ceiling in holding:
                if ceiling < (_USUAL_TEMPERATURE if step.temperature is None else step.temperature):
                    ruling.lower(rule, self.key, ceiling)


MAX_TOKENS = _MaxTokens()
TEMPERATURE = _Temperature()
