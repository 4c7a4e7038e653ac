"""What a model call costs, from a policy's own prices and those bundled with genai-prices.

genai-prices is slow to import, so that happens on first use. Only its bundled data is read, never an
update that other code in the process may have fetched.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from acs_harness.formats.model import Usage

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo

NANO = 10**9
USAGE_FIELDS = tuple(Usage.__annotations__)
_MILLION = 10**6
_LONGEST_MODEL_NAME = 512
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


@dataclass(frozen=True, slots=True)
class Rates:
    """USD per million tokens, and per million requests."""

    input: Decimal
    output: Decimal
    cache_read: Decimal
    cache_write: Decimal
    reasoning: Decimal
    request: Decimal

    @classmethod
    def per_million(cls, input: Decimal, output: Decimal, **special: Decimal | None) -> Rates:
        usual = {"cache_read": input, "cache_write": input, "reasoning": output, "request": Decimal(0)}
        return cls(
            input, output, **usual | {name: rate for name, rate in special.items() if rate is not None}
        )

    def cost(self, usage: Mapping[str, Any]) -> Decimal:
        """`input_tokens` includes the cached tokens, and `output_tokens` the reasoning."""
        inputs, outputs = usage.get("input_tokens") or 0, usage.get("output_tokens") or 0
        read = min(usage.get("cache_read_input_tokens") or 0, inputs)
        written = min(usage.get("cache_write_input_tokens") or 0, inputs - read)
        reasoning = min(usage.get("reasoning_output_tokens") or 0, outputs)
        input_cost = (
            (inputs - read - written) * self.input + read * self.cache_read + written * self.cache_write
        )
        output_cost = (outputs - reasoning) * self.output + reasoning * self.reasoning
        return (self.request + input_cost + output_cost) / _MILLION


class PriceList:
    """A policy's `models`, in front of the bundled prices."""

    def __init__(
        self, rates: Mapping[str, Rates] | None = None, aliases: Mapping[str, str] | None = None
    ) -> None:
        self._rates = dict(rates or {})
        self._aliases = dict(aliases or {})

    def resolve(self, model: str) -> str:
        return self._aliases.get(model, model)

    def own_rates(self, model: str) -> Rates | None:
        return self._rates.get(self.resolve(model))

    def rates(self, model: str, provider: str, input_tokens: int, at: datetime | None = None) -> Rates | None:
        """Some models cost more for a long prompt, and some prices depend on the date or the hour."""
        return self.own_rates(model) or _bundled_rates(self.resolve(model), provider, input_tokens, at)

    def cost(
        self, usage: Mapping[str, Any], model: str | None, provider: str | None, at: datetime | None = None
    ) -> Decimal | None:
        """USD for the `usage` of a modelCallResult, or None if the model has no known price."""
        rates = self.rates(model or "", provider or "", usage.get("input_tokens") or 0, at)
        return rates.cost(usage) if rates else None


def load_bundled_prices() -> None:
    """Pays for the import now, so that no step waits for it."""
    _find_model("gpt-4.1", "openai")


def _bundled_rates(model: str, provider: str, input_tokens: int, at: datetime | None) -> Rates | None:
    info = _find_model(model, provider) if 0 < len(model) + len(provider) <= _LONGEST_MODEL_NAME else None
    if info is None:
        return None
    listed = vars(info.get_prices(at or datetime.now(UTC))).items()
    return _rates_of(
        tuple((name, _at_tier(price, input_tokens)) for name, price in listed if price is not None)
    )


@lru_cache(maxsize=256)
def _rates_of(listed: tuple[tuple[str, Decimal], ...]) -> Rates | None:
    prices = dict(listed)
    if prices and "input_mtok" not in prices and "output_mtok" not in prices:
        # Billed by the second, page or image, none of which a call reports.
        return None
    return Rates.per_million(
        prices.get("input_mtok", Decimal(0)),
        prices.get("output_mtok", Decimal(0)),
        cache_read=prices.get("cache_read_mtok"),
        cache_write=prices.get("cache_write_mtok"),
        reasoning=prices.get("output_reasoning_mtok"),
        request=prices.get("requests_kcount", Decimal(0)) * 1000,
    )


def _at_tier(price: Any, input_tokens: int) -> Decimal:
    if not hasattr(price, "tiers"):
        return Decimal(price)
    reached = [tier.price for tier in price.tiers if input_tokens > tier.start]
    return Decimal(reached[-1] if reached else price.base)


@lru_cache(maxsize=1024)
def _find_model(model: str, provider: str) -> ModelInfo | None:
    """The provider's price, else that of the model's maker, as for a call through a gateway."""
    from genai_prices.data import providers

    provider_id = _PROVIDER_IDS.get(provider, provider)
    for name in dict.fromkeys((model.lower(), model.lower().rpartition("/")[2])):
        sellers = [seller for seller in providers if seller.id == provider_id]
        sellers += [maker for maker in providers if maker.model_match and maker.model_match.is_match(name)]
        sellers += [maker for maker in providers if name.startswith(_ALSO_MADE_BY.get(maker.id, ()))]
        for seller in sellers:
            if info := seller.find_model(name, all_providers=providers):
                return info
    return None
