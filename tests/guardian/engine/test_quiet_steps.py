"""A step with no rule takes a short way through the embedded Guardian, and is still held to its session."""

import pytest

from acs_harness_guardian import EmbeddedGuardian
from tests.guardian.client import Session

MESSAGE = [{"type": "text", "value": "Hi"}]


@pytest.fixture
def session_under(write_policy):
    return lambda rules="[]", **more: Session(EmbeddedGuardian(write_policy(rules, version=2)).handle, **more)


def test_it_is_allowed_only_while_its_session_is_open(session_under):
    session = session_under()
    assert session.send("userMessage", content=MESSAGE)["code"] == -32003
    assert session.start().send("userMessage", content=MESSAGE)["decision"] == "allow"
    session.send("sessionEnd", reason="completed")
    assert session.send("userMessage", content=MESSAGE)["reason_codes"] == ["session_closed"]


def test_a_rule_on_its_hook_is_tried(session_under):
    session = session_under("- {id: quiet, hook: userMessage, deny: No.}").start()
    assert session.send("userMessage", content=MESSAGE)["reason_codes"] == ["quiet"]


def test_it_is_refused_once_the_caller_needs_what_the_harness_does_not_send(session_under):
    session = session_under("""- {id: cards, when: '"clerk" in user.roles', redact: '4111'}""")
    session.start(content=False).metadata["user_context"] = {"user_id": "ann", "roles": ["clerk"]}
    assert session.send("userMessage", content=MESSAGE)["reason_codes"] == ["session_refused"]


def test_the_labels_that_it_brings_are_kept(session_under):
    session = session_under("""- {id: hr, when: '"hr" in session.labels', deny: No.}""").start()
    session.metadata["x_harness"] = {"known": {"labels": ["hr"]}}
    session.send("userMessage", content=MESSAGE)
    del session.metadata["x_harness"]
    assert session.call()["reason_codes"] == ["hr"]
