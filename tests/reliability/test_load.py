"""200 runs at once."""

import asyncio
import gc
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import psutil
import pytest

from tests.reliability.calls import assert_all_closed, async_sdk, chat, sdk
from tests.support.provider import Answer

RUNS = 200


def in_threads(guard, provider, users):
    def run(user):
        with guard.scope(user=user, session="shared" if user.endswith("0") else None):
            return chat(client, user).choices[0].message.content

    with sdk(provider) as client, ThreadPoolExecutor(len(users)) as pool:
        return list(pool.map(run, users))


def in_tasks(guard, provider, users):
    async def run(client, user):
        async with guard.scope(user=user, session="shared" if user.endswith("0") else None):
            stream = await chat(client, user, stream=True)
            return "".join([chunk.choices[0].delta.content or "" async for chunk in stream if chunk.choices])

    async def run_all():
        async with async_sdk(provider) as client:
            return await asyncio.gather(*(run(client, user) for user in users))

    return asyncio.run(run_all())


def mixed(guard, provider, users):
    """Three event loops, and threads beside them."""
    size = len(users) // 4
    with ThreadPoolExecutor(4) as pool:
        parts = [
            pool.submit(runner, guard, provider, users[index * size : (index + 1) * size])
            for index, runner in enumerate([in_tasks, in_tasks, in_tasks, in_threads])
        ]
    return [answer for part in parts for answer in part.result()]


def after_a_fork(guard, provider, users):
    """The parent has open connections and sessions when it forks, and goes on using them."""
    first = in_threads(guard, provider, users[:20])
    forking = multiprocessing.get_context("fork")
    reader, writer = forking.Pipe(duplex=False)
    child = forking.Process(target=lambda: writer.send(mixed(guard, provider, users[20:120])))
    child.start()
    writer.close()
    rest = mixed(guard, provider, users[120:])
    middle = reader.recv()
    child.join()
    return first + middle + rest


def connections_to(url):
    port = urlsplit(url).port
    return [link for link in psutil.Process().net_connections() if link.raddr and link.raddr.port == port]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("runner", [in_tasks, in_threads, mixed, after_a_fork])
def test_no_call_is_lost_or_misfiled_and_no_connection_stays_open(guardian, provider, runner, monkeypatch):
    monkeypatch.setenv("ACS_HANDSHAKE_TIMEOUT_SECONDS", "60")
    provider.reply(provider_echo, times=None)
    guard = guardian.guard(send_content=True)
    users = [f"user-{number}" for number in range(RUNS)]
    # A collected socket would hide one that we left open.
    gc.disable()
    try:
        assert runner(guard, provider, users) == users
        guard.close()
        assert connections_to(guardian.url) == []
    finally:
        gc.enable()

    assert len(provider.requests) == len(guardian.received("modelCallRequest")) == RUNS
    for hook, section in (("modelCallRequest", "input_messages"), ("modelCallResult", "output_messages")):
        for step in guardian.received(hook):
            assert (
                step.payload["content"][section][0]["parts"][0]["content"]
                == step.metadata["user_context"]["user_id"]
            )
    assert_all_closed(guardian)


def provider_echo(request):
    return Answer(request.json["messages"][0]["content"])


async def test_the_event_loop_runs_while_every_step_waits(guardian, provider):
    loop = asyncio.get_running_loop()
    turned = []

    def wait_for_the_loop(_):
        event = threading.Event()
        loop.call_soon_threadsafe(event.set)
        turned.append(event.wait(10))

    def approver(request):
        wait_for_the_loop(request)
        return True

    guardian.on(when=wait_for_the_loop).deny()
    guardian.on("modelCallRequest").ask()
    async with async_sdk(provider) as client, guardian.guard(approver=approver).scope(session="named"):
        await chat(client)
    assert turned == [True] * (len(guardian.steps) + 1)
