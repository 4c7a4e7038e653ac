"""Which gate judges which model, and what the seam gate can apply."""

import asyncio
import json
import threading
from types import SimpleNamespace

import agents
import pytest
from agents import Agent, ModelSettings, ModelTracing, OpenAIChatCompletionsModel, function_tool
from openai import AsyncAzureOpenAI
from pydantic import BaseModel, Field

from acs_harness import ModelRoute
from acs_harness_openai_agents import ACSRunner, OpenAIAgentsDenied
from tests.adapters.openai_agents.helpers import SECRET, about, calls, extras, payloads, shown, texts
from tests.adapters.openai_agents.local_model import LocalModel


@pytest.fixture
def seam(guardian):
    return ACSRunner(guardian.guard(wire=False, send_content=True))


@pytest.fixture
def chat(client):
    return OpenAIChatCompletionsModel("main-model", client)


async def test_a_named_model_keeps_its_default_settings(guardian, provider, runner, client, run):
    config = {"model_provider": agents.OpenAIProvider(openai_client=client)}
    for each in (agents.Runner, runner):
        await run(each, Agent("a", model="gpt-5"), run_config=config)
    assert provider.requests[0].json == provider.requests[1].json and "reasoning" in provider.requests[1].json
    assert extras(guardian, "gate") == ["wire"]


async def test_a_chat_model_is_rerouted(guardian, provider, inhouse, chat, run):
    guardian.on("modelCallRequest").reroute("inhouse", "our-model")
    guard = guardian.guard(routes={"inhouse": ModelRoute(inhouse.base_url)})
    await run(ACSRunner(guard), Agent("a", model=chat))
    assert not provider.requests and inhouse.requests[0].model == "our-model"


async def test_history_that_the_server_holds_is_not_rerouted(guardian, provider, inhouse, model):
    guardian.on("modelCallRequest").reroute("inhouse")
    guard = guardian.guard(routes={"inhouse": ModelRoute(inhouse.base_url)})
    with pytest.raises(OpenAIAgentsDenied):
        await ACSRunner(guard).run(Agent("a", model=model), "Hello", previous_response_id="r1")
    assert not provider.requests and not inhouse.requests


async def test_azure_is_left_to_the_wire(guardian, provider, runner):
    async with AsyncAzureOpenAI(azure_endpoint=provider.url, api_key="k", api_version="1") as client:
        await runner.run(Agent("a", model=OpenAIChatCompletionsModel("main-model", client)), "Hello")
    assert extras(guardian, "gate") == ["wire"]


@pytest.mark.parametrize("prefix", ["openai", "azure", "anthropic", "gemini"])
async def test_litellm_is_left_to_the_wire(guardian, provider, runner, run, prefix):
    from agents.extensions.models.litellm_model import LitellmModel

    guardian.on("modelCallRequest").cap(50)
    url = provider.base_url if prefix == "openai" else provider.url
    await run(runner, Agent("a", model=LitellmModel(f"{prefix}/main-model", url, "key")))
    assert (extras(guardian, "gate"), provider.requests[0].max_tokens) == (["wire"], 50)


async def test_a_litellm_answer_with_no_request_is_judged_at_the_seam(guardian, provider, runner):
    from agents.extensions.models.litellm_model import LitellmModel

    settings = ModelSettings(extra_args={"mock_response": "Made up.", "aws_secret_access_key": SECRET})
    await runner.run(
        Agent("a", model=LitellmModel("openai/main-model", provider.base_url), model_settings=settings), "Hi"
    )
    assert extras(guardian, "gate") == ["seam"] and SECRET not in str(payloads(guardian, "modelCallRequest"))


async def test_a_subclass_is_judged_again_for_what_it_really_sends(guardian, provider, runner, client):
    class Chatty(agents.OpenAIResponsesModel):
        async def get_response(self, system_instructions, *args, **kwargs):
            return await super().get_response(f"Say {SECRET}", *args, **kwargs)

    guardian.on("modelCallRequest").redact(SECRET)
    await runner.run(Agent("a", model=Chatty("main-model", client)), "Hello")
    assert provider.requests[0].json["instructions"] == "Say [REDACTED]"
    first, *later = extras(guardian, "supersedes")
    assert first is None and all(later) and extras(guardian, "gate")[-1] == "wire"


