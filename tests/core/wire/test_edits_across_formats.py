"""A model keeps its own rules in whatever format it is called."""

import httpx
import pytest

from acs_harness import ModelRoute

HI = [{"role": "user", "content": "Hi"}]
CHAT = "/v1/chat/completions"
CONVERSE = "/model/us.anthropic.claude-sonnet-4-5-20250929-v1:0/converse"
THINKING = {"type": "enabled", "budget_tokens": 8000}
REASONING = {
    "messages": [{"role": "user", "content": [{"text": "Hi"}]}],
    "additionalModelRequestFields": {"reasoning_config": THINKING},
}


@pytest.fixture
def sent(guard_under, provider):
    def send(rule, path, body):
        routes = {"own": ModelRoute(provider.url + "/own/v1", api="openai-chat")}
        with guard_under(rule, routes=routes).scope():
            httpx.post(provider.url + path, json=body)
        return provider.requests[-1].json

    return send


@pytest.mark.parametrize("own", [-1, 500])
def test_a_cap_binds_the_limit_that_llama_cpp_prefers(sent, own):
    body = {"model": "llama", "messages": HI, "max_tokens": 5, "n_predict": own, "min_tokens": 20}
    got = sent({"max_tokens": 10}, CHAT, body)
    assert (got["max_tokens"], got["n_predict"], got["min_tokens"]) == (5, 10, 10)


def test_claudes_thinking_in_a_chat_call_fits_a_cap_and_gets_no_temperature(sent):
    body = {"model": "alias", "messages": HI, "max_tokens": 9000, "thinking": THINKING}
    got = sent({"max_tokens": 4000, "temperature": 0.2}, CHAT, body)
    assert got["thinking"]["budget_tokens"] == 2000 and "temperature" not in got


def test_claudes_top_p_in_a_chat_call_gives_way_to_a_temperature(sent):
    got = sent({"temperature": 0.2}, CHAT, {"model": "claude-sonnet-4-5", "messages": HI, "top_p": 0.9})
    assert got["temperature"] == 0.2 and "top_p" not in got


def test_converses_other_name_for_thinking_is_fitted_and_translated(sent):
    got = sent({"max_tokens": 4000, "temperature": 0.2}, CONVERSE, REASONING)
    assert got["additionalModelRequestFields"] == {"reasoning_config": THINKING | {"budget_tokens": 2000}}
    assert got["inferenceConfig"] == {"maxTokens": 4000}
    got = sent({"reroute": {"route": "own", "model": "llama"}}, CONVERSE, REASONING)
    assert got == {"model": "llama", "messages": HI}


@pytest.mark.parametrize(
    ("model", "kept"), [("llama", {"top_k", "temperature"}), ("gpt-4.1", {"temperature"}), ("gpt-5", set())]
)
def test_a_translated_call_has_only_the_sampling_that_its_new_model_takes(sent, model, kept):
    body = {"contents": [{"parts": [{"text": "Hi"}]}], "generationConfig": {"temperature": 0.7, "topK": 3}}
    got = sent({"reroute": {"route": "own", "model": model}}, "/v1beta/models/gemini:generateContent", body)
    assert got.keys() == {"model", "messages", *kept}


def test_penalties_are_dropped_for_a_model_that_rejects_them(sent):
    body = {"model": "gpt-4.1", "messages": HI, "presence_penalty": 1}
    assert "presence_penalty" not in sent({"reroute": {"route": "own", "model": "gpt-5"}}, CHAT, body)


def test_a_call_that_is_moved_away_from_claude_gets_its_temperature(sent):
    body = {"model": "alias", "messages": HI, "thinking": THINKING}
    rule = {"reroute": {"route": "own", "model": "llama"}, "temperature": 0.2}
    assert sent(rule, CHAT, body)["temperature"] == 0.2
