"""ctrlrun, a Guardian that we did not write, decides a LangChain agent's tool calls.

It neither shakes hands nor signs, so the scripted Guardian stands before it and does both.
"""

import re

import pytest
from ctrlrun import Control, InMemoryStateStore, Policy
from ctrlrun.acs import AcsControlHook
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI

from acs_harness.adapter import NEUTRAL_SENTENCE
from acs_harness.testing import ScriptedGuardian
from acs_harness_langchain import ACSMiddleware
from tests.support.provider import ToolCall

HOOKS = ["toolCallRequest", "toolCallResult"]
POLICY = """
schema: ctrlrun.policy/v1
actions:
  acs.refund:
    rules:
      - when: {amount_lte: 100}
        decision: allow
      - when: {amount_lte: 1000}
        decision: approve
      - decision: deny
"""


@pytest.fixture
def store():
    return InMemoryStateStore()


@pytest.fixture
def front(store):
    hook = AcsControlHook(Control(Policy.from_yaml(POLICY), store))
    with ScriptedGuardian(evaluates=HOOKS) as front:
        for name in HOOKS:
            front.on(name).reply(lambda step: hook.handle(step.envelope)["result"])
        yield front


def ask_for_refund(front, provider, amount, approver=None):
    """The refunds that were made, and what the model was told."""
    made = []

    def refund(amount: int) -> str:
        """Refund an amount."""
        made.append(amount)
        return "Refunded."

    provider.reply(tool_calls=[ToolCall("refund", {"amount": amount})])
    guard = front.guard(hooks="standard", require=HOOKS, approver=approver)
    model = ChatOpenAI(model="m", base_url=provider.base_url, api_key="key")
    create_agent(model, [refund], middleware=[ACSMiddleware(guard)]).invoke({"messages": "Refund me."})
    return made, provider.requests[-1].json["messages"][-1]["content"]


def decisions(front):
    return [step.decision for step in front.received("toolCallRequest")]


def test_allow(front, provider):
    assert ask_for_refund(front, provider, 50) == ([50], "Refunded.")
    assert decisions(front) == ["allow"]


def test_deny(front, provider):
    assert ask_for_refund(front, provider, 5000) == ([], NEUTRAL_SENTENCE)
    assert decisions(front) == ["deny"]


def test_ask_and_approve(front, provider, store):
    def approver(request):
        store.grant_approval(re.search(r"ctrlrun approve (\S+?)'", request.question)[1], "tester")
        return True

    assert ask_for_refund(front, provider, 500, approver) == ([500], "Refunded.")
    assert decisions(front) == ["ask", "allow"]


def test_a_yes_that_the_guardian_has_not_recorded_releases_nothing(front, provider):
    assert ask_for_refund(front, provider, 500, lambda request: True) == ([], NEUTRAL_SENTENCE)
    assert decisions(front) == ["ask", "ask"]
