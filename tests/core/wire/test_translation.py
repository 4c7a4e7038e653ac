"""A call in any format is moved to a server that speaks only Chat Completions, and its caller cannot tell."""

import asyncio
import gzip
import json
import re
import threading
from contextlib import closing

import anthropic
import botocore.exceptions
import ollama
import openai
import pytest
from google import genai

from acs_harness import ConfigError, Denied, Guard, ModelRoute
from tests.core.translation.samples import HI, STREAMED, chunk
from tests.core.wire.checks import answer_text, last_result, outcomes
from tests.core.wire.clients import CLIENTS, JSON, chat, chat_url, fetch, rendered
from tests.core.wire.sdks import SDKS, parsed
from tests.core.wire.tool_loops import TOOL_LOOPS
from tests.support.provider import Answer, ToolCall, Usage
from tests.support.provider.script import sse

FIRST = {"x-api-key": "first", "anthropic-beta": "first", "cookie": "s=first"}
ERRORS = {
    "responses": openai.APIError,
    "anthropic": anthropic.APIError,
    "gemini": genai.errors.APIError,
    "gemini-aiohttp": genai.errors.APIError,
    "ollama": ollama.ResponseError,
    "converse": botocore.exceptions.ClientError,
    "invoke": botocore.exceptions.ClientError,
}
every_sdk = pytest.mark.parametrize("name", ERRORS)
plain_and_streamed = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


@pytest.fixture
def routes(inhouse):
    return {"inhouse": ModelRoute(inhouse.base_url, "route-key", api="openai-chat")}


@pytest.fixture
def scope(guardian, routes):
    guardian.on("modelCallRequest").reroute("inhouse", "local")
    return lambda **settings: guardian.guard(routes=routes, **settings).scope()


@pytest.fixture
def under(routes, tmp_path):
    """A scope under the real Guardian, with these rules and one that moves every call."""

    def scope(*rules):
        moving = {"id": "move", "reroute": {"route": "inhouse", "model": "local"}}
        policy.write_text(json.dumps({"version": 2, "rules": [moving, *rules]}), encoding="utf-8")
        guards.append(Guard(policy_file=policy, routes=routes))
        return guards[-1].scope()

    policy, guards = tmp_path / "policy.yaml", []
    yield scope
    for guard in guards:
        guard.close()


def messages(provider, **members):
    return f"{provider.base_url}/messages", json.dumps(STREAMED["anthropic"][1] | members).encode()


@pytest.mark.parametrize("mode", ["plain", "hold", "live"])
async def test_every_stack_gets_its_own_format(post, scope, guardian, provider, inhouse, mode):
    inhouse.reply("Inhouse", usage=Usage(30, 20, cached=10), headers={"x-request-id": "r1"})
    with scope(streaming="live" if mode == "live" else "hold", send_content=True):
        response = await fetch(post, *messages(provider, stream=mode != "plain"), headers=JSON | FIRST)
    [sent] = inhouse.requests
    assert (sent.path, sent.api_key, sent.model) == ("/v1/chat/completions", "route-key", "local")
    assert sent.json["messages"] == HI and "first" not in str(sent.headers) and not provider.requests
    assert b'"text":"Inhouse"' in response.body and b'"stop_reason":"end_turn"' in response.body
    assert response.headers["content-type"] == (
        "application/json" if mode == "plain" else "text/event-stream"
    )
    assert response.headers["x-request-id"] == "r1" and answer_text(guardian) == "Inhouse"
    usage = last_result(guardian)["usage"]
    assert (usage["input_tokens"], usage["cache_read_input_tokens"], usage["output_tokens"]) == (30, 10, 20)


async def test_every_stack_gets_the_routes_error(post, scope, guardian, provider, inhouse):
    inhouse.reply("Slow down.", status=429, headers={"retry-after": "0"})
    with scope():
        response = await fetch(post, *messages(provider))
    assert (response.status, response.headers["retry-after"], outcomes(guardian)) == (429, "0", ["429"])
    assert json.loads(response.body)["error"] == {"type": "rate_limit_error", "message": "Slow down."}


