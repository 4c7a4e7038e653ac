"""Evaluates a policy's rules on one step. Each rule sees the step as it came."""

from __future__ import annotations

from acs_harness.protocol import methods
from acs_harness_guardian import rpc
from acs_harness_guardian.conditions.expressions import ConditionFailed
from acs_harness_guardian.policy.model import CLOSING_METHODS, Rule
from acs_harness_guardian.rules.operations import FREE_OPERATIONS, NO_OUTPUT
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.rules.step import Step
from acs_harness_guardian.text.redaction import Redactor

# What providers use when a call sets none.
_USUAL_TEMPERATURE = 1.0
_DETACHED = (
    "it needs the session or the caller, and the call is detached from its run; "
    "make the call inside the run, or in a guard.scope() of its own"
)


def apply_rules(step: Step, ruling: Ruling) -> list[Rule]:
    """Returns the budget rules that hold, which come last."""
    holding = [rule for rule in step.policy.rules_at[step.method] if _holds(rule, step, ruling)]
    if not holding:
        return holding
    for rule in holding:
        if rule.deny:
            ruling.add(rule, "deny", rule.deny)
        elif rule.ask:
            ruling.add(rule, "ask", rule.ask)
        elif rule.notice and not _may_change(rule):
            ruling.add(rule, "allow", "")
    if step.method == methods.MODEL_CALL_REQUEST:
        _reroute(holding, step, ruling)
        if step.value_of("operation") not in NO_OUTPUT:
            _cap(holding, step, ruling)
    _redact(holding, step, ruling)
    return [rule for rule in holding if rule.budget and not _is_free(step)]


def _is_free(step: Step) -> bool:
    return step.value_of("operation") in FREE_OPERATIONS or bool(step.value_of("stored_answer"))


def _may_change(rule: Rule) -> bool:
    """Such a rule gives its notice only when it does change or stop something."""
    return bool(rule.reroute or rule.max_tokens or rule.redact or rule.budget) or rule.temperature is not None


def _holds(rule: Rule, step: Step, ruling: Ruling) -> bool:
    try:
        if rule.when:
            if step.detached and rule.when.reads_session_or_caller:
                raise ConditionFailed(_DETACHED)
            if not rule.when.holds(step.value_of):
                return False
        if rule.redact:
            step.passages()
        if step.detached and rule.budget and rule.budget.per != "agent":
            raise ConditionFailed(_DETACHED)
    except ConditionFailed as failure:
        if step.method not in CLOSING_METHODS:
            ruling.add(rule, "deny", f"Rule `{rule.id}` cannot be evaluated: {failure}.", notify=False)
        return False
    return True


def _reroute(holding: list[Rule], step: Step, ruling: Ruling) -> None:
    moves = [(rule, rule.reroute) for rule in holding if rule.reroute]
    enforced = {move for rule, move in moves if not rule.watch}
    routes = step.session["routes"]
    for rule, move in moves:
        if enforced - {move}:
            ruling.add(rule, "deny", "Two rules send the call to different places.", notify=False)
        elif step.value_of("model.provider") == move.route and move.model in (
            None,
            step.value_of("model.name"),
        ):
            continue
        elif routes is not None and move.route not in routes:
            reason = f"Rule `{rule.id}` needs the route `{move.route}`. Add it to the harness's `routes`."
            ruling.add(rule, "deny", reason, notify=False)
            if not rule.watch:
                ruling.codes.append("modify_unsupported")
        else:
            ruling.add(rule, "modify", f"The call goes to the route `{move.route}`.")
            if not rule.watch:
                ruling.overrides["model"] = {"provider": move.route} | (
                    {"name": move.model} if move.model else {}
                )


def _cap(holding: list[Rule], step: Step, ruling: Ruling) -> None:
    max_tokens = rpc.count(step.payload, "max_tokens")
    temperature = rpc.number(step.payload, "temperature")
    if temperature is None:
        temperature = _USUAL_TEMPERATURE
    for rule in holding:
        if rule.max_tokens and (not max_tokens or rule.max_tokens < max_tokens):
            lower(ruling, rule, "max_tokens", rule.max_tokens)
        if rule.temperature is not None and rule.temperature < temperature:
            lower(ruling, rule, "temperature", rule.temperature)


def lower(ruling: Ruling, rule: Rule, parameter: str, ceiling: float) -> None:
    ruling.add(rule, "modify", f"Rule `{rule.id}` caps {parameter} at {ceiling}.")
    if not rule.watch:
        ruling.overrides[parameter] = min(ceiling, ruling.overrides.get(parameter, ceiling))


def _redact(holding: list[Rule], step: Step, ruling: Ruling) -> None:
    for watch in (False, True):
        rules = [rule for rule in holding if rule.redact and rule.watch is watch]
        if not rules:
            continue
        redactor = Redactor(rules, step.passages())
        if not watch:
            ruling.redactions = redactor.redactions
        for rule in rules:
            if rule.id in redactor.stuck:
                reason = f"Rule `{rule.id}` matches a key in a tool's arguments, which cannot be redacted."
                ruling.add(rule, "deny", reason, notify=False)
            elif rule.id in redactor.matched and redactor.redactions:
                ruling.add(rule, "modify", f"Rule `{rule.id}` redacts text.")
