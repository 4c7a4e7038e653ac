"""Tells a harness across a network which steps no rule can act on, so that it need not wait for them."""

from __future__ import annotations

from acs_harness.protocol import batches
from acs_harness.protocol.envelope import Json
from acs_harness_guardian.engine.decide import may_hold_later
from acs_harness_guardian.engine.received import ReceivedStep
from acs_harness_guardian.policy.model import Policy
from acs_harness_guardian.rules.hooks import STEP_METHODS


def queueing_advice(policy: Policy, step: ReceivedStep) -> Json:
    """The list holds for this step's caller, under this policy."""
    if not step.session.get("may_queue"):
        return {}
    waiting = set(batches.ALWAYS_WAIT)
    for rule in policy.rules:
        if not (rule.watch or waiting.issuperset(rule.hooks)) and may_hold_later(rule, step):
            waiting.update(rule.hooks)
    return {batches.MEMBER: [method for method in STEP_METHODS if method not in waiting]}
