"""The net under all clients: connections that no gate has seen."""

import asyncio
import http.client
import logging
import socket
import ssl
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

import pytest
import trustme

from acs_harness import Denied, Guard, ModelRoute
from acs_harness.testing._server import Exchange, LoopbackServer
from acs_harness.wire import native_clients
from acs_harness.wire.stacks import sockets
from tests.core.toy import ToyModel
from tests.core.wire.checks import outcomes
from tests.core.wire.clients import chat, chat_url, fetch
from tests.core.wire.raw_clients import PATH, RAW_CLIENTS, REQUEST, http_client
from tests.support.provider import Provider


@pytest.fixture
def model_host(monkeypatch):
    """Makes a name on loopback one of the known model hosts."""
    monkeypatch.setattr(sockets, "is_model_host", "localhost".__eq__)
    return "localhost"


def routed_to(provider, host="127.0.0.1"):
    return {"inhouse": ModelRoute(f"http://{host}:{provider.port}/v1")}


@pytest.mark.parametrize("client", RAW_CLIENTS)
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
async def test_a_connection_to_a_route_is_judged_by_its_address(client, host, guardian, provider):
    guard = guardian.guard(routes=routed_to(provider, host))
    async with guard.scope():
        assert await client(host, provider.port) == 200
    # A host with several numbers may take an attempt at each.
    assert [outcome for outcome in outcomes(guardian) if outcome != "not_sent"] == ["success"]
    asked = guardian.received("modelCallRequest")[-1].payload
    assert asked["server"] == {"address": host, "port": provider.port}
    assert asked["model"] == {"provider": "inhouse"}

    guardian.on("modelCallRequest").deny()
    with pytest.raises(Denied):
        async with guard.scope():
            await client(host, provider.port)
    assert len(provider.requests) == 1


@pytest.mark.parametrize("client", RAW_CLIENTS)
async def test_only_model_hosts_are_judged_though_others_share_their_number(
    client, model_host, guardian, provider
):
    guardian.on("modelCallRequest").deny()
    guard = guardian.guard()
    async with guard.scope():
        assert await client("127.0.0.1", provider.port) == 200
    assert await client(model_host, provider.port) == 200
    with pytest.raises(Denied):
        async with guard.scope():
            await client(model_host, provider.port)
    assert len(provider.requests) == 2


async def test_what_a_gate_has_seen_is_not_judged_again(post, guardian, provider):
    async with guardian.guard(routes=routed_to(provider)).scope():
        await fetch(post, chat_url(provider), chat())
        await fetch(post, f"{provider.url}/metrics", b"{}")
    assert outcomes(guardian) == ["success"] and len(provider.requests) == 2


def test_a_get_through_a_gated_client_is_no_model_call(guardian, provider):
    with guardian.guard(routes=routed_to(provider)).scope():
        urllib.request.urlopen(f"{provider.base_url}/models").close()
    assert not guardian.received("modelCallRequest")


def test_a_call_that_the_seam_gate_judged_may_use_any_client(guardian, provider):
    def reply(*_):
        socket.create_connection(("127.0.0.1", provider.port)).close()
        return "Fine."

    with guardian.guard(routes=routed_to(provider)).scope():
        assert ToyModel(reply).ask() == "Fine."
    assert [step.payload["x_harness"]["gate"] for step in guardian.received("modelCallRequest")] == ["seam"]


async def test_a_guardian_at_a_routes_address_can_be_reached(guardian):
    async with guardian.guard(routes={"gateway": ModelRoute(guardian.url)}).scope():
        assert await ToyModel().aask() == "Fine."
    assert outcomes(guardian) == ["success"]


async def test_a_connection_is_refused_where_the_guardian_needs_the_text(guardian, provider, caplog):
    sockets._warn_once.cache_clear()
    with pytest.raises(Denied, match="cannot be judged"):
        async with guardian.guard(routes=routed_to(provider), send_content=True).scope():
            await http_client("127.0.0.1", provider.port)
    assert not provider.requests and "judged by its address alone" in caplog.text
    # The refusal comes before the connection, and not with its result.
    assert not guardian.received("modelCallRequest")


