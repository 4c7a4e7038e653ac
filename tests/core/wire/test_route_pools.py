"""A route keeps its connections, and shares none between calls, event loops or processes."""

import asyncio
import multiprocessing
import socket
import threading

import pytest

from acs_harness import ModelRoute
from tests.core.wire.clients import CLIENTS, chat, chat_url, fetch

EITHER = pytest.mark.parametrize("client", ["httpx", "httpx-async"])


@pytest.fixture
def opened(inhouse, monkeypatch):
    """The sockets that have connected to the route."""
    sockets, connect = [], socket.socket.connect

    def recording(sock, address):
        if address[1] == inhouse.port:
            sockets.append(sock)
        connect(sock, address)

    monkeypatch.setattr(socket.socket, "connect", recording)
    return sockets


@pytest.fixture
def guard(guardian, inhouse):
    guardian.on("modelCallRequest").reroute("inhouse").live()
    return guardian.guard(routes={"inhouse": ModelRoute(inhouse.base_url)}, streaming="live")


@pytest.fixture
def call(guard, provider):
    async def call(client="httpx", **fields):
        async with guard.scope():
            return await fetch(CLIENTS[client], chat_url(provider), chat(**fields))

    return call


def closed(sockets):
    return [sock.fileno() == -1 for sock in sockets]


@EITHER
async def test_calls_share_one_connection_until_the_guard_closes(client, call, guard, inhouse, opened):
    inhouse.reply("One").reply("Two").reply("Three", status=500).reply("Four")
    for word, stream in (("One", False), ("Two", True), ("Three", False), ("Four", False)):
        assert word.encode() in (await call(client, stream=stream)).body
    assert closed(opened) == [False]
    await guard.aclose()
    assert closed(opened) == [True]


@EITHER
async def test_a_stream_has_its_connection_alone_and_drops_it_if_abandoned(
    client, call, guard, provider, inhouse, opened
):
    inhouse.reply("One two", pause=threading.Event()).reply("Three").reply("Four")
    async with guard.scope(), CLIENTS[client](chat_url(provider), chat(stream=True)) as stream:
        await stream.read_until(b"One")
        assert b"Three" in (await call(client)).body
    assert b"Four" in (await call(client)).body
    assert closed(opened) == [True, False]


@EITHER
async def test_a_connection_that_the_server_has_closed_is_replaced(client, call, inhouse, opened):
    await call(client)
    for connection in inhouse._server._connections.copy():
        connection.shutdown(socket.SHUT_RDWR)
    assert (await call(client)).status == 200
    assert closed(opened) == [True, False] and len(inhouse.requests) == 2


def test_each_event_loop_has_its_own_and_closes_them_as_it_ends(call, opened):
    with asyncio.Runner() as first, asyncio.Runner() as second:
        for loop in (first, second, first, second):
            assert loop.run(call("httpx-async")).status == 200
        assert closed(opened) == [False, False]
    assert closed(opened) == [True, True]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="This system cannot fork.")
def test_a_forked_child_opens_its_own_and_leaves_the_parents_open(call, inhouse, opened):
    def in_child():
        assert asyncio.run(call()).status == 200 and closed(opened) == [True, False]

    asyncio.run(call())
    child = multiprocessing.get_context("fork").Process(target=in_child)
    child.start()
    child.join(60)
    assert child.exitcode == 0 and asyncio.run(call()).status == 200
    assert closed(opened) == [False] and len(inhouse.requests) == 3
