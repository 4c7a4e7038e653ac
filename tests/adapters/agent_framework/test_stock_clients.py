"""Which clients are left to the wire gate, each against a server that speaks its format."""

import json

import boto3
import pytest
from agent_framework import Agent, AgentSession
from agent_framework.openai import OpenAIChatClient, OpenAIChatCompletionClient
from agent_framework_anthropic import AnthropicClient
from agent_framework_bedrock import BedrockChatClient
from agent_framework_gemini import GeminiChatClient
from agent_framework_mistral import MistralChatClient
from agent_framework_ollama import OllamaChatClient
from google import genai

from acs_harness import ModelRoute
from acs_harness_agent_framework import AgentFrameworkDenied, acs_middleware
from conformance.outcome import all_text
from tests.adapters.agent_framework.helpers import SECRET, ask, both_ways, calls_of, stock_client
from tests.support.provider import ToolCall


def _bedrock(provider):
    credentials = {"aws_access_key_id": "key", "aws_secret_access_key": "secret", "region_name": "us-east-1"}
    sdk = boto3.client("bedrock-runtime", endpoint_url=provider.url, **credentials)
    return BedrockChatClient(model="main", client=sdk)


CLIENTS = {
    "responses": lambda provider: stock_client(provider, kind=OpenAIChatClient),
    "azure": lambda provider: OpenAIChatCompletionClient(
        model="main", azure_endpoint=provider.url, api_key="key", api_version="2024-10-21"
    ),
    "anthropic": lambda provider: AnthropicClient(model="main", api_key="key", base_url=provider.url),
    "gemini": lambda provider: GeminiChatClient(
        model="main", client=genai.Client(api_key="key", http_options={"base_url": provider.url})
    ),
    "ollama": lambda provider: OllamaChatClient(model="main", host=provider.url),
    "bedrock": _bedrock,
    "mistral": lambda provider: MistralChatClient(model="main", api_key="key", server_url=provider.url),
}


@both_ways
@pytest.mark.parametrize("name", CLIENTS)
async def test_a_stock_client_is_refused_at_the_wire(guardian, provider, name, stream):
    guardian.on("modelCallRequest").deny()
    async with Agent(CLIENTS[name](provider), middleware=acs_middleware(guardian.guard())) as agent:
        with pytest.raises(AgentFrameworkDenied):
            await ask(agent, stream)
    assert calls_of(guardian) == [("main", "main", "wire")] and not provider.requests


@both_ways
@pytest.mark.parametrize("wire", [True, False], ids=["wire", "seam"])
@pytest.mark.parametrize("name", ["responses", "anthropic", "gemini"])
async def test_a_tool_loop_with_a_cap_and_a_redaction(guardian, provider, name, wire, stream):
    def lookup(key: str) -> str:
        """Look up a customer."""
        return f"Record {SECRET}"

    guardian.on("modelCallRequest").cap(50).redact(SECRET)
    guardian.on("agentResponse").redact("hidden")
    provider.reply(tool_calls=[ToolCall("lookup", {"key": "17"})]).reply("It is hidden here.")
    line = acs_middleware(guardian.guard(wire=wire, send_content=True))
    async with Agent(CLIENTS[name](provider), tools=[lookup], middleware=line) as agent:
        response = await ask(agent, stream, shown=(shown := []))

    assert response.text == "It is [REDACTED] here." and "hidden" not in all_text([response, shown])
    assert [request.max_tokens for request in provider.requests] == [50, 50]
    assert "Record [REDACTED]" in provider.requests[1].text and SECRET not in provider.requests[1].text
    assert calls_of(guardian) == [("main", "main", "wire" if wire else "seam")] * 2
    assert len(guardian.received("agentResponse")) == 1


@pytest.mark.parametrize("name", ["responses", "anthropic", "gemini"])
@pytest.mark.parametrize("pattern", [SECRET, "no such text"])
async def test_a_stream_that_the_seam_filters_adds_up(guard_under, provider, name, pattern):
    provider.reply(answer := f"Well now, it is {SECRET} here.")
    line = acs_middleware(guard_under({"hook": "modelCallResult", "redact": pattern}, wire=False))
    async with Agent(CLIENTS[name](provider), middleware=line) as agent:
        response = await ask(agent, True, shown=(shown := []))
    assert response.text == "".join(update.text for update in shown) == answer.replace(pattern, "[REDACTED]")
    assert sum(bool(update.text) for update in shown) > 1 and pattern not in all_text([response, shown])


async def test_a_subclass_that_overrides_sending_is_judged_at_both_gates(guardian, provider):
    class Logging(OpenAIChatCompletionClient):
        def _inner_get_response(self, **arguments):
            return super()._inner_get_response(**arguments)

    await Agent(stock_client(provider, kind=Logging), middleware=acs_middleware(guardian.guard())).run(
        "Hello"
    )
    at_seam, at_wire = guardian.received("modelCallRequest")
    assert at_wire.payload["x_harness"]["supersedes"] == at_seam.request_id
    assert len(provider.requests) == len(guardian.received("agentResponse")) == 1


async def test_a_subclass_that_overrides_nothing_can_be_rerouted(guardian, provider, inhouse):
    class Ours(OpenAIChatCompletionClient):
        team = "billing"

    guardian.on("modelCallRequest").reroute("inhouse")
    guard = guardian.guard(routes={"inhouse": ModelRoute(base_url=inhouse.base_url, api_key="route")})
    await Agent(stock_client(provider, kind=Ours), middleware=acs_middleware(guard)).run("Hello")
    assert (len(provider.requests), len(inhouse.requests)) == (0, 1)


async def test_a_conversation_that_the_provider_holds_goes_on_after_a_denied_tool(guardian, provider):
    def wipe() -> str:
        raise AssertionError("a denied tool ran")

    guardian.on("toolCallRequest").deny()
    provider.reply(tool_calls=[ToolCall("wipe", {}, id="call_1")], id="resp_1").reply("No.", id="resp_2")
    client, session = stock_client(provider, kind=OpenAIChatClient), AgentSession()
    agent = Agent(client, tools=[wipe], middleware=acs_middleware(guardian.guard()))
    for prompt in ("Wipe it", "Why not?"):
        await agent.run(prompt, session=session)

    _, settled, following = (request.json for request in provider.requests)
    assert "call_1" in json.dumps(settled["input"]) and following["previous_response_id"] == "resp_2"
