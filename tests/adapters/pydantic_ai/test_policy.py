"""A policy file in the embedded Guardian, end to end."""

import pytest
from pydantic_ai import Agent

from acs_harness import Guard, ModelRoute
from acs_harness_pydantic_ai import ACSCapability, PydanticAIDenied
from tests.adapters.pydantic_ai.helpers import PLAIN_AND_STREAMED, SECRET, Local, calls, chat
from tests.support.provider import ToolCall, Usage

SUPPORT = f"""
version: 1
rules:
  - id: secrets
    hook: [userMessage, toolCallResult, modelCallResult]
    redact: {SECRET}
  - id: inhouse
    when: '"lookup" in session.tools && model.provider != "inhouse"'
    reroute: {{route: inhouse, model: inhouse-70b}}
  - id: lookups
    hook: toolCallRequest
    when: tool.args.customer == "bob"
    ask: Look him up?
  - id: spend
    budget: {{tokens: 5000, per: user}}
"""
ONE_LOOKUP = """
version: 1
rules:
  - id: after-lookup
    hook: userMessage
    when: '"lookup" in session.tools'
    deny: This conversation is over.
"""


def lookup(customer: str) -> str:
    return f"{customer} pays with {SECRET}"


def guard_with(tmp_path, policy, **settings):
    (path := tmp_path / "policy.yaml").write_text(policy)
    return Guard(policy_file=path, **settings)


@pytest.mark.parametrize("run", PLAIN_AND_STREAMED)
async def test_ask_redact_reroute_and_budget(tmp_path, provider, inhouse, run):
    asked = []
    guard = guard_with(
        tmp_path,
        SUPPORT,
        routes={"inhouse": ModelRoute(inhouse.base_url, "inhouse-key")},
        approver=lambda request: asked.append(request.arguments) or True,
    )
    provider.reply(tool_calls=[ToolCall("lookup", {"customer": "bob"})])
    inhouse.reply(f"It is {SECRET}", usage=Usage(input=3000, output=2000))
    agent = Agent(chat(provider), tools=[lookup], capabilities=[ACSCapability(guard)])

    assert await run(agent, f"Is it {SECRET}?", user_id="ada") == "It is [REDACTED]"
    [first], [second] = provider.requests, inhouse.requests
    assert asked == [{"customer": "bob"}]
    assert second.model == "inhouse-70b" and "bob pays with [REDACTED]" in second.text
    assert SECRET not in first.text + second.text

    with pytest.raises(PydanticAIDenied) as refusal:
        await run(agent, "More", user_id="ada")
    assert "spend" in refusal.value.reason_codes and len(provider.requests) == 1
    assert await run(agent, "Hello", user_id="eve") == provider.DEFAULT_TEXT


async def test_a_conversation_is_remembered_until_its_session_is_ended(tmp_path):
    guard = guard_with(tmp_path, ONE_LOOKUP)
    model = Local(calls("lookup", customer="bob"), "Done.")
    agent = Agent(model, tools=[lookup], capabilities=[ACSCapability(guard)])
    name = (await agent.run("One")).conversation_id
    with pytest.raises(PydanticAIDenied):
        await agent.run("Two", conversation_id=name)
    await guard.aend_session(name)
    assert (await agent.run("Three", conversation_id=name)).output == "Done."
