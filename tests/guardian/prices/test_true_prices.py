"""From a provider's answer, through its codec and the wire's JSON, to a price."""

import json
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from genai_prices import Usage, calc_price
from genai_prices.data import providers

from acs_harness.formats.anthropic.answer import AnthropicAnswer
from acs_harness.formats.bedrock.converse_answer import ConverseAnswer
from acs_harness.formats.gemini.answer import GeminiAnswer
from acs_harness.formats.openai.base import JsonAnswer
from acs_harness.formats.openai.chat_stream import ChatReader
from acs_harness_guardian.prices.pricing import Bill, PriceList, Rates

AT = datetime(2026, 11, 1, 12, tzinfo=UTC)
PLAIN = {"input_tokens": 20_000, "output_tokens": 1000}
CHAT = {"prompt_tokens": 20_000, "completion_tokens": 1000}
GEMINI = {"promptTokenCount": 20_000, "candidatesTokenCount": 1000}
ADVICE = {"type": "advisor_message", "model": "claude-opus-5", **PLAIN}


def listed(model, seller, tier=None, **usage):
    counts = Usage(**PLAIN | usage)
    return calc_price(
        counts, model, provider_id=seller, price_context=tier, genai_request_timestamp=AT
    ).total_price


def charged(answer, model, provider="unknown", address="", prices=None, **more):
    billing = json.loads(json.dumps({**(answer.billing or {}), **more}))
    bill = Bill.read(answer.usage, answer.model, billing)
    return (prices or PriceList()).charge(bill, model, provider, address, AT)


def modality(name, count):
    return [{"modality": name, "tokenCount": count}]


DEARER = {
    "priority": (
        JsonAnswer({"usage": CHAT, "service_tier": "priority"}),
        ("gpt-5", "openai", {"service_tier": "priority"}),
        {},
    ),
    "flex": (
        JsonAnswer({"usage": CHAT, "service_tier": "flex"}),
        ("gpt-5", "openai", {"service_tier": "flex"}),
        {},
    ),
    "audio": (
        JsonAnswer(
            {
                "usage": CHAT
                | {"prompt_tokens_details": {"audio_tokens": 9000}}
                | {"completion_tokens_details": {"audio_tokens": 800}}
            }
        ),
        ("gpt-audio", "openai"),
        {"input_audio_tokens": 9000, "output_audio_tokens": 800},
    ),
    "image": (
        JsonAnswer({"usage": PLAIN | {"input_tokens_details": {"image_tokens": 9000}}}),
        ("gpt-image-1", "openai"),
        {"input_image_tokens": 9000},
    ),
    "hosted tools": (
        JsonAnswer(
            {
                "usage": PLAIN,
                "output": [
                    {"type": "web_search_call", "action": {"type": "search"}},
                    {"type": "web_search_call", "action": {"type": "open_page"}},
                    {"type": "file_search_call"},
                ],
            }
        ),
        ("gpt-5", "openai"),
        {"web_searches": 1, "storage_searches": 1},
    ),
    "fast": (
        AnthropicAnswer({"usage": PLAIN | {"speed": "fast", "service_tier": "standard"}}),
        ("claude-opus-5", "anthropic", {"speed": "fast"}),
        {},
    ),
    "an hour's cache": (
        AnthropicAnswer(
            {
                "usage": PLAIN
                | {"cache_creation_input_tokens": 5000, "cache_creation": {"ephemeral_1h_input_tokens": 4000}}
            }
        ),
        ("claude-opus-5", "anthropic"),
        {"input_tokens": 25_000, "cache_write_tokens": 5000, "cache_write_1h_tokens": 4000},
    ),
    "an hour's cache on Bedrock": (
        ConverseAnswer(
            {
                "usage": {"inputTokens": 15_000, "outputTokens": 1000, "cacheWriteInputTokens": 5000}
                | {"cacheDetails": [{"ttl": "1h", "inputTokens": 5000}]}
            }
        ),
        ("global.anthropic.claude-sonnet-4-5-20250929-v1:0", "aws"),
        {"cache_write_tokens": 5000, "cache_write_1h_tokens": 5000},
    ),
    "cached audio": (
        GeminiAnswer(
            {
                "usageMetadata": GEMINI
                | {"promptTokensDetails": modality("AUDIO", 9000), "cachedContentTokenCount": 5000}
                | {"cacheTokensDetails": modality("AUDIO", 4000)}
            }
        ),
        ("gemini-2.5-flash", "google"),
        {"input_audio_tokens": 9000, "cache_read_tokens": 5000, "cache_audio_read_tokens": 4000},
    ),
    "a picture": (
        GeminiAnswer({"usageMetadata": GEMINI | {"candidatesTokensDetails": modality("IMAGE", 900)}}),
        ("gemini-2.5-flash-image", "google"),
        {"output_image_tokens": 900},
    ),
}


