"""`budget` limits dollars, tokens or calls.

The rule only says what the call asks of each account. The store takes it if it fits, and `conclude` then
words the outcome. Amounts are whole tokens, calls or billionths of a dollar, so that no rounding builds up.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

from yaml import MappingNode, Node

from acs_harness.protocol import methods
from acs_harness_guardian.conditions.expressions import ConditionFailed
from acs_harness_guardian.prices.pricing import NANO
from acs_harness_guardian.rules.action import Action, Reading, Settings
from acs_harness_guardian.rules.operations import FREE_OPERATIONS, NO_OUTPUT
from acs_harness_guardian.rules.rule import Rule
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.rules.step import DETACHED, Step
from acs_harness_guardian.state.effects import LARGEST_AMOUNT, Claim
from acs_harness_guardian.state.records import (
    DAY,
    HOUR,
    MINUTE,
    SESSION_SECONDS,
    Address,
    Hold,
    Kind,
    digest_key,
)
from acs_harness_guardian.syntax import values
from acs_harness_guardian.syntax.document import Mistake
from acs_harness_guardian.syntax.values import Fields, Reader

USUAL_OUTPUT_TOKENS = 4096
_UNITS = ("usd", "tokens", "calls")
# How long an account is kept after its last use.
_LIFE = {"minute": HOUR, "hour": DAY, "day": 2 * DAY, "week": 8 * DAY, "month": 33 * DAY, None: 400 * DAY}
_LENGTH = {"minute": MINUTE, "hour": HOUR, "day": DAY, "week": 7 * DAY}
# 5 January 1970 was a Monday.
_FIRST_MONDAY = 4 * DAY


@dataclass(frozen=True, slots=True)
class Budget:
    unit: str
    limit: int
    per: str
    every: str | None


class _Budget(Action[Budget]):
    key = "budget"
    hooks = (methods.MODEL_CALL_REQUEST, methods.TOOL_CALL_REQUEST)

    def read(self, node: Node, reading: Reading) -> Budget:
        if not isinstance(node, MappingNode):
            fix = "Write `budget: {usd: 5}`, `{tokens: 100000}` or `{calls: 25}`."
            raise Mistake("`budget` must be a mapping.", fix)
        readers: dict[str, Reader] = {
            "usd": lambda node, name: int(values.amount(node, name) * NANO),
            "tokens": values.whole,
            "calls": values.whole,
            "per": values.one_of(("session", "turn", "user", "tenant", "agent")),
            "every": values.one_of([every for every in _LIFE if every]),
        }
        fields = Fields(node, "`budget`", readers, reading.mistakes)
        units = [unit for unit in _UNITS if unit in fields.nodes]
        if fields.lacks(*_UNITS) or len(units) > 1:
            fix = "Give one, and use a rule for each."
            raise Mistake("`budget` takes either `usd`, `tokens` or `calls`.", fix)
        unit, read = units[0] if units else "calls", fields.values
        return Budget(unit, read.get(unit, 0), read.get("per", "session"), read.get("every"))

    def hooks_for(self, setting: Budget) -> tuple[str, ...]:
        return self.hooks if setting.unit == "calls" else (methods.MODEL_CALL_REQUEST,)

    def also_needs(self, hooks: Sequence[str]) -> Iterable[str]:
        """A budget settles on the result."""
        return [methods.MODEL_CALL_RESULT] if methods.MODEL_CALL_REQUEST in hooks else []

    def apply(self, holding: Settings[Budget], step: Step, ruling: Ruling) -> None:
        if step.method == methods.MODEL_CALL_REQUEST:
            operation = step.value_of("operation")
            # A call to a gateway is charged there, where its true model is known.
            if operation in FREE_OPERATIONS or step.stored_answer or ruling.goes_to_gateway(step):
                return
            if operation not in NO_OUTPUT:
                capped = None if step.harness_watches else ruling.overrides.get("max_tokens")
                ruling.output_limit = capped or step.max_tokens or USUAL_OUTPUT_TOKENS
        for rule, budget in holding:
            try:
                if claim := _claim(rule, budget, step, ruling):
                    ruling.claims.append((rule, claim))
            except ConditionFailed as failure:
                ruling.cannot_evaluate(rule, failure)


BUDGET = _Budget()


def conclude(ruling: Ruling, left: Sequence[int]) -> None:
    """`left` is what each of the ruling's claims found in its account."""
    for (rule, claim), amount in zip(ruling.claims, left, strict=True):
        afforded = claim.affords(ruling.output_limit, amount)
        if afforded is None:
            ruling.add(rule, "deny", _exhausted(rule, rule.actions[BUDGET.key], amount))
        elif afforded < ruling.output_limit:
            ruling.lower(rule, "max_tokens", afforded)


