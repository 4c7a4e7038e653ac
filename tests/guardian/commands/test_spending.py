"""A budget and the report price real SDK calls alike, and as the provider bills them."""

import json
import math
from contextlib import suppress

import anthropic
import openai
import pytest
from genai_prices import Usage, calc_price

from acs_harness import Denied, Guard

HI = [{"role": "user", "content": "Hi"}]
PLAIN = {"input_tokens": 20_000, "output_tokens": 1000}
LIMIT = 0.6


def listed(model, seller, tier=None, **usage):
    return float(
        calc_price(Usage(**PLAIN | usage), model, provider_id=seller, price_context=tier).total_price
    )


def chat(served, asked, **usage):
    choice = {"index": 0, "message": {"role": "assistant", "content": "Hello"}, "finish_reason": "stop"}
    counts = {"prompt_tokens": 20_000, "completion_tokens": 1000, **usage}
    body = {"id": "c", "model": "gpt-5.5", "choices": [choice], "usage": counts, "service_tier": served}

    def call(provider):
        with openai.OpenAI(base_url=provider.base_url, api_key="key") as client:
            client.chat.completions.create(model="gpt-5.5", messages=HI, service_tier=asked)

    return body, call


def message(**usage):
    body = {"id": "m", "type": "message", "role": "assistant", "model": "claude-opus-5", "content": []}

    def call(provider):
        with anthropic.Anthropic(base_url=provider.url, api_key="key") as client:
            client.beta.messages.create(model="claude-opus-5", max_tokens=1000, messages=HI)

    return body | {"stop_reason": "end_turn", "usage": PLAIN | usage}, call


PRIORITY = listed("gpt-5.5", "openai", {"service_tier": "priority"})
AN_HOUR = {"cache_creation_input_tokens": 20_000, "cache_creation": {"ephemeral_1h_input_tokens": 20_000}}
CALLS = {
    "priority": (*chat("priority", "priority"), PRIORITY),
    "priority that the answer leaves out": (*chat(None, "priority"), PRIORITY),
    "flex": (*chat("flex", "flex"), listed("gpt-5.5", "openai", {"service_tier": "flex"})),
    "a reported cost": (*chat(None, None, cost=0.35), 0.35),
    "fast": (*message(speed="fast"), listed("claude-opus-5", "anthropic", {"speed": "fast"})),
    "an hour's cache": (
        *message(input_tokens=0, **AN_HOUR),
        listed("claude-opus-5", "anthropic", cache_write_tokens=20_000, cache_write_1h_tokens=20_000),
    ),
    "an advisor": (
        *message(iterations=[{"type": "advisor_message", "model": "claude-opus-5", **PLAIN}]),
        2 * listed("claude-opus-5", "anthropic"),
    ),
}


@pytest.mark.parametrize(("body", "call", "cost"), CALLS.values(), ids=CALLS)
def test_spending_stops_within_one_call_of_the_limit(command, provider, tmp_path, body, call, cost):
    policy, audit = tmp_path / "policy.yaml", tmp_path / "audit.jsonl"
    policy.write_text(f"{{version: 2, rules: [{{id: spend, budget: {{usd: {LIMIT}, per: agent}}}}]}}")
    guard = Guard(policy_file=policy, audit_file=audit)
    with suppress(Denied), guard.scope():
        for _ in range(20):
            provider.reply(raw=json.dumps(body).encode())
            call(provider)
    guard.close()
    assert len(provider.requests) == math.ceil(LIMIT / cost)
    total = json.loads(command("report", audit, "--json")[1])["total"]
    assert total["cost_usd"] == pytest.approx(cost * len(provider.requests))
