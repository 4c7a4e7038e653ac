"""Approvals beside Pydantic AI's own."""

import pytest
from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, FunctionToolset, ToolDenied

from acs_harness import Pending
from acs_harness_pydantic_ai import ACSCapability
from tests.adapters.pydantic_ai.helpers import ENTRY_POINTS, Local, calls


def agent_for(refunds, **options):
    model = Local(calls("refund", amount=500), "Done.")
    return Agent(model, capabilities=[ACSCapability(refunds.guard)], **options)


def resume(agent, paused, answer=True):
    answers = DeferredToolResults(approvals={"call_refund": answer})
    return agent.run(message_history=paused.all_messages(), deferred_tool_results=answers)


@pytest.mark.parametrize("run", ENTRY_POINTS)
async def test_an_output_type_that_allows_no_pause_ends_with_pending(refunds, run):
    with pytest.raises(Pending) as raised:
        await run(agent_for(refunds, tools=[refunds.tool]), "Refund it.")
    assert raised.value.approval_id == refunds.approve()


async def test_the_toolsets_own_approval_is_given_with_ours(refunds):
    toolset = FunctionToolset([refunds.tool]).approval_required()
    agent = agent_for(refunds, toolsets=[toolset], output_type=[str, DeferredToolRequests])
    paused = await agent.run("Refund it.")
    refunds.approve()
    assert ((await resume(agent, paused)).output, refunds.sent) == ("Done.", [500])


async def test_the_applications_reason_for_a_no_reaches_the_model(refunds):
    agent = agent_for(refunds, tools=[refunds.tool], output_type=[str, DeferredToolRequests])
    await resume(agent, await agent.run("Refund it."), ToolDenied("Offer a voucher."))
    assert ("Offer a voucher." in agent.model.seen, refunds.guard.approvals()) == (True, [])
