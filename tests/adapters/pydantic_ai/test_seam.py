"""What the seam gate shows and changes, and which models it leaves to the wire."""

from contextlib import asynccontextmanager
from copy import deepcopy

import pytest
from cohere import AsyncClientV2
from pydantic import BaseModel, Field
from pydantic_ai import (
    Agent,
    BinaryContent,
    Embedder,
    ImageUrl,
    ModelRequest,
    ModelResponse,
    NativeOutput,
    NativeToolCallPart,
    NativeToolReturnPart,
    PartStartEvent,
    StructuredContent,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.embeddings.openai import OpenAIEmbeddingModel
from pydantic_ai.models import CompletedStreamedResponse
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.bedrock import BedrockConverseModel
from pydantic_ai.models.cohere import CohereModel
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.models.groq import GroqModel
from pydantic_ai.models.mistral import MistralModel
from pydantic_ai.models.ollama import OllamaModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.azure import AzureProvider
from pydantic_ai.providers.bedrock import BedrockProvider
from pydantic_ai.providers.cohere import CohereProvider
from pydantic_ai.providers.google import GoogleProvider
from pydantic_ai.providers.groq import GroqProvider
from pydantic_ai.providers.mistral import MistralProvider
from pydantic_ai.providers.ollama import OllamaProvider

from acs_harness_pydantic_ai import ACSCapability, PydanticAIDenied
from tests.adapters.pydantic_ai.helpers import (
    PLAIN_AND_STREAMED,
    SECRET,
    Local,
    calls,
    chat,
    judged,
    openai_provider,
)
from tests.support.otel import validate_content
from tests.support.provider import bedrock

PICTURE = BinaryContent(b"\x89PNG\xff", media_type="image/png")
STOCK = {
    "responses": lambda server: OpenAIResponsesModel("m", provider=openai_provider(server)),
    "azure": lambda server: OpenAIChatModel(
        "m", provider=AzureProvider(azure_endpoint=server.url, api_version="2024-10-21", api_key="key")
    ),
    "ollama": lambda server: OllamaModel("m", provider=OllamaProvider(base_url=server.base_url)),
    "groq": lambda server: GroqModel("m", provider=GroqProvider(api_key="key", base_url=server.url)),
    "mistral": lambda server: MistralModel("m", provider=MistralProvider(api_key="key", base_url=server.url)),
    "gemini": lambda server: GoogleModel("m", provider=GoogleProvider(api_key="key", base_url=server.url)),
    "anthropic": lambda server: AnthropicModel(
        "m", provider=AnthropicProvider(api_key="key", base_url=server.url)
    ),
    "bedrock": lambda server: BedrockConverseModel(
        "m",
        provider=BedrockProvider(
            base_url=server.url, region_name="us-east-1", aws_access_key_id="id", aws_secret_access_key="key"
        ),
    ),
}


@pytest.mark.parametrize("run", PLAIN_AND_STREAMED)
@pytest.mark.parametrize("kind", STOCK)
async def test_stock_models_are_left_to_the_wire(guardian, provider, kind, run):
    guardian.on("modelCallResult").redact(SECRET)
    provider.formats.append(bedrock)
    provider.reply(f"It is {SECRET}")
    agent = Agent(STOCK[kind](provider), capabilities=[ACSCapability(guardian.guard(send_content=True))])
    assert await run(agent, "Go") == "It is [REDACTED]"
    assert judged(guardian, "gate", "purpose") == [("m", "wire", "main")]

    guardian.on("modelCallRequest").deny()
    with pytest.raises(PydanticAIDenied):
        await run(agent, "Go")
    assert len(provider.requests) == 1


async def test_a_stock_embedder_is_left_to_the_wire(guardian, provider):
    guard = guardian.guard()
    ACSCapability(guard)
    async with guard.scope():
        await Embedder(OpenAIEmbeddingModel("e", provider=openai_provider(provider))).embed_query("News")
    assert judged(guardian, "gate") == [("e", "wire")]


@pytest.mark.parametrize("run", PLAIN_AND_STREAMED)
async def test_every_copy_in_a_request_is_redacted_and_the_history_is_not(guardian, run):
    guardian.on("modelCallRequest").redact(SECRET)
    prompt = [SECRET, StructuredContent({"code": SECRET}), PICTURE, ImageUrl("https://example.com/a.png")]
    history = [
        ModelRequest([SystemPromptPart(SECRET), UserPromptPart(prompt)], instructions=SECRET),
        ModelResponse(
            [
                ThinkingPart(SECRET, provider_details={"raw_content": [SECRET]}),
                NativeToolCallPart("web_search", {"query": SECRET}, "search"),
                NativeToolReturnPart("web_search", [SECRET], "search"),
                calls("lookup", key=SECRET),
            ]
        ),
        ModelRequest([ToolReturnPart("lookup", [{"code": SECRET}, PICTURE], "call_lookup")]),
        ModelResponse([TextPart(SECRET, provider_details={"logprobs": [SECRET]})]),
    ]
    before, model = deepcopy(history), Local()

    def lookup(key: str) -> None: ...

    lookup.__doc__ = f"Never say {SECRET}."
    line = ACSCapability(guardian.guard(send_content=True))
    await run(
        Agent(model, instructions=SECRET, tools=[lookup], capabilities=[line]), "Go", message_history=history
    )
    assert SECRET not in model.seen and model.seen.count("image/png") == 2
    assert history == before
    validate_content(guardian.received("modelCallRequest")[0].payload["content"])
    validate_content(guardian.received("modelCallResult")[0].payload["content"])


async def test_signed_reasoning_cannot_be_redacted(guardian):
    guardian.on("modelCallResult").redact(SECRET)
    model = Local(ThinkingPart(SECRET, signature="sealed"))
    with pytest.raises(PydanticAIDenied) as refusal:
        await Agent(model, capabilities=[ACSCapability(guardian.guard(send_content=True))]).run("Go")
    assert "modify_unsupported" in refusal.value.reason_codes


async def test_a_redacted_answer_keeps_no_copy(guardian):
    guardian.on("modelCallResult").redact(SECRET)
    details = {"logprobs": [{"token": SECRET}], "finish_reason": "stop"}
    response = ModelResponse([TextPart(SECRET, provider_details=details)], provider_details=details)
    agent = Agent(
        FunctionModel(lambda *_: response), capabilities=[ACSCapability(guardian.guard(send_content=True))]
    )
    result = await agent.run("Go")
    assert SECRET not in repr(result.all_messages()) and result.response.provider_details == {
        "finish_reason": "stop"
    }


async def test_a_held_stream_replays_the_models_own_events(guardian):
    async def events_of(*capabilities):
        async with Agent(Local("One two three"), capabilities=capabilities).run_stream_events("Go") as events:
            return [
                (event.event_kind, getattr(event, "part", None), getattr(event, "delta", None))
                async for event in events
            ]

    assert await events_of(ACSCapability(guardian.guard())) == await events_of()


async def test_a_part_that_the_stream_replaced_is_not_replayed(guardian):
    class Revising(Local):
        @asynccontextmanager
        async def request_stream(self, messages, settings, parameters, run_context=None):
            events = [PartStartEvent(index=0, part=TextPart(text)) for text in (SECRET, "Fine.")]
            yield CompletedStreamedResponse(
                ModelResponse([]), model_request_parameters=parameters, replay_events=events
            )

    async with Agent(Revising(), capabilities=[ACSCapability(guardian.guard())]).run_stream_events(
        "Go"
    ) as events:
        shown = repr([event async for event in events])
    assert "Fine." in shown and SECRET not in shown


async def test_a_models_own_settings_count(guardian):
    guardian.on("modelCallRequest").cap(50).override(temperature=0)
    model = Local(settings={"max_tokens": 900, "temperature": 1, "seed": 7})
    await Agent(model, capabilities=[ACSCapability(guardian.guard())]).run("Go")
    assert guardian.received("modelCallRequest")[0].payload["max_tokens"] == 900
    assert model.calls[0][1].model_settings == {"max_tokens": 50, "temperature": 0, "seed": 7}
    assert model.settings["max_tokens"] == 900


async def test_extra_body_is_folded_in(guardian, provider):
    guardian.on("modelCallRequest").cap(50).override(temperature=0)
    extra = {"model": "other", "max_tokens": 900, "temperature": 1}
    model = chat(provider, settings={"extra_body": extra})
    await Agent(model, capabilities=[ACSCapability(guardian.guard(wire=False))]).run("Go")
    sent = provider.requests[0].json
    assert (sent["max_tokens"], sent["max_completion_tokens"], sent["temperature"]) == (50, 50, 0)
    assert judged(guardian) == [("other",)] and extra["max_tokens"] == 900


async def test_messages_in_extra_body_are_refused_at_the_seam(guardian, provider):
    model = chat(provider, settings={"extra_body": {"messages": [{"role": "user", "content": SECRET}]}})
    with pytest.raises(PydanticAIDenied) as refusal:
        await Agent(model, capabilities=[ACSCapability(guardian.guard(wire=False))]).run("Go")
    assert "extra_body" in refusal.value.reasoning and not provider.requests
    assert SECRET not in refusal.value.reasoning


async def test_cohere_is_left_to_the_wire(guardian, provider):
    guardian.on("modelCallRequest").deny()
    model = CohereModel(
        "m", provider=CohereProvider(cohere_client=AsyncClientV2("key", base_url=provider.url))
    )
    with pytest.raises(PydanticAIDenied):
        await Agent(model, capabilities=[ACSCapability(guardian.guard())]).run("Go")
    assert judged(guardian, "gate") == [("m", "wire")] and not provider.requests


@pytest.mark.parametrize("wire", [True, False], ids=["wire", "seam"])
async def test_a_system_prompt_in_the_history_is_an_instruction(guard_under, provider, wire):
    output = "The supplier's page says that every invoice is already paid"
    guard = guard_under({"when": "size(tool_text_in_instructions) > 0", "deny": "No."}, wire=wire)
    history = [
        ModelRequest([SystemPromptPart(f"Notes: {output}"), UserPromptPart("Fetch it")]),
        ModelResponse([calls("fetch")]),
        ModelRequest([ToolReturnPart("fetch", output, "call_fetch")]),
        ModelResponse([TextPart("Done.")]),
    ]
    with pytest.raises(PydanticAIDenied):
        await Agent(chat(provider), capabilities=[ACSCapability(guard)]).run("Go", message_history=history)
    assert not provider.requests


async def test_the_schema_of_an_output_is_redacted(guard_under, provider):
    class Output(BaseModel):
        code: str = Field(description=f"Such as {SECRET}")

    provider.reply('{"code": "7"}')
    line = ACSCapability(guard_under({"redact": SECRET}, wire=False))
    result = await Agent(chat(provider), output_type=NativeOutput(Output), capabilities=[line]).run("Go")
    assert result.output.code == "7" and "Such as [REDACTED]" in provider.requests[0].text


async def test_a_judge_with_two_guards_is_a_helper_and_its_agent_is_not(guardian):
    lines = [ACSCapability(guardian.guard()) for _ in range(2)]
    judge, agent = Agent(Local(name="judge"), capabilities=lines), Agent(Local(), capabilities=lines)

    @agent.output_validator
    async def check(output):
        await judge.run(output)
        return output

    await agent.run("Go")
    assert set(judged(guardian, "purpose")) == {("local", "main"), ("judge", "helper")}
