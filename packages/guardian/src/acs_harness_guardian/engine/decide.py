"""Rules in, a ruling out. Nothing here reads a store, a clock or the network, so replays can run it too."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any

from acs_harness.protocol import methods
from acs_harness_guardian.conditions.expressions import ConditionFailed, NotGiven, for_cel
from acs_harness_guardian.conditions.variables import CALLER, DESTINATION
from acs_harness_guardian.policy.model import Policy
from acs_harness_guardian.rules.hooks import CLOSING_METHODS
from acs_harness_guardian.rules.operations import UPLOAD
from acs_harness_guardian.rules.registry import ACTIONS
from acs_harness_guardian.rules.rule import Rule, Stage
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.rules.step import DETACHED, Step

_NO_ROUTE_ADDRESS = "the harness does not say where its routes are; upgrade acs-harness"


def decide(policy: Policy, step: Step) -> Ruling:
    """Budgets leave only their `claims`. `budget.conclude` finishes them from what the accounts had."""
    ruling = Ruling()
    if not (policy.rules_at[step.method] or step.tools_in_history) or is_exempt(policy, step):
        return ruling
    if step.tools_in_history and not step.detached:
        _label_from_history(policy, step, ruling)
    holding: list[Rule] = []
    for stage, waiting in policy.stages_at[step.method].items():
        if not (waiting or holding):
            continue
        # A label can make another label's rule hold, so that stage goes round until no further rule does.
        while True:
            outcomes = [(rule, _outcome(policy, rule, step, ruling)) for rule in waiting]
            holding += (new := [rule for rule, outcome in outcomes if outcome is True])
            _apply(stage, new if stage is Stage.LABELS else holding, step, ruling)
            if stage is not Stage.LABELS or not new:
                break
            waiting = [rule for rule in waiting if rule not in new]
        if step.method not in CLOSING_METHODS:
            for rule, outcome in outcomes:
                if isinstance(outcome, ConditionFailed):
                    ruling.cannot_evaluate(rule, outcome)
    ruling.found = step.found()
    ruling.held = [rule.id for rule in holding]
    return ruling


def is_exempt(policy: Policy, step: Step) -> bool:
    """Version 1 lets uploads pass."""
    if policy.version > 1 or step.method not in methods.MODEL_HOOKS:
        return False
    try:
        return bool(step.value_of("operation") == UPLOAD)
    except ConditionFailed:
        return False


def may_hold(rule: Rule, step: Step, unknown: Collection[str]) -> bool:
    """False only if the rule surely does nothing to the step, whatever the unknown variables hold."""
    if rule.when is None or (step.detached and rule.when.reads_session_or_caller):
        return True
    return rule.when.outcome(step.value_of, unknown) is not False


def may_hold_later(rule: Rule, step: Step, known: Mapping[str, Any] | None = None) -> bool:
    """The same for another step of this turn, of which only the caller and `known` are certain."""
    if rule.when is None or (step.detached and rule.when.reads_session_or_caller):
        return True
    certain = for_cel(known) if known else {}
    for name in CALLER.intersection(rule.when.reads):
        certain[name] = step.value_of(name)
    return rule.when.outcome(certain.__getitem__, set(rule.when.reads).difference(certain)) is not False


def _apply(stage: Stage, holding: Iterable[Rule], step: Step, ruling: Ruling) -> None:
    keys = {key for rule in holding for key in rule.actions}
    for key, action in ACTIONS.items() if keys else ():
        if key in keys and action.stage is stage:
            action.apply(action.among(holding), step, ruling)


def _outcome(policy: Policy, rule: Rule, step: Step, ruling: Ruling) -> bool | ConditionFailed:
    try:
        if rule.when:
            if step.detached and rule.when.reads_session_or_caller:
                raise ConditionFailed(DETACHED)
            if not rule.when.holds(_view(policy, rule, step, ruling)):
                return False
        if rule.acts_on_text:
            step.search().require(rule.matchers)
    except ConditionFailed as failure:
        return failure.with_traceback(None)
    return True


def _view(policy: Policy, rule: Rule, step: Step, ruling: Ruling) -> Callable[[str], Any]:
    """The variables as the earlier stages have left them. A watched rule also sees what watched rules did."""
    changed: dict[str, Any] = {}
    if rule.reads("session.labels"):
        watched = [*step.watched_labels, *ruling.watched_labels.values()] if rule.watch else []
        changed["session.labels"] = for_cel(sorted({*step.labels, *ruling.labels.values(), *watched}))
    destination = ruling.watched_destination if rule.watch else ruling.destination
    if destination and policy.version > 1:
        changed |= dict.fromkeys(DESTINATION) | for_cel(destination.variables())
    return partial(_changed_value, changed, rule, step) if changed or rule.detects else step.value_of


def _changed_value(changed: Mapping[str, Any], rule: Rule, step: Step, variable: str) -> Any:
    if variable == "detected":
        return step.detected(rule.detects)
    if variable not in changed:
        return step.value_of(variable)
    if changed[variable] is None:
        raise NotGiven(_NO_ROUTE_ADDRESS)
    return changed[variable]


def _label_from_history(policy: Policy, step: Step, ruling: Ruling) -> None:
    """A history can bring a tool's result where no tool hook fired."""
    for rule, label in policy.tool_labels:
        if step.lacks_label(label, watched=rule.watch) and any(
            may_hold_later(rule, step, {"tool.name": name}) for name in step.tools_in_history
        ):
            ruling.label(rule, label)
            ruling.earned.add(rule.id)
