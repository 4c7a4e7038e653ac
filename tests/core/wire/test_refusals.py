"""What cannot be judged is refused: oversized or broken bodies, realtime sockets, and our own bugs."""

import base64
import gzip
import json
import threading
import tracemalloc

import aiohttp
import brotli
import pytest
import websockets.asyncio.client
import websockets.sync.client
import websockets.sync.server
import zstandard

from acs_harness import Denied
from acs_harness.errors import Unreadable
from acs_harness.formats.openai.chat import ChatAnswer, ChatRequest
from acs_harness.limits import MAX_REQUEST_BYTES, MIB
from acs_harness.runs.refusals import REFUSAL_ATTRIBUTE
from acs_harness.wire import reading
from acs_harness.wire.compression import Decoder
from tests.core.wire.checks import outcomes
from tests.core.wire.clients import CLIENTS, JSON, chat, chat_url, fetch, rendered

post_with_httpx = CLIENTS["httpx"]


def reasoning(response):
    assert response.status == 403
    return getattr(response.native, REFUSAL_ATTRIBUTE).reasoning


async def test_a_long_prompt_and_a_large_image_work(guardian, provider):
    image = "data:image/png;base64," + base64.b64encode(bytes(20 * MIB)).decode()
    parts = [
        {"type": "text", "text": "word " * (4 * MIB // 5)},
        {"type": "image_url", "image_url": {"url": image}},
    ]
    body = chat(parts)
    with guardian.guard().scope():
        assert (await fetch(post_with_httpx, chat_url(provider), body)).status == 200
    assert provider.requests[0].body == body and outcomes(guardian) == ["success"]


@pytest.mark.parametrize("client", ["httpx", "httpx-async", "requests", "aiohttp"])
async def test_an_endless_upload_is_refused_at_the_limit(client, guardian, provider):
    def endless():
        yield b'{"model": "m", "messages": [{"content": "'
        while True:
            yield b"a" * MIB

    with guardian.guard().scope():
        response = await fetch(CLIENTS[client], provider.url + "/api/chat", endless())
    assert "larger than 64 MiB" in reasoning(response) and not provider.requests


@pytest.mark.parametrize("client", ["httpx", "httpx-async", "requests", "aiohttp"])
async def test_watch_mode_sends_an_oversized_upload_whole(client, guardian, provider):
    pieces = [b"a" * MIB] * (MAX_REQUEST_BYTES // MIB + 2)
    with guardian.guard(mode="watch").scope():
        response = await fetch(CLIENTS[client], chat_url(provider), iter(pieces))
    assert response.status == 200 and len(provider.requests[0].body) == len(pieces) * MIB
    assert len(outcomes(guardian)) == 1


async def test_a_request_that_decompresses_past_the_limit_is_refused(guardian, provider):
    bomb, headers = gzip.compress(bytes(MIB)) * 1000, JSON | {"content-encoding": "gzip"}
    with guardian.guard().scope():
        response = await fetch(post_with_httpx, chat_url(provider), bomb, headers=headers)
    assert "larger than 64 MiB" in reasoning(response) and not provider.requests


@pytest.mark.parametrize("coding", ["gzip", "br", "zstd"])
def test_a_bomb_is_stopped_before_the_memory_is_spent(coding):
    compress = {
        "gzip": gzip.compress,
        "br": lambda data: brotli.compress(data, quality=1),
        "zstd": zstandard.compress,
    }
    bomb = compress[coding](bytes(64 * MIB))
    tracemalloc.start()
    try:
        with pytest.raises(Unreadable, match="larger than 1 MiB"):
            Decoder(coding, MIB, "the answer").feed(bomb)
        assert tracemalloc.get_traced_memory()[1] < 32 * MIB
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("mode", ["enforce", "watch"])
async def test_an_oversized_answer(guardian, provider, monkeypatch, stream, mode):
    monkeypatch.setattr(reading, "MAX_ANSWER_BYTES", MIB)
    body = rendered("a" * 2 * MIB, stream=stream)
    provider.reply(raw=[body] if stream else body)
    with guardian.guard(mode=mode).scope():
        response = await fetch(post_with_httpx, chat_url(provider), chat(stream=stream))
    assert response.body == body if mode == "watch" else "larger than 1 MiB" in reasoning(response)
    assert outcomes(guardian) == ["unreadable"]


async def test_a_broken_request_or_coding_is_refused(guardian, provider):
    provider.reply(raw=b"not gzip", headers={"content-encoding": "gzip"})
    with guardian.guard().scope():
        request = await fetch(post_with_httpx, chat_url(provider), b'{"model": ')
        assert "cannot be judged" in reasoning(request) and not provider.requests
        assert "cannot be decompressed" in reasoning(await fetch(post_with_httpx, chat_url(provider), chat()))


async def test_an_unknown_format_is_judged_and_its_text_is_shown(guardian, provider):
    url = provider.url + "/my/own/api"
    with guardian.guard().scope():
        assert json.loads((await fetch(post_with_httpx, url, chat())).body) == {"ok": True}
    assert guardian.received("modelCallRequest")[0].payload["model"]["name"] == "main-model"
    with guardian.guard(send_content=True).scope():
        assert json.loads((await fetch(post_with_httpx, url, chat())).body) == {"ok": True}
    [message] = guardian.received("modelCallRequest")[1].payload["content"]["input_messages"]
    assert message["parts"] == [{"type": "text", "content": json.loads(chat())["messages"][0]["content"]}]


@pytest.mark.parametrize(
    ("owner", "name", "results"),
    [
        (ChatRequest, "__init__", []),
        (ChatRequest, "content", []),
        (ChatRequest, "encode", ["not_sent"]),
        (ChatRequest, "stream_reader", ["unreadable"]),
        (ChatRequest, "read_answer", ["unreadable"]),
        (ChatAnswer, "encode", ["success"]),
    ],
)
async def test_a_bug_of_ours_is_a_refusal(guardian, provider, monkeypatch, caplog, owner, name, results):
    def broken(*_):
        raise KeyError("a piece of the prompt")

    monkeypatch.setattr(owner, name, broken)
    guardian.on("modelCallRequest").cap(5)
    guardian.on("modelCallResult").redact("Hello")
    with guardian.guard(send_content=True, on_failure="proceed").scope():
        why = reasoning(await fetch(post_with_httpx, chat_url(provider), chat()))
    assert "KeyError" in why and "piece" not in why + caplog.text
    assert outcomes(guardian) == results
    assert len(provider.requests) == (results not in ([], ["not_sent"]))


@pytest.fixture
def sockets():
    """A websocket server, and the paths at which a handshake reached it."""
    paths = []

    def note(connection, request):
        paths.append(request.path)

    with websockets.sync.server.serve(lambda _: None, "127.0.0.1", 0, process_request=note) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"ws://127.0.0.1:{server.socket.getsockname()[1]}", paths


async def open_socket(library, url):
    if library == "aiohttp":
        async with aiohttp.ClientSession() as session, session.ws_connect(url):
            return
    if library == "sync":
        websockets.sync.client.connect(url).close()
    else:
        await (await websockets.asyncio.client.connect(url)).close()


@pytest.mark.parametrize("library", ["sync", "asyncio", "aiohttp"])
async def test_a_realtime_socket_is_refused_and_others_are_not(library, guardian, sockets):
    url, paths = sockets
    guard = guardian.guard()
    googles = ("/v1/interactions/live", "/ws/google.GenerativeService.BidiGenerateContent")
    for path in ("/v1/realtime?model=m", "/v1/responses", *googles):
        with pytest.raises(Denied) as refusal, guard.scope():
            await open_socket(library, url + path)
        assert "realtime" in refusal.value.reasoning
    with guard.scope():
        await open_socket(library, url + "/realtime")
    with guardian.guard(mode="watch").scope():
        await open_socket(library, url + "/v1/realtime?model=m")
    assert paths == ["/realtime", "/v1/realtime?model=m"]
