"""Every kind of rule."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from acs_harness.protocol import methods
from acs_harness.text.matchers import Matcher
from acs_harness_guardian.conditions.expressions import Condition
from acs_harness_guardian.conditions.variables import TEXT
from acs_harness_guardian.rules.action import Action
from acs_harness_guardian.rules.ask import ASK
from acs_harness_guardian.rules.budget import BUDGET
from acs_harness_guardian.rules.ceilings import MAX_TOKENS, TEMPERATURE
from acs_harness_guardian.rules.deny import DENY
from acs_harness_guardian.rules.label import LABEL
from acs_harness_guardian.rules.mask import MASK
from acs_harness_guardian.rules.notice import NOTICE
from acs_harness_guardian.rules.redact import REDACT
from acs_harness_guardian.rules.reroute import REROUTE
from acs_harness_guardian.rules.rule import Rule, Stage

# They are applied in this order.
_IN_ORDER: tuple[Action[Any], ...] = (
    LABEL,
    REROUTE,
    DENY,
    ASK,
    NOTICE,
    MAX_TOKENS,
    TEMPERATURE,
    REDACT,
    MASK,
    BUDGET,
)
ACTIONS = {action.key: action for action in _IN_ORDER}


def make_rule(
    rule_id: str,
    hooks: tuple[str, ...],
    when: Condition | None,
    settings: Mapping[str, Any],
    *,
    watch: bool,
    detects: tuple[Matcher, ...] = (),
) -> Rule:
    actions = [ACTIONS[key] for key in settings]
    reads = when.reads if when else ()
    needed = {*hooks, *(method for action in actions for method in action.also_needs(hooks))}
    # A result's variables come from its request.
    if methods.MODEL_CALL_RESULT in hooks:
        needed.add(methods.MODEL_CALL_REQUEST)
    if methods.TOOL_CALL_RESULT in hooks and "tool.args" in reads:
        needed.add(methods.TOOL_CALL_REQUEST)
    acts_on_text = any(action.needs_text for action in actions)
    return Rule(
        rule_id,
        hooks,
        when,
        settings,
        watch,
        detects,
        stage=min((action.stage for action in actions), default=Stage.OTHERS),
        acts_on_text=acts_on_text,
        matchers=tuple(each for action in actions for each in action.matchers(settings[action.key])),
        needs_text=acts_on_text or not TEXT.isdisjoint(reads),
        needed_methods=frozenset(needed),
        stops_answers=any(action.stops_answers for action in actions) and not watch,
    )
