"""A policy file in the embedded Guardian, end to end."""

import pytest

from acs_harness import Guard, ModelRoute
from acs_harness_google_adk import ADKDenied
from tests.adapters.google_adk.helpers import SECRET, SSE, Chat, agent, gemini, lite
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


def lookup(customer: str) -> dict:
    """Find a customer."""
    return {"note": f"{customer} pays with {SECRET}"}


@pytest.mark.parametrize("config", [None, SSE], ids=["plain", "streamed"])
@pytest.mark.parametrize(("model", "version"), [(gemini, "/v1beta"), (lite, "/v1")], ids=["gemini", "lite"])
async def test_ask_redact_reroute_and_budget(tmp_path, provider, inhouse, model, version, config):
    asked = []
    (policy := tmp_path / "policy.yaml").write_text(SUPPORT)
    guard = Guard(
        policy_file=policy,
        routes={"inhouse": ModelRoute(inhouse.url + version, "inhouse-key")},
        approver=lambda request: asked.append(request.arguments) or True,
    )
    provider.reply(tool_calls=[ToolCall("lookup", {"customer": "bob"})])
    inhouse.reply(f"It is {SECRET}", usage=Usage(input=3000, output=2000))
    chat = Chat(guard, agent(model(provider), tools=[lookup], output_key="answer"))

    assert await chat.say(f"Is it {SECRET}?", config) == "It is [REDACTED]"
    [first], [second] = provider.requests, inhouse.requests
    assert asked == [{"customer": "bob"}]
    assert second.model == "inhouse-70b" and "bob pays with [REDACTED]" in second.text
    assert SECRET not in first.text + second.text + await chat.everything()

    with pytest.raises(ADKDenied) as refusal:
        await chat.say("More", config)
    assert "spend" in refusal.value.reason_codes and len(provider.requests + inhouse.requests) == 2
