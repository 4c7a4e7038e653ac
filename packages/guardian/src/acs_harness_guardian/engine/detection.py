"""The phase before `decide`, for work that is slow or waits. No lock is held, and no event loop runs it."""

from __future__ import annotations

from acs_harness_guardian.conditions.expressions import ConditionFailed
from acs_harness_guardian.conditions.variables import DESTINATION, TEXT
from acs_harness_guardian.engine.decide import is_exempt, may_hold
from acs_harness_guardian.policy.model import Policy
from acs_harness_guardian.rules.reroute import REROUTE
from acs_harness_guardian.rules.rule import Rule, Stage
from acs_harness_guardian.rules.step import Step
from acs_harness_guardian.state.secrets import SharedSecret
from acs_harness_guardian.text.outside import DetectorFailed, Inquiry

# Less text than this takes less time to search than handing the step to a thread would.
_QUICK_TEXT_BYTES = 32 * 1024


def detect(policy: Policy, step: Step, secret: SharedSecret) -> None:
    """Gives the step what the rules that may hold will ask of it."""
    if policy.rules_with_secret and any(step.method in rule.hooks for rule in policy.rules_with_secret):
        step.secret = secret.get()
    ask_outside_detectors(policy, step)


def ask_outside_detectors(policy: Policy, step: Step) -> None:
    """One that fails is noted in the step's search, and fails each rule that then needs it."""
    if step.method not in policy.hooks_with_services or is_exempt(policy, step):
        return
    kinds = {matcher.kind for rule in _candidates(policy, step) for matcher in rule.detects + rule.matchers}
    if not (services := {kind: service for kind, service in policy.services.items() if kind in kinds}):
        return
    try:
        search = step.search()
    except ConditionFailed:
        # The rules will meet the same failure, and say that the step has no text.
        return
    texts = [passage.text for passage in search.passages]
    inquiries = {service: Inquiry(service, texts) for service in set(services.values())}
    for kind, service in sorted(services.items(), key=lambda entry: entry[1].timeout):
        try:
            search.answers[kind] = inquiries[service].spans()
        except DetectorFailed as failure:
            search.failures[kind] = str(failure)


def _candidates(policy: Policy, step: Step) -> list[Rule]:
    """The rules that may hold, whatever the step's text is and whatever its labels and reroutes do."""
    stages = policy.stages_at[step.method]
    unsettled = TEXT
    may_label = any(may_hold(rule, step, TEXT | {"session.labels"}) for rule in stages[Stage.LABELS])
    if may_label or (step.tools_in_history and policy.tool_labels):
        unsettled |= {"session.labels"}
    candidates = [
        rule for rule in stages[Stage.LABELS] + stages[Stage.REROUTES] if may_hold(rule, step, unsettled)
    ]
    if REROUTE.among(candidates):
        unsettled |= DESTINATION
    return candidates + [rule for rule in stages[Stage.OTHERS] if may_hold(rule, step, unsettled)]


def may_be_slow(policy: Policy, size: int, method: str | None) -> bool:
    """Whether the rules on a step of this many bytes may take long. None stands for any method."""
    hooks = policy.hooks_with_text_rules if size > _QUICK_TEXT_BYTES else policy.hooks_with_services
    return method in hooks if method else bool(hooks)
