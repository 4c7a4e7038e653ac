"""The stores: atomic, expiring, versioned, bounded, and never a reason to allow."""

import gc
import json
import multiprocessing
import shutil
import signal
import sqlite3
import stat
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import redis

from acs_harness.errors import ConfigError
from acs_harness_guardian import embedded
from acs_harness_guardian.state import Kind, StoreError, memory, open_store
from acs_harness_guardian.state.effects import Put
from acs_harness_guardian.state.records import Address
from tests.guardian.client import Session, over_http, overrides
from tests.guardian.processes import RedisServer, wait_until

DATA = Path(__file__).parent / "data"
PER_USER = "- {id: spend, budget: {tokens: 10000, per: user}}"
stores = pytest.mark.parametrize("kind", ["memory", "sqlite", "redis"])
durable_stores = pytest.mark.parametrize("kind", ["sqlite", "redis"])


@pytest.fixture
def store(kind, state_in):
    with closing(open_store(state_in(kind), "--state", sessions=10)) as opened:
        yield opened


def read(store, key, kind=Kind.CALL):
    return store.read([Address(kind, key)]).get(Address(kind, key))


def granted(sessions):
    """The tokens reserved when each session makes one call, all at once."""
    with ThreadPoolExecutor(len(sessions)) as pool:
        verdicts = list(pool.map(lambda session: session.call(tokens=50, max_tokens=100), sessions))
    assert {verdict.get("decision") for verdict in verdicts} == {"allow", "modify", "deny"}
    return sum(50 + overrides(v).get("max_tokens", 100) for v in verdicts if v["decision"] != "deny")


@stores
def test_records_expire(store):
    store.commit([Put(Address(Kind.CALL, "short"), {}, 1), Put(Address(Kind.CALL, "long"), {}, 600)])
    wait_until(lambda: read(store, "short") is None)
    assert read(store, "long") == {}


@stores
def test_threads_never_reserve_past_the_limit(write_policy, embed, state_in, kind):
    handle = embed(write_policy(PER_USER), state_in(kind)).handle
    assert granted([Session(handle).start() for _ in range(100)]) == 10_000


@durable_stores
def test_two_servers_hold_a_budget_under_a_race_and_a_kill(write_policy, serve, state_in, kind):
    policy, state = write_policy(PER_USER), state_in(kind)
    servers = [serve(policy, "--state", state) for _ in range(2)]
    # Each session shakes hands with one server and calls the other.
    ids = [Session(servers[n % 2].handle).start().id for n in range(200)]
    assert granted([Session(servers[1 - n % 2].handle, ids[n]) for n in range(200)]) == 10_000
    for server in servers:
        server.kill()
    servers[0].start()
    assert Session(servers[0].handle, ids[0]).call(tokens=1)["reason_codes"] == ["spend"]


@stores
def test_a_forked_child_carries_on_while_threads_are_busy(write_policy, embed, state_in, kind):
    session = Session(embed(write_policy(PER_USER), state_in(kind)).handle).start()

    def spend():
        assert session.call(tokens=1, max_tokens=1)["decision"] == "allow"

    children = [multiprocessing.get_context("fork").Process(target=spend) for _ in range(3)]
    session.validates = False
    with ThreadPoolExecutor(2) as pool:
        calls = [pool.submit(spend) for _ in range(200)]
        for child in children:
            child.start()
        for child in children:
            child.join(60)
            child.kill()
    assert [call.exception() for call in calls] == [None] * 200
    assert [child.exitcode for child in children] == [0] * 3
    spent = 400 if kind == "memory" else 406
    assert overrides(session.call(tokens=0, max_tokens=10_000)) == {"max_tokens": 10_000 - spent}


def test_redis_that_is_frozen_or_down_is_a_signed_internal_error(write_policy, app_client, tmp_path, cleanup):
    server = RedisServer(tmp_path)
    cleanup.callback(server.kill)
    client = app_client(write_policy(PER_USER), server.url)
    session = Session(over_http(client)).start()
    session.call(tokens=5000, max_tokens=1000)

    server.signal(signal.SIGSTOP)
    assert session.call()["code"] == -32603
    server.kill()
    assert session.call()["code"] == session.hello()["code"] == -32603
    assert (client.get("/healthz").status_code, client.get("/readyz").status_code) == (200, 503)

    server.start()
    wait_until(lambda: client.get("/readyz").status_code == 200)
    assert overrides(session.call(tokens=0)) == {"max_tokens": 4000}


