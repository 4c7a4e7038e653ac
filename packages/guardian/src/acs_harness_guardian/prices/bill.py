"""What a call used, as its result or its audit line tells it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from acs_harness.formats.json_body import as_count, as_number, as_object, as_text
from acs_harness.formats.model import Usage

USAGE_FIELDS = tuple(Usage.__annotations__)
_MEDIA = ("audio", "image", "video")
_UNITS = (
    *(unit.format(medium) for unit in ("input_{}_tokens", "output_{}_tokens") for medium in _MEDIA),
    *(f"cache_{medium}_read_tokens" for medium in _MEDIA),
    *("cache_write_1h_tokens", "input_audio_seconds", "web_searches", "storage_searches"),
)
_MOST_OTHER_MODELS = 256


@dataclass(frozen=True, slots=True)
class Bill:
    """`model` is the one that answered. The other members are those of the harness's `Billing`."""

    usage: Mapping[str, int]
    model: str = ""
    units: Mapping[str, int] = field(default_factory=dict)
    tier: Mapping[str, str] = field(default_factory=dict)
    asked_tier: Mapping[str, str] = field(default_factory=dict)
    cost_usd: Decimal | None = None
    other_models: tuple[Bill, ...] = ()
    # Where a rerouted call went, which only the harness knows.
    address: str = ""

    @classmethod
    def read(cls, usage: Any, model: Any, billing: Any) -> Bill:
        """A figure of the wrong type counts as not given."""
        if not (facts := as_object(billing)):
            return cls(_counts(usage, USAGE_FIELDS), as_text(model) or "")
        tier, asked_tier = read_tier(facts.get("tier")), read_tier(facts.get("asked_tier"))
        cost, others = as_number(facts.get("cost_usd")), facts.get("other_models")
        return cls(
            _counts(usage, USAGE_FIELDS),
            as_text(model) or "",
            _counts(facts.get("units"), _UNITS),
            tier,
            asked_tier,
            Decimal(str(cost)) if cost and cost > 0 else None,
            tuple(
                cls.read(other.get("usage"), other.get("model"), {"units": other.get("units")})
                for other in map(as_object, others[:_MOST_OTHER_MODELS] if isinstance(others, list) else ())
            ),
            as_text(facts.get("address")) or "",
        )

    @classmethod
    def of_result(cls, payload: Mapping[str, Any], usage: Mapping[str, int] | None = None) -> Bill:
        """From a modelCallResult. `usage` stands in for the payload's own."""
        model, extra = as_object(payload.get("model")), as_object(payload.get("x_harness"))
        return cls.read(usage or payload.get("usage"), model.get("name"), extra.get("billing"))

    def count(self, name: str) -> int:
        """One count of `Usage`, for all the models that worked on the call."""
        return sum(bill.usage.get(name, 0) for bill in (self, *self.other_models))

    @property
    def tokens(self) -> int:
        return self.count("input_tokens") + self.count("output_tokens")


def read_tier(given: Any) -> dict[str, str]:
    if not (tier := as_object(given)):
        return {}
    return {name: word for name in ("service_tier", "speed") if (word := as_text(tier.get(name)))}


def _counts(given: Any, names: tuple[str, ...]) -> dict[str, int]:
    if not (counts := as_object(given)):
        return {}
    return {name: count for name in names if name in counts and (count := as_count(counts[name])) is not None}
