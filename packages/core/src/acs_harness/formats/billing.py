"""Collects what an answer says about its price, beyond the counts of `Usage`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, cast

from acs_harness.formats.model import Billing, OtherModel

# A tier goes into audit lines, so it must be a setting's word and never free text.
_TIER_WORD = re.compile(r"[A-Za-z_-]{1,32}")


def tier_of(**settings: Any) -> dict[str, str]:
    """The settings that choose a price list, which are `service_tier` and `speed`."""
    return {
        name: word.lower()
        for name, word in settings.items()
        if isinstance(word, str) and _TIER_WORD.fullmatch(word)
    }


def billing_of(
    tier: dict[str, str],
    units: Mapping[str, int | None],
    cost_usd: float | None = None,
    other_models: list[OtherModel] | None = None,
) -> Billing | None:
    """Leaves out each zero. A gateway reports a cost of zero for a model whose price it does not know."""
    facts = {
        "tier": tier,
        "units": {name: count for name, count in units.items() if count},
        "cost_usd": cost_usd if cost_usd and cost_usd > 0 else None,
        "other_models": other_models,
    }
    return cast(Billing, {name: fact for name, fact in facts.items() if fact}) or None
