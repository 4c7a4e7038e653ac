"""Masking.

These use the real Guardian, embedded, since the scripted one has no detectors and no key.
"""

import json
import re
from itertools import pairwise

import pytest
from pydantic import BaseModel

from acs_harness import Guard
from acs_harness.protocol.placeholders import PLACEHOLDER
from conformance.driver import Feature, Spec
from conformance.props import to
from conformance.scenario import ASYNC, scenario
from tests.support.provider import Answer, ToolCall

EMAIL = "ada@example.com"
# No detector finds the name. Only its key in the tool's result gives it away.
NAME = "Ada Lovelace"
PROMPTS = (f"Who is {EMAIL}?", "Have someone write to her.", "Who was that again?")
ANSWER = f"{NAME} has the address {EMAIL} today."


class Contact(BaseModel):
    address: str


@pytest.fixture
def masking(stage, tmp_path):
    """Makes a Guard whose one rule masks, with any more settings of that rule."""
    guards = []

    def make(**more):
        rule = {"id": "personal", "mask": {"detect": ["email"], "keys": ["customer_name"], **more}}
        policy = tmp_path / "policy.yaml"
        policy.write_text(json.dumps({"version": 2, "rules": [rule]}), encoding="utf-8")
        guards.append(Guard(policy_file=policy, wire=stage.wire))
        return guards[-1]

    yield make
    for guard in guards:
        guard.close()


class Customers:
    """A tool `lookup`, and a model that knows the customer only by the placeholders that it has been sent."""

    def __init__(self, stage):
        self.looked_up = []
        self._stage = stage

        def lookup(key: str) -> dict:
            """Look up a customer."""
            self.looked_up.append(key)
            return {"customer_name": NAME}

        self.tools = [lookup]

    def will_call(self, tool, argument, text):
        def call(_):
            return Answer(tool_calls=[ToolCall(tool, {argument: self.masked(text)})])

        self._stage.provider.reply(call, when=to(self._stage.main))

    def will_say(self, text, model=None, times=1):
        when = to(model or self._stage.main)
        self._stage.provider.reply(lambda _: Answer(self.masked(text)), when=when, times=times)

    def summarize(self, request):
        """In prose, where only the session's memory can find the name again."""
        return Answer(" and ".join(["They spoke of things", *re.findall(PLACEHOLDER, request.text)]))

    def masked(self, text):
        sent = "".join(request.text for request in self._stage.sent())
        for value, label in ((EMAIL, "EMAIL"), (NAME, "VALUE")):
            if value in text:
                [placeholder] = set(re.findall(f"<{label}_[a-z0-9]{{8}}>", sent))
                text = text.replace(value, placeholder)
        return text

    def converse(self, agent, *, delegates=False):
        """The answers of three turns."""
        self.will_call("lookup", "key", EMAIL)
        self.will_say(ANSWER)
        if delegates:
            self.will_call("delegate", self._stage.driver.subagent_argument, f"Write to {NAME}.")
        self.will_say(ANSWER, times=None)
        return [agent.run(prompt, audit=False).answer() for prompt in PROMPTS]


def _leaked(stage):
    return [value for value in (EMAIL, NAME) for request in stage.sent() if value in request.text]


@scenario("The provider never gets a value: a tool, a summary, a subagent", modes=ASYNC)
def test_a_conversation_is_masked(stage, masking):
    guard, customers, more = masking(), Customers(stage), {}
    if stage.has(Feature.SUBAGENT):
        more["subagent"] = Spec(guard=guard, model=stage.spare)
        stage.inhouse.reply(lambda _: Answer(customers.masked(f"I wrote to {NAME}.")))
    if stage.has(Feature.COMPACTION) and stage.wire:
        more["compaction"] = stage.helper
        stage.provider.reply(customers.summarize, when=to(stage.helper), times=None)
    agent = stage.agent(guard=guard, tools=customers.tools, session="chat", **more)

    answers = customers.converse(agent, delegates="subagent" in more)

    assert not _leaked(stage)
    assert all(ANSWER in answer for answer in answers), answers
    assert bool(stage.sent(stage.helper)) == ("compaction" in more)
    if "subagent" in more:
        assert customers.masked(f"Write to {NAME}.") in stage.sent(stage.spare)[0].text


@scenario("The tool and the user get the value")
def test_the_tool_and_the_user_get_values(stage, masking):
    customers = Customers(stage)
    customers.will_call("lookup", "key", EMAIL)
    customers.will_say(ANSWER)
    outcome = stage.agent(guard=masking(), tools=customers.tools).run(PROMPTS[0], audit=False)
    assert (outcome.answer(), customers.looked_up) == (ANSWER, [EMAIL])
    assert not _leaked(stage) and not outcome.showed("<EMAIL_")


@scenario("The tool and the user get the value", Feature.OUTPUT_TYPE, modes=ASYNC)
def test_structured_output_is_restored(stage, masking):
    Customers(stage).will_say(json.dumps({"address": EMAIL}))
    outcome = stage.agent(guard=masking(), output_type=Contact).run(PROMPTS[0], audit=False)
    assert json.loads(outcome.answer()) == {"address": EMAIL}
    assert not _leaked(stage)


@scenario("Other tools get the placeholder, and none a made-up one", modes=("plain",))
def test_a_tool_that_is_not_listed_gets_the_placeholder(stage, masking):
    customers = Customers(stage)
    customers.will_call("lookup", "key", EMAIL)
    customers.will_say(ANSWER)
    agent = stage.agent(guard=masking(tools=["send_email"]), tools=customers.tools)
    assert agent.run(PROMPTS[0], audit=False).answer() == ANSWER
    assert customers.looked_up == [customers.masked(EMAIL)]


@scenario("Other tools get the placeholder, and none a made-up one", modes=ASYNC)
def test_a_made_up_placeholder_reaches_no_tool(stage, masking):
    customers = Customers(stage)
    customers.will_call("lookup", "key", "<EMAIL_abcd2345>")
    outcome = stage.agent(guard=masking(), tools=customers.tools).run(PROMPTS[0], audit=False)
    assert outcome.denial("modelCallResult").reason_codes == ["placeholder_unknown"]
    assert customers.looked_up == []


@scenario("The stored history has real values", Feature.HISTORY, modes=ASYNC)
def test_the_history_has_real_values(stage, masking):
    customers = Customers(stage)
    agent = stage.agent(guard=masking(), tools=customers.tools, session="chat")
    customers.converse(agent)
    stored = agent.history()
    assert sum(ANSWER in message for message in stored) == 3
    assert not [message for message in stored if "<EMAIL_" in message or "<VALUE_" in message]


@scenario("The prompt's prefix is the same from turn to turn", modes=("plain",))
def test_the_prefix_is_stable(stage, masking):
    customers = Customers(stage)
    customers.converse(stage.agent(guard=masking(), tools=customers.tools, session="chat"))
    member = {"chat": "messages", "responses": "input", "gemini": "contents"}[stage.driver.api]
    # As JSON text, less the closing bracket. Agent Framework adds a `name` to a message when it stores it.
    prompts = [
        json.dumps([message | {"name": None} for message in request.json[member]], sort_keys=True)[:-1]
        for request in stage.sent()
    ]
    assert len(prompts) == 4
    assert all(after.startswith(before) for before, after in pairwise(prompts))
    assert not _leaked(stage)
