"""Each HTTP library, with one format."""

import asyncio
import gzip
import json
import threading
import zlib

import brotli
import httpx
import pytest
import zstandard

from acs_harness import Denied
from acs_harness.errors import NEUTRAL_SENTENCE
from acs_harness.runs.refusals import REFUSAL_ATTRIBUTE
from tests.core.wire.checks import answer_text, last_result, outcomes
from tests.core.wire.clients import CLIENTS, JSON, NO_TRUST, chat, chat_url, fetch, rendered
from tests.support.provider import Answer

WITH_USAGE = {"stream": True, "stream_options": {"include_usage": True}}
SAME = Answer("One two three.", id="fixed", headers={"x-request-id": "r1", "set-cookie": "a=b"})


def raw_deflate(data):
    return zlib.compress(data, wbits=-zlib.MAX_WBITS)


def as_seen(response):
    headers = {name.lower(): value for name, value in response.headers.items() if name.lower() != "date"}
    return response.status, response.reason, headers, response.body


@pytest.mark.parametrize(
    ("fields", "streaming", "answer"),
    [
        ({}, "hold", SAME),
        (WITH_USAGE, "hold", SAME),
        (WITH_USAGE, "live", SAME),
        ({}, "hold", Answer("Slow down.", status=429)),
    ],
    ids=["plain", "held", "live", "error"],
)
async def test_an_allowed_call_is_the_same_as_without_us(post, guardian, provider, fields, streaming, answer):
    provider.reply(answer, times=None)
    body = chat(unknown_member=1.0, **fields)
    bare = await fetch(post, chat_url(provider) + "?v=a%20b", body)
    with guardian.guard(streaming=streaming).scope():
        guarded = await fetch(post, chat_url(provider) + "?v=a%20b", body)
    assert as_seen(guarded) == as_seen(bare)
    first, second = ((sent.path, sent.query, sent.headers, sent.body) for sent in provider.requests)
    assert first == second
    assert outcomes(guardian) == ["success" if answer.status == 200 else "429"]
    [request] = guardian.received("modelCallRequest")
    assert request.payload["server"] == {"address": "127.0.0.1", "port": provider.port}


@pytest.mark.parametrize("hook", ["modelCallRequest", "modelCallResult"])
async def test_a_refusal_is_a_403_that_says_only_the_neutral_sentence(post, guardian, provider, hook):
    guardian.on(hook).deny("The reason.")
    with guardian.guard().scope():
        response = await fetch(post, chat_url(provider), chat(stream=True))
    assert (response.status, response.reason) == (403, NEUTRAL_SENTENCE)
    assert response.headers["x-should-retry"] == "false"
    assert json.loads(response.body)["error"]["message"] == NEUTRAL_SENTENCE
    assert b"reason" not in response.body and b"Hello" not in response.body
    refusal = getattr(response.native, REFUSAL_ATTRIBUTE)
    assert isinstance(refusal, Denied) and refusal.reasoning == "The reason."
    assert len(provider.requests) == (hook == "modelCallResult")


@pytest.mark.parametrize("stream", [False, True])
async def test_edits_reach_the_provider_and_the_caller(post, guardian, provider, stream):
    guardian.on("modelCallRequest").redact("hunter2").cap(5)
    guardian.on("modelCallResult").redact("two three")
    provider.reply("One two three.")
    with guardian.guard(send_content=True).scope():
        response = await fetch(post, chat_url(provider) + "?v=a%2Fb", chat("I say hunter2", stream=stream))
    [sent] = provider.requests
    assert (sent.json["messages"][0]["content"], sent.max_tokens) == ("I say [REDACTED]", 5)
    assert sent.query.replace("%2F", "/") == "v=a/b"
    assert b"One [REDACTED]." in response.body and b"three" not in response.body
    assert int(response.headers.get("content-length", len(response.body))) == len(response.body)


@pytest.mark.parametrize("streaming", ["hold", "live"])
async def test_a_stream_is_asked_for_usage_that_the_caller_does_not_see(post, guardian, provider, streaming):
    provider.reply(SAME, times=None)
    bare = await fetch(post, chat_url(provider), chat(stream=True))
    with guardian.guard(streaming=streaming).scope():
        guarded = await fetch(post, chat_url(provider), chat(stream=True))
    assert as_seen(guarded) == as_seen(bare)
    assert last_result(guardian)["usage"]["output_tokens"] == 7