def test_a_locked_sqlite_file_is_an_internal_error(write_policy, embed, state_in):
    session = Session(embed(write_policy(), state_in("sqlite")).handle).start()
    with closing(sqlite3.connect(state_in("sqlite"))) as other:
        other.execute("BEGIN IMMEDIATE")
        assert session.call()["code"] == -32603
    assert session.call()["decision"] == "allow"
    assert stat.S_IMODE(Path(state_in("sqlite")).stat().st_mode) == 0o600


@pytest.mark.parametrize("value", [b'{"format":2,"record":{}}', b"torn"])
def test_a_record_that_cannot_be_read_is_never_taken_as_missing(write_policy, embed, redis_url, value):
    session = Session(embed(write_policy(PER_USER), redis_url).handle).start()
    session.call()
    with redis.Redis.from_url(redis_url) as client:
        assert all(client.ttl(key) > 0 for key in client.scan_iter())
        client.set(client.keys("acs-harness:budget:*")[0], value)
    assert session.call()["code"] == -32603


def test_a_place_that_cannot_hold_state_is_a_config_error(tmp_path):
    (tmp_path / "text").write_text("This is not a database. " * 20)
    shutil.copy(DATA / "state-v1.sqlite", tmp_path / "newer")
    for name, statement in (("newer", "PRAGMA user_version = 2"), ("foreign", "CREATE TABLE t (c)")):
        with closing(sqlite3.connect(tmp_path / name)) as connection:
            connection.execute(statement)
    cases = {
        f"{tmp_path}/text": "not a database",
        f"{tmp_path}/newer": "format 2",
        f"{tmp_path}/foreign": "another program",
        f"{tmp_path}/no/such/directory": "No such file",
        "postgres://:hunter2@localhost/db": "SQLite file",
        "redis://:hunter2@localhost:port": "not a Redis URL",
        "redis://:hunter2@localhost/main": "not a Redis URL",
        "redis://:hunter2@localhost?colour=red": "not a Redis URL",
    }
    for location, words in cases.items():
        with pytest.raises(ConfigError, match=f"^--state.*{words}") as caught:
            open_store(location, "--state", sessions=1)
        assert "hunter2" not in str(caught.value)


@durable_stores
def test_state_stored_in_format_1_keeps_working(embed, state_in, kind):
    """In the files, a subagent's parent has run `crm` and has a call open, with 600 tokens reserved."""
    stored = json.loads((DATA / "state-v1.json").read_text())
    state = state_in(kind)
    if kind == "sqlite":
        shutil.copy(DATA / "state-v1.sqlite", state)
    else:
        with redis.Redis.from_url(state) as client:
            client.mset(stored["redis"])
    handle = embed(DATA / "state-v1.yaml", state).handle
    parent, child = (Session(handle, stored[name], user="alice") for name in ("parent", "child"))
    assert child.say("Hi")["reason_codes"] == ["after-crm"]
    assert parent.result({"request_id": stored["open_call"]}, used=(100, 100))["decision"] == "allow"
    capped = child.call(tokens=0)
    assert overrides(capped) == {"max_tokens": 800}
    child.fail(capped, "not_sent")
    assert overrides(Session(handle, user="alice").start().call(tokens=0)) == {"max_tokens": 900}
    assert Session(handle, stored["closed"]).hello()["data"]["reason"] == "session_closed"


@pytest.mark.parametrize("ended", [True, False], ids=["ended", "abandoned"])
def test_memory_stops_growing_with_the_number_of_sessions(write_policy, embed, monkeypatch, ended):
    monkeypatch.setattr(embedded, "MAX_NAMED_SESSIONS", 200)
    handle = embed(write_policy("- {id: spend, budget: {tokens: 10000}}")).handle

    def memory_after(sessions):
        for _ in range(sessions):
            session = Session(handle)
            session.validates = False
            session.start().tool("crm")
            verdict = session.call()
            if ended:
                session.result(verdict, used=(1, 1))
                session.end()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        first, second = memory_after(400), memory_after(1600)
    finally:
        tracemalloc.stop()
    assert (second - first) / 1600 < 16, "bytes kept for each further session; a record takes hundreds"


def test_full_memory_is_an_error_and_never_forgets_a_budget(monkeypatch):
    monkeypatch.setitem(memory.NEVER_EVICTED, Kind.BUDGET, 2)
    store = memory.MemoryStore(10)

    def put(key, seconds=60):
        store.commit([Put(Address(Kind.BUDGET, key), {"of": key}, seconds)])

    put("a", 3600)
    put("b")
    with pytest.raises(StoreError):
        put("c")
    later = time.time() + 120
    monkeypatch.setattr(time, "time", lambda: later)
    put("c")
    assert [read(store, key, Kind.BUDGET) for key in "abc"] == [{"of": "a"}, None, {"of": "c"}]
