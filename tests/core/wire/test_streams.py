"""Held, live and watched bodies, on each HTTP library."""

import asyncio
import gc
import threading

import aiohttp
import httpx
import httpx2
import pytest
import requests

from acs_harness import Denied
from tests.core.wire.checks import answer_text, last_result, outcomes
from tests.core.wire.clients import CLIENTS, JSON, NO_TRUST, chat, chat_url, fetch
from tests.support.provider import ToolCall

STREAM = chat(stream=True)
GARBAGE = [b'data: {"choices": [{"delta": {"content": "One"}}]}\n\n', b"data: garbage\n\n", b"data: more\n\n"]


async def test_a_live_tool_call_waits_for_the_verdict(post, guardian, provider):
    go_on, at_verdict = threading.Event(), []
    provider.reply("One two", tool_calls=[ToolCall("look_up")], pause=go_on)
    guardian.on("modelCallResult", when=lambda _: not at_verdict.append(response.body)).allow()
    with guardian.guard(streaming="live").scope():
        async with post(chat_url(provider), STREAM) as response:
            await response.read_until(b"One")
            go_on.set()
            await response.read()
    assert b"two" in at_verdict[0] and b"look_up" not in at_verdict[0] and b"[DONE]" not in at_verdict[0]
    assert b"look_up" in response.body and response.body.endswith(b"[DONE]\n\n")


async def test_a_modify_of_a_live_answer_is_a_deny(post, guardian, provider):
    guardian.on("modelCallResult").redact("Hello")
    with guardian.guard(streaming="live", send_content=True).scope():
        async with post(chat_url(provider), STREAM) as response:
            with pytest.raises(Denied) as refusal:
                await response.read()
    assert refusal.value.reason_codes == ["modify_unsupported"] and b"[DONE]" not in response.body


@pytest.mark.parametrize("streaming", ["hold", "live"])
async def test_a_broken_stream_is_judged_then_delivered_then_raises(post, guardian, provider, streaming):
    # aiohttp drops what it has buffered when the error comes, so the error waits for the first word.
    go_on = threading.Event()
    provider.reply("One two", cut=True, id="fixed", pause=go_on, times=None)
    with pytest.raises(Exception) as error:
        async with post(chat_url(provider), STREAM) as bare:
            await bare.read_until(b"One")
            go_on.set()
            await bare.read()
    go_on.clear()
    threading.Timer(0.05, go_on.set).start()
    with pytest.raises(type(error.value)), guardian.guard(streaming=streaming, send_content=True).scope():
        async with post(chat_url(provider), STREAM) as guarded:
            await guarded.read()
    assert len(outcomes(guardian)) == 1 and last_result(guardian)["exit_status"] == "failure"
    assert (guarded.body, answer_text(guardian)) == (bare.body, "One")


async def test_a_broken_stream_can_still_be_refused(guardian, provider):
    provider.reply("One two", cut=True)
    guardian.on("modelCallResult").deny()
    with guardian.guard().scope():
        response = await fetch(CLIENTS["httpx"], chat_url(provider), STREAM)
    assert response.status == 403 and b"One" not in response.body


@pytest.mark.parametrize("settings", [{"streaming": "live"}, {"mode": "watch"}], ids=["live", "watch"])
async def test_a_closed_stream_gets_one_result(post, guardian, provider, settings):
    provider.reply("One two", pause=threading.Event())
    with guardian.guard(**settings).scope():
        async with post(chat_url(provider), STREAM) as response:
            await response.read_until(b"One")
    await asyncio.to_thread(guardian.wait_for, "sessionEnd")
    assert outcomes(guardian) == ["abandoned"]
    assert last_result(guardian)["model"] == {"name": "main-model-2026"}


@pytest.mark.parametrize("library", ["httpx", "requests", "aiohttp"])
async def test_a_dropped_stream_gets_one_result(library, guardian, provider):
    async with aiohttp.ClientSession() as session:
        with httpx.Client(verify=NO_TRUST) as client, guardian.guard(streaming="live").scope():
            if library == "httpx":
                client.send(client.build_request("POST", chat_url(provider), content=STREAM), stream=True)
            elif library == "requests":
                requests.post(chat_url(provider), STREAM, stream=True)
            else:
                await session.post(chat_url(provider), data=STREAM)
            # aiohttp keeps a response until the event loop has seen its end.
            async with asyncio.timeout(60):
                while not guardian.received("modelCallResult"):
                    await asyncio.sleep(0.05)
                    gc.collect()
    guardian.wait_for("sessionEnd")
    assert outcomes(guardian) == ["abandoned"]