async def test_a_server_that_rejects_stream_options_is_not_asked_again(post, guardian, provider):
    provider.reply(status=422, when=lambda request: "stream_options" in request.json, times=None)
    with guardian.guard().scope():
        responses = [await fetch(post, chat_url(provider), chat(stream=True)) for _ in range(2)]
    assert [response.status for response in responses] == [200, 200]
    assert [sent.body for sent in provider.requests[1:]] == [chat(stream=True)] * 2
    assert outcomes(guardian) == ["422", "success", "success"]
    assert "usage" not in last_result(guardian)


async def test_a_400_for_another_cause_does_not_stop_the_asking(guardian, provider):
    provider.reply("Too long.", status=400, times=2)
    with guardian.guard().scope():
        first, _ = [await fetch(CLIENTS["httpx"], chat_url(provider), chat(stream=True)) for _ in range(2)]
    assert first.status == 400 and b"Too long." in first.body
    assert outcomes(guardian) == ["400", "400", "success"]
    assert last_result(guardian)["usage"]["output_tokens"] == 7


@pytest.mark.parametrize("client", [name for name in CLIENTS if name != "urllib"])
async def test_each_redirect_is_judged_from_the_callers_own_request(client, guardian, provider, inhouse):
    provider.reply(status=307, headers={"location": chat_url(inhouse)})
    guardian.on("modelCallRequest", times=1).cap(5)
    with guardian.guard().scope():
        response = await fetch(CLIENTS[client], chat_url(provider), chat(stream=True))
    ports = [step.payload["server"]["port"] for step in guardian.received("modelCallRequest")]
    assert ports == [provider.port, inhouse.port]
    assert outcomes(guardian) == ["307", "success"]
    assert (provider.requests[0].max_tokens, inhouse.requests[0].max_tokens) == (5, None)
    assert b"[DONE]" in response.body and b"usage" not in response.body


@pytest.mark.parametrize("fields", [{}, WITH_USAGE], ids=["plain", "stream"])
async def test_a_compressed_answer_is_read_and_arrives_as_sent(post, guardian, provider, fields):
    kind = "text/event-stream" if fields else "application/json"
    packed = gzip.compress(rendered("One two.", **fields))
    provider.reply(raw=packed, headers={"content-encoding": "gzip", "content-type": kind}, times=None)
    bare = await fetch(post, chat_url(provider), chat(**fields))
    with guardian.guard(send_content=True).scope():
        guarded = await fetch(post, chat_url(provider), chat(**fields))
        assert answer_text(guardian) == "One two."
        guardian.on("modelCallResult").redact("two")
        redacted = await fetch(post, chat_url(provider), chat(**fields))
    assert as_seen(guarded) == as_seen(bare)
    assert b"One [REDACTED]." in redacted.body and "content-encoding" not in redacted.headers


@pytest.mark.parametrize("streaming", ["hold", "live"])
@pytest.mark.parametrize(
    ("coding", "compress"),
    [
        ("gzip", lambda data: gzip.compress(data[:99]) + gzip.compress(data[99:])),
        ("deflate", zlib.compress),
        ("deflate", raw_deflate),
        ("br", brotli.compress),
        ("zstd", zstandard.compress),
        ("gzip, br", lambda data: brotli.compress(gzip.compress(data))),
    ],
)
async def test_usage_is_read_from_a_stream_in_any_coding(guardian, provider, streaming, coding, compress):
    plain = rendered("One two.", **WITH_USAGE)
    packed = compress(plain)
    pieces = [packed[start : start + 50] for start in range(0, len(packed), 50)]
    provider.reply(raw=pieces, headers={"content-encoding": coding})
    with guardian.guard(streaming=streaming).scope():
        response = await fetch(CLIENTS["httpx"], chat_url(provider), chat(stream=True))
    assert response.body == rendered("One two.", stream=True)
    assert last_result(guardian)["usage"]["output_tokens"] == 7


