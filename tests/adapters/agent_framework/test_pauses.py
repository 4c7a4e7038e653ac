"""Approvals beside Agent Framework's own."""

import pytest
from agent_framework import Agent, AgentSession, Message, function_middleware, tool

from acs_harness import Pending
from acs_harness_agent_framework import acs_middleware
from tests.adapters.agent_framework.helpers import Client, ask, both_ways, call


def agent_for(refunds, *middleware, **options):
    client, middleware = (
        Client(call("refund", amount=500), "Done."),
        [*acs_middleware(refunds.guard), *middleware],
    )
    return Agent(client, tools=[tool(refunds.tool, **options)], middleware=middleware)


@both_ways
async def test_with_no_session_the_run_ends_with_pending(refunds, stream):
    with pytest.raises(Pending) as raised, refunds.guard.scope(session="order-7"):
        await ask(agent_for(refunds), stream)
    assert raised.value.approval_id == refunds.approve()


@both_ways
async def test_after_the_frameworks_own_approval_the_call_waits(refunds, stream):
    results, session = [], AgentSession()

    @function_middleware
    async def note(context, call_next):
        await call_next()
        results.append(context.result)

    def approve(paused):
        (request,) = paused.user_input_requests
        return ask(
            agent, stream, Message("user", [request.to_function_approval_response(True)]), session=session
        )

    agent = agent_for(refunds, note, approval_mode="always_require")
    paused = await approve(await ask(agent, stream, session=session))
    assert paused.user_input_requests[0].additional_properties["approval_id"] == refunds.approve()
    assert ((await approve(paused)).text, refunds.sent, len(results)) == ("Done.", [500], 1)