async def test_garbage_in_a_live_stream_ends_it(post, guardian, provider):
    provider.reply(raw=GARBAGE)
    with guardian.guard(streaming="live").scope():
        async with post(chat_url(provider), STREAM) as response:
            with pytest.raises(Denied):
                await response.read()
    assert b"garbage" not in response.body and outcomes(guardian) == ["unreadable"]


@pytest.mark.parametrize("streaming", ["auto", "hold"])
async def test_garbage_passes_where_no_answer_is_judged(guardian, provider, streaming):
    guardian.evaluates = {"steps/modelCallRequest"}
    provider.reply(raw=GARBAGE)
    with guardian.guard(streaming=streaming).scope():
        response = await fetch(CLIENTS["httpx"], chat_url(provider), STREAM)
    assert response.body == b"".join(GARBAGE)


async def test_watch_mode_changes_and_holds_nothing(post, guardian, provider):
    guardian.on("modelCallRequest").cap(5)
    guardian.on("modelCallResult").deny()
    go_on = threading.Event()
    provider.reply("One two", pause=go_on).reply(raw=GARBAGE).reply("Plain").reply(raw=b"{}")
    bodies = [STREAM, STREAM, chat(), b"{not JSON"]
    with guardian.guard(mode="watch", streaming="hold", send_content=True).scope():
        async with post(chat_url(provider), STREAM) as response:
            await response.read_until(b"One")
            go_on.set()
            await response.read()
        assert answer_text(guardian) == "One two"
        garbled, plain, unreadable = [await fetch(post, chat_url(provider), body) for body in bodies[1:]]
    assert [sent.body for sent in provider.requests] == bodies
    assert (garbled.body, plain.status, unreadable.body) == (b"".join(GARBAGE), 200, b"{}")
    assert outcomes(guardian) == ["success", "unreadable", "success", "success"]


@pytest.mark.parametrize("library", [httpx, httpx2])
@pytest.mark.parametrize("streaming", ["hold", "live"])
def test_an_httpx_response_keeps_its_attributes(library, guardian, provider, streaming):
    provider.reply("One two", headers={"set-cookie": "a=b"})
    with library.Client(verify=NO_TRUST) as client, guardian.guard(streaming=streaming).scope():
        request = client.build_request("POST", chat_url(provider), content=STREAM)
        response = client.send(request)
    assert response.request is request and response.elapsed.total_seconds() > 0
    assert (client.cookies["a"], response.http_version, response.is_closed) == ("b", "HTTP/1.1", True)


def test_a_requests_response_keeps_its_attributes_and_its_connection(guardian, provider):
    provider.reply("One two", headers={"set-cookie": "a=b"}, times=None)
    with requests.Session() as session, guardian.guard().scope():
        raw = session.post(chat_url(provider), chat(), stream=True).raw
        assert raw.read(2) == b'{"' and b"One two" in raw.read() and raw.closed
        lines = list(session.post(chat_url(provider), STREAM, stream=True).iter_lines())
        response = session.post(chat_url(provider), chat().decode(), headers=JSON)
        assert (session.cookies["a"], response.raw._pool.num_connections) == ("b", 1)
    assert b"data: [DONE]" in lines and response.json()["model"] and response.elapsed


async def test_an_aiohttp_response_can_be_read_in_each_way(guardian, provider):
    guardian.on("modelCallRequest", when=lambda step: step.payload.get("stream")).live()
    async with aiohttp.ClientSession(raise_for_status=True) as session, guardian.guard().scope():
        assert (await (await session.post(chat_url(provider), data=chat())).json())["model"]
        response = await session.post(chat_url(provider), data=STREAM)
        assert await response.content.readexactly(5) == b"data:"
        assert [line async for line in response.content][-2] == b"data: [DONE]\n"
        assert response.content.at_eof() and response.closed
        response = await session.post(chat_url(provider), data=STREAM)
        assert b"[DONE]" in b"".join([chunk async for chunk, _ in response.content.iter_chunks()])
    assert outcomes(guardian) == ["success"] * 3


@pytest.mark.parametrize("streaming", ["hold", "live"])
async def test_aiohttps_total_timeout_still_ends_a_stream(guardian, provider, streaming):
    provider.reply("One two", pause=threading.Event())
    async with aiohttp.ClientSession() as session, guardian.guard(streaming=streaming).scope():
        with pytest.raises(TimeoutError):
            async with session.post(chat_url(provider), data=STREAM, timeout=aiohttp.ClientTimeout(1)) as got:
                await got.read()
    assert outcomes(guardian) == ["timeout"]
