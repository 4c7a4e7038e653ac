"""The prices that are bundled with genai-prices.

genai-prices is slow to import, so that happens on first use. Only its bundled data is read, never an
update that other code in the process may have fetched.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from acs_harness_guardian.prices.bill import Bill
from acs_harness_guardian.prices.rates import Rates

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, ModelPrice

_LONGEST_NAMES = 768
# OpenTelemetry's provider names, where genai-prices has another.
_PROVIDER_IDS = {
    "aws.bedrock": "aws",
    "azure.ai.inference": "azure",
    "azure.ai.openai": "azure",
    "gcp.gemini": "google",
    "gcp.gen_ai": "google",
    "gcp.vertex_ai": "google",
    "mistral_ai": "mistral",
    "x_ai": "x-ai",
}
# The starts of model names whose maker genai-prices does not tell from the name.
_ALSO_MADE_BY = {
    "openai": ("text-embedding-", "chatgpt-", "codex-", "computer-use", "ft:", "omni-moderation"),
    "cohere": ("embed-v", "rerank-v"),
    "perplexity": ("sonar",),
}
# genai-prices knows some hosts only with a path, and a call's facts have none.
_PATHS = ("/", "/serving-endpoints", "/client/v4/accounts/any/ai")
_SAME_HOST = {"api.together.ai": "api.together.xyz"}


def listed_prices(
    model: str, provider: str, address: str, tier: Mapping[str, str], at: datetime | None
) -> ModelPrice | None:
    """Some prices depend on the date or the hour. A tier that has no list of its own has the usual one."""
    is_name = model and len(model) + len(provider) + len(address) <= _LONGEST_NAMES
    info = _find_model(model, provider, address) if is_name else None
    return info.get_prices(at or datetime.now(UTC), tier) if info else None


def token_rates(prices: ModelPrice, input_tokens: int) -> Rates | None:
    """Some models cost more for a long prompt. None for one that is billed by the second, page or image."""
    listed = vars(prices).items()
    return _rates_of(
        tuple((name, _for_prompt(price, input_tokens)) for name, price in listed if price is not None)
    )


def listed_cost(prices: ModelPrice, bill: Bill) -> Decimal | None:
    rates = token_rates(prices, bill.usage.get("input_tokens", 0))
    by_the_second = "input_audio_seconds" in bill.units and prices.audio_hours is not None
    if by_the_second or (rates and bill.usage and bill.units):
        return Decimal(prices.calc_price(_nested_counts(bill))["total_price"])
    # `Rates` gives the same figure for plain tokens, several times as fast.
    return rates.cost(bill.usage) if rates and bill.usage else None


def _nested_counts(bill: Bill) -> dict[str, int]:
    """genai-prices refuses a part that is larger than its whole, and needs each overlap spelled out."""
    usage, units = bill.usage, bill.units
    inputs, outputs = usage.get("input_tokens", 0), usage.get("output_tokens", 0)
    read = min(usage.get("cache_read_input_tokens", 0), inputs)
    written = min(usage.get("cache_write_input_tokens", 0), inputs - read)
    reasoning = min(usage.get("reasoning_output_tokens", 0), outputs)
    counts = dict(units) | {
        "input_tokens": inputs,
        "output_tokens": outputs,
        "cache_read_tokens": read,
        "cache_write_tokens": written,
        "cache_write_1h_tokens": min(units.get("cache_write_1h_tokens", 0), written),
        "output_reasoning_tokens": reasoning,
        "audio_seconds": units.get("input_audio_seconds", 0),
    }
    fresh, outputs = inputs - read - written, outputs - reasoning
    for medium in ("audio", "image", "video"):
        total = units.get(f"input_{medium}_tokens", 0)
        # What does not fit among the fresh tokens must have come from the cache.
        cached = min(max(units.get(f"cache_{medium}_read_tokens", 0), total - fresh), total, read)
        uncached = min(total - cached, fresh)
        made = min(units.get(f"output_{medium}_tokens", 0), outputs)
        read, fresh, outputs = read - cached, fresh - uncached, outputs - made
        counts |= {
            f"input_{medium}_tokens": cached + uncached,
            f"cache_{medium}_read_tokens": cached,
            f"cache_{medium}_write_tokens": 0,
            f"cache_{medium}_write_1h_tokens": 0,
            f"output_{medium}_tokens": made,
            f"output_{medium}_reasoning_tokens": 0,
            f"output_{medium}_citation_tokens": 0,
        }
    return counts


@lru_cache(maxsize=256)
def _rates_of(listed: tuple[tuple[str, Decimal], ...]) -> Rates | None:
    prices = dict(listed)
    if prices and "input_mtok" not in prices and "output_mtok" not in prices:
        return None
    return Rates.per_million(
        prices.get("input_mtok", Decimal(0)),
        prices.get("output_mtok", Decimal(0)),
        cache_read=prices.get("cache_read_mtok"),
        cache_write=prices.get("cache_write_mtok"),
        reasoning=prices.get("output_reasoning_mtok"),
        request=prices.get("requests_kcount", Decimal(0)) * 1000,
    )


def _for_prompt(price: Any, input_tokens: int) -> Decimal:
    if not hasattr(price, "tiers"):
        return Decimal(price)
    reached = [tier.price for tier in price.tiers if input_tokens > tier.start]
    return Decimal(reached[-1] if reached else price.base)


@lru_cache(maxsize=1024)
def _find_model(model: str, provider: str, address: str) -> ModelInfo | None:
    """The price at that host, else the provider's, else that of the model's maker, as behind a gateway."""
    from genai_prices.data import providers

    for seller_id, name in _offers(model.lower(), provider, address.lower().rstrip(".")):
        for seller in providers:
            if seller.id == seller_id and (info := seller.find_model(name, all_providers=providers)):
                return info
    return None


def _offers(model: str, provider: str, host: str) -> Iterator[tuple[str, str]]:
    """Each seller that may have a price, best first, with a name under which it may list the model."""
    from genai_prices.data import providers

    if host == "router.huggingface.co":
        name, _, seller_id = model.rpartition(":")
        yield f"huggingface_{seller_id}", name
    urls = [f"https://{_SAME_HOST.get(host, host)}{path}" for path in _PATHS]
    sellers = [seller.id for seller in providers if any(re.match(seller.api_pattern, url) for url in urls)]
    names = dict.fromkeys((model, model.rpartition("/")[2]))
    for seller_id in (*sellers, _PROVIDER_IDS.get(provider, provider)):
        yield from ((seller_id, name) for name in names)
    for name in names:
        makers = [maker for maker in providers if maker.model_match and maker.model_match.is_match(name)]
        makers += [maker for maker in providers if name.startswith(_ALSO_MADE_BY.get(maker.id, ()))]
        yield from ((maker.id, name) for maker in makers)