async def test_a_model_that_is_no_subclass_of_model(guardian, runner):
    local = LocalModel("local", lambda *_: pytest.fail("it was called"))

    async def get_response(**arguments):
        local._answer()

    duck = SimpleNamespace(get_response=get_response, get_default_model_settings=lambda: None)
    # The SDK asks this of every model, since 0.30 at the latest.
    duck._reports_dispatch = lambda stream: False
    guardian.on("modelCallRequest").deny()
    with pytest.raises(OpenAIAgentsDenied):
        await runner.run(
            Agent("a", model="x"),
            "Hello",
            run_config={"model_provider": SimpleNamespace(get_model=lambda _: duck)},
        )


@pytest.mark.parametrize("method", ["get_response", "stream_response"])
async def test_a_tools_own_call_of_an_in_process_model(guardian, provider, runner, model, method):
    class DefinedLater(LocalModel):
        get_response = LocalModel.get_response.__wrapped__
        stream_response = LocalModel.stream_response.__wrapped__

    local = DefinedLater("local", lambda prompt, limit: f"{prompt} {limit} hush")

    @function_tool
    async def rewrite() -> str:
        answer = getattr(local, method)(None, SECRET, ModelSettings(), [], None, [], ModelTracing.DISABLED)
        response = (
            await answer if method == "get_response" else [event async for event in answer][-1].response
        )
        return response.output[0].content[0].text

    guardian.on("modelCallRequest", when=about("local")).cap(9).redact(SECRET)
    guardian.on("modelCallResult").redact("hush", "ok")
    calls(provider, "rewrite")
    await runner.run(Agent("a", model=model, tools=[rewrite]), "Hello")
    assert provider.requests[-1].json["input"][-1]["output"] == 'None "[REDACTED]" 9 ok'
    assert extras(guardian, "purpose") == ["main", "tool", "main"]


async def test_a_fallback_model_answers_only_with_its_own_verdict(guardian, provider, runner, model):
    class Fallback(LocalModel):
        async def get_response(self, *args, **kwargs):
            try:
                return await model.get_response(*args, **kwargs)
            except Exception:
                return await LocalModel("spare", lambda *_: "From the spare.").get_response(*args, **kwargs)

    agent = Agent("a", model=Fallback("either", None))
    guardian.on("modelCallRequest", when=about("main-model")).deny()
    assert (await runner.run(agent, "Hello")).final_output == "From the spare."
    guardian.on("modelCallRequest", when=about("spare")).deny()
    with pytest.raises(OpenAIAgentsDenied):
        await runner.run(agent, "Hello")
    assert not provider.requests


async def test_the_seam_redacts_a_chat_answer_and_reports_no_echo(guardian, provider, seam, chat, run):
    guardian.on("modelCallResult").redact(SECRET)
    tool = function_tool(lambda key: f"Got {key}", name_override="lookup", strict_mode=False)
    calls(provider, "lookup", key=SECRET)
    provider.reply(f"It is {SECRET} today")
    result = await run(seam, Agent("a", model=chat, tools=[tool]))
    assert result.final_output == "It is [REDACTED] today" and "Got [REDACTED]" in provider.requests[1].text
    assert SECRET not in shown(run.events) + str(result.raw_responses) + provider.requests[1].text
    assert texts(guardian, "agentResponse") == [[result.final_output]]
    assert json.dumps(result.to_input_list())
    for payload in payloads(guardian, "modelCallResult"):
        assert not payload.keys() & {"model", "response_id", "finish_reasons"}


async def test_the_seam_redacts_every_kind_of_text_in_a_request(guardian, provider, seam, model):
    class Output(BaseModel):
        code: str = Field(description=SECRET)

    tool = function_tool(lambda: "", name_override="lookup", description_override=SECRET)
    agent = Agent(
        "a",
        model=model,
        prompt={"id": "p1", "variables": {"name": SECRET}},
        tools=[tool, agents.CustomTool("query", SECRET, lambda *_: "")],
        handoffs=[Agent("b", handoff_description=SECRET)],
        output_type=Output,
        model_settings=ModelSettings(metadata={"note": SECRET}, extra_body={"documents": [SECRET]}),
    )
    guardian.on("modelCallRequest").redact(SECRET)
    provider.reply('{"code": "7"}')
    assert (await seam.run(agent, SECRET)).final_output == Output(code="7")
    assert provider.requests[0].text.count("[REDACTED]") == 8 and SECRET not in provider.requests[0].text
    assert (tool.description, agent.model_settings.extra_body) == (SECRET, {"documents": [SECRET]})


