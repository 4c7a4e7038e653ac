"""The Ollama codec, with requests from its client and answers parsed by it."""

import json

import ollama
import pytest

from acs_harness.errors import CannotApply
from tests.core.formats import canned_answers as canned
from tests.core.formats.sdk_bench import (
    JSON,
    MASK,
    NDJSON,
    SECRET,
    Bench,
    as_json,
    as_lines,
    redact,
    request_for,
    shown,
)

PIECES = ["key: hun", "ter2."]
MASKED = f"key: {MASK}."


@pytest.fixture
def bench():
    with Bench() as server:
        yield server


@pytest.fixture
def client(bench):
    with ollama.Client(bench.url) as sdk:
        yield sdk


def test_a_chat_is_described_and_edited(bench, client):
    bench.answers(JSON, as_json(canned.ollama_whole(PIECES)))
    response = client.chat(
        "llama",
        [
            {"role": "system", "content": SECRET},
            {"role": "user", "content": SECRET, "images": [b"abc"]},
            {"role": "assistant", "tool_calls": [{"function": {"name": "crm", "arguments": {"q": SECRET}}}]},
            {"role": "tool", "tool_name": "crm", "content": SECRET},
        ],
        tools=[{"type": "function", "function": {"name": "crm", "description": SECRET}}],
        options={"num_predict": -1, "temperature": 0.5},
    )
    assert (response.message.content, response.message.tool_calls[0].function.arguments) == (
        MASKED,
        {"note": MASKED},
    )
    assert bench.answer.model == "llama:8b"

    request = bench.request
    assert (request.model, request.max_tokens, request.temperature, request.stream) == (
        "llama",
        None,
        0.5,
        False,
    )
    user, _, tool = shown(request)["input_messages"]
    assert user["parts"][1]["size"] == 3
    assert tool["parts"] == [{"type": "tool_call_response", "id": None, "name": "crm", "response": SECRET}]
    redact(request)
    request.set_max_tokens(5)
    sent = request.encode()
    assert (sent.count(MASK.encode()), SECRET.encode() in sent) == (5, False)
    assert json.loads(sent)["options"] == {"num_predict": 5, "temperature": 0.5}
    assert request.for_route(None) == ("/api/chat", {})


def test_the_client_parses_a_redacted_chat_stream(bench, client):
    bench.answers(NDJSON, as_lines(canned.ollama_lines(PIECES)))
    assert "".join(line.message.content for line in client.chat("llama", [], stream=True)) == MASKED


def test_a_redacted_generation_loses_the_tokens_that_spell_it(bench, client):
    lines = [*({"response": piece} for piece in PIECES), {"response": "", "done": True, "context": [1, 2]}]
    bench.answers(NDJSON, as_lines(lines))
    received = list(client.generate("llama", "a", suffix="b", system="c", context=[1], stream=True))
    assert ("".join(line.response for line in received), received[-1].context) == (MASKED, None)
    content = shown(bench.request)
    history, prompt = content["input_messages"]
    assert history["parts"] == [{"type": "token_ids", "count": 1}]
    assert [part["content"] for part in prompt["parts"]] == ["a", "b"]
    assert (bench.request.operation, content["system_instructions"][0]["content"]) == ("text_completion", "c")
    with pytest.raises(CannotApply, match="context"):
        bench.request.check_movable()


def test_an_error_line_is_reported_and_the_client_still_raises_it(bench, client):
    bench.answers(NDJSON, as_lines([{"response": "a"}, {"error": "out of memory"}]))
    with pytest.raises(ollama.ResponseError, match="out of memory"):
        list(client.generate("llama", "a", stream=True))
    assert (bench.answer.error_type, bench.answer.usage) == ("provider_error", None)


def test_both_embedding_endpoints(bench, client):
    bench.answers(JSON, as_json({"embeddings": [[1.0]], "embedding": [1.0], "prompt_eval_count": 4}))
    for call in (lambda: client.embed("e", [SECRET]), lambda: client.embeddings("e", SECRET)):
        call()
        assert (bench.request.operation, bench.answer.usage) == ("embeddings", {"input_tokens": 4})
        redact(bench.request)
        assert shown(bench.request)["input_messages"][0]["parts"] == [{"type": "text", "content": MASK}]


def test_a_call_streams_unless_it_says_not_to_and_other_traffic_passes():
    assert request_for("/api/generate", {"model": "m", "prompt": "a"}).stream is True
    assert request_for("/api/chat", {"room": 1, "messages": ["hi"]}) is None
    assert request_for("/api/generate", {"model": "sedan", "report": "pdf"}) is None
