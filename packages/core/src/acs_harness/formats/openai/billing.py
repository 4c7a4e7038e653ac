"""What an answer in one of OpenAI's formats says about its price."""

from __future__ import annotations

import math

from acs_harness.formats.billing import billing_of, tier_of
from acs_harness.formats.json_body import JsonObject, as_count, as_number, as_object
from acs_harness.formats.model import Billing

_XAI_TICKS_PER_USD = 10**10


def read_billing(body: JsonObject) -> Billing | None:
    usage = as_object(body.get("usage"))
    read = _details(usage, "prompt_tokens_details", "input_tokens_details", "input_token_details")
    written = _details(usage, "completion_tokens_details", "output_tokens_details")
    cached = as_object(read.get("cached_tokens_details"))
    # A gateway passes Anthropic's figures on under a name of its own.
    lifetimes = as_object(read.get("cache_creation_token_details") or usage.get("cache_creation"))
    seconds = math.ceil(max(as_number(usage.get("seconds")) or 0, 0))
    output = body.get("output")
    items = [as_object(item) for item in output] if isinstance(output, list) else []
    units = {
        "cache_write_1h_tokens": lifetimes.get("ephemeral_1h_input_tokens"),
        "input_audio_seconds": seconds,
        "web_searches": sum(map(_is_web_search, items))
        or usage.get("num_search_queries")
        or as_object(usage.get("server_tool_use")).get("web_search_requests"),
        "storage_searches": sum(item.get("type") == "file_search_call" for item in items),
    }
    for medium in ("audio", "image", "video") if read or written else ():
        units[f"input_{medium}_tokens"] = read.get(f"{medium}_tokens")
        units[f"cache_{medium}_read_tokens"] = cached.get(f"{medium}_tokens")
        units[f"output_{medium}_tokens"] = written.get(f"{medium}_tokens")
    tier = tier_of(service_tier=body.get("service_tier"), speed=usage.get("speed"))
    return billing_of(tier, {name: as_count(count) for name, count in units.items()}, _reported_cost(usage))


def _details(usage: JsonObject, *names: str) -> JsonObject:
    return as_object(next(filter(None, map(usage.get, names)), None))


def _is_web_search(item: JsonObject) -> bool:
    """Opening a page, or finding text in one, has no fee."""
    action = as_object(item.get("action")).get("type", "search")
    return item.get("type") == "web_search_call" and action == "search"


def _reported_cost(usage: JsonObject) -> float | None:
    """In USD, under the names of xAI, Perplexity, DeepInfra and OpenRouter."""
    if ticks := as_count(usage.get("cost_in_usd_ticks")):
        return ticks / _XAI_TICKS_PER_USD
    cost = usage.get("cost", usage.get("estimated_cost"))
    cost = as_number(cost.get("total_cost") if isinstance(cost, dict) else cost)
    if not usage.get("is_byok"):
        return cost
    # With the customer's own key, OpenRouter's figure is only its fee, and the provider bills the rest.
    upstream = as_number(as_object(usage.get("cost_details")).get("upstream_inference_cost"))
    return upstream + (cost or 0) if upstream else None
