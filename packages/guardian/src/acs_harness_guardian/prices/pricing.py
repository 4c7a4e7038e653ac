"""What a model call costs. Budgets, reports and metrics all ask here."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Any

from acs_harness_guardian.prices.bill import USAGE_FIELDS, Bill, read_tier
from acs_harness_guardian.prices.catalogue import listed_cost, listed_prices, token_rates
from acs_harness_guardian.prices.rates import Rates

__all__ = ["NANO", "USAGE_FIELDS", "Bill", "PriceList", "Rates", "load_bundled_prices"]

NANO = 10**9


class PriceList:
    """A policy's `models`, in front of the provider's own figure and the bundled prices."""

    def __init__(
        self, rates: Mapping[str, Rates] | None = None, aliases: Mapping[str, str] | None = None
    ) -> None:
        self._rates = dict(rates or {})
        self._aliases = dict(aliases or {})

    def resolve(self, model: str) -> str:
        return self._aliases.get(model, model)

    def own_rates(self, model: str) -> Rates | None:
        return self._rates.get(self.resolve(model))

    def rates(
        self,
        model: str,
        provider: str,
        input_tokens: int,
        at: datetime | None = None,
        *,
        address: str = "",
        tier: Any = None,
    ) -> Rates | None:
        """What to reserve at. `tier` is the request's `x_harness.tier`, which counts only if it is dearer."""
        if own := self.own_rates(model):
            return own
        offered = [
            rates
            for choice in _tiers({}, read_tier(tier))
            if (prices := listed_prices(self.resolve(model), provider, address, choice, at))
            and (rates := token_rates(prices, input_tokens))
        ]
        return max(offered, key=lambda rates: rates.output, default=None)

    def charge(
        self, bill: Bill, model: str, provider: str, address: str = "", at: datetime | None = None
    ) -> Decimal | None:
        """USD for a call that was sent to this model, provider and address. None if that is not known."""
        own = self.own_rates(model) or self.own_rates(bill.model)
        if bill.cost_usd is not None and not (own and bill.usage):
            return bill.cost_usd
        address = bill.address or address
        # The bill is for the model that answered, unless the policy prices the one that was sent.
        names = [model] if self.own_rates(model) else [bill.model, model]
        total = self._first_cost(bill, names, provider, address, at)
        if total is None:
            return None
        for other in bill.other_models:
            # An advisor with no known price must not be free, so it then costs what the main model does.
            total += self._first_cost(other, [other.model, *names], provider, address, at) or 0
        return total

    def cost(
        self, usage: Mapping[str, Any], model: str | None, provider: str | None, at: datetime | None = None
    ) -> Decimal | None:
        """USD for the `usage` of a modelCallResult, at the usual tier."""
        bill = Bill.read({"input_tokens": 0, **usage}, model, None)
        return self.charge(bill, model or "", provider or "", "", at)

    def _first_cost(
        self, bill: Bill, names: list[str], provider: str, address: str, at: datetime | None
    ) -> Decimal | None:
        for name in names:
            if own := self.own_rates(name):
                return own.cost(bill.usage) if bill.usage else None
            costs = [
                cost
                for tier in _tiers(bill.tier, bill.asked_tier)
                if (prices := listed_prices(self.resolve(name), provider, address, tier, at))
                and (cost := listed_cost(prices, bill)) is not None
            ]
            if costs:
                return max(costs)
        return None


def _tiers(served: Mapping[str, str], asked: Mapping[str, str]) -> list[Mapping[str, str]]:
    """Where the answer does not say, the call may or may not have had the tier that it asked for."""
    return [served] if asked.keys() <= served.keys() else [served, {**asked, **served}]


def load_bundled_prices() -> None:
    """Pays for the import now, so that no step waits for it."""
    listed_prices("gpt-4.1", "openai", "", {}, None)
