"""A call that provably never left is reported as `not_sent`, on every HTTP stack. No other call is."""

import asyncio
import socket
import ssl
import threading

import aiohttp
import boto3
import botocore.config
import botocore.exceptions
import httpx
import httpx2
import pytest
import trustme
import urllib3

from acs_harness import ModelRoute
from tests.core.wire.checks import outcomes
from tests.core.wire.clients import JSON, NO_TRUST, chat, chat_url, fetch
from tests.support.provider import PAUSE, Provider

FAILURES = (
    OSError,
    httpx.TransportError,
    httpx2.TransportError,
    aiohttp.ClientError,
    urllib3.exceptions.HTTPError,
)


@pytest.fixture
def refusing():
    """A port that is ours, and on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/v1"


@pytest.fixture
def unresolved(provider, monkeypatch):
    look_up = socket.getaddrinfo

    def failing(host, *args, **kwargs):
        if host in ("localhost", b"localhost"):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", failing)
    return f"http://localhost:{provider.port}/v1"


@pytest.fixture(scope="module")
def untrusted():
    trustme.CA().issue_cert("127.0.0.1").configure_cert(served := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    with Provider(tls=served) as provider:
        yield provider.base_url


@pytest.fixture
def hanging_up_in_the_handshake():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=lambda: listener.accept()[0].close(), daemon=True).start()
        yield f"https://127.0.0.1:{listener.getsockname()[1]}/v1"


@pytest.fixture(params=["refusing", "unresolved", "untrusted", "hanging_up_in_the_handshake"])
def unreachable(request):
    return request.getfixturevalue(request.param)


async def fails(guard, call):
    with pytest.raises(FAILURES):
        async with guard.scope():
            await call


async def test_a_call_that_gets_no_connection(post, unreachable, guardian):
    await fails(guardian.guard(), fetch(post, f"{unreachable}/chat/completions", chat()))
    assert outcomes(guardian) == ["not_sent"]


async def test_a_moved_call_that_gets_no_connection(post, refusing, guardian, provider):
    guardian.on("modelCallRequest").reroute("inhouse")
    await fails(
        guardian.guard(routes={"inhouse": ModelRoute(refusing)}), fetch(post, chat_url(provider), chat())
    )
    assert outcomes(guardian) == ["not_sent"] and not provider.requests


def test_each_of_botocores_attempts(unreachable, guardian):
    keys = {"aws_access_key_id": "a", "aws_secret_access_key": "b", "region_name": "us-east-1"}
    once = botocore.config.Config(retries={"total_max_attempts": 1})
    client = boto3.client(
        "bedrock-runtime", endpoint_url=unreachable.removesuffix("/v1"), config=once, **keys
    )
    with pytest.raises(botocore.exceptions.BotoCoreError), guardian.guard().scope():
        client.converse(modelId="m", messages=[{"role": "user", "content": [{"text": "Hi"}]}])
    assert outcomes(guardian) == ["not_sent"]


def test_each_of_urllib3s_own_retries(refusing, guardian):
    with pytest.raises(urllib3.exceptions.MaxRetryError), guardian.guard().scope():
        urllib3.request("POST", f"{refusing}/chat/completions", body=chat(), retries=2)
    assert outcomes(guardian) == ["not_sent"] * 3


def test_a_handshake_that_times_out_though_urllib3_calls_it_a_read(guardian):
    with socket.create_server(("127.0.0.1", 0)) as silent, urllib3.PoolManager(ssl_context=NO_TRUST) as pools:
        url = f"https://127.0.0.1:{silent.getsockname()[1]}/v1/chat/completions"
        with pytest.raises(urllib3.exceptions.ReadTimeoutError), guardian.guard().scope():
            pools.request("POST", url, body=chat(), timeout=0.05, retries=False)
    assert outcomes(guardian) == ["not_sent"]


@pytest.fixture
def occupied(provider):
    """The URL of an answer that keeps its connection until the test ends."""
    provider.reply(raw=[b"start", PAUSE], pause=threading.Event())
    return f"{provider.url}/download"


@pytest.mark.parametrize("library", [httpx, httpx2])
async def test_a_full_httpx_pool(library, occupied, guardian, provider):
    options = {"limits": library.Limits(max_connections=1), "verify": NO_TRUST}
    async with library.AsyncClient(**options) as client, client.stream("GET", occupied):
        await fails(guardian.guard(), client.post(chat_url(provider), content=chat(), timeout=0.05))
    assert outcomes(guardian) == ["not_sent"]


async def test_a_full_aiohttp_pool(occupied, guardian, provider):
    async with (
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=1)) as session,
        session.get(occupied),
    ):
        timeout = aiohttp.ClientTimeout(connect=0.05)
        await fails(guardian.guard(), session.post(chat_url(provider), data=chat(), timeout=timeout))
    assert outcomes(guardian) == ["not_sent"]


def test_a_full_urllib3_pool(occupied, guardian, provider):
    with urllib3.PoolManager(maxsize=1, block=True) as pools:
        held = pools.request("GET", occupied, preload_content=False)
        with pytest.raises(urllib3.exceptions.EmptyPoolError), guardian.guard().scope():
            pools.request("POST", chat_url(provider), body=chat(), pool_timeout=0.05)
        held.close()
    assert outcomes(guardian) == ["not_sent"]


async def test_a_call_that_left_may_have_run_whatever_failed_before_it(post, refusing, guardian, provider):
    provider.reply(cut=True)
    with pytest.raises(FAILURES):
        async with guardian.guard().scope():
            try:
                await fetch(post, f"{refusing}/chat/completions", chat())
            except FAILURES:
                await fetch(post, chat_url(provider), chat())
    first, second = outcomes(guardian)
    assert first == "not_sent" != second and len(provider.requests) == 1


async def test_a_transport_that_calls_every_failure_one_to_connect_is_not_believed(guardian, provider):
    class OverAsyncio(httpx.AsyncBaseTransport):
        async def handle_async_request(self, request):
            _, writer = await asyncio.open_connection(request.url.host, request.url.port)
            writer.write(request.content)
            writer.close()
            raise httpx.ConnectError("Connection reset")

    async with httpx.AsyncClient(transport=OverAsyncio()) as client:
        await fails(guardian.guard(), client.post(chat_url(provider), content=chat(), headers=JSON))
    assert outcomes(guardian) == ["ConnectError"]
