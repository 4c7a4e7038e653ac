"""The fake provider is only worth testing against if the official SDKs understand it."""

import json
import socket

import pytest

from tests.support import offline
from tests.support.provider import ToolCall, Usage

TEXT = "Two words"
ARGUMENTS = {"city": "Oslo"}
USER = [{"role": "user", "content": "Hi"}]

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


@pytest.fixture(autouse=True)
def script(provider):
    provider.reply(TEXT, tool_calls=[ToolCall("weather", ARGUMENTS)], usage=Usage(30, 20, 10, 5))


@pytest.fixture
def openai(provider):
    from openai import OpenAI

    with OpenAI(base_url=provider.base_url, api_key="key", _strict_response_validation=True) as client:
        yield client


@both_ways
def test_chat(openai, provider, stream):
    if stream:
        with openai.chat.completions.stream(
            model="m", messages=USER, stream_options={"include_usage": True}
        ) as events:
            answer = events.get_final_completion()
    else:
        answer = openai.chat.completions.create(model="m", messages=USER)
    message = answer.choices[0].message
    assert (message.content, answer.model, answer.usage.total_tokens) == (TEXT, "m-2026", 50)
    assert json.loads(message.tool_calls[0].function.arguments) == ARGUMENTS
    assert [(r.format, r.stream, r.api_key) for r in provider.requests] == [("chat", stream, "key")]


@both_ways
def test_responses(openai, stream):
    if stream:
        with openai.responses.stream(model="m", input="Hi") as events:
            answer = events.get_final_response()
    else:
        answer = openai.responses.create(model="m", input="Hi")
    assert (answer.output_text, answer.usage.input_tokens_details.cached_tokens) == (TEXT, 10)
    assert json.loads(answer.output[1].arguments) == ARGUMENTS


def test_compaction_and_embeddings(openai):
    assert openai.responses.compact(model="m", input="Hi").output[0].type == "compaction"
    vectors = openai.embeddings.create(model="m", input=["a", "b"], encoding_format="float").data
    assert [item.embedding for item in vectors] == [[0.25, 0.5, 0.75]] * 2


@both_ways
def test_anthropic(provider, stream):
    from anthropic import Anthropic

    with Anthropic(base_url=provider.url, api_key="key") as client:
        if stream:
            with client.messages.stream(model="m", messages=USER, max_tokens=9) as events:
                answer = events.get_final_message()
        else:
            answer = client.messages.create(model="m", messages=USER, max_tokens=9)
    assert (answer.content[0].text, answer.content[1].input) == (TEXT, ARGUMENTS)
    assert (answer.usage.input_tokens, answer.usage.output_tokens) == (20, 20)


@both_ways
def test_gemini(provider, stream):
    from google import genai

    with genai.Client(api_key="key", http_options={"base_url": provider.url}) as client:
        if stream:
            chunks = list(client.models.generate_content_stream(model="m", contents="Hi"))
        else:
            chunks = [client.models.generate_content(model="m", contents="Hi")]
    parts = [part for chunk in chunks for part in chunk.candidates[0].content.parts]
    assert "".join(part.text or "" for part in parts) == TEXT
    assert (parts[-1].function_call.args, chunks[-1].model_version) == (ARGUMENTS, "m-2026")
    assert provider.requests[0].stream is stream


def test_a_scripted_error_is_retried(openai, provider):
    provider.reset()
    provider.reply(status=500)
    answer = openai.chat.completions.create(model="m", messages=USER)
    assert (answer.choices[0].message.content, len(provider.requests)) == (provider.DEFAULT_TEXT, 2)


def test_other_hosts_are_refused():
    with pytest.raises(socket.gaierror, match="loopback only"):
        offline._refuse_other_hosts("socket.getaddrinfo", ("provider.invalid", 443))
    assert offline.attempts.pop() == "provider.invalid"
