"""Counts how the new policy's verdicts differ from the recorded ones."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from acs_harness_guardian.report.summary import OTHERS, UNKNOWN, Tally

CHANGES = ("newly_blocked", "newly_allowed", "newly_asked", "changed", "undecided")
UNCHANGED = "unchanged"
MOST_EXAMPLES = 100
_STRENGTH = {"allow": 0, "ask": 1, "deny": 2}


class Treatment(NamedTuple):
    """`decision` is allow, ask or deny. A modify is an allow with `edits`."""

    decision: str = "allow"
    rules: Collection[str] = ()
    # Where the call goes, and which of its settings are lowered.
    edits: Collection[str] = frozenset()

    def then(self, later: Treatment) -> Treatment:
        if later.decision == self.decision:
            return Treatment(self.decision, {*self.rules, *later.rules}, {*self.edits, *later.edits})
        return later if _STRENGTH[later.decision] > _STRENGTH[self.decision] else self


@dataclass(slots=True)
class Comparison:
    """One call with its result, or one other step."""

    hook: str
    agent: str
    request_id: str
    before: Treatment
    after: Treatment
    open_rules: set[str] = field(default_factory=set)

    def change(self) -> tuple[str, Collection[str]]:
        """What differs, and the rules that it is due to."""
        before, after = self.before, self.after
        if self.open_rules:
            return "undecided", self.open_rules
        if before.decision != after.decision:
            if after.decision == "allow":
                return "newly_allowed", before.rules
            return "newly_blocked" if after.decision == "deny" else "newly_asked", after.rules
        if after.decision == "allow" and before.edits != after.edits:
            return "changed", {*after.rules} - {*before.rules} or after.rules or before.rules
        return UNCHANGED, ()


class Changes:
    def __init__(self) -> None:
        self.calls: Counter[str] = Counter()
        self.other_steps: Counter[str] = Counter()
        self.by_hook, self.by_rule, self.by_agent = Tally(OTHERS), Tally(OTHERS), Tally(OTHERS)
        self.examples: list[dict[str, Any]] = []

    def add(self, comparison: Comparison, *, is_call: bool) -> None:
        change, rules = comparison.change()
        (self.calls if is_call else self.other_steps)[change] += 1
        if change == UNCHANGED:
            return
        self.by_hook.count(comparison.hook, change)
        self.by_agent.count(comparison.agent or UNKNOWN, change)
        for rule in sorted(rules) or [UNKNOWN]:
            self.by_rule.count(rule, change)
        if change != "undecided" and len(self.examples) < MOST_EXAMPLES:
            self.examples.append(
                {"request_id": comparison.request_id, "change": change, "rules": sorted(rules)}
            )

    def tallies(self) -> dict[str, Tally[str]]:
        return {"rule": self.by_rule, "agent": self.by_agent, "hook": self.by_hook}

    def to_json(self) -> dict[str, Any]:
        def counts(row: Counter[str]) -> dict[str, int]:
            return {name: row[name] for name in CHANGES}

        return {
            "calls": self.calls.total(),
            **counts(self.calls),
            UNCHANGED: self.calls[UNCHANGED],
            "other_steps": {"steps": self.other_steps.total(), **counts(self.other_steps)},
            **{
                f"by_{grouping}": [{"name": name} | counts(row) for name, row in tally.ranked()]
                for grouping, tally in self.tallies().items()
            },
            "examples": self.examples,
        }
