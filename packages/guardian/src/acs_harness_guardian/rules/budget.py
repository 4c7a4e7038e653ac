"""Reserves a call's cost against budgets, and settles it when the result comes.

Amounts are whole tokens or billionths of a dollar, so that no rounding builds up. All of it runs inside the
step's transaction, which is what makes checking and reserving one atomic act.
"""

from __future__ import annotations

import hashlib
import math
import time
from dataclasses import dataclass
from datetime import UTC, datetime

import orjson

from acs_harness_guardian import rpc
from acs_harness_guardian.engine.sessions import SESSION_SECONDS
from acs_harness_guardian.policy.model import Budget, Rule
from acs_harness_guardian.prices.pricing import NANO, USAGE_FIELDS, Rates
from acs_harness_guardian.rpc import Json
from acs_harness_guardian.rules.evaluation import lower
from acs_harness_guardian.rules.operations import NO_OUTPUT
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.rules.step import Step
from acs_harness_guardian.state.records import DAY, HOUR, Kind, Record, Records

USUAL_OUTPUT_TOKENS = 4096
# How long an account is kept after its last use.
_LIFE = {"hour": DAY, "day": 2 * DAY, "month": 33 * DAY, None: 400 * DAY}
_LARGEST_AMOUNT = 2**62


@dataclass(slots=True)
class _Claim:
    rule: Rule
    budget: Budget
    # None for a budget in tokens.
    rates: Rates | None
    # Where the account lies, which is all that settling needs to know.
    hold: Record
    left: int


class Reservation:
    """`call` describes the call as it will really be made, and `max_tokens` is its output limit, if any."""

    def __init__(self, step: Step, ruling: Ruling, rules: list[Rule], call: Record, max_tokens: int | None):
        self._step = step
        self._ruling = ruling
        self._call = call
        self._input: int = call["estimated_input_tokens"]
        self._output = 0 if call["operation"] in NO_OUTPUT else max_tokens or USUAL_OUTPUT_TOKENS
        self._claims = [claim for rule in rules if rule.budget and (claim := self._claim(rule, rule.budget))]
        allowed = [self._judge(claim) for claim in self._claims]
        if not step.harness_watches:
            self._output = min(allowed, default=self._output)

    def commit(self) -> Record:
        """Takes the amounts from their accounts. Returns what the call's record needs to settle them."""
        usage = {"input_tokens": self._input, "output_tokens": self._output}
        holds = [claim.hold | {"amount": _amount(claim.rates, usage)} for claim in self._claims]
        for hold in holds:
            _charge(self._step.records, hold, hold["amount"], create=True)
        return {"holds": holds, "output_limit": self._output}

    def _claim(self, rule: Rule, budget: Budget) -> _Claim | None:
        rates = None
        if budget.unit == "usd":
            model = self._call["model.name"]
            rates = self._step.policy.prices.rates(model, self._call["model.provider"], self._input)
            if rates is None:
                self._ruling.add(rule, "deny", _unpriced(rule, model), notify=False)
                return None
        hold = _account(self._step, rule, budget)
        period, spent = _balance(self._step.records, hold)
        # Another server's clock may be in the next period already.
        if period >= hold["period"]:
            hold["period"] = period
        else:
            spent = 0
        return _Claim(rule, budget, rates, hold, max(budget.limit - spent, 0))

    def _judge(self, claim: _Claim) -> int:
        """The output limit that this budget leaves the call."""

        def fits(output: int) -> bool:
            return _amount(claim.rates, {"input_tokens": self._input, "output_tokens": output}) <= claim.left

        if fits(self._output):
            return self._output
        if not fits(min(self._output, 1)):
            self._ruling.add(claim.rule, "deny", _exhausted(claim))
            return self._output
        low, high = 1, self._output
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (middle, high) if fits(middle) else (low, middle)
        lower(self._ruling, claim.rule, "max_tokens", low)
        return self._output if claim.rule.watch else low


def release(records: Records, call: Record) -> None:
    for hold in call.get("holds", ()):
        _charge(records, hold, -hold["amount"])


