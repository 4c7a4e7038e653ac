"""Approvals beside the SDK's own interruptions."""

import pytest
from agents import Agent, function_tool

from acs_harness_openai_agents import ACSRunner
from tests.adapters.openai_agents.helpers import calls


def approved(paused, **options):
    state = paused.to_state()
    state.approve(*paused.interruptions, **options)
    return state


@pytest.mark.parametrize("always", [False, True])
async def test_after_the_sdks_own_approval_the_call_waits(refunds, model, provider, session, run, always):
    calls(provider, "refund", amount=500)
    agent = Agent("assistant", model=model, tools=[function_tool(refunds.tool, needs_approval=True)])
    runner = ACSRunner(refunds.guard)
    paused = await run(runner, agent, session=session)
    paused = await run(runner, agent, approved(paused, always_approve=always), session=session)
    assert paused.interruptions[0].approval_id == refunds.approve()
    await run(runner, agent, approved(paused), session=session)
    assert refunds.sent == [500]
    kinds = [item.get("type") for item in await session.get_items()]
    assert (kinds.count("function_call"), kinds.count("function_call_output")) == (1, 1)


async def test_an_agent_as_a_tool_is_resumed(refunds, model, provider, session, run):
    calls(provider, "delegate", input="Refund it.")
    calls(provider, "refund", amount=500)
    helper = Agent("helper", model=model, tools=[function_tool(refunds.tool)])
    agent = Agent("assistant", model=model, tools=[helper.as_tool("delegate", "Ask a colleague.")])
    runner = ACSRunner(refunds.guard)
    paused = await run(runner, agent, session=session)
    assert paused.interruptions[0].approval_id == refunds.approve()
    done = await run(runner, agent, approved(paused), session=session)
    assert (done.interruptions, refunds.sent, len(provider.requests)) == ([], [500], 4)
