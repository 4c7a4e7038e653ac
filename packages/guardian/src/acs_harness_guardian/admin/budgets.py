"""Shows and clears what users, tenants and agents have spent."""

from __future__ import annotations

import heapq
import time
from datetime import UTC, datetime
from typing import NamedTuple

from acs_harness_guardian import rpc
from acs_harness_guardian.admin.request import AdminRequest
from acs_harness_guardian.keys.rights import Rights
from acs_harness_guardian.prices.pricing import NANO
from acs_harness_guardian.rpc import Json, RpcError
from acs_harness_guardian.rules.budget import Budget, account_address, account_name, owner_of, period_start
from acs_harness_guardian.state.effects import Delete
from acs_harness_guardian.state.records import Address, Kind
from acs_harness_guardian.syntax.document import suggest

LIST, RESET = "x_harness/budgets", "x_harness/resetBudget"
RESET_EVENT = "budget_reset"
OWNERS = ("user", "tenant", "agent")
PAGE_SIZE = 2000


class Account(NamedTuple):
    address: Address
    rule_id: str
    budget: Budget
    # Empty for an account that an older release opened and that has not been used since.
    owner: dict[str, str]
    period: int
    spent: int

    def to_json(self) -> Json:
        budget = self.budget
        amounts = {"limit": budget.limit, "spent": self.spent, "left": max(budget.limit - self.spent, 0)}
        return {
            "rule": self.rule_id,
            "per": budget.per,
            **{name: self.owner.get(name) for name in OWNERS},
            "unit": budget.unit,
            **{name: count / NANO if budget.unit == "usd" else count for name, count in amounts.items()},
            "every": budget.every,
            "since": datetime.fromtimestamp(self.period, UTC).isoformat() if budget.every else None,
        }


def list_accounts(request: AdminRequest) -> Json:
    """One page, in the order of the accounts' keys. `next` is the `after` of the following page."""
    after = rpc.optional(request.payload, "after", str)
    later = (account for account in _accounts(request) if account.address.key > after)
    page = heapq.nsmallest(PAGE_SIZE, later, key=lambda account: account.address.key)
    return {
        "accounts": [account.to_json() for account in page],
        "next": page[-1].address.key if len(page) == PAGE_SIZE else None,
        "unlisted_rules": [rule.id for rule, budget in request.policy.budgets if budget.per not in OWNERS],
    }


def reset_account(request: AdminRequest) -> Json:
    rule_id = rpc.required(request.payload, "rule", str)
    per = _budgets(request)[rule_id].per
    if request.payload.get(per) is None:
        raise RpcError(rpc.INVALID_PARAMS, f"`{rule_id}` is a budget per {per}. Say whose with --{per}")
    accounts = _accounts(request)
    if len(accounts) > 1:
        accounts = [account for account in accounts if account.spent]
    if len(accounts) > 1:
        raise RpcError(rpc.INVALID_PARAMS, "Several tenants have that user. Say which with --tenant")
    if not accounts:
        raise RpcError(rpc.INVALID_PARAMS, f"No such {per} that this key may see has spent under `{rule_id}`")
    (account,) = accounts
    shown = account.to_json()
    request.record(
        {name: shown[name] for name in OWNERS}
        | {"event": RESET_EVENT, "rule_ids": [rule_id]}
        | {"reasoning": f"Cleared {shown['spent']} {account.budget.unit} of budget `{rule_id}`."}
    )
    request.store.commit([Delete(account.address)])
    return {"accounts": [shown]}


def _budgets(request: AdminRequest) -> dict[str, Budget]:
    """Those that the request asks about, by rule id."""
    budgets = {rule.id: budget for rule, budget in request.policy.budgets}
    if (rule_id := request.payload.get("rule")) is None:
        return {rule_id: budget for rule_id, budget in budgets.items() if budget.per in OWNERS}
    if rpc.required(request.payload, "rule", str) not in budgets:
        fix = suggest(rule_id, budgets) if budgets else "It has none."
        raise RpcError(rpc.INVALID_PARAMS, f"The policy has no budget with that id. {fix}")
    if (per := budgets[rule_id].per) not in OWNERS:
        raise RpcError(rpc.INVALID_PARAMS, f"`{rule_id}` is a budget per {per}, and ends with each {per}")
    return {rule_id: budgets[rule_id]}


def _accounts(request: AdminRequest) -> list[Account]:
    payload, now = request.payload, time.time()
    wanted = {name: rpc.required(payload, name, str) for name in OWNERS if payload.get(name) is not None}
    budgets, stored = _budgets(request), request.store.scan(Kind.BUDGET)
    accounts = []
    for rule_id, budget in budgets.items():
        name, current = account_name(rule_id, budget), period_start(budget.every, now)
        # The key of an account tells whose it is, to one who names the owner.
        named = owner_of(budget.per, tenant_bound=False, **wanted)
        named_address = account_address(rule_id, budget, named) if budget.per in wanted else None
        for address, record in stored.items():
            if name not in record["spent"]:
                continue
            owner = record.get("owner") or (named if address == named_address else {})
            is_wanted = wanted.items() <= owner.items() and owner.get("per", budget.per) == budget.per
            if is_wanted and _may_see(request.rights, owner):
                period, spent = record["spent"][name]
                balance = (period, spent) if period >= current else (current, 0)
                accounts.append(Account(address, rule_id, budget, owner, *balance))
    return accounts


def _may_see(rights: Rights, owner: dict[str, str]) -> bool:
    """A limited key must name the account's agent or tenant among its own, and not just leave it open."""
    if "agent" in owner:
        return rights.covers_agent(owner["agent"]) and (rights.agents is not None or rights.tenants is None)
    return rights.covers_tenant(owner.get("tenant", "")) and (
        rights.tenants is not None or rights.agents is None
    )
