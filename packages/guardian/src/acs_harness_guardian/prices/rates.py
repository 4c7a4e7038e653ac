"""The prices of one model's tokens."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

_MILLION = 10**6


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
