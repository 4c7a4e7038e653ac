"""Many steps at once, slow rules, and the round trips that a step makes."""

import asyncio
import http.client
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import httpx
import pytest
import redis

from acs_harness import Denied
from acs_harness_guardian.engine import hooks
from acs_harness_guardian.state import Kind, open_store
from tests.guardian import relay
from tests.guardian.client import Session, over_http, overrides
from tests.guardian.processes import Process, free_port

RUNS, RESERVED, USED = 500, 150, 60


def spent(store):
    (account,) = store.scan(Kind.BUDGET).values()
    ((_, amount),) = account["spent"].values()
    return amount


def all_at_once(work, count):
    together = threading.Barrier(count)
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda number: (together.wait(60), work(number))[1], range(count)))


class LightClient:
    """httpx's pool takes longer with 500 connections than the servers do."""

    def __init__(self, port):
        self._port = port

    def post(self, path, content):
        with closing(http.client.HTTPConnection("127.0.0.1", self._port, timeout=120)) as connection:
            connection.request("POST", path, content)
            response = connection.getresponse()
            return SimpleNamespace(status_code=response.status, content=response.read())


@pytest.fixture
def far_redis(redis_url, shared_redis, tmp_path, cleanup):
    """The URL of a Redis that is 1 ms away. In this process, the test's threads would starve the relay."""
    port = free_port()
    command = [sys.executable, "-I", relay.__file__, str(port), str(shared_redis.port), "0.001"]
    cleanup.callback(Process(command, port, tmp_path / "relay.log").kill)
    return f"redis://127.0.0.1:{port}/0"


@pytest.mark.parametrize("kind", ["memory", "sqlite", "redis"])
def test_500_runs_on_one_budget_meet_only_its_own_refusal_and_are_charged_what_they_used(
    request, kind, write_policy, embed, serve, state_in, cleanup
):
    limit = RUNS * USED // 2
    policy = write_policy(f"- {{id: spend, budget: {{tokens: {limit}, per: tenant}}}}")
    if kind == "redis":
        state = request.getfixturevalue("far_redis")
        handles = [over_http(LightClient(serve(policy, "--state", state).port)) for _ in range(2)]
        store = open_store(state, "state", sessions=1)
        cleanup.callback(store.close)
    else:
        guardian = embed(policy, state_in(kind))
        handles, store = [guardian.handle], guardian._store

    def run(number):
        session = Session(handles[number % len(handles)], user=f"user-{number}", tenant="acme")
        session.validates = False
        verdict = session.start().call(tokens=50, max_tokens=RESERVED - 50)
        assert "decision" in verdict, verdict
        if verdict["decision"] == "deny":
            assert verdict["reason_codes"] == ["spend"]
            return 0
        output = min(USED - 50, overrides(verdict).get("max_tokens", USED))
        assert session.result(verdict, used=(50, output))["decision"] == "allow"
        return 50 + output

    used = all_at_once(run, RUNS)
    assert limit // RESERVED <= RUNS - used.count(0) < RUNS
    assert spent(store) == sum(used) <= limit


def test_guarded_runs_on_one_budget_in_redis_all_go(
    write_policy, guard_at, far_redis, post, provider, cleanup
):
    guard = guard_at(write_policy("- {id: spend, budget: {tokens: 1000000000, per: tenant}}"), far_redis)

    async def run(number):
        async with guard.scope(user=f"user-{number}", tenant="acme"):
            await asyncio.to_thread(post)

    async def main():
        await asyncio.gather(*map(run, range(60)))

    asyncio.run(main())
    store = open_store(far_redis, "state", sessions=1)
    cleanup.callback(store.close)
    assert len(provider.requests) == 60
    assert spent(store) == sum(
        sent.answer.usage.input + sent.answer.usage.output for sent in provider.requests
    )


def test_steps_wait_for_a_connection(write_policy, embed, redis_url):
    handle = embed(write_policy(), f"{redis_url}?max_connections=2&socket_timeout=30").handle
    with redis.Redis.from_url(redis_url) as client:
        client.client_pause(200)
    assert set(all_at_once(lambda _: Session(handle).start().call()["decision"], 30)) == {"allow"}


@pytest.mark.usefixtures("redis_url")
def test_a_step_makes_two_round_trips_to_redis(write_policy, app_client, shared_redis, cleanup):
    counting = cleanup.enter_context(relay.Relay(shared_redis.port))
    rules = """
        - {id: crm, hook: toolCallRequest, label: customer, budget: {calls: 5, per: turn}}
        - {id: spend, when: '"customer" in session.labels', budget: {tokens: 100000, per: tenant}}
        - {id: own, budget: {usd: 5}}
    """
    send, trips = over_http(app_client(write_policy(rules), counting.url)), []

    def handle(envelope):
        before = counting.writes
        reply = send(envelope)
        trips.append(counting.writes - before)
        return reply

    # The first steps also connect, and load the scripts.
    Session(send).start().call()
    parent = Session(handle, tenant="acme").start()
    parent.send("turnStart")
    for session in (parent, parent.spawn()):
        session.tool_result("crm", "Ada", request_id_ref=session.tool("crm")["request_id"])
        session.result(session.call(), used=(1, 1))
    parent.end()
    assert set(trips) == {2}


@pytest.fixture
def slow_rules(monkeypatch):
    """The rules on a call to the model "slow" set `entered`, and then wait for `release`."""
    decide, entered, release = hooks.decide, threading.Event(), threading.Event()

    def waiting(policy, step):
        if step.payload.get("model") == {"name": "slow", "provider": "unknown"}:
            entered.set()
            assert release.wait(30)
        return decide(policy, step)

    monkeypatch.setattr(hooks, "decide", waiting)
    yield entered, release
    release.set()


LONG = "word " * 20_000
REDACT = "- {id: cards, redact: '4111'}"


@pytest.mark.parametrize("kind", ["memory", "sqlite"])
def test_slow_rules_hold_no_lock_and_no_event_loop(
    write_policy, guard_at, state_in, kind, slow_rules, post, provider
):
    guard, (entered, release) = guard_at(write_policy(REDACT), state_in(kind)), slow_rules

    async def slow():
        async with guard.scope(), httpx.AsyncClient(verify=False) as client:
            body = {"model": "slow", "messages": [{"role": "user", "content": LONG}]}
            await client.post(f"{provider.base_url}/chat/completions", json=body)

    async def main():
        task = asyncio.create_task(slow())
        assert await asyncio.to_thread(entered.wait, 30)
        with guard.scope():
            post()
        release.set()
        await task

    asyncio.run(main())
    assert [sent.model for sent in provider.requests] == ["gpt-4.1-mini", "slow"]


@pytest.mark.usefixtures("slow_rules")
@pytest.mark.parametrize(
    ("text", "on_failure"), [(LONG, "deny"), (LONG * 11, "proceed")], ids=["long", "huge"]
)
def test_the_embedded_guardian_honours_timeout(write_policy, guard_at, post, provider, text, on_failure):
    guard = guard_at(write_policy(REDACT), timeout=0.05, on_failure=on_failure)
    with pytest.raises(Denied) as refusal, guard.scope():
        post(text, model="slow")
    assert refusal.value.failure == "timeout" and not provider.requests