def in_nanodollars(usd: Decimal) -> int:
    return min(math.ceil(usd * NANO), LARGEST_AMOUNT)


def account_name(rule_id: str, budget: Budget) -> str:
    return f"{rule_id}:{budget.unit}:{budget.every or 'ever'}"


def account_address(rule_id: str, budget: Budget, owner: dict[str, str]) -> Address:
    """For a budget per user, tenant or agent. `owner` is as `owner_of` gives it."""
    return Address(Kind.BUDGET, digest_key(account_name(rule_id, budget), *owner.values()))


def owner_of(
    per: str, *, agent: str = "", tenant: str = "", user: str = "", tenant_bound: bool = False
) -> dict[str, str]:
    if per == "user":
        # Two tenants may each have an "alice". Calls with no user share one account, unless their key
        # is bound to tenants.
        return {"per": per, "tenant": tenant if user or tenant_bound else "", "user": user}
    return {"per": per, per: tenant if per == "tenant" else agent}


def turn_address(family_id: str, turn_id: str) -> Address:
    return Address(Kind.TURN, digest_key(family_id, turn_id))


def period_start(every: str | None, now: float) -> int:
    second = int(now)
    if every == "month":
        return int(datetime.fromtimestamp(second - second % DAY, UTC).replace(day=1).timestamp())
    return second - (second - _FIRST_MONDAY) % _LENGTH[every] if every else 0


def _claim(rule: Rule, budget: Budget, step: Step, ruling: Ruling) -> Claim | None:
    if step.detached and budget.per != "agent":
        raise ConditionFailed(DETACHED)
    if budget.unit == "calls":
        fixed, rate = 1, 0.0
    elif budget.unit == "tokens":
        fixed, rate = step.value_of("estimated_input_tokens"), 1.0
    else:
        tokens = step.value_of("estimated_input_tokens")
        model, provider, server = ruling.sent_to(step)
        rates = step.prices.rates(
            model, provider, tokens, address=server[0] if server else "", tier=step.tier
        )
        if rates is None:
            ruling.add(rule, "deny", _unpriced(rule, model), notify=False)
            return None
        fixed = in_nanodollars(rates.cost({"input_tokens": tokens}))
        rate = float(rates.output * NANO / 10**6)
    address, life, owner = _account(rule, budget, step)
    hold = Hold(
        kind=address.kind.value,
        key=address.key,
        life=life,
        name=account_name(rule.id, budget),
        unit=budget.unit,
        period=period_start(budget.every, step.now),
        amount=0,
    )
    return Claim(hold, budget.limit, fixed, rate, not (rule.watch or step.harness_watches), owner)


def _account(rule: Rule, budget: Budget, step: Step) -> tuple[Address, int, dict[str, str] | None]:
    """Where it lies, how long it is kept, and whose it is."""
    if budget.per == "session":
        return Address(Kind.FAMILY, step.family_id), SESSION_SECONDS, None
    if budget.per == "turn":
        return turn_address(step.family_id, step.turn_id), DAY, None
    agent, tenant, user = map(step.value_of, ("agent", "tenant", "user.id"))
    owner = owner_of(budget.per, agent=agent, tenant=tenant, user=user, tenant_bound=step.tenant_bound)
    return account_address(rule.id, budget, owner), _LIFE[budget.every], owner


def _unpriced(rule: Rule, model: str) -> str:
    if not model:
        return (
            f"Budget `{rule.id}` has no price for a call that names no model. "
            'Name one in the call, or exempt such calls with `when: model.name != ""`.'
        )
    return (
        f"Budget `{rule.id}` has no price for this model. Under `models` in the policy, add "
        f"`{model[:200]}: {{input: PRICE, output: PRICE}}` in USD per million tokens."
    )


def _exhausted(rule: Rule, budget: Budget, left: int) -> str:
    whose = f"for this {budget.per}" + (f" this {budget.every}" if budget.every else "")
    if budget.unit == "calls":
        return f"Budget `{rule.id}` has no calls left {whose}: the limit is {budget.limit:,}."
    amount = f"${left / NANO:,.4f}" if budget.unit == "usd" else f"{left:,} tokens"
    return f"Budget `{rule.id}` has {amount} left {whose}: too little for the call."
