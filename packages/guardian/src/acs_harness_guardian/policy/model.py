"""A policy after it has been read and checked."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from acs_harness.protocol import methods
from acs_harness_guardian.prices.pricing import PriceList
from acs_harness_guardian.rules.ask import ASK, Kept
from acs_harness_guardian.rules.budget import BUDGET
from acs_harness_guardian.rules.hooks import STEP_METHODS
from acs_harness_guardian.rules.label import LABEL
from acs_harness_guardian.rules.registry import ACTIONS
from acs_harness_guardian.rules.rule import Rule, Stage
from acs_harness_guardian.text.outside import Service


class Policy:
    """The rules, sorted in the ways that save each step from looking through them all."""

    def __init__(
        self,
        name: str,
        digest: str,
        rules: Iterable[Rule],
        prices: PriceList,
        *,
        version: int = 1,
        warnings: Iterable[str] = (),
        services: Mapping[str, Service] | None = None,
    ) -> None:
        self.version = version
        self.name = name
        self.digest = digest
        self.rules = tuple(rules)
        self.prices = prices
        # Each is `file:line: warning: what is doubtful, and the fix`.
        self.warnings = tuple(warnings)
        self.rules_at = {
            method: tuple(rule for rule in self.rules if method in rule.hooks) for method in STEP_METHODS
        }
        self.stages_at = {method: _by_stage(rules) for method, rules in self.rules_at.items()}
        self.budgets = BUDGET.among(self.rules)
        self.has_turn_budgets = any(budget.per == "turn" for _, budget in self.budgets)
        self.hooks_with_budgets = {hook for rule, _ in self.budgets for hook in rule.hooks}
        self.hooks_with_text_rules = {hook for rule in self.rules if rule.needs_text for hook in rule.hooks}
        # The outside detectors by kind, the hooks at which one may be asked, and for how many seconds.
        self.services = services or {}
        self.hooks_with_services = {
            hook
            for rule in self.rules
            if any(matcher.kind in self.services for matcher in rule.detects + rule.matchers)
            for hook in rule.hooks
        }
        self.longest_wait = max((service.timeout for service in self.services.values()), default=0)
        self.rules_with_secret = [
            rule for rule in self.rules if any(ACTIONS[key].needs_secret for key in rule.actions)
        ]
        self.tool_labels = [
            (rule, label)
            for rule, label in LABEL.among(self.rules)
            if not set(rule.hooks).isdisjoint(methods.TOOL_HOOKS)
        ]
        self.rules_that_wait = [
            rule.id for rule, ask in ASK.among(self.rules) if isinstance(ask, Kept) and not rule.watch
        ]
        self.reads_session_tools = any(rule.reads("session.tools") for rule in self.rules)
        self.keeps_tool_arguments = any(
            rule.reads("tool.args") for rule in self.rules_at[methods.TOOL_CALL_RESULT]
        )


def _by_stage(rules: tuple[Rule, ...]) -> dict[Stage, list[Rule]]:
    return {stage: [rule for rule in rules if rule.stage is stage] for stage in Stage}
