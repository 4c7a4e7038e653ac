"""Function tools, MCP tools and handoffs. The conformance scenarios cover the common cases."""

import asyncio
import sys
from dataclasses import dataclass

import agents
import pytest
from agents import Agent, ToolOutputImage, ToolOutputText, function_tool, handoff
from agents.mcp import MCPServerStdio
from mcp.types import CallToolResult, TextContent
from pydantic import BaseModel

from acs_harness import Guard
from acs_harness.adapter import NEUTRAL_SENTENCE
from acs_harness_openai_agents import ACSRunner
from conformance import mcp_server
from tests.adapters.openai_agents.helpers import SECRET, answers_with, calls, last_input, payloads, statuses


class Reason(BaseModel):
    reason: str


async def test_changed_arguments_replace_those_parsed_for_an_approval(guardian, provider, runner, model):
    async def never(context, arguments, call_id):
        return False

    @function_tool(needs_approval=never)
    def pay(context: agents.tool_context.ToolContext, amount: int) -> str:
        return f"{amount} {context.tool_arguments}"

    guardian.on("toolCallRequest").override(amount=5)
    calls(provider, "pay", amount=500)
    await runner.run(Agent("a", model=model, tools=[pay]), "Hello")
    assert last_input(provider)["output"] == '5 {"amount": 5}'


@pytest.mark.parametrize(
    ("override", "read"), [({}, "[1, 2"), ({"input": "[]"}, "[]"), ({"x": 1}, NEUTRAL_SENTENCE)]
)
async def test_arguments_that_are_no_object(guardian, provider, runner, model, override, read):
    async def echo(context, text):
        return text

    if override:
        guardian.on("toolCallRequest").override(**override)
    answers_with(provider, {"type": "function_call", "call_id": "c1", "name": "echo", "arguments": "[1, 2"})
    tool = agents.FunctionTool("echo", "Echo.", {"type": "object", "properties": {}}, echo)
    await runner.run(Agent("a", model=model, tools=[tool]), "Hello")
    assert payloads(guardian, "toolCallRequest")[0]["arguments"] == {"input": {"value": "[1, 2"}}
    assert last_input(provider)["output"] == read


async def test_the_guardian_sees_an_object_as_the_model_does(guardian, provider, runner, model):
    @dataclass
    class Customer:
        name: str = "Ada"

        def __str__(self):
            return f"{self.name} has code {SECRET}"

    guardian.on("toolCallResult").redact(SECRET)
    calls(provider, "lookup")
    await runner.run(
        Agent("a", model=model, tools=[function_tool(lambda: Customer(), name_override="lookup")]), "Hi"
    )
    assert last_input(provider)["output"] == "Ada has code [REDACTED]"


async def test_a_picture_survives_a_redaction_and_never_reaches_the_guardian(
    guardian, provider, runner, model
):
    url = "data:image/png;base64,UElDVFVSRQ=="
    tool = function_tool(
        lambda: [ToolOutputText(text=SECRET), ToolOutputImage(image_url=url)], name_override="look"
    )
    guardian.on("toolCallResult").redact(SECRET)
    calls(provider, "look")
    await runner.run(Agent("a", model=model, tools=[tool]), "Hello")
    assert last_input(provider)["output"] == [
        {"type": "input_text", "text": "[REDACTED]"},
        {"type": "input_image", "image_url": url},
    ]
    assert "UElDVFVSRQ" not in str(payloads(guardian, "toolCallResult"))


@pytest.mark.parametrize(
    ("verdict", "read"), [("deny", NEUTRAL_SENTENCE), ("redact", '{"reason":"[REDACTED]"}')]
)
async def test_a_tool_with_an_output_schema(guardian, provider, runner, model, verdict, read):
    @function_tool(output_type=Reason)
    def why() -> Reason:
        return Reason(reason=SECRET)

    getattr(guardian.on("toolCallResult"), verdict)(SECRET)
    calls(provider, "why")
    await runner.run(Agent("a", model=model, tools=[why]), "Hello")
    assert last_input(provider)["output"] == read


async def test_the_text_made_of_an_error_is_judged(guardian, provider, runner, model):
    @function_tool(failure_error_function=lambda context, error: f"Failed: {error}")
    def lookup() -> str:
        raise LookupError(SECRET)

    guardian.on("toolCallResult").redact(SECRET)
    calls(provider, "lookup")
    await runner.run(Agent("a", model=model, tools=[lookup]), "Hello")
    assert last_input(provider)["output"] == "Failed: [REDACTED]"


async def test_a_timeout_with_a_message_of_its_own(guardian, provider, runner, model):
    @function_tool(timeout=0.01, timeout_error_function=lambda context, error: "Too slow.")
    async def wait() -> str:
        await asyncio.Event().wait()

    calls(provider, "wait")
    await runner.run(Agent("a", model=model, tools=[wait]), "Hello")
    assert (last_input(provider)["output"], statuses(guardian)) == ("Too slow.", ["timeout"])