def settle(step: Step, call: Record) -> None:
    """Replaces what was reserved with what was used. Without usage, the reservation stays spent."""
    if not call.get("holds"):
        return
    reported = step.member("usage")
    usage = {name: value for name in USAGE_FIELDS if (value := rpc.count(reported, name)) is not None}
    failed = step.payload.get("exit_status") != "success"
    if "input_tokens" not in usage and "output_tokens" not in usage:
        if failed and _was_rejected(step.payload):
            release(step.records, call)
        return
    usage = {"input_tokens": call["estimated_input_tokens"], "output_tokens": call["output_limit"]} | usage
    if failed and set(rpc.strings(step.payload, "finish_reasons")) <= {"error"}:
        # A stream that broke off has counted only its first tokens.
        usage["output_tokens"] = max(usage["output_tokens"], call["output_limit"])
    for hold in call["holds"]:
        rates = _rates_of_answer(step, call, usage) if hold["unit"] == "usd" else None
        if rates or hold["unit"] == "tokens":
            _charge(step.records, hold, _amount(rates, usage) - hold["amount"])


def _was_rejected(result: Json) -> bool:
    """An error event in a stream can carry an HTTP status too, but by then the model has run."""
    error_type = rpc.optional(result, "error_type", str)
    is_status = len(error_type) == 3 and "300" <= error_type <= "599"
    return error_type == "not_sent" or (is_status and not (result.get("model") or result.get("response_id")))


def _rates_of_answer(step: Step, call: Record, usage: Json) -> Rates | None:
    prices, provider = step.policy.prices, call["model.provider"]
    return (
        prices.own_rates(call["model.name"])
        or prices.rates(step.value_of("answer.model"), provider, usage["input_tokens"])
        or prices.rates(call["model.name"], provider, usage["input_tokens"])
    )


def _amount(rates: Rates | None, usage: Json) -> int:
    if rates is None:
        return int(usage["input_tokens"] + usage["output_tokens"])
    return min(math.ceil(rates.cost(usage) * NANO), _LARGEST_AMOUNT)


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


def _exhausted(claim: _Claim) -> str:
    budget = claim.budget
    left = f"${claim.left / NANO:,.4f}" if budget.unit == "usd" else f"{claim.left:,} tokens"
    period = f" this {budget.every}" if budget.every else ""
    return f"Budget `{claim.rule.id}` has {left} left for this {budget.per}{period}: too little for the call."


def _account(step: Step, rule: Rule, budget: Budget) -> Record:
    name = f"{rule.id}:{budget.unit}:{budget.every or 'ever'}"
    if budget.per == "session":
        kind, key, life = Kind.FAMILY, step.family.id, SESSION_SECONDS
    else:
        if budget.per == "user":
            # Two tenants may each have an "alice". Calls with no user share one account.
            user = step.value_of("user.id")
            owner = [step.value_of("tenant") if user else "", user]
        else:
            owner = [step.value_of(budget.per)]
        digest = hashlib.sha256(orjson.dumps([name, budget.per, *owner])).hexdigest()[:32]
        kind, key, life = Kind.BUDGET, digest, _LIFE[budget.every]
    period = _period_start(budget.every)
    return {"kind": kind.value, "key": key, "life": life, "name": name, "unit": budget.unit, "period": period}


def _period_start(every: str | None) -> int:
    now = int(time.time())
    if every == "month":
        return int(datetime.fromtimestamp(now - now % DAY, UTC).replace(day=1).timestamp())
    return now - now % (HOUR if every == "hour" else DAY) if every else 0


def _balance(records: Records, hold: Record) -> tuple[int, int]:
    """The account's period and what was spent in it. The period is -1 for an account that is not there."""
    record = records.get(Kind(hold["kind"]), hold["key"]) or {}
    period, spent = record.get("spent", {}).get(hold["name"], (-1, 0))
    return period, spent


def _charge(records: Records, hold: Record, amount: int, *, create: bool = False) -> None:
    period, spent = _balance(records, hold)
    if period != hold["period"]:
        if not create:
            # The call belongs to a period, or a session, that is over.
            return
        spent = 0
    kind = Kind(hold["kind"])
    record = records.get(kind, hold["key"]) or {}
    balance = [hold["period"], min(max(spent + amount, 0), _LARGEST_AMOUNT)]
    records.put(
        kind, hold["key"], record | {"spent": record.get("spent", {}) | {hold["name"]: balance}}, hold["life"]
    )
