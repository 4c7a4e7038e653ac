"""The Anthropic codec, with requests from the SDK and answers parsed by it."""

import json

import anthropic
import pytest

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats.anthropic import AnthropicAnswer, AnthropicRequest
from tests.core.formats import canned_answers as canned
from tests.core.formats.sdk_bench import (
    FRAMES,
    JSON,
    MASK,
    SECRET,
    SSE,
    Bench,
    as_chunks,
    as_events,
    as_json,
    output_parts,
    read,
    redact,
    request_for,
    shown,
)

PIECES = ["key: hun", "ter2."]
MASKED = f"key: {MASK}."
CALL = {"model": "claude-x", "max_tokens": 500, "messages": [{"role": "user", "content": SECRET}]}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": "AAAA"}}
CITATION = {"type": "char_location", "cited_text": f"it is {SECRET}", "document_index": 0}


@pytest.fixture
def bench():
    with Bench() as server:
        yield server


@pytest.fixture
def client(bench):
    with anthropic.Anthropic(api_key="k", base_url=bench.url, max_retries=0) as sdk:
        yield sdk


def final_message(client):
    with client.messages.stream(**CALL) as stream:
        return stream.get_final_message()


def streamed(*blocks):
    return read(request_for("/v1/messages", CALL), SSE, as_events(canned.anthropic_stream(*blocks), "type"))[
        0
    ]


def test_a_request_is_described_and_edited(bench, client):
    bench.answers(JSON, as_json(canned.anthropic_whole(PIECES)))
    document = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": SECRET}}
    result = {
        "type": "tool_result",
        "tool_use_id": "c0",
        "content": [{"type": "text", "text": SECRET}, IMAGE],
    }
    message = client.messages.create(
        model="claude-x",
        max_tokens=500,
        system=[{"type": "text", "text": SECRET, "cache_control": {"type": "ephemeral", "ttl": "1h"}}],
        messages=[
            {"role": "user", "content": [document, {"type": "future", "words": SECRET}]},
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "c0", "name": "crm", "input": {"q": SECRET}}],
            },
            {"role": "user", "content": [result]},
        ],
        tools=[
            {"name": "crm", "description": SECRET, "input_schema": {"type": "object"}},
            {"type": "web_search_20250305", "name": "web_search"},
        ],
        extra_body={"mcp_servers": [{"authorization_token": "token"}]},
    )
    assert (message.content[0].text, message.content[1].input, message.later) == (MASKED, {"note": MASKED}, 7)
    assert (bench.answer.model, bench.answer.response_id) == ("claude-x-1", "r1")
    assert bench.answer.usage == {
        "input_tokens": 100,
        "output_tokens": 25,
        "cache_read_input_tokens": 60,
        "cache_write_input_tokens": 10,
    }

    request = bench.request
    content = shown(request)
    assert (request.model, request.max_tokens) == ("claude-x", 500)
    assert content["system_instructions"] == [{"type": "text", "content": SECRET}]
    assert [turn["role"] for turn in content["input_messages"]] == ["user", "assistant", "tool"]
    response, image = content["input_messages"][2]["parts"]
    assert (response["response"], image["size"]) == (SECRET, 3)
    assert [tool["name"] for tool in content["tool_definitions"]] == ["crm", "web_search"]
    assert "token" not in json.dumps(content)
    redact(request)
    assert (request.encode().count(MASK.encode()), SECRET.encode() in request.encode()) == (6, False)


def test_the_stream_helper_parses_a_redacted_stream_in_all_three_forms(bench, client):
    vertex = anthropic.AnthropicVertex(region="eu", project_id="p", access_token="t", base_url=bench.url)
    bedrock = anthropic.AnthropicBedrock(
        aws_region="eu-west-1", aws_access_key="a", aws_secret_key="s", base_url=bench.url
    )
    events = canned.anthropic_events(PIECES)
    with vertex, bedrock:
        for sdk in (client, vertex, bedrock):
            bench.answers(
                *((FRAMES, as_chunks(events)) if sdk is bedrock else (SSE, as_events(events, "type")))
            )
            message = final_message(sdk)
            assert (message.content[0].text, message.content[1].input) == (MASKED, {"note": MASKED})
            assert (bench.request.model, bench.request.stream, bench.answer.model) == (
                "claude-x",
                True,
                "claude-x-1",
            )

        bench.answers(JSON, b'{"input_tokens": 4, "inputTokens": 4}')
        for sdk in (client, vertex, bedrock):
            sdk.messages.count_tokens(model="claude-x", messages=CALL["messages"])
            request = bench.request
            assert (request.operation, request.model) == ("count_tokens", "claude-x")
            redact(request)
            sent = request_for(request.path, json.loads(request.encode()))
            assert shown(sent)["input_messages"][0]["parts"] == [{"type": "text", "content": MASK}]


def test_an_edit_of_cited_text_drops_its_citations(bench, client):
    deltas = [{"type": "citations_delta", "citation": CITATION}, {"type": "text_delta", "text": SECRET}]
    bench.answers(SSE, as_events(canned.anthropic_stream(({"type": "text", "text": ""}, deltas)), "type"))
    [block] = final_message(client).content
    assert (block.text, block.citations) == (MASK, None)
    assert [part["content"] for part in bench.output[0]["parts"]] == [SECRET, f"it is {SECRET}"]

    answer = AnthropicAnswer({"content": [{"type": "text", "text": SECRET, "citations": [dict(CITATION)]}]})
    answer.content().redact(["output_messages", "0", "parts", "0", "content"], MASK)
    assert SECRET.encode() not in answer.encode()


