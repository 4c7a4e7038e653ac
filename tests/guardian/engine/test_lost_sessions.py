"""A session that the Guardian has lost is not a clean one."""

import asyncio
import time
from functools import partial

import pytest
import redis

from acs_harness import Denied
from acs_harness.emitter import sessions
from acs_harness_guardian import embedded
from tests.core.toy import run_agent

RULES = """
- {id: crm, hook: toolCallResult, when: 'tool.name == "crm"', label: customer}
- {id: by-tool, when: '"crm" in session.tools && model.name == "outside"', deny: It stays in.}
- {id: by-label, when: '"customer" in session.labels && model.name == "outside"', deny: It stays in.}
"""
BOTH = {"by-tool", "by-label"}
AFTER_CRM = [
    {"role": "assistant", "tool_calls": [{"id": "1", "type": "function", "function": {"name": "crm"}}]},
    {"role": "tool", "tool_call_id": "1", "content": "Ada owes 5"},
]


@pytest.fixture
def policy(write_policy):
    return write_policy(RULES)


@pytest.fixture
def touch(post):
    def read_customer_data(guard, name="chat"):
        with guard.scope(session=name, user="ada"):
            post(AFTER_CRM)

    return read_customer_data


@pytest.fixture
def stopped_by(post, provider):
    """The rules that keep a summary from the outside model."""

    def try_outside(guard, name="chat"):
        provider.reset()
        try:
            with guard.scope(session=name, user="ada"):
                post("So far: Ada owes 5", model="outside")
        except Denied as refusal:
            assert not provider.requests
            return set(refusal.reason_codes)
        return set()

    return try_outside


@pytest.fixture
def small_tables(monkeypatch):
    for module in (sessions, embedded):
        monkeypatch.setattr(module, "MAX_NAMED_SESSIONS", 5)


@pytest.mark.parametrize("lost", ["*", "*:session:*", "*:family:*", "*:conversation:*"])
def test_an_eviction(policy, guard_at, redis_url, touch, stopped_by, lost):
    guard = guard_at(policy, redis_url)
    touch(guard)
    with redis.Redis.from_url(redis_url) as client:
        client.delete(*client.keys(lost))
    assert stopped_by(guard) == BOTH
    # The Guardian has learnt it again, for a process that never knew.
    assert stopped_by(guard_at(policy, redis_url)) == BOTH
    assert not stopped_by(guard, "another")


def test_a_replica_with_its_own_memory(policy, guard_at, replicas, touch, stopped_by):
    servers = replicas(policy, "", "")
    guard = guard_at(servers)
    assert not stopped_by(guard)
    servers.current = 1
    touch(guard)
    for servers.current in (0, 1, 0):
        assert stopped_by(guard) == BOTH


def test_a_subagents_label_from_another_replica(policy, guard_at, replicas, post, provider):
    servers = replicas(policy, "", "")
    guard = guard_at(servers)
    run_parent = partial(run_agent, guard, agent="parent", session="chat")

    def child():
        post(AFTER_CRM)
        # The parent gets no later verdict from the replica that knows of the label.
        servers.current = 0

    run_parent(post)
    servers.current = 1
    with pytest.raises(Denied, match="does not know this session"):
        run_parent(lambda: run_agent(guard, child, agent="child"))
    with pytest.raises(Denied) as refusal:
        run_parent(lambda: post(model="outside"))
    assert set(refusal.value.reason_codes) == BOTH and len(provider.requests) == 2


def test_an_inner_scopes_label_from_another_replica(policy, guard_at, replicas, post, provider):
    servers = replicas(policy, "", "")
    guard = guard_at(servers)
    with guard.scope(session="chat"):
        post()
    servers.current = 1
    with guard.scope(session="chat"), guard.scope(labels=["customer"]):
        post()
    servers.current = 0
    with pytest.raises(Denied), guard.scope(session="chat"):
        post(model="outside")
    assert len(provider.requests) == 2


@pytest.mark.usefixtures("small_tables")
@pytest.mark.parametrize("kind", ["memory", "sqlite"])
def test_full_tables(policy, guard_at, state_in, kind, touch, stopped_by):
    guard = guard_at(policy, state_in(kind))
    for name in ("chat", "ended", *range(12)):
        touch(guard, name)
    assert stopped_by(guard) == BOTH
    asyncio.run(guard.aend_session("ended"))
    assert not stopped_by(guard, "ended")
    assert not stopped_by(guard_at(policy, state_in(kind)), "ended")


@pytest.mark.usefixtures("small_tables")
def test_a_session_that_leaves_the_table_during_its_run(policy, guard_at, replicas, post, stopped_by):
    servers = replicas(policy, "", "")
    guard = guard_at(servers)
    with guard.scope(session="chat", user="ada"):
        post()
        for name in range(6):
            assert not stopped_by(guard, name)
        post(AFTER_CRM)
    servers.current = 1
    assert stopped_by(guard) == BOTH


@pytest.mark.usefixtures("small_tables")
def test_the_copies_are_bounded_and_a_loss_is_logged(
    policy, guard_at, touch, stopped_by, monkeypatch, caplog
):
    monkeypatch.setattr(sessions, "MAX_TOUCHED_SESSIONS", 3)
    guard = guard_at(policy)
    for name in range(12):
        touch(guard, name)
    assert caplog.text.count("only the Guardian knows") == 1
    assert stopped_by(guard, 4) == BOTH and not stopped_by(guard, 0)


def test_a_name_that_was_ended_keeps_what_it_touches_next(
    policy, guard_at, state_in, touch, stopped_by, monkeypatch
):
    first, second = (guard_at(policy, state_in("sqlite")) for _ in range(2))
    touch(first)
    assert stopped_by(second) == BOTH
    first.end_session("chat")
    assert not stopped_by(first) and not stopped_by(second)
    touch(first)
    # By then the mark of the ended session is gone.
    later = time.time() + 25 * 3600
    monkeypatch.setattr(time, "time", lambda: later)
    for guard in (first, second, guard_at(policy, state_in("sqlite"))):
        assert stopped_by(guard) == BOTH


def test_a_name_that_was_ended_very_often_is_still_shared(policy, guard_at, state_in, touch, stopped_by):
    guard = guard_at(policy, state_in("sqlite"))
    for _ in range(sessions.MAX_GENERATIONS + 5):
        with guard.scope(session="chat", user="ada"):
            pass
        guard.end_session("chat")
    touch(guard)
    assert stopped_by(guard_at(policy, state_in("sqlite"))) == BOTH


def test_a_guardian_that_does_not_ask_for_the_copy_gets_none_with_its_steps(guardian, post):
    with guardian.guard().scope(labels=["customer"]):
        post()
    assert "known" not in guardian.received("modelCallRequest")[0].metadata["x_harness"]
