"""The phase before `decide`, for work that is slow or waits. No lock is held, and no event loop runs it."""

from __future__ import annotations

from acs_harness_guardian.conditions.variables import DESTINATION, TEXT
from acs_harness_guardian.engine.decide import may_hold
from acs_harness_guardian.policy.model import Policy
from acs_harness_guardian.rules.rule import Rule
from acs_harness_guardian.rules.step import Step
from acs_harness_guardian.state.secrets import SharedSecret

# Labels and reroutes of the same step can still change these.
_UNSETTLED = TEXT | DESTINATION | {"session.labels"}
# Less text than this takes less time to search than handing the step to a thread would.
_QUICK_TEXT_BYTES = 32 * 1024


def detect(policy: Policy, step: Step, secret: SharedSecret) -> None:
    """Gives the step what the rules that may hold will ask of it."""
    if any(is_candidate(rule, step) for rule in policy.rules_with_secret):
        step.secret = secret.get()


def is_candidate(rule: Rule, step: Step) -> bool:
    return step.method in rule.hooks and may_hold(rule, step, _UNSETTLED)


def may_be_slow(policy: Policy, size: int, method: str | None) -> bool:
    """Whether the rules on a step of this many bytes may take long. None stands for any method."""
    reads_text = method in policy.hooks_with_text_rules if method else bool(policy.hooks_with_text_rules)
    return reads_text and size > _QUICK_TEXT_BYTES