def test_server_tools_are_shown_and_redacted_but_are_no_tool_calls(bench, client):
    search = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}}
    hit = {
        "type": "web_search_result",
        "title": SECRET,
        "url": "https://a.example",
        "encrypted_content": "xx",
    }
    found = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": [hit]}
    events = canned.anthropic_stream((search, canned.input_deltas(PIECES)), (found, []))
    bench.answers(SSE, as_events(events, "type"))
    call, result = final_message(client).content
    assert (call.input, result.content[0].title) == ({"note": MASKED}, MASK)
    assert [part.get("content", part["type"]) for part in bench.output[0]["parts"]] == [
        "server_tool_call",
        "".join(PIECES),
        "server_tool_call_response",
        SECRET,
        "https://a.example",
    ]


def test_a_new_kind_of_call_is_a_tool_call_and_other_streamed_input_can_be_redacted():
    deltas = canned.input_deltas(PIECES)
    answer = streamed(
        ({"type": "robot_tool_use", "id": "c", "name": "move"}, deltas), ({"type": "future"}, deltas)
    )
    assert [part["type"] for part in output_parts(answer)] == ["tool_call", "text"]
    redact(answer)
    assert b"hun" not in answer.encode()


def test_signed_thinking_is_shown_but_cannot_be_redacted():
    deltas = [{"type": "thinking_delta", "thinking": SECRET}, {"type": "signature_delta", "signature": "sig"}]
    answer = streamed(({"type": "thinking", "thinking": "", "signature": ""}, deltas))
    assert output_parts(answer) == [{"type": "reasoning", "content": SECRET}]
    with pytest.raises(CannotApply):
        redact(answer)


def test_a_tool_call_cut_off_by_the_limit_is_shown_as_text():
    answer = streamed(
        ({"type": "tool_use", "id": "c", "name": "save", "input": {}}, canned.input_deltas(["a"])[:-1])
    )
    assert output_parts(answer)[0]["arguments"] == '{"note": "a'


def test_an_error_event_is_reported_and_the_sdk_still_raises_it(bench, client):
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    bench.answers(SSE, as_events([*canned.anthropic_events(["a"])[:4], error], "type"))
    with pytest.raises(anthropic.APIStatusError, match="Overloaded"):
        final_message(client)
    assert bench.answer.error_type == "overloaded_error"
    assert "output_tokens" not in bench.answer.usage


def test_a_fallback_names_the_model_that_answered_and_compaction_is_counted():
    assert streamed(({"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}}, [])).model == "b"
    step = {"input_tokens": 10, "output_tokens": 2}
    usage = step | {"iterations": [{"type": "compaction", "input_tokens": 90, "output_tokens": 8}, step]}
    assert AnthropicAnswer({"usage": usage}).usage == {"input_tokens": 100, "output_tokens": 10}


@pytest.mark.parametrize(
    ("limit", "thinking"),
    [(9000, {"budget_tokens": 8000}), (4000, {"budget_tokens": 2000}), (1024, {"type": "disabled"})],
)
def test_a_cap_keeps_the_thinking_budget_valid_and_reaches_fallbacks(limit, thinking):
    fallbacks = [{"model": "b", "max_tokens": 30000}, {"model": "c", "max_tokens": 10}]
    request = AnthropicRequest(
        {"max_tokens": 20000, "thinking": {"budget_tokens": 8000}, "fallbacks": fallbacks}
    )
    assert request.max_tokens == 30000
    request.set_max_tokens(limit)
    assert (request.body["max_tokens"], request.body["thinking"]) == (limit, thinking)
    assert [fallback["max_tokens"] for fallback in fallbacks] == [limit, 10]
    request.set_model("d")
    assert "fallbacks" not in request.body


def test_a_vertex_call_moves_as_plain_messages():
    prefix = "/v1/projects/p/locations/eu/publishers/anthropic/models/"
    request = request_for(prefix + "claude-x@1:rawPredict", {"anthropic_version": "vertex", "messages": []})
    request.set_model("claude-y@2")
    assert (request.path, "model" in request.body) == (prefix + "claude-y@2:rawPredict", False)
    assert request.for_route("k") == ("/messages", {"anthropic-version": "2023-06-01", "x-api-key": "k"})
    assert json.loads(request.encode()) == {"messages": [], "model": "claude-y@2"}


@pytest.mark.parametrize(
    "held",
    [
        {"container": "c1"},
        {"thread": {"type": "continue", "previous_message_id": "m1"}},
        {"mcp_servers": [{"authorization_token": "t"}]},
        {"messages": [{"content": [{"type": "document", "source": {"type": "file", "file_id": "f"}}]}]},
    ],
)
def test_what_the_first_provider_holds_cannot_move(held):
    with pytest.raises(CannotApply):
        AnthropicRequest(CALL | held).check_movable()


def test_batches_are_refused_and_other_messages_pass():
    with pytest.raises(Unreadable, match="batch"):
        request_for("/v1/messages/batches", {"requests": [{"custom_id": "1", "params": CALL}]})
    assert request_for("/v1/messages", {"to": "+1555", "messages": ["hi"]}) is None
    assert request_for("/tasks/1/complete", {"done": True}) is None


def test_a_message_to_a_managed_agent_is_judged(bench, client):
    bench.answers(JSON, b"{}")
    message = {"type": "user.message", "content": [{"type": "text", "text": "hi"}]}
    client.beta.sessions.events.send("s1", events=[message])
    [shown_message] = bench.request.content().to_json()["input_messages"]
    assert bench.request.operation == "invoke_agent"
    assert shown_message["parts"] == [{"type": "text", "content": "hi"}]
    assert request_for("/sessions/1/events", {"events": [{"type": "user.login"}]}) is None
