"""A policy after it has been read and checked."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from acs_harness.protocol import methods
from acs_harness_guardian.conditions.expressions import Condition
from acs_harness_guardian.prices.pricing import PriceList

STEP_METHODS = tuple(method for method in methods.HOOK_SETS["all"] if method != methods.PING)
CLOSING_METHODS = (methods.TURN_END, methods.SUBAGENT_STOP, methods.SESSION_END)


def hook_name(method: str) -> str:
    return method.removeprefix("steps/")


@dataclass(frozen=True, slots=True)
class Reroute:
    route: str
    model: str | None


@dataclass(frozen=True, slots=True)
class Redact:
    # An RE2 pattern over UTF-8 bytes.
    pattern: Any
    replacement: str


@dataclass(frozen=True, slots=True)
class Budget:
    unit: str
    # In tokens, or in billionths of a dollar.
    limit: int
    per: str
    every: str | None


@dataclass(frozen=True)
class Rule:
    id: str
    hooks: tuple[str, ...] = (methods.MODEL_CALL_REQUEST,)
    when: Condition | None = None
    deny: str | None = None
    ask: str | None = None
    reroute: Reroute | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    redact: Redact | None = None
    budget: Budget | None = None
    notice: str | None = None
    watch: bool = False

    def reads(self, variable: str) -> bool:
        return self.when is not None and variable in self.when.reads

    @cached_property
    def needs_content(self) -> bool:
        on_model_hook = any(hook in methods.MODEL_HOOKS for hook in self.hooks)
        return on_model_hook and (self.redact is not None or self.reads("text"))

    @cached_property
    def needed_methods(self) -> frozenset[str]:
        """A budget settles on the result, and a result's variables come from its request."""
        needed = set(self.hooks)
        if self.budget or methods.MODEL_CALL_RESULT in needed:
            needed.update(methods.MODEL_HOOKS)
        if methods.TOOL_CALL_RESULT in needed and self.reads("tool.args"):
            needed.add(methods.TOOL_CALL_REQUEST)
        return frozenset(needed)


class Policy:
    def __init__(
        self, name: str, digest: str, rules: Iterable[Rule], prices: PriceList, *, version: int = 1
    ) -> None:
        self.version = version
        self.name = name
        self.digest = digest
        self.rules = tuple(rules)
        self.prices = prices
        self.rules_at = {
            method: tuple(rule for rule in self.rules if method in rule.hooks) for method in STEP_METHODS
        }
        on_answers = self.rules_at[methods.MODEL_CALL_RESULT] + self.rules_at[methods.AGENT_RESPONSE]
        self.judges_answers = any((rule.deny or rule.redact) and not rule.watch for rule in on_answers)
        self.keeps_tool_arguments = any(
            rule.reads("tool.args") for rule in self.rules_at[methods.TOOL_CALL_RESULT]
        )
