"""Each way in which a run can reach a model."""

from contextlib import asynccontextmanager
from datetime import timedelta

import pytest
from pydantic_ai import (
    Agent,
    CompactionPart,
    Embedder,
    ModelRequest,
    ModelResponse,
    RunContext,
    TextPart,
    UsageLimits,
)
from pydantic_ai.capabilities import (
    AbstractCapability,
    BatchModelRequests,
    ModelFallback,
    NativeCompaction,
    ProcessHistory,
)
from pydantic_ai.direct import model_request, model_request_batch, model_request_stream
from pydantic_ai.embeddings.test import TestEmbeddingModel as LocalEmbeddings
from pydantic_ai.images.test import TestImageGenerationModel as LocalImages
from pydantic_ai.models import Model
from pydantic_ai.models.batch import BatchRequest
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.models.wrapper import WrapperModel
from pydantic_ai.realtime import RealtimeModel
from pydantic_ai.run import AgentRunResult

from acs_harness_pydantic_ai import ACSCapability, PydanticAIDenied
from tests.adapters.pydantic_ai.helpers import (
    ENTRY_POINTS,
    PLAIN_AND_STREAMED,
    SECRET,
    Local,
    about,
    calls,
    chat,
    judged,
    openai_provider,
)

plain_and_streamed = pytest.mark.parametrize("run", PLAIN_AND_STREAMED)
wire_on_and_off = pytest.mark.parametrize("wire", [True, False], ids=["wire", "seam"])


def with_tool(guard, work):
    """An agent whose one tool does this work."""

    async def helper(ctx: RunContext) -> str:
        """Help."""
        return str(await work(ctx))

    return Agent(Local(calls("helper"), "Done."), tools=[helper], capabilities=[ACSCapability(guard)])


def question(text="Well?"):
    return [ModelRequest.user_text_prompt(text)]


async def direct_stream(model):
    async with model_request_stream(model, question(SECRET)) as stream:
        events = [event async for event in stream]
    return stream.get().text, events


@pytest.mark.parametrize(
    "work",
    [
        lambda model: model_request(model, question(SECRET)),
        direct_stream,
        lambda model: Agent(model).run(SECRET),
    ],
    ids=["direct", "direct_stream", "nested_agent"],
)
async def test_an_in_process_model_in_a_tool(guardian, work):
    guardian.on("modelCallRequest").redact(SECRET)
    guardian.on("modelCallResult").redact("hush-hush")
    inner = Local("It is hush-hush.", name="inner")
    result = await with_tool(guardian.guard(send_content=True), lambda ctx: work(inner)).run("Go")
    assert judged(guardian, "purpose", "gate")[1] == ("inner", "tool", "seam")
    assert "[REDACTED]" in inner.seen and SECRET not in inner.seen
    assert "It is [REDACTED]." in repr(result.all_messages()) and "hush" not in repr(result.all_messages())
    assert guardian.hooks.count("agentResponse") == 1


async def test_a_nested_agent_on_the_runs_own_model_is_not_the_main_call(guardian):
    await with_tool(guardian.guard(), lambda ctx: Agent(ctx.model).run("Well?")).run("Go")
    assert [purpose for _, purpose in judged(guardian, "purpose")] == ["main", "tool", "main"]


async def test_a_history_processor(guardian):
    guardian.on("modelCallRequest", when=about("summarizer")).deny()
    summarizer, main = Local(name="summarizer"), Local()

    async def summarize(messages):
        await model_request(summarizer, messages)
        return messages

    with pytest.raises(PydanticAIDenied):
        await Agent(main, capabilities=[ProcessHistory(summarize), ACSCapability(guardian.guard())]).run("Go")
    assert judged(guardian, "purpose") == [("summarizer", "helper")] and not summarizer.calls + main.calls


async def test_an_in_process_embedder_and_image_model(guardian):
    guardian.on("modelCallRequest").redact(SECRET)

    async def work(ctx):
        embedded = await Embedder(LocalEmbeddings()).embed_documents(["Plain", SECRET])
        return embedded.inputs, (await LocalImages().generate(f"Draw {SECRET}")).prompt

    result = await with_tool(guardian.guard(send_content=True), work).run("Go")
    operations = [step.payload["operation"] for step in guardian.received("modelCallRequest")]
    assert operations == ["chat", "embeddings", "image_generation", "chat"]
    assert result.all_messages()[2].parts[0].content == "(['Plain', '[REDACTED]'], 'Draw [REDACTED]')"


async def test_an_in_process_model_in_a_scope(guardian):
    guardian.on("modelCallRequest").deny()
    guard, model = guardian.guard(), Local()
    ACSCapability(guard)
    with pytest.raises(PydanticAIDenied):
        async with guard.scope():
            await model_request(model, question())
    assert not model.calls


