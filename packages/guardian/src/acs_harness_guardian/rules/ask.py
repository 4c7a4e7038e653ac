"""`ask` pauses the step until a person answers.

`ask: QUESTION` is for the application's approver, and engine/approvals.py binds its answer to the step.
`ask: {question, wait}` is kept by the Guardian, in engine/questions.py.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from yaml import MappingNode, Node

from acs_harness.protocol import methods
from acs_harness_guardian.rules.action import Action, Reading, Settings
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.rules.step import Step
from acs_harness_guardian.state.records import DAY, HOUR, LONGEST_WAIT_SECONDS, MINUTE
from acs_harness_guardian.syntax import values
from acs_harness_guardian.syntax.document import Mistake

_UNITS = {"s": 1, "m": MINUTE, "h": HOUR, "d": DAY}


class Kept(NamedTuple):
    question: str
    seconds: int


class _Ask(Action[str | Kept]):
    key = "ask"
    hooks = (methods.TOOL_CALL_REQUEST, methods.MODEL_CALL_REQUEST)

    def read(self, node: Node, reading: Reading) -> str | Kept:
        if not isinstance(node, MappingNode):
            return values.sentence(node, self.key)
        readers: dict[str, values.Reader] = {"question": values.sentence, "wait": _seconds}
        fields = values.Fields(node, "`ask`", readers, reading.mistakes)
        if missing := [name for name in readers if fields.lacks(name)]:
            raise Mistake(f"`ask` has no `{missing[0]}`.", "Write `ask: {question: 'Send it?', wait: 48h}`.")
        return Kept(fields.values.get("question", ""), fields.values.get("wait", 0))

    def hooks_for(self, setting: str | Kept) -> tuple[str, ...]:
        """No framework can pause a run at a model call."""
        return (methods.TOOL_CALL_REQUEST,) if isinstance(setting, Kept) else self.hooks

    def apply(self, holding: Settings[str | Kept], step: Step, ruling: Ruling) -> None:
        for rule, setting in holding:
            ruling.add(rule, "ask", setting.question if isinstance(setting, Kept) else setting)
            if isinstance(setting, Kept) and not rule.watch:
                ruling.waits[rule.id] = setting.seconds


def _seconds(node: Node, name: str) -> int:
    value = values.text(node, name)
    match = re.fullmatch(r"([0-9]{1,9}) ?([smhd])", value)
    if match and 0 < (seconds := int(match[1]) * _UNITS[match[2]]) <= LONGEST_WAIT_SECONDS:
        return seconds
    raise Mistake(
        f"`{name}` must be a time of up to 30 days, not `{value}`.",
        "Write a whole number with s, m, h or d, such as `30m`, `48h` or `7d`.",
    )


ASK = _Ask()
