"""State as release 0.1.0 stored it opens whole: totals, sessions, open calls, questions and chains."""

import json
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
import redis

from acs_harness import Denied
from tests.guardian import client
from tests.guardian.client import Session, over_http, overrides

STORED = Path(__file__).parents[2] / "compatibility/stored/state-1"
POLICY = STORED / "policy.yaml"


@pytest.fixture(params=["sqlite", "redis"])
def stored(request, state_in, monkeypatch):
    """The ids in the state, and its location. The clocks stand at the moment after it was written."""
    facts, state = json.loads((STORED / "state.json").read_text())[request.param], state_in(request.param)
    if request.param == "sqlite":
        shutil.copy(STORED / "state.sqlite", state)
    else:
        with redis.Redis.from_url(state) as server:
            for key, (seconds, value) in facts["keys"].items():
                server.set(key, value, ex=seconds)

    class Then(datetime):
        now = classmethod(lambda cls, zone: cls.fromtimestamp(time.time(), UTC))

    monkeypatch.setattr(time, "time", lambda: facts["written_at"] + 1)
    monkeypatch.setattr(client, "datetime", Then)
    return facts | {"state": state}


@pytest.fixture
def session(stored, app_client):
    handle = over_http(app_client(POLICY, stored["state"]))
    return Session(handle, stored["session"], user="ada", tenant="eu", turn_id=stored["turn"])


def left(session, model):
    verdict = session.call(model, tokens=0)
    session.fail(verdict, "not_sent")
    return overrides(verdict)["max_tokens"]


def test_totals_and_an_open_call(stored, session):
    assert [left(session, model) for model in ("of-tenant", "of-agent", "of-session")] == [700] * 3
    # Of $1, $0.30 is spent and the open call holds $0.40. A token costs a tenth of a cent.
    assert left(session, "metered") == 300
    session.result({"request_id": stored["open_call"]}, used=(100, 50))
    assert left(session, "metered") == 550


def test_an_open_tool_call_and_a_question(stored, session):
    assert session.tool_result("export", "", request_id_ref=stored["open_tool"])["reasoning"] == "Too many."
    approved = [session.tool("refund", {"request_id": stored["question"]}, amount=5) for _ in range(2)]
    assert [verdict["decision"] for verdict in approved] == ["allow", "ask"]


def test_the_hash_chain_goes_on(stored, session):
    session.metadata["session_state"] = {"chain_hash": stored["chain_hash"]}
    assert (session.say("Hi")["decision"], session.say("Hi")["code"]) == ("allow", -32007)


def test_named_sessions(stored, guard_at, post, provider):
    guard = guard_at(POLICY, stored["state"])
    for name in ("chat", "reused"):
        with pytest.raises(Denied), guard.scope(session=name, user="ada", tenant="eu"):
            post(model="outside")
    with guard.scope(session="ended", user="ada", tenant="eu"):
        post(model="outside")
    assert len(provider.requests) == 1
