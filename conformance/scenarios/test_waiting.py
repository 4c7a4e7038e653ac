"""Approvals that wait.

These use the real Guardian, embedded, with its state in SQLite. Each run has a new Guard and a new agent.
"""

import json
import time
from types import SimpleNamespace

import pytest

from acs_harness import Guard, NotWaiting, Pending
from acs_harness.errors import NEUTRAL_SENTENCE
from acs_harness_guardian.engine import received
from conformance.driver import Feature, Resume, Spec
from conformance.props import ANSWER, only
from conformance.scenario import ASYNC, scenario
from tests.support.provider import ToolCall

QUESTION = "Send this refund?"
RULE = {
    "id": "large-refunds",
    "hook": "toolCallRequest",
    "when": 'tool.name == "refund" && tool.args.amount > 100',
    "ask": {"question": QUESTION, "wait": "48h"},
}


class Shop:
    """A model that asks for refunds and then answers, and an application that restarts between runs."""

    def __init__(self, stage, policy):
        self._stage, self._policy = stage, policy
        self._saved = {}
        self.guards, self.refunds = [], []

    def guard(self):
        self.guards.append(Guard(policy_file=self._policy, wire=self._stage.wire))
        return self.guards[-1]

    def start(self, *amounts):
        calls = [ToolCall("refund", {"amount": amount}, id=f"call_{amount}") for amount in amounts]
        self._stage.provider.reply(tool_calls=calls).reply(ANSWER)
        return self.run("Refund it.")

    def tool(self):
        def refund(amount: int):
            """Send a refund."""
            self.refunds.append(amount)
            return f"Refunded {amount}."

        return refund

    def run(self, prompt):
        """Gives what the run's pauses carry."""
        agent = self._stage.agent(
            guard=self.guard(), tools=[self.tool()], session="order-7", saved=self._saved
        )
        self.answer = agent.run(prompt, audit=False).answer()
        return self._stage.wait(agent.driver.pauses())

    def ends_with_the_refund_blocked(self, resume):
        assert not self.run(resume)
        assert (self.answer, self.refunds) == (ANSWER, [])
        assert NEUTRAL_SENTENCE in self._stage.sent()[-1].text
        assert not self.guard().approvals()


@pytest.fixture
def shop(stage, tmp_path, monkeypatch):
    monkeypatch.setenv("ACS_HARNESS_STATE", str(tmp_path / "state.db"))
    policy = tmp_path / "policy.yaml"
    policy.write_text(json.dumps({"version": 2, "rules": [RULE]}), encoding="utf-8")
    yield (shop := Shop(stage, policy))
    for guard in shop.guards:
        guard.close()


def waiting(row):
    return scenario(row, Feature.PAUSES, wires=("on",))


@waiting("Approved: the tool runs on resume")
def test_approved(stage, shop):
    pause = only(shop.start(500))
    question = only(shop.guard().approvals())
    assert (pause["approval_id"], pause["question"]) == (question.id, QUESTION)
    assert (question.tool, question.arguments) == ("refund", {"amount": 500})
    assert (shop.refunds, len(stage.sent())) == ([], 1)

    shop.guard().answer(question.id, approve=True, by="grace")
    assert not shop.run(Resume(True))
    assert (shop.answer, shop.refunds) == (ANSWER, [500])
    assert "Refunded 500." in stage.sent()[-1].text
    assert QUESTION not in stage.sent()[-1].text


@waiting("Rejected: the model goes on without it")
def test_rejected_on_record(shop):
    pause = only(shop.start(500))
    shop.guard().answer(pause["approval_id"], approve=False, by="grace")
    shop.ends_with_the_refund_blocked(Resume(True))


@waiting("Rejected: the model goes on without it")
@pytest.mark.parametrize("yes_on_record", [False, True])
def test_a_resume_that_rejects_closes_the_question(stage, shop, yes_on_record):
    pause = only(shop.start(500))
    if yes_on_record:
        shop.guard().answer(pause["approval_id"], approve=True, by="grace")
    shop.ends_with_the_refund_blocked(Resume(False))
    with pytest.raises(NotWaiting, match="already been rejected"):
        shop.guard().answer(pause["approval_id"], approve=True, by="grace")


@waiting("Expired: the model goes on without it")
def test_expired(stage, shop, monkeypatch):
    pause = only(shop.start(500))
    shop.guard().answer(pause["approval_id"], approve=True, by="grace")
    monkeypatch.setattr(received, "time", SimpleNamespace(time=lambda: time.time() + 49 * 3600))
    shop.ends_with_the_refund_blocked(Resume(True))


@waiting("Resumed with no answer: it pauses again")
def test_resumed_with_no_answer(stage, shop):
    first = only(shop.start(500))
    assert only(shop.run(Resume(True)))["approval_id"] == first["approval_id"]
    assert (shop.refunds, len(stage.sent())) == ([], 1)

    shop.guard().answer(only(shop.guard().approvals()).id, approve=True, by="grace")
    assert not shop.run(Resume(True))
    assert (shop.answer, shop.refunds) == (ANSWER, [500])


@waiting("Parallel tool calls, of which one waits")
def test_parallel_calls(stage, shop):
    pause = only(shop.start(20, 500, 30))
    assert 500 not in shop.refunds

    shop.guard().answer(pause["approval_id"], approve=True, by="grace")
    assert not shop.run(Resume(True))
    assert (shop.answer, sorted(shop.refunds)) == (ANSWER, [20, 30, 500])
    assert all(stage.sent()[-1].text.count(f"Refunded {amount}.") == 1 for amount in shop.refunds)


@scenario("A subagent's call waits too", Feature.PAUSES, Feature.SUBAGENT, modes=ASYNC, wires=("on",))
def test_a_subagents_call(stage, shop):
    """The run pauses if the framework can resume a subagent, and ends with Pending if it cannot."""
    delegating = ToolCall("delegate", {stage.driver.subagent_argument: "Refund it."})
    stage.provider.reply(tool_calls=[delegating]).reply(tool_calls=[ToolCall("refund", {"amount": 500})])
    helper = Spec(guard=(guard := shop.guard()), model=stage.helper, tools=[shop.tool()])
    agent = stage.agent(guard=guard, subagent=helper, session="order-7", saved={})
    outcome = agent.run(audit=False)
    if isinstance(outcome.error, Pending):
        approval_id = outcome.error.approval_id
    else:
        outcome.answer()
        approval_id = only(stage.wait(agent.driver.pauses()))["approval_id"]
    assert (approval_id, shop.refunds) == (only(guard.approvals()).id, [])
    assert [request.model for request in stage.sent()] == [stage.main.name, stage.helper.name]


@waiting("Parallel tool calls, of which one waits")
def test_each_of_two_calls_needs_its_own_yes(shop):
    assert len(shop.start(500, 600)) == 2
    ids = {question.arguments["amount"]: question.id for question in shop.guard().approvals()}
    shop.guard().answer(ids[600], approve=True, by="grace")
    assert (only(shop.run(Resume(True)))["approval_id"], shop.refunds) == (ids[500], [600])

    assert not shop.run(Resume(False))
    assert (shop.answer, shop.refunds, shop.guard().approvals()) == (ANSWER, [600], [])