async def test_a_caller_that_hangs_up_ends_the_call(post, scope, guardian, provider, inhouse):
    inhouse.reply("One two", pause=threading.Event())
    with scope(streaming="live"):
        async with post(*messages(provider)) as response:
            await response.read_until(b"One")
    await asyncio.to_thread(guardian.wait_for, "sessionEnd")
    assert outcomes(guardian) == ["abandoned"]


@pytest.mark.parametrize("name", TOOL_LOOPS)
@plain_and_streamed
def test_a_tool_loop_moves_in_house_and_back(name, stream, guardian, routes, provider, inhouse):
    """Each SDK builds its history from the answers that it has parsed."""
    turns = iter(range(4))
    guardian.on("modelCallRequest", when=lambda step: next(turns) in (1, 2)).reroute("inhouse", "local")
    provider.reply(tool_calls=[ToolCall("crm", {"key": "1"})]).reply("Done.")
    inhouse.reply("Looking.", tool_calls=[ToolCall("crm", {"key": key}, id=f"crm:{key}") for key in "é3"])
    inhouse.reply(tool_calls=[ToolCall("crm", {"key": "4"})])
    with guardian.guard(routes=routes).scope():
        assert TOOL_LOOPS[name](provider, stream) == "Done."

    history = inhouse.requests[-1].json["messages"]
    assert [message["role"] for message in history] == [
        "user",
        "assistant",
        "tool",
        "assistant",
        "tool",
        "tool",
    ]
    calls = [call for message in history for call in message.get("tool_calls", ())]
    results = {
        message["tool_call_id"]: message["content"] for message in history if message["role"] == "tool"
    }
    assert [json.loads(call["function"]["arguments"]) for call in calls] == [{"key": key} for key in "1é3"]
    assert [re.search(r"record (.)", results[call["id"]])[1] for call in calls] == list("1é3")
    assert (
        history[3]["content"] == "Looking."
        and inhouse.requests[-1].json["tools"][0]["function"]["name"] == "crm"
    )
    back = provider.requests[-1].text
    assert "record 4" in back and "crm:" not in back and outcomes(guardian) == ["success"] * 4
    assert name != "gemini" or back.count("thoughtSignature") >= 2


@every_sdk
@plain_and_streamed
async def test_an_sdk_raises_its_own_error_with_the_routes_status(name, stream, scope, provider, inhouse):
    inhouse.reply("No such model.", status=404)
    with scope(), pytest.raises(ERRORS[name], match="No such model") as raised:
        await parsed(SDKS[name], provider, stream=stream)
    error = raised.value
    if name in ("converse", "invoke"):
        assert type(error).__name__ == "ResourceNotFoundException"
    else:
        assert (getattr(error, "status_code", None) or error.code) == 404


@every_sdk
@pytest.mark.parametrize("streaming", ["hold", "live"])
async def test_an_sdk_raises_for_an_error_within_a_stream(
    name, streaming, scope, guardian, provider, inhouse
):
    inhouse.reply(raw=[sse(chunk({"content": "Half"})), sse({"error": {"message": "Out of memory."}})])
    with scope(streaming=streaming), pytest.raises(ERRORS[name], match="Out of memory"):
        await parsed(SDKS[name], provider, stream=True)
    assert last_result(guardian)["exit_status"] == "failure"


@every_sdk
async def test_a_refused_answer_shows_nothing(name, scope, guardian, provider, inhouse):
    guardian.on("modelCallResult").deny()
    inhouse.reply("Secret")
    seen = []
    with pytest.raises(Denied), scope(streaming="hold"):
        await parsed(SDKS[name], provider, stream=True, into=seen)
    assert not seen


@every_sdk
@plain_and_streamed
async def test_a_masked_value_stays_hidden_from_the_route_and_comes_back(
    name, stream, under, provider, inhouse
):
    def echo(request):
        [placeholder] = re.findall(r"<EMAIL_\w+>", request.text)
        if not request.stream:
            return Answer(f"Sent to {placeholder}")
        pieces = ["Sent to " + placeholder[:4], placeholder[4:9], placeholder[9:]]
        return Answer(raw=[*(sse(chunk({"content": piece})) for piece in pieces), sse(chunk({}, "stop"))])

    inhouse.reply(echo)
    with under({"id": "mask", "mask": {"detect": ["email"]}}):
        seen = await parsed(SDKS[name], provider, "Write to ada@example.com", stream=stream)
    assert "ada@" not in inhouse.requests[0].text and "ada@example.com" in seen and "<EMA" not in seen