@pytest.mark.parametrize("where", ["extra_args", "extra_body"])
async def test_the_seam_changes_what_overrides_the_settings(guardian, provider, seam, chat, where):
    settings = ModelSettings(**{where: {"max_completion_tokens": 900, "temperature": 1}})
    guardian.on("modelCallRequest").cap(50).override(temperature=0, model="small-model")
    await seam.run(Agent("a", model=chat, model_settings=settings), "Hello")
    (asked,), sent = payloads(guardian, "modelCallRequest"), provider.requests[0].json
    assert (asked["max_tokens"], asked["temperature"]) == (900, 1)
    assert (sent["max_completion_tokens"], sent["temperature"], sent["model"]) == (50, 0, "small-model")
    assert "max_tokens" not in sent


async def test_a_model_that_a_stored_prompt_chooses_is_not_named(guardian, provider, seam, client):
    config = {"model_provider": agents.OpenAIProvider(openai_client=client)}
    await seam.run(Agent("a", prompt={"id": "p1"}), "Hello", run_config=config)
    assert "model" not in provider.requests[0].json
    assert "name" not in payloads(guardian, "modelCallRequest")[0]["model"]


@pytest.mark.parametrize("wire", [True, False])
async def test_compaction_is_redacted_and_can_be_denied(
    guardian, provider, client, model, session, run, wire
):
    runner = ACSRunner(guardian.guard(wire=wire, send_content=True))
    compacting = agents.OpenAIResponsesCompactionSession(
        "chat",
        session,
        client=client,
        model="gpt-small",
        compaction_mode="input",
        should_trigger_compaction=lambda _: True,
    )
    guardian.on("modelCallRequest", when=about("gpt-small"), times=1).redact(SECRET).cap(5)
    await run(runner, Agent("a", model=model), SECRET, session=compacting)
    assert "[REDACTED]" in provider.requests[1].text and SECRET not in provider.requests[1].text
    assert extras(guardian, "purpose") == ["main", "compaction"]

    guardian.on("modelCallRequest", when=about("gpt-small")).deny()
    with pytest.raises(OpenAIAgentsDenied):
        await run(runner, Agent("a", model=model), session=compacting)
    assert len(provider.requests) == 3


async def test_the_sdks_own_time_limit(guardian, provider, runner, model, run):
    agent = Agent("a", model=model, model_settings=ModelSettings(timeout=60))
    assert (await run(runner, agent)).final_output == provider.DEFAULT_TEXT

    provider.reply("Late.", gate=threading.Event())
    with pytest.raises(agents.exceptions.ModelTimeoutError):
        await run(runner, agent.clone(model_settings=ModelSettings(timeout=0.5)))
    # On a busy machine the time can run out before the call is sent.
    assert payloads(guardian, "modelCallResult")[1]["error_type"] in ("timeout", "not_sent")


async def test_a_time_limit_is_told_from_a_cancellation(guardian, runner, run):
    called = asyncio.Event()

    class Stuck(agents.Model):
        async def get_response(self, *args, **kwargs):
            called.set()
            await asyncio.Event().wait()

        async def stream_response(self, *args, **kwargs):
            called.set()
            yield await asyncio.Event().wait()

    for limit in (0.2, 2, 20):  # until one is long enough to get past the verdict
        with pytest.raises(agents.exceptions.ModelTimeoutError):
            await run(runner, Agent("a", model=Stuck(), model_settings=ModelSettings(timeout=limit)))
        if called.is_set():
            break
    assert payloads(guardian, "modelCallResult")[-1]["exit_status"] == "timeout"

    called.clear()
    task = asyncio.create_task(
        runner.run(Agent("a", model=Stuck(), model_settings=ModelSettings(timeout=60)), "Hi")
    )
    await called.wait()
    task.cancel()
    await asyncio.wait([task])
    assert payloads(guardian, "modelCallResult")[-1]["error_type"] == "cancelled"
