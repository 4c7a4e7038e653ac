"""Services that die, freeze or crawl in the middle of a run, and runs that are cancelled."""

import asyncio
import itertools
import signal
import socket
import sys
import threading
import types
from contextlib import suppress
from types import SimpleNamespace

import anyio
import openai
import pytest

from acs_harness import Denied, Guard
from tests.guardian.client import KEY_ID, SECRET
from tests.guardian.processes import Process, RedisServer, free_port
from tests.reliability.calls import assert_all_closed, async_sdk, chat, sdk
from tests.support.provider import Answer

RULES = """
- {id: spend, budget: {tokens: 1000000}}
- {id: holds, hook: modelCallResult, when: 'usage.output_tokens > 9999', deny: Too long.}
"""


def break_down(service, fault):
    service.kill() if fault == "kill" else service.signal(signal.SIGSTOP)


def bring_back(service, fault):
    service.start() if fault == "kill" else service.signal(signal.SIGCONT)


@pytest.mark.parametrize("fault", ["kill", "freeze"])
@pytest.mark.parametrize("victim", ["guardian", "redis"])
def test_an_outage_in_mid_run_lets_nothing_through_and_a_named_session_recovers(
    serve, write_policy, cleanup, tmp_path, provider, victim, fault
):
    if victim == "redis":
        service = RedisServer(tmp_path)
        cleanup.callback(service.kill)
        server = serve(write_policy(RULES), "--state", service.url)
    else:
        service = server = serve(write_policy(RULES))
    verdicts = []
    guard = Guard(url=server.url, secret=SECRET, key_id=KEY_ID, timeout=3, on_verdict=verdicts.append)
    client = cleanup.enter_context(sdk(provider))

    def answer_during_the_outage(request):
        break_down(service, fault)
        return Answer("Never judged")

    with guard.scope(session="chat"):
        chat(client)
        provider.reply(answer_during_the_outage)
        with pytest.raises(openai.PermissionDeniedError) as unjudged_answer:
            chat(client, stream=True)
        with pytest.raises(openai.PermissionDeniedError):
            chat(client)
        bring_back(service, fault)
    assert "Never judged" not in unjudged_answer.value.response.text
    assert len(provider.requests) == 2

    with guard.scope(session="chat"):
        assert chat(client).choices[0].message.content == provider.DEFAULT_TEXT
    calls = [(verdict.method[15:], verdict.blocked) for verdict in verdicts if "modelCall" in verdict.method]
    allowed = [("Request", False), ("Result", False)]
    assert calls == [*allowed, ("Request", False), ("Result", True), ("Request", True), *allowed]


PROVIDER = """
import json, sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        answer = {"choices": [{"message": {"role": "assistant", "content": "Up"}}]}
        self.wfile.write(json.dumps(answer).encode())

ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"""


@pytest.mark.parametrize(("fault", "status"), [("kill", "failure"), ("freeze", "timeout")])
def test_a_provider_outage_is_a_result_and_the_sdks_own_error(guardian, cleanup, tmp_path, fault, status):
    port = free_port()
    service = Process([sys.executable, "-c", PROVIDER, str(port)], port, tmp_path / "provider.log")
    cleanup.callback(service.kill)
    client = cleanup.enter_context(sdk(SimpleNamespace(base_url=f"http://127.0.0.1:{port}/v1")))
    guard = guardian.guard()
    with pytest.raises(openai.APIConnectionError), guard.scope(session="chat"):
        chat(client)
        break_down(service, fault)
        chat(client, timeout=0.5)
    bring_back(service, fault)
    with guard.scope(session="chat"):
        assert chat(client).choices[0].message.content == "Up"
    assert [step.payload["exit_status"] for step in guardian.received("modelCallResult")] == [
        "success",
        status,
        "success",
    ]
    assert_all_closed(guardian)


@types.coroutine
def interrupted(coroutine, at, cancel):
    """Runs the coroutine, and calls `cancel` as it waits for the `at`-th time."""
    resume, value = coroutine.send, None
    for count in itertools.count():
        try:
            waiting = resume(value)
        except StopIteration:
            return count
        if count == at:
            cancel()
        try:
            resume, value = coroutine.send, (yield waiting)
        except BaseException as error:
            resume, value = coroutine.throw, error


async def cancelled_by_asyncio(coroutine, at):
    async def run():
        return await interrupted(coroutine, at, asyncio.current_task().cancel)

    with suppress(asyncio.CancelledError):
        return await asyncio.create_task(run())


async def cancelled_by_anyio(coroutine, at):
    with anyio.CancelScope() as scope:
        return await interrupted(coroutine, at, scope.cancel)


@pytest.mark.parametrize("streaming", [None, "hold", "live"])
@pytest.mark.parametrize("cancelled", [cancelled_by_asyncio, cancelled_by_anyio])
async def test_a_run_cancelled_at_any_await_closes_every_step(guardian, provider, cancelled, streaming):
    guard = guardian.guard(streaming=streaming)
    provider.reply("Two words", times=None)

    async def run(client):
        async with guard.scope(session="chat"):
            reply = await chat(client, stream=streaming is not None)
            if streaming:
                async with reply:
                    [chunk async for chunk in reply]

    for at in itertools.count():
        async with async_sdk(provider) as client:
            waits = await cancelled(run(client), at)
        assert_all_closed(guardian)
        assert len(provider.requests) <= len(guardian.received("modelCallRequest"))
        if waits is not None and waits <= at:
            break
    assert at > 5
    assert guardian.received("modelCallResult")[-1].payload["exit_status"] == "success"
    assert guardian.hooks.count("hello") == 1


@pytest.fixture(
    params=[b"HTTP/1.1 200 OK\r\nX-Slow: ", b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n"],
    ids=["head", "body"],
)
def dripping_url(request):
    """A Guardian that never falls silent and never finishes."""
    stop = threading.Event()

    def drip():
        connection, _ = listener.accept()
        with connection, suppress(OSError):
            connection.sendall(request.param)
            while not stop.wait(0.02):
                connection.sendall(b"a")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=drip, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/acs"
        stop.set()


def test_a_dripping_guardian_times_out(dripping_url, provider):
    guard = Guard(url=dripping_url, secret=SECRET, key_id=KEY_ID, timeout=0.3)
    with pytest.raises(Denied) as denied, sdk(provider) as client, guard.scope():
        chat(client)
    assert (denied.value.reason_codes, provider.requests) == (["timeout"], [])


async def test_a_dripping_guardian_times_out_for_an_async_caller(dripping_url):
    assert not await Guard(url=dripping_url, secret=SECRET, key_id=KEY_ID, timeout=0.3).aping()