@every_sdk
async def test_a_filtered_stream_flows_before_the_route_has_finished(name, under, provider, inhouse):
    pause, seen = threading.Event(), []
    inhouse.reply("Well, the code is 12 34 today.", pause=pause)
    with under({"id": "code", "hook": "modelCallResult", "redact": {"pattern": r"\d\d \d\d", "with": "[X]"}}):
        async for item in SDKS[name].call(provider, "Hi", True):
            seen.append(str(item))
            if "Well" in seen[-1]:
                pause.set()
    assert "[X]" in "".join(seen) and not re.search(r"[ '](12|34)[ ']", "".join(seen))


async def test_a_cap_and_an_outer_guards_redaction_are_translated_too(guardian, under, provider, inhouse):
    guardian.on("modelCallRequest").redact("Hi")
    with guardian.guard(send_content=True).scope(), under({"id": "cap", "max_tokens": 5}):
        body = json.dumps({"model": "m", "input": "Hi"}).encode()
        await fetch(CLIENTS["httpx"], f"{provider.base_url}/responses", body)
    [sent] = inhouse.requests
    # The Responses API itself takes no limit below 16.
    assert (sent.max_tokens, sent.json["messages"][0]["content"]) == (5, "[REDACTED]")


async def test_a_route_that_rejects_stream_options_is_asked_again_without(scope, provider, inhouse):
    inhouse.reply(status=400, when=lambda request: "stream_options" in request.json, times=None)
    with scope():
        response = await fetch(CLIENTS["httpx"], *messages(provider))
    assert response.status == 200 and b"message_stop" in response.body and len(inhouse.requests) == 2


@pytest.mark.parametrize(("coding", "status"), [("gzip", 200), ("unknown", 502)])
async def test_a_compressed_answer_is_read_or_is_an_error(scope, provider, inhouse, coding, status):
    inhouse.reply(raw=gzip.compress(rendered("Packed")), headers={"content-encoding": coding})
    with scope():
        response = await fetch(CLIENTS["requests"], *messages(provider, stream=False))
    assert (response.status, b'"text":"Packed"' in response.body) == (status, status == 200)


async def test_a_chat_call_is_left_as_it_is(scope, provider, inhouse):
    with scope():
        await fetch(CLIENTS["httpx"], chat_url(provider), chat(logit_bias={"7": 1}))
    assert inhouse.requests[0].json == json.loads(chat(logit_bias={"7": 1}, model="local"))


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        (
            "/messages",
            STREAMED["anthropic"][1] | {"tools": [{"type": "web_search_1", "name": "s"}]},
            "web_search_1",
        ),
        ("/embeddings", {"model": "m", "input": "Hi"}, "embeddings"),
    ],
)
async def test_what_cannot_be_carried_goes_nowhere(scope, provider, inhouse, path, body, named):
    with pytest.raises(Denied) as refusal, scope():
        response = await fetch(CLIENTS["httpx"], provider.base_url + path, json.dumps(body).encode())
        response.native.raise_for_status()
    assert refusal.value.reason_codes == ["modify_unsupported"] and named in refusal.value.reasoning
    assert not provider.requests and not inhouse.requests


def test_the_api_is_checked_and_can_come_from_the_environment(guardian, monkeypatch, provider, inhouse):
    with pytest.raises(ConfigError, match="openai-chat"):
        ModelRoute(inhouse.base_url, api="openai")
    route = {"base_url": inhouse.base_url, "api": "openai-chat"}
    monkeypatch.setenv("ACS_HARNESS_ROUTES", json.dumps({"inhouse": route}))
    guardian.on("modelCallRequest").reroute("inhouse")
    with closing(guardian.guard()) as guard, guard.scope():
        TOOL_LOOPS["ollama"](provider, False)
    assert [sent.format for sent in inhouse.requests] == ["chat"]
