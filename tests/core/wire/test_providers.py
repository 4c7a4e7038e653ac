"""Providers that bend OpenAI's format, through its SDK. Compression and `stream_options`: test_stacks.py."""

import json

import httpx
import openai
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.core.wire.checks import last_result
from tests.core.wire.clients import NO_TRUST
from tests.support.provider import (
    Answer,
    Received,
    ToolCall,
    anthropic,
    bedrock,
    chat,
    gemini,
    ollama,
    responses,
)
from tests.support.provider.script import sse

HEAD = {"id": "c1", "model": "answering", "object": "chat.completion.chunk"}
HELLO = [{"role": "user", "content": "Hello"}]


def chunk(delta, finish_reason=None):
    return HEAD | {"choices": [{"index": 0, "delta": delta, "finish_reason": finish_reason}]}


def call(number, **more):
    return {"id": f"call_{number}", "type": "function", "function": {"name": "f", "arguments": "{}"}, **more}


@pytest.fixture(params=["hold", "live"])
def streaming(request):
    return request.param


def stream_through(guardian, provider, chunks, streaming):
    provider.reply(raw=[*map(sse, chunks), sse("[DONE]")])
    http = openai.DefaultHttpxClient(verify=NO_TRUST)
    client = openai.OpenAI(base_url=provider.base_url, api_key="k", http_client=http)
    with client, guardian.guard(send_content=True, streaming=streaming).scope():
        return [
            item.to_dict() for item in client.chat.completions.create(model="m", messages=HELLO, stream=True)
        ]


def test_an_opening_chunk_with_no_choices(guardian, provider, streaming):
    opening = {"id": "", "model": "", "choices": [], "prompt_filter_results": []}
    chunks = [opening, chunk({"content": "Hi"}), chunk({}, "stop")]
    assert stream_through(guardian, provider, chunks, streaming) == chunks
    assert (last_result(guardian)["model"], last_result(guardian)["response_id"]) == (
        {"name": "answering"},
        "c1",
    )


def test_tool_calls_with_no_index(guardian, provider, streaming):
    chunks = [chunk({"tool_calls": [call(1)]}), chunk({"tool_calls": [call(2)]}, "tool_calls")]
    assert stream_through(guardian, provider, chunks, streaming) == chunks
    [message] = last_result(guardian)["content"]["output_messages"]
    assert [part["id"] for part in message["parts"]] == ["call_1", "call_2"]


def test_unknown_members_survive_an_edit(guardian, provider):
    guardian.on("modelCallResult").redact("hunter2")
    signed = chunk(
        {"tool_calls": [call(1, extra_content={"google": {"thought_signature": "x"}})]}, "tool_calls"
    )
    seen = stream_through(guardian, provider, [chunk({"content": "hunter2"}), signed], "hold")
    assert seen == [chunk({"content": "[REDACTED]"}), signed]


@pytest.mark.parametrize(("completion", "total", "output"), [(20, 60, 50), (30, 40, 30)])
def test_reasoning_counted_outside_the_completion(guardian, provider, streaming, completion, total, output):
    usage = {"prompt_tokens": 10, "completion_tokens": completion, "total_tokens": total}
    usage["completion_tokens_details"] = {"reasoning_tokens": 30}
    stream_through(guardian, provider, [chunk({"content": "Hi"}, "stop") | {"usage": usage}], streaming)
    assert last_result(guardian)["usage"]["output_tokens"] == output


@pytest.mark.parametrize(
    ("speaker", "path", "body"),
    [
        (chat, "/v1/chat/completions", {"messages": HELLO, "stream_options": {"include_usage": True}}),
        (responses, "/v1/responses", {"input": "Hello"}),
        (anthropic, "/v1/messages", {"messages": HELLO}),
        (gemini, "/v1beta/models/m:streamGenerateContent?alt=sse", {"contents": []}),
        (ollama, "/api/chat", {"messages": HELLO}),
        (bedrock, "/model/m/converse-stream", {"messages": []}),
    ],
    ids=lambda value: getattr(value, "__name__", "").rpartition(".")[2],
)
def test_where_a_stream_is_split_changes_nothing(guardian, provider, streaming, speaker, path, body):
    sent = json.dumps({"model": "m", "stream": True, **body}).encode()
    answer = Answer("Één twee 三", [ToolCall("f", {"a": "b"})], model="answering")
    events = speaker.stream(Received("POST", path, "", {}, sent), answer)
    whole = b"".join(event for event in events if isinstance(event, bytes))
    headers = {"content-type": getattr(speaker, "STREAM_TYPE", "text/event-stream")}

    def split_at(cuts):
        pieces = [whole[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        transport = httpx.MockTransport(lambda _: httpx.Response(200, headers=headers, content=iter(pieces)))
        seen = httpx.Client(transport=transport).post(provider.url + path, content=sent).content
        return seen, {**last_result(guardian), "request_id_ref": None}

    @settings(
        max_examples=8, derandomize=True, deadline=None, database=None, suppress_health_check=HealthCheck
    )
    @given(st.lists(st.integers(0, len(whole)), min_size=1).map(sorted))
    def check(cuts):
        assert split_at(cuts) == unsplit

    with guardian.guard(send_content=True, streaming=streaming).scope():
        unsplit = split_at([])
        assert unsplit[0] == whole and unsplit[1]["usage"]["output_tokens"] == 7
        assert split_at(list(range(len(whole)))) == unsplit
        check()
