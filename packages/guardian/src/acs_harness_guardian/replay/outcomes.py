"""Decides a step of which some things are not known."""

from __future__ import annotations

from collections.abc import Callable, Collection
from itertools import chain, combinations
from typing import NamedTuple

from acs_harness_guardian.engine.decide import decide
from acs_harness_guardian.policy import Policy
from acs_harness_guardian.rules.label import LABEL
from acs_harness_guardian.rules.notice import NOTICE
from acs_harness_guardian.rules.registry import ACTIONS
from acs_harness_guardian.rules.reroute import REROUTE
from acs_harness_guardian.rules.rule import Rule
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.rules.step import Step

# Each label that may or may not be there doubles the work.
_MOST_POSSIBLE_LABELS = 4


class Attempt(NamedTuple):
    step: Step
    # As if no rule that lacks a variable had held.
    ruling: Ruling
    # The rules that may have changed the outcome. With any, the step is undecided.
    open_rules: set[str]
    possible_labels: set[str]


def only_changes_text(rule: Rule) -> bool:
    return rule.acts_on_text and all(ACTIONS[key].needs_text or key == NOTICE.key for key in rule.actions)


def attempt(
    policy: Policy, step_with: Callable[[list[str]], Step], sure: set[str], possible: set[str]
) -> Attempt:
    """`step_with` makes the step for some labels. It is tried with each choice of the possible ones."""
    first = _attempt(policy, step_with(sorted(sure)))
    doubtful = sorted((possible | first.possible_labels) - sure)
    readers = [rule for rule in policy.rules_at[first.step.method] if rule.reads("session.labels")]
    if not (doubtful and readers):
        return first
    if len(doubtful) > _MOST_POSSIBLE_LABELS:
        first.open_rules.update(rule.id for rule in readers if not rule.watch)
        first.possible_labels.update(label for _, label in LABEL.among(readers))
        return first
    for some in chain.from_iterable(combinations(doubtful, size + 1) for size in range(len(doubtful))):
        other = _attempt(policy, step_with(sorted(sure.union(some))))
        first.open_rules.update(other.open_rules)
        first.possible_labels.update(other.possible_labels, other.ruling.labels.values())
        if first.ruling.decision != "deny" or other.ruling.decision != "deny":
            first.open_rules.update(_deciding(first.ruling) ^ _deciding(other.ruling))
    return first


def _attempt(policy: Policy, step: Step) -> Attempt:
    ruling = decide(policy, step)
    if not ruling.not_given:
        return Attempt(step, ruling, set(), set())
    ruling.findings = [finding for finding in ruling.findings if finding[0] not in ruling.not_given]
    lacking = [
        rule for rule in policy.rules_at[step.method] if rule.id in ruling.not_given and not rule.watch
    ]
    labels = {label for _, label in LABEL.among(lacking)}
    # A deny stands whatever else holds, unless it is of a place that the call might have been moved from.
    if ruling.decision == "deny" and not REROUTE.among(lacking):
        return Attempt(step, ruling, set(), labels)
    return Attempt(step, ruling, {rule.id for rule in lacking if _can_decide(rule.actions)}, labels)


def _can_decide(actions: Collection[str]) -> bool:
    return any(key not in (LABEL.key, NOTICE.key) and not ACTIONS[key].needs_text for key in actions)


def _deciding(ruling: Ruling) -> set[str]:
    acted = {rule_id for rule_id, decision, _ in ruling.findings if decision != "allow"}
    return acted | {rule.id for rule, claim in ruling.claims if claim.enforced}