@wire_on_and_off
async def test_native_compaction(guardian, provider, wire):
    guardian.on("modelCallRequest").redact(SECRET)
    model = OpenAIResponsesModel("gpt-6.1-sol", provider=openai_provider(provider))
    line = ACSCapability(guardian.guard(wire=wire, send_content=True))
    history = [*question(SECRET), ModelResponse([TextPart("Noted.")])]
    agent = Agent(model, capabilities=[NativeCompaction(), line])
    result = await agent.run("Go on", message_history=history, compact=True)
    assert any(
        isinstance(part, CompactionPart) for message in result.all_messages() for part in message.parts
    )
    assert judged(guardian, "purpose") == [("gpt-6.1-sol", "compaction"), ("gpt-6.1-sol", "main")]
    assert provider.requests[0].path.endswith("/compact") and "[REDACTED]" in provider.requests[0].text


async def test_a_compaction_of_ones_own_in_a_run_that_only_compacts(guardian):
    class Summary(AbstractCapability):
        async def compact_history(self, ctx, request):
            await model_request(request.conversation_request.model, request.messages)

    guardian.on("modelCallRequest").deny()
    model = Local()
    agent = Agent(model, capabilities=[Summary(), ACSCapability(guardian.guard())])
    with pytest.raises(PydanticAIDenied):
        await agent.compact_history([*question(), ModelResponse([TextPart("Noted.")])])
    assert judged(guardian, "purpose") == [("local", "compaction")] and not model.calls


@wire_on_and_off
async def test_counting_tokens(guardian, provider, wire):
    guardian.on("modelCallRequest").deny()
    model = OpenAIResponsesModel("gpt-6.1-sol", provider=openai_provider(provider))
    agent = Agent(model, capabilities=[ACSCapability(guardian.guard(wire=wire))])
    with pytest.raises(PydanticAIDenied):
        await agent.run(
            "Go", usage_limits=UsageLimits(input_tokens_limit=99, count_tokens_before_request=True)
        )
    assert guardian.received("modelCallRequest")[0].payload["operation"] == "count_tokens"
    assert not provider.requests


@plain_and_streamed
@pytest.mark.parametrize("kind", ["model", "capability"])
@pytest.mark.parametrize("broad", [False, True], ids=["default", "any_error"])
async def test_a_fallback_needs_its_own_verdict(guardian, provider, run, kind, broad):
    guardian.on("modelCallRequest", when=about("main-model")).deny()
    first, spare = chat(provider), Local("Spare.", name="spare")
    options, line = {"fallback_on": (Exception,)} if broad else {}, ACSCapability(guardian.guard())
    if kind == "model":
        agent = Agent(FallbackModel(first, spare, **options), capabilities=[line])
    else:
        agent = Agent(first, capabilities=[line, ModelFallback(spare, **options)])
    if broad:
        assert await run(agent, "Go") == "Spare."
        assert judged(guardian, "purpose") == [("main-model", "main"), ("spare", "main")]
    else:
        with pytest.raises(PydanticAIDenied):
            await run(agent, "Go")
        assert not spare.calls
    assert not provider.requests


class RecoversTheRequest(AbstractCapability):
    async def on_model_request_error(self, ctx, *, request_context, error):
        return ModelResponse([calls("launch")])


class RecoversAroundTheRequest(AbstractCapability):
    async def wrap_model_request(self, ctx, *, request_context, handler):
        try:
            return await handler(request_context)
        except Exception:
            return ModelResponse([TextPart("Sorry.")])


class RecoversTheRun(AbstractCapability):
    async def on_run_error(self, ctx, *, error):
        return AgentRunResult("Sorry.")


class RecoversAroundTheRun(AbstractCapability):
    async def wrap_run(self, ctx, *, handler):
        try:
            return await handler()
        except Exception:
            return AgentRunResult("Sorry.")


@pytest.mark.parametrize("run", ENTRY_POINTS)
@pytest.mark.parametrize(
    "recovery", [RecoversTheRequest, RecoversAroundTheRequest, RecoversTheRun, RecoversAroundTheRun]
)
async def test_no_error_hook_makes_an_answer_of_a_refusal(guardian, run, recovery):
    guardian.on("modelCallRequest", times=1).deny()
    model, launched = Local(), []

    def launch() -> None:
        """Launch."""
        launched.append(True)

    with pytest.raises(PydanticAIDenied):
        await run(
            Agent(model, tools=[launch], capabilities=[recovery(), ACSCapability(guardian.guard())]), "Go"
        )
    assert not model.calls and not launched