async def test_a_compressed_request_is_read(post, guardian, provider):
    packed, headers = gzip.compress(chat("I say hunter2")), JSON | {"content-encoding": "gzip"}
    with guardian.guard(send_content=True).scope():
        await fetch(post, chat_url(provider), packed, headers=headers)
        guardian.on("modelCallRequest").redact("hunter2")
        await fetch(post, chat_url(provider), packed, headers=headers)
    allowed, redacted = provider.requests
    assert allowed.body == packed
    assert "I say [REDACTED]" in redacted.text and "content-encoding" not in redacted.headers


async def test_a_streamed_request_is_read(post, guardian, provider):
    body = chat("I say hunter2")
    with guardian.guard(send_content=True).scope():
        await fetch(post, chat_url(provider), iter([body[:9], body[9:]]))
        guardian.on("modelCallRequest").redact("hunter2")
        await fetch(post, chat_url(provider), iter([body[:9], body[9:]]))
    allowed, redacted = provider.requests
    assert allowed.body == body and "I say [REDACTED]" in redacted.text


async def test_other_traffic_passes_untouched(post, guardian, provider):
    guardian.on("modelCallRequest").deny()
    others = {
        "/api/rooms/7/messages": b'{"text": "Hello"}',
        "/forms/7/responses": b'{"answers": ["yes"]}',
        "/mcp": b'{"jsonrpc": "2.0", "model": "m", "messages": []}',
    }
    guard = guardian.guard()
    with guard.scope():
        for path, body in others.items():
            assert (await fetch(post, provider.url + path, body)).status == 200
            assert (await fetch(post, provider.url + path, iter([body]))).status == 200
    assert (await fetch(post, chat_url(provider), chat())).status == 200
    assert [sent.body for sent in provider.requests[:-1:2]] == list(others.values())
    assert [sent.body for sent in provider.requests[1::2]] == list(others.values())
    assert not guardian.received("modelCallRequest")


@pytest.mark.parametrize("fault", ["hang up", "timeout", "half a body"])
async def test_a_failure_is_reported_and_raised_as_it_is(post, guardian, provider, fault):
    answers = {
        "hang up": Answer(cut=True),
        "timeout": Answer(gate=threading.Event()),
        "half a body": Answer(raw=[b'{"choices": ['], cut=True, headers=JSON),
    }
    provider.reply(answers[fault], times=None)
    timeout = 0.05 if fault == "timeout" else 30
    with pytest.raises(Exception) as bare:
        await fetch(post, chat_url(provider), chat(), timeout=timeout)
    with pytest.raises(type(bare.value)), guardian.guard().scope():
        await fetch(post, chat_url(provider), chat(), timeout=timeout)
    assert len(outcomes(guardian)) == 1
    assert last_result(guardian)["exit_status"] == ("timeout" if fault == "timeout" else "failure")


@pytest.mark.parametrize("client", ["httpx-async", "httpx2-async", "aiohttp"])
@pytest.mark.parametrize("waits_at", ["gate", "pause"])
async def test_a_cancelled_call_gets_its_result(client, waits_at, guardian, provider):
    provider.reply("One two.", **{waits_at: threading.Event()})

    async def call():
        async with guardian.guard().scope():
            await fetch(CLIENTS[client], chat_url(provider), chat(stream=True))

    task = asyncio.create_task(call())
    await asyncio.to_thread(provider.wait_for, 1)
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert outcomes(guardian) == ["cancelled"]
    assert guardian.hooks[-2:] == ["turnEnd", "sessionEnd"]


async def test_a_call_cancelled_while_its_error_is_reported_frees_its_connection(guardian, provider):
    loop = asyncio.get_running_loop()

    def cancel(step):
        loop.call_soon_threadsafe(task.cancel)
        return True

    provider.reply(status=500)
    guardian.on("modelCallResult", when=cancel, times=1).allow()
    limits, timeout = httpx.Limits(max_connections=1), httpx.Timeout(60, pool=2)
    async with httpx.AsyncClient(verify=NO_TRUST, limits=limits, timeout=timeout) as client:
        async with guardian.guard().scope():
            task = asyncio.create_task(client.post(chat_url(provider), content=chat()))
            with pytest.raises(asyncio.CancelledError):
                await task
        assert (await client.post(chat_url(provider), content=chat())).status_code == 200
    assert outcomes(guardian) == ["500"]
