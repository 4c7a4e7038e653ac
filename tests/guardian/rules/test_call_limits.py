"""Budgets that count calls."""

import time
from datetime import UTC, datetime

import pytest

from acs_harness import Denied, adapter
from acs_harness.scope import Scope
from tests.guardian.client import Session, new_id


def decisions(verdicts):
    return [verdict["decision"] for verdict in verdicts]


def agent_run(guard, **caller):
    return Scope(adapter.agent_run(guard, framework="toy", denied=Denied, **caller))


def test_a_runaway_loop_is_stopped_with_its_subagents_and_the_next_turn_goes(
    write_policy, guard_at, post, provider
):
    guard = guard_at(write_policy("- {id: loop, budget: {calls: 3, per: turn}}"))
    for turn in (1, 2):
        with pytest.raises(Denied) as refusal, agent_run(guard, session="chat"):
            post()
            for _ in range(5):
                with agent_run(guard):
                    post()
        assert len(provider.requests) == 3 * turn
        assert refusal.value.reasoning == "Budget `loop` has no calls left for this turn: the limit is 3."


def test_each_attempt_counts_unless_it_was_refused_or_never_left(session_under):
    session = session_under("""
        - {id: rate, budget: {calls: 2}}
        - {id: nope, when: 'model.name == "bad"', deny: Not that one.}
    """)
    assert session.call("bad")["reason_codes"] == ["nope"]
    session.fail(session.call(), "not_sent")
    session.fail(session.call(), "500")
    assert decisions([session.call(), session.call()]) == ["allow", "deny"]


def test_tool_calls(session_under):
    rule = """
        - {id: rate, hook: toolCallRequest, when: 'tool.name == "refund"', budget: {calls: 2, per: user}}
    """
    session = session_under(rule, user="ada")
    for status in ("blocked", "failure"):
        asked = session.tool("refund")
        session.tool_result("refund", "", exit_status=status, request_id_ref=asked["request_id"])
    verdicts = [session.tool("search"), session.call(), session.tool("refund"), session.tool("refund")]
    assert decisions(verdicts) == ["allow", "allow", "allow", "deny"]
    assert Session(session.handle, user="bob").start().tool("refund")["decision"] == "allow"


def test_a_tool_that_is_over_its_limit_has_not_started(session_under):
    session = session_under("""
        - {id: rate, hook: toolCallRequest, budget: {calls: 0}}
        - {id: after, when: 'size(session.tools) > 0', deny: A tool has run.}
    """)
    assert decisions([session.tool("crm"), session.call()]) == ["deny", "allow"]


def test_a_call_that_one_budget_refuses_takes_nothing_from_another(session_under):
    session = session_under("""
        - {id: turn, budget: {calls: 1, per: turn}}
        - {id: all, budget: {calls: 2}}
    """)
    assert decisions([session.call(), session.call()]) == ["allow", "deny"]
    session.metadata["turn_id"] = new_id()
    assert session.call()["decision"] == "allow"


@pytest.mark.parametrize(
    ("every", "first", "last"),
    [("minute", "2031-03-05T10:15:00", "2031-03-05T10:15:59"), ("week", "2031-03-03", "2031-03-09T23:59:59")],
)
def test_minutes_and_weeks(write_policy, embed, monkeypatch, every, first, last):
    def call_at(moment, seconds=0):
        now = datetime.fromisoformat(moment).replace(tzinfo=UTC).timestamp() + seconds
        monkeypatch.setattr(time, "time", lambda: now)
        return Session(handle).start().call()["decision"]

    handle = embed(write_policy(f"- {{id: rate, budget: {{calls: 1, per: agent, every: {every}}}}}")).handle
    assert [call_at(first, -1), call_at(first), call_at(last), call_at(last, 1)] == [
        "allow",
        "allow",
        "deny",
        "allow",
    ]
