"""The tokens that a Message used, and what else it says about its price."""

from __future__ import annotations

from acs_harness.formats import blocks
from acs_harness.formats.billing import billing_of, tier_of
from acs_harness.formats.json_body import JsonObject, as_count, as_object, as_text
from acs_harness.formats.model import Billing, OtherModel, Usage

_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")


def read_usage(counts: JsonObject) -> Usage | None:
    compactions = _iterations(counts, "compaction")
    fresh, read, written, output = (
        blocks.total(counts.get(name), *(step.get(name) for step in compactions)) for name in _COUNTS
    )
    return blocks.usage_of(
        input_tokens=blocks.total(fresh, read, written),
        output_tokens=output,
        cache_read_input_tokens=read,
        cache_write_input_tokens=written,
        reasoning_output_tokens=as_object(counts.get("output_tokens_details")).get("thinking_tokens"),
    )


def read_billing(counts: JsonObject) -> Billing | None:
    others = [
        OtherModel(model=as_text(step.get("model")) or "", usage=usage, units=_units(step))
        for step in _iterations(counts, "advisor_message") + _declined_attempts(counts)
        if (usage := read_usage(step))
    ]
    tier = tier_of(service_tier=counts.get("service_tier"), speed=counts.get("speed"))
    return billing_of(tier, _units(counts), other_models=others)


def _iterations(counts: JsonObject, kind: str) -> list[JsonObject]:
    """Compactions, advice and declined attempts are paid for, but are left out of the totals."""
    steps = counts.get("iterations")
    return [step for step in steps if as_object(step).get("type") == kind] if isinstance(steps, list) else []


def _declined_attempts(counts: JsonObject) -> list[JsonObject]:
    """What another model wrote before a fallback took over. One that wrote nothing is free."""
    serving = [step.get("model") for step in _iterations(counts, "fallback_message")]
    attempts = _iterations(counts, "message") if serving else []
    return [step for step in attempts if step.get("model") not in serving and step.get("output_tokens")]


def _units(counts: JsonObject) -> dict[str, int]:
    lifetimes = [
        as_object(step.get("cache_creation")) for step in (counts, *_iterations(counts, "compaction"))
    ]
    units = {
        "cache_write_1h_tokens": blocks.total(
            0, *(part.get("ephemeral_1h_input_tokens") for part in lifetimes)
        ),
        "web_searches": as_count(as_object(counts.get("server_tool_use")).get("web_search_requests")),
    }
    return {name: count for name, count in units.items() if count}
