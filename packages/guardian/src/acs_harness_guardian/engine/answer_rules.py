"""Works out at a model request what the rules may do to its answer, so that streams rarely wait."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from acs_harness.protocol import methods, stream_filter
from acs_harness.protocol.stream_filter import AnswerRule, AnswerRules
from acs_harness.text.detectors import DETECTORS_VERSION
from acs_harness_guardian.conditions.expressions import for_cel
from acs_harness_guardian.conditions.variables import CALLER, TEXT, VARIABLES
from acs_harness_guardian.policy.model import Policy
from acs_harness_guardian.rules.deny import DENY
from acs_harness_guardian.rules.hooks import ANSWER_METHODS
from acs_harness_guardian.rules.redact import REDACT
from acs_harness_guardian.rules.rule import Rule, Stage
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.rules.step import Step

_OF_THE_ANSWER = TEXT | {name for name in VARIABLES if name.startswith(("usage.", "answer."))}


def stream_advice(
    policy: Policy, step: Step, ruling: Ruling, call: Mapping[str, Any], *, can_filter: bool
) -> dict[str, Any]:
    """The members of `policy_data` that tell a harness how to stream. `call` has the variables as sent."""
    rules = _answer_rules(policy, step, ruling, call)
    if not rules:
        return {"stream": "live"}
    return {stream_filter.MEMBER: AnswerRules(detectors=DETECTORS_VERSION, rules=rules)} if can_filter else {}


def effect_on_streams(rule: Rule) -> str | None:
    """Says in words what a rule does to the streams that it applies to. None if it does nothing to them."""
    if not rule.stops_answers or set(rule.hooks).isdisjoint(ANSWER_METHODS):
        return None
    if DENY.key in rule.actions:
        return "holds streams, as it may deny the answer"
    if any(map(rule.reads, _OF_THE_ANSWER)):
        return "holds streams, as its condition reads the answer"
    if rule.actions[REDACT.key].searches() is None:
        return "holds streams, as it uses an outside detector"
    return "holds no stream: it redacts the text as it flows"


def _answer_rules(policy: Policy, step: Step, ruling: Ruling, call: Mapping[str, Any]) -> list[AnswerRule]:
    rules = [rule for method in ANSWER_METHODS for rule in policy.rules_at[method]]
    if not any(rule.stops_answers for rule in rules):
        return []
    read = {name for rule in rules if rule.when for name in rule.when.reads}
    certain = {name: step.value_of(name) for name in read.intersection((*CALLER, "session.tools"))}
    certain["session.labels"] = for_cel(sorted({*step.labels, *ruling.labels.values()}))
    of_call = {name: for_cel(call[name]) for name in read.intersection(call)}
    found = []
    for method in ANSWER_METHODS:
        known = certain | of_call if method == methods.MODEL_CALL_RESULT else certain
        # A rule that may label the answer makes the labels depend on it, here and at the next hook.
        labelling = [rule for rule in policy.stages_at[method][Stage.LABELS] if not rule.watch]
        if labelling:
            settled = {name: value for name, value in known.items() if name != "session.labels"}
            if any(_holds(rule, settled, step) is not False for rule in labelling):
                certain.pop("session.labels", None)
                known = settled
        for rule in policy.rules_at[method]:
            if rule.stops_answers and (holds := _holds(rule, known, step)) is not False:
                found.append(_described(rule, method, surely=holds is True))
    return found


def _holds(rule: Rule, known: Mapping[str, Any], step: Step) -> bool | None:
    """None where it depends on the answer, or cannot be worked out."""
    if rule.when is None:
        return True
    if step.detached and rule.when.reads_session_or_caller:
        return None
    return rule.when.outcome(known.__getitem__, set(rule.when.reads).difference(known))


def _described(rule: Rule, method: str, *, surely: bool) -> AnswerRule:
    described = AnswerRule(id=rule.id, method=method)
    if DENY.key in rule.actions:
        described["denies"] = True
    if redact := rule.actions.get(REDACT.key):
        described["redacts"] = redact.searches() if surely else None
    return described
