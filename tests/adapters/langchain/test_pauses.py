"""Approvals beside LangGraph's own interrupts."""

import asyncio

import pytest
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, interrupt

from acs_harness import Pending
from acs_harness.adapter import NEUTRAL_SENTENCE
from tests.adapters.langchain.helpers import INPUT, THREAD, Local, agent_on, calling, chat, last_text

REFUNDS = {"hook": "toolCallRequest", "when": 'tool.name == "refund"'}


@pytest.fixture
def guard(refunds):
    return refunds.guard


@pytest.fixture
def sent(refunds):
    return refunds.sent


@pytest.fixture
def refunding(sent):
    def make(guard, before=lambda: None, **options):
        def refund(amount: int) -> str:
            """Send a refund."""
            before()
            sent.append(amount)
            return "Sent."

        model = Local.saying(calling("refund", amount=500), "Done.")
        return agent_on(model, guard, [refund], **{"checkpointer": InMemorySaver()} | options)

    return make


def resume(agent, value):
    return agent.invoke(Command(resume=value), THREAD)


def test_with_no_checkpointer_the_run_ends_with_pending(guard, refunds, refunding, sent):
    with pytest.raises(Pending) as raised:
        refunding(guard, checkpointer=None).invoke(INPUT, THREAD)
    assert (raised.value.approval_id, sent) == (refunds.approve(), [])


def test_a_resume_needs_no_value(guard, refunds, refunding, sent):
    (agent := refunding(guard)).invoke(INPUT, THREAD)
    refunds.approve()
    assert (last_text(agent.invoke(None, THREAD)), sent) == ("Done.", [500])


def test_our_resume_value_does_not_answer_the_tools_own_interrupt(guard, refunds, refunding, sent):
    (agent := refunding(guard, lambda: interrupt("Which account?"))).invoke(INPUT, THREAD)
    refunds.approve()
    assert ([pause.value for pause in resume(agent, True)["__interrupt__"]], sent) == (["Which account?"], [])


@pytest.mark.parametrize("last_word", ["approve", "reject"])
@pytest.mark.parametrize("mode", ["batched", "per_call"])
def test_after_langchains_own_approval_the_call_waits(guard, refunds, refunding, sent, mode, last_word):
    def decide(word):
        return resume(agent, {"type": word} if mode == "per_call" else {"decisions": [{"type": word}]})

    agent = refunding(guard, middleware=[HumanInTheLoopMiddleware({"refund": True}, interrupt_mode=mode)])
    agent.invoke(INPUT, THREAD)
    (pause,) = decide("approve")["__interrupt__"]
    assert (pause.value["action_requests"][0]["args"], sent) == ({"amount": 500}, [])
    assert pause.value["approval_id"] == refunds.approve()
    assert (last_text(decide(last_word)), sent) == ("Done.", [500] if last_word == "approve" else [])


def test_a_subagents_call_pauses_the_outer_graph(guard, refunds, refunding, sent):
    inner = refunding(guard, checkpointer=None, name="helper")

    def delegate() -> str:
        """Ask a colleague."""
        return last_text(inner.invoke(INPUT))

    model = Local.saying(calling("delegate"), "All done.")
    outer = agent_on(model, guard, [delegate], checkpointer=InMemorySaver())
    (pause,) = outer.invoke(INPUT, THREAD)["__interrupt__"]
    assert pause.value["approval_id"] == refunds.approve()
    assert (last_text(resume(outer, True)), sent) == ("All done.", [500])


def test_a_no_to_a_subagents_call_does_not_answer_its_next(guard, refunds):
    model = Local.saying(calling("refund", amount=500), calling("refund", amount=400), "Done.")
    inner = agent_on(model, guard, [refunds.tool])

    def delegate() -> str:
        """Ask a colleague."""
        return last_text(inner.invoke(INPUT))

    outer = agent_on(
        Local.saying(calling("delegate"), "Done."), guard, [delegate], checkpointer=InMemorySaver()
    )
    outer.invoke(INPUT, THREAD)
    (pause,) = resume(outer, False)["__interrupt__"]
    assert (pause.value["approval_id"], pause.value["action_requests"][0]["args"]) == (
        refunds.approve(),
        {"amount": 400},
    )


@pytest.mark.parametrize("answer", [True, False])
def test_an_approver_can_interrupt_a_tool_call(guard_under, refunding, sent, answer):
    agent = refunding(
        guard_under(REFUNDS | {"ask": "Send it?"}, approver=lambda ask: interrupt(ask.question))
    )
    assert ([pause.value for pause in agent.invoke(INPUT, THREAD)["__interrupt__"]], sent) == (
        ["Send it?"],
        [],
    )
    state = asyncio.run(agent.ainvoke(Command(resume=answer), THREAD))
    assert (state["messages"][-2].text, sent) == (("Sent.", [500]) if answer else (NEUTRAL_SENTENCE, []))


@pytest.mark.parametrize("wire", [False, True])
def test_an_approver_can_interrupt_a_model_call(guard_under, provider, wire):
    guard = guard_under({"ask": "Send it?"}, approver=lambda ask: interrupt(ask.question), wire=wire)
    agent = agent_on(chat(provider.reply("Fine.")), guard, checkpointer=InMemorySaver())
    (pause,) = agent.invoke(INPUT, THREAD)["__interrupt__"]
    assert (pause.value, provider.requests) == ("Send it?", [])
    assert (last_text(resume(agent, True)), len(provider.requests)) == ("Fine.", 1)