async def test_watch_mode_lets_a_denied_connection_go(guardian, provider):
    guardian.on("modelCallRequest").deny()
    async with guardian.guard(routes=routed_to(provider), mode="watch", send_content=True).scope():
        assert await http_client("127.0.0.1", provider.port) == 200
    assert len(guardian.received("modelCallRequest")) == 1


async def test_a_refused_connection_costs_nothing(guardian, provider):
    provider.stop()
    with pytest.raises(ConnectionRefusedError):
        async with guardian.guard(routes=routed_to(provider)).scope():
            await http_client("127.0.0.1", provider.port)
    assert outcomes(guardian) == ["not_sent"]


@pytest.fixture
def secure(model_host):
    """A provider behind TLS, and a context that trusts it."""
    authority, served = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(model_host).configure_cert(served)
    authority.configure_trust(trust := ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    with Provider(tls=served) as provider:
        yield provider, trust


@pytest.fixture
def proxy(secure, monkeypatch):
    """The port of a proxy that tunnels every CONNECT to the provider."""

    def pipe(source, sink):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)

    def tunnel(exchange):
        exchange.send_head(200, {})
        with socket.create_connection(("127.0.0.1", secure[0].port)) as far, ThreadPoolExecutor() as pool:
            pool.submit(pipe, far, exchange.connection)
            pipe(exchange.connection, far)
        exchange.hang_up()

    monkeypatch.setattr(Exchange, "do_CONNECT", tunnel, raising=False)
    server = LoopbackServer(tunnel)
    yield server.port
    server.stop()


async def tunnel_with_http_client(proxy, trust):
    connection = http.client.HTTPSConnection("127.0.0.1", proxy, context=trust)
    connection.set_tunnel("localhost")
    try:
        connection.request("POST", PATH, chat())
        return connection.getresponse().status
    finally:
        connection.close()


async def tunnel_with_asyncio(proxy, trust):
    reader, writer = await asyncio.open_connection("127.0.0.1", proxy)
    try:
        writer.write(b"CONNECT localhost:443 HTTP/1.1\r\n\r\n")
        await reader.readuntil(b"\r\n\r\n")
        await writer.start_tls(trust, server_hostname="localhost")
        writer.write(REQUEST)
        return int((await reader.readline()).split()[1])
    finally:
        writer.close()


@pytest.mark.parametrize("client", [tunnel_with_http_client, tunnel_with_asyncio])
async def test_a_tunnel_through_a_proxy_is_judged_by_the_name_in_its_handshake(
    client, secure, proxy, guardian
):
    provider, trust = secure
    async with guardian.guard().scope():
        assert await client(proxy, trust) == 200
    [asked] = guardian.received("modelCallRequest")
    assert asked.payload["server"] == {"address": "localhost", "port": 443}
    guardian.on("modelCallRequest").deny()
    with pytest.raises(Denied):
        async with guardian.guard().scope():
            await client(proxy, trust)
    assert len(provider.requests) == 1


def test_a_direct_connection_over_tls_is_judged_once(secure, guardian):
    provider, trust = secure
    connection = http.client.HTTPSConnection("localhost", provider.port, context=trust)
    with guardian.guard().scope():
        connection.request("POST", PATH, chat())
        assert connection.getresponse().status == 200
    connection.close()
    assert outcomes(guardian) == ["success"]


def test_a_library_that_sends_from_native_code_gets_one_warning(guardian, tmp_path, monkeypatch, caplog):
    (tmp_path / "pycurl.py").touch()
    monkeypatch.syspath_prepend(tmp_path)
    native_clients._warn_once.cache_clear()
    for _ in range(2):
        assert isinstance(guardian.guard(), Guard)
        sys.modules.pop("pycurl", None)
        import_module("pycurl")
    del sys.modules["pycurl"]
    [warning] = [record for record in caplog.records if record.levelno == logging.WARNING]
    assert warning.getMessage().startswith("pycurl sends from native code")