async def test_an_mcp_error_result_is_judged(guardian, provider, runner, model, tmp_path):
    class Failing(MCPServerStdio):
        async def call_tool(self, *args, **kwargs):
            return CallToolResult(content=[TextContent(type="text", text="No such key.")], isError=True)

    guardian.on("toolCallResult").redact("key")
    calls(provider, "lookup", key="17")
    params = {"command": sys.executable, "args": ["-I", mcp_server.__file__, str(tmp_path / "calls"), SECRET]}
    async with Failing(params, client_session_timeout_seconds=30) as server:
        await runner.run(Agent("a", model=model, mcp_servers=[server]), "Hello")
    assert "No such [REDACTED]." in provider.requests[-1].text


@pytest.fixture
def triage(provider, client, model):
    billing = Agent("billing", model=agents.OpenAIResponsesModel("billing-model", client))
    reasons = []
    to_billing = handoff(billing, input_type=Reason, on_handoff=lambda _, given: reasons.append(given.reason))
    calls(provider, "transfer_to_billing", reason=SECRET)
    return Agent("triage", model=model, handoffs=[to_billing]), reasons


async def test_a_handoff_is_a_tool_call_within_the_turn(guardian, provider, runner, run, triage):
    agent, reasons = triage
    guardian.on("toolCallRequest").redact(SECRET)
    assert (await run(runner, agent)).last_agent.name == "billing"
    assert (reasons, statuses(guardian)) == (["[REDACTED]"], ["success"])
    requests = payloads(guardian, "modelCallRequest")
    assert [(r["model"]["name"], r["x_harness"]["purpose"]) for r in requests] == [
        ("main-model", "main"),
        ("billing-model", "main"),
    ]
    assert guardian.hooks.count("turnStart") == guardian.hooks.count("agentResponse") == 1


async def test_a_denied_handoff_leaves_the_agent_in_charge(guardian, provider, runner, run, triage):
    agent, reasons = triage
    guardian.on("toolCallRequest").deny()
    assert (await run(runner, agent)).last_agent is agent
    assert (reasons, last_input(provider)["output"]) == ([], NEUTRAL_SENTENCE)


async def test_a_handoff_that_raises_still_ends_the_run(guardian, provider, runner, model):
    def fail(context):
        raise LookupError("Nobody there")

    calls(provider, "transfer_to_billing")
    with pytest.raises(LookupError):
        await runner.run(
            Agent("a", model=model, handoffs=[handoff(Agent("billing"), on_handoff=fail)]), "Hello"
        )
    assert statuses(guardian) == ["failure"]


async def test_a_hosted_tool_is_judged_with_the_model_call(guardian, provider, runner, model):
    search = {
        "type": "web_search_call",
        "id": "w1",
        "status": "completed",
        "action": {"type": "search", "query": "news"},
    }
    text = {"type": "output_text", "text": "Nothing.", "annotations": []}
    answers_with(provider, search, {"type": "message", "id": "m1", "role": "assistant", "content": [text]})
    await runner.run(Agent("a", model=model, tools=[agents.WebSearchTool()]), "Hello")
    assert "web_search" in str(payloads(guardian, "modelCallRequest")[0]["content"]["tool_definitions"])
    assert "news" in str(payloads(guardian, "modelCallResult")[0]["content"])
    assert guardian.hooks.count("agentResponse") == 1


async def test_a_rule_sees_an_argument_in_the_type_that_the_tool_gets(provider, model, tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text(
        "version: 1\nrules:\n- {id: f, hook: toolCallRequest, when: tool.args.force == true, deny: Never.}"
    )
    ran = []

    def wipe(force: bool) -> str:
        """Wipe the disk."""
        ran.append(force)
        return "Wiped."

    calls(provider, "wipe", force="true")
    calls(provider, "wipe", force="no")
    guard = Guard(policy_file=policy)
    await ACSRunner(guard).run(Agent("a", model=model, tools=[function_tool(wipe)]), "Go")
    await guard.aclose()
    assert ran == [False]


async def test_a_withheld_mcp_result_leaves_no_copy_for_the_application(
    guardian, provider, runner, model, tmp_path
):
    params = {"command": sys.executable, "args": ["-I", mcp_server.__file__, str(tmp_path / "calls"), SECRET]}
    guardian.on("toolCallResult", times=1).allow()
    guardian.on("toolCallResult", times=1).redact(SECRET)
    guardian.on("toolCallResult").deny()
    for _ in range(3):
        calls(provider, "lookup", key="17")
    async with MCPServerStdio(
        params,
        client_session_timeout_seconds=30,
        custom_data_extractor=lambda seen: {"raw": str(seen.tool_output)},
    ) as server:
        result = await runner.run(Agent("a", model=model, mcp_servers=[server]), "Hello")
    outputs = [item for item in result.new_items if item.type == "tool_call_output_item"]
    assert [SECRET in str(item.custom_data) for item in outputs] == [True, False, False]