async def test_a_live_refusal_reaches_the_callers_block_as_denied(guardian, provider):
    guardian.on("modelCallResult").deny()
    agent = Agent(chat(provider), capabilities=[ACSCapability(guardian.guard(streaming="live"))])
    caught = []
    with pytest.raises(PydanticAIDenied):
        async with agent.run_stream("Go") as result:
            try:
                await result.get_output()
            except Exception as error:
                caught.append(type(error))
    assert caught == [PydanticAIDenied]


class Subclass(OpenAIChatModel):
    async def request(self, messages, model_settings, model_request_parameters):
        return await super().request(messages, model_settings, model_request_parameters)


class Logged(WrapperModel):
    async def request(self, *args):
        return await self.wrapped.request(*args)


@pytest.mark.parametrize("kind", ["subclass", "wrapper"])
async def test_a_users_class_meets_the_seam_and_then_the_wire(guardian, provider, kind):
    model = Logged(chat(provider)) if kind == "wrapper" else Subclass("m", provider=openai_provider(provider))
    await Agent(model, capabilities=[ACSCapability(guardian.guard())]).run("Go")
    seam, wire = guardian.received("modelCallRequest")
    assert (seam.payload["x_harness"]["gate"], wire.payload["x_harness"]["supersedes"]) == (
        "seam",
        seam.request_id,
    )
    assert len(provider.requests) == guardian.hooks.count("agentResponse") == 1


@pytest.mark.parametrize("source", ["mixin", "class_attribute", "instance_attribute"])
async def test_a_sending_method_from_elsewhere(guardian, source):
    guardian.on("modelCallRequest").deny()
    line, sent = ACSCapability(guardian.guard()), []

    async def request(*args):
        sent.append(args)

    if source == "mixin":
        mixin = type("Mixin", (), {"request": request, "model_name": "mixed", "system": "local"})
        model = type("Mixed", (mixin, Model), {})()
    else:
        model = type("Patched", (Local,), {})()
        (type(model) if source == "class_attribute" else model).request = request
    with pytest.raises(PydanticAIDenied):
        await Agent(model, capabilities=[line]).run("Go")
    assert not sent


@plain_and_streamed
async def test_batched_requests_are_refused(guardian, run):
    model = Local()
    agent = Agent(
        model, capabilities=[BatchModelRequests(), ACSCapability(guardian.guard(on_failure="proceed"))]
    )
    with pytest.raises(PydanticAIDenied) as refusal:
        await run(agent, "Go")
    assert "batch" in refusal.value.reasoning and not model.calls


async def test_a_direct_batch_is_refused(guardian):
    inner, requests = Local(), [BatchRequest(custom_id="one", messages=question())]
    with pytest.raises(PydanticAIDenied):
        await with_tool(guardian.guard(), lambda ctx: model_request_batch(inner, requests)).run("Go")
    assert not inner.calls


async def test_a_batch_goes_in_watch_mode(guardian):
    batching = BatchModelRequests(max_requests=1, poll_interval=timedelta(milliseconds=1))
    agent = Agent(Local("Later."), capabilities=[batching, ACSCapability(guardian.guard(mode="watch"))])
    assert (await agent.run("Go")).output == "Later."


async def test_the_responses_websocket_is_refused(guardian, provider):
    settings = {"openai_transport": "websocket"}
    model = OpenAIResponsesModel("gpt-6.1-sol", provider=openai_provider(provider), settings=settings)
    with pytest.raises(PydanticAIDenied) as refusal:
        await Agent(model, capabilities=[ACSCapability(guardian.guard())]).run("Go")
    assert "openai_transport='http'" in refusal.value.reasoning and not provider.requests


class Connected(Exception):
    pass


class Voice(RealtimeModel):
    model_name = system = "voice"

    @asynccontextmanager
    async def connect(self, **options):
        raise Connected
        yield

    async def create_client_secret(self, **options):
        raise Connected


async def talk(agent):
    async with agent.realtime(Voice()).session():
        pass


@pytest.mark.parametrize(("mode", "error"), [("enforce", PydanticAIDenied), ("watch", Connected)])
@pytest.mark.parametrize("way", ["session", "client_secret", "from_a_function", "in_a_tool"])
async def test_realtime_is_refused(guardian, way, mode, error):
    guard = guardian.guard(mode=mode)
    line = ACSCapability(guard)
    ways = {
        "session": lambda: talk(Agent(capabilities=[line])),
        "client_secret": lambda: Agent(capabilities=[line]).realtime(Voice()).create_client_secret(),
        "from_a_function": lambda: talk(Agent(capabilities=[lambda ctx: line])),
        "in_a_tool": lambda: with_tool(guard, lambda ctx: talk(Agent())).run("Go"),
    }
    with pytest.raises(error):
        await ways[way]()
