import subprocess
import sys
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from genai_prices import Usage
from genai_prices.data import providers

from acs_harness_guardian.prices.pricing import PriceList

cost = PriceList().cost
MILLION_IN = {"input_tokens": 1_000_000}


@pytest.mark.parametrize("input_tokens", [10_000, 200_000, 900_000])
def test_costs_equal_those_of_genai_prices_for_every_model(input_tokens):
    at = datetime(2026, 12, 1, 12, tzinfo=UTC)
    ours = {"cache_read_input_tokens": 3000, "cache_write_input_tokens": 500, "reasoning_output_tokens": 70}
    theirs = {"cache_read_tokens": 3000, "cache_write_tokens": 500, "output_reasoning_tokens": 70}
    both = {"input_tokens": input_tokens, "output_tokens": 700}
    compared = 0
    for provider in providers:
        for model in provider.models:
            price = cost(both | ours, model.id, provider.id, at)
            if price is not None and provider.find_model(model.id) is model:
                expected = model.calc_price(Usage(**both, **theirs), provider, genai_request_timestamp=at)
                assert price == pytest.approx(expected.total_price), (provider.id, model.id)
                compared += 1
    assert compared > 500


@pytest.mark.parametrize(
    ("model", "provider"),
    [
        ("grok-3", "x_ai"),
        ("gemini-2.5-flash", "gcp.gen_ai"),
        ("models/gemini-2.5-flash", "gcp.gemini"),
        ("gpt-4.1-mini", "azure.ai.inference"),
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws.bedrock"),
        ("openai/gpt-4.1-mini", "unknown"),
        ("gpt-4.1-mini", None),
        ("text-embedding-3-small", "unknown"),
        ("openai/text-embedding-3-large", "gateway"),
        ("embed-v4.0", "unknown"),
    ],
)
def test_opentelemetry_names_and_gateways(model, provider):
    assert cost(MILLION_IN, model, provider) > Decimal("0.01")


@pytest.mark.parametrize(
    ("model", "provider"), [("mystery", "openai"), (None, "openai"), ("whisper-1", "openai")]
)
def test_no_price_in_tokens_is_none(model, provider):
    assert cost(MILLION_IN, model, provider) is None


def test_a_policy_with_no_dollars_loads_nothing_slow(write_policy):
    code = """
import sys, acs_harness_guardian
acs_harness_guardian.EmbeddedGuardian(sys.argv[1])
print(sorted({"genai_prices", "pydantic", "starlette", "redis", "sqlite3"} & set(sys.modules)))"""
    policy = write_policy("- {id: spend, budget: {tokens: 5}}")
    assert subprocess.check_output([sys.executable, "-c", code, policy], text=True).strip() == "[]"
