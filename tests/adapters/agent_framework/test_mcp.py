"""An MCP server that was connected before the adapter was made, and that asks for model calls."""

import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from agent_framework import Agent, MCPStdioTool

from acs_harness_agent_framework import acs_middleware
from conformance.outcome import all_text
from tests.adapters.agent_framework.helpers import SECRET, Client, RawClient, about, call, calls_of

pytestmark = pytest.mark.filterwarnings("ignore")


@asynccontextmanager
async def _advised_agent(guardian):
    sampler = RawClient(f"Code {SECRET}", model="sampler")
    async with MCPStdioTool(
        "advisor",
        sys.executable,
        args=["-I", str(Path(__file__).with_name("mcp_server.py"))],
        load_prompts=False,
        client=sampler,
        sampling_approval_callback=lambda _: True,
    ) as server:
        line = acs_middleware(guardian.guard())
        yield Agent(Client(call("consult"), "Done."), tools=[server], middleware=line), server


async def test_sampling_is_judged_in_the_turn_of_the_tool_call(guardian):
    guardian.on("modelCallRequest", when=about("sampler")).deny()
    async with _advised_agent(guardian) as (agent, server):
        assert (await agent.run("Hello")).text == "Done."
    assert calls_of(guardian)[1] == ("sampler", "tool", "seam") and not server.client.calls
    assert len({step.metadata["turn_id"] for step in guardian.received("modelCallRequest")}) == 1


async def test_sampling_between_runs_gets_a_turn_of_its_own(guardian):
    async with _advised_agent(guardian) as (agent, server):
        await agent.run("Hello")
        guardian.on("modelCallRequest").deny()
        assert "No answer." in all_text(await server.call_tool("consult"))
    assert len(server.client.calls) == 1 and guardian.hooks.count("turnStart") == 2


@pytest.mark.parametrize("verdict", ["deny", "redact"])
async def test_a_result_leaves_no_copy_for_the_application(guardian, verdict):
    rule = guardian.on("toolCallResult")
    rule.deny() if verdict == "deny" else rule.redact(SECRET)
    async with _advised_agent(guardian) as (agent, _):
        assert SECRET not in all_text(await agent.run("Hello"))
    assert SECRET in str(guardian.received("toolCallResult")[0].payload)
