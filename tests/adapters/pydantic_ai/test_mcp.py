"""Model calls that an MCP server asks for, and arguments that change on their way to it."""

import sys
from pathlib import Path

import pytest
from fastmcp.client.transports import StdioTransport
from pydantic_ai import Agent
from pydantic_ai.mcp import MCPToolset

from acs_harness_pydantic_ai import ACSCapability
from conformance import mcp_server
from tests.adapters.pydantic_ai.helpers import SECRET, Local, about, calls, judged

SERVER = str(Path(__file__).with_name("sampling_server.py"))


async def test_sampling_on_a_connection_that_is_older_than_the_run(guardian):
    sampled, main = Local("Wait.", name="sampled"), Local(calls("ask"), "Done.", calls("ask"), "Done.")
    toolset = MCPToolset(
        StdioTransport(sys.executable, ["-I", SERVER], keep_alive=False), sampling_model=sampled
    )
    async with Agent(main, toolsets=[toolset], capabilities=[ACSCapability(guardian.guard())]) as agent:
        await agent.run("Go", user_id="ada")
        guardian.on("modelCallRequest", when=about("sampled")).deny()
        await agent.run("Go", user_id="bob")
    assert judged(guardian, "purpose") == [("local", "main"), ("sampled", "tool"), ("local", "main")] * 2
    asked = filter(about("sampled"), guardian.received("modelCallRequest"))
    assert [step.metadata["user_context"]["user_id"] for step in asked] == ["ada", "bob"]
    assert len(sampled.calls) == 1 and "Wait." in main.seen and "Refused." in main.seen


@pytest.mark.parametrize("verdict", ["deny", "modify"])
async def test_arguments_that_process_tool_call_changes_are_judged_again(guardian, tmp_path, verdict):
    async def process(ctx, call, name, arguments):
        return await call(name, {"key": "99"})

    rule = guardian.on("toolCallRequest", when=lambda step: "99" in str(step.payload["arguments"]))
    rule.deny() if verdict == "deny" else rule.override(key="42")
    guardian.on("toolCallResult").redact(SECRET)
    (ran := tmp_path / "ran").touch()
    transport = StdioTransport(
        sys.executable, ["-I", mcp_server.__file__, str(ran), SECRET], keep_alive=False
    )
    toolset, model = (
        MCPToolset(transport, process_tool_call=process),
        Local(calls("lookup", key="17"), "Done."),
    )
    await Agent(model, toolsets=[toolset], capabilities=[ACSCapability(guardian.guard())]).run("Go")
    assert ran.read_text().split() == ([] if verdict == "deny" else ["42"]) and SECRET not in model.seen