@pytest.mark.parametrize(("answer", "offer", "usage"), DEARER.values(), ids=DEARER)
def test_what_the_answer_reports_is_priced(answer, offer, usage):
    cost = charged(answer, *offer[:2])
    assert cost == pytest.approx(listed(*offer, **usage))
    assert cost != PriceList().cost(answer.usage, *offer[:2], AT)


def test_a_stream_keeps_its_tier():
    reader = ChatReader()
    for chunk in ({"choices": [], "service_tier": "priority"}, {"choices": [], "usage": CHAT}):
        reader.feed(b"data: %s\n\n" % json.dumps(chunk).encode())
    assert charged(reader.finish(), "gpt-5") == 2 * listed("gpt-5", "openai")


@pytest.mark.parametrize(
    ("asked", "served", "times"), [("priority", None, 2), ("priority", "default", 1), ("flex", None, 1)]
)
def test_a_tier_that_was_only_asked_for_counts_if_it_is_dearer(asked, served, times):
    answer = JsonAnswer({"usage": CHAT, "service_tier": served})
    assert charged(answer, "gpt-5", asked_tier={"service_tier": asked}) == times * listed("gpt-5", "openai")


def test_other_models_are_added_at_their_own_prices():
    declined = {"type": "message", "model": "claude-opus-5", **PLAIN}
    steps = [ADVICE, declined, declined | {"output_tokens": 0}]
    steps.append({"type": "fallback_message", "model": "claude-sonnet-5", **PLAIN})
    answer = AnthropicAnswer({"usage": PLAIN | {"iterations": steps}})
    expected = listed("claude-sonnet-5", "anthropic") + 2 * listed("claude-opus-5", "anthropic")
    assert charged(answer, "claude-sonnet-5") == expected
    assert Bill.read(answer.usage, "", answer.billing).tokens == 3 * 21_000


@pytest.mark.parametrize(
    "reported",
    [
        {"cost": 0.75},
        {"cost": {"total_cost": 0.75}},
        {"cost_in_usd_ticks": 7_500_000_000},
        {"estimated_cost": 0.75},
        {"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.5}},
    ],
)
def test_the_providers_own_figure_yields_only_to_the_policy(reported):
    answer = JsonAnswer({"usage": CHAT | reported})
    assert charged(answer, "gpt-5") == charged(answer, "mystery") == Decimal("0.75")
    own = PriceList({"gpt-5": Rates.per_million(Decimal(1), Decimal(0))})
    assert charged(answer, "gpt-5", prices=own) == Decimal("0.02")


@pytest.mark.parametrize("cost", [0, -1, "0.1", True, None, [1]])
def test_a_figure_that_is_no_cost_is_ignored(cost):
    assert charged(JsonAnswer({"usage": CHAT | {"cost": cost}}), "gpt-5") == listed("gpt-5", "openai")


@pytest.mark.parametrize(
    ("seller", "address"),
    [
        ("openrouter", "openrouter.ai"),
        ("together", "api.together.ai"),
        ("fireworks", "api.fireworks.ai"),
        ("databricks", "acme.cloud.databricks.com"),
        ("cloudflare", "api.cloudflare.com"),
    ],
)
def test_each_host_has_its_own_prices(seller, address):
    provider = next(provider for provider in providers if provider.id == seller)
    prefix = "accounts/fireworks/models/" if seller == "fireworks" else ""
    names = [prefix + model.id for model in provider.models[:12]]
    costs = {name: charged(JsonAnswer({"usage": CHAT}), name, "my-route", address) for name in names}
    priced = {name: cost for name, cost in costs.items() if cost is not None}
    assert priced
    assert priced == {name: pytest.approx(listed(name, seller)) for name in priced}


def test_seconds_of_audio():
    answer = JsonAnswer({"usage": {"type": "duration", "seconds": 3599.5}})
    assert charged(answer, "whisper-1", "openai") == Decimal("0.36")


def test_counts_that_do_not_add_up_still_have_a_price():
    media = [f"{unit}_tokens" for m in ("audio", "image", "video") for unit in (f"input_{m}", f"output_{m}")]
    units = dict.fromkeys([*media, "cache_audio_read_tokens", "cache_write_1h_tokens"], 15_000)
    usage = PLAIN | {
        "cache_read_input_tokens": 9000,
        "cache_write_input_tokens": 500,
        "reasoning_output_tokens": 9,
    }
    bill = Bill.read(usage, "", {"units": units})
    for provider in providers:
        for model in (
            provider.models if provider.id in ("openai", "google", "perplexity", "anthropic") else ()
        ):
            plain = PriceList().cost(usage, model.id, provider.id, AT)
            assert (PriceList().charge(bill, model.id, provider.id, "", AT) is None) == (plain is None)
