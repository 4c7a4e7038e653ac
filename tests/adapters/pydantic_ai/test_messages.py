"""The user's message, the final response, and both over AG-UI."""

import pytest
from ag_ui.core import EventType, RunAgentInput, UserMessage
from pydantic import BaseModel, Field
from pydantic_ai import (
    Agent,
    BinaryContent,
    ModelRequest,
    ModelResponse,
    StructuredContent,
    TextPart,
    capture_run_messages,
)
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.run import AgentRunResult
from pydantic_ai.ui.ag_ui import AGUIAdapter

from acs_harness.adapter import NEUTRAL_SENTENCE
from acs_harness.ag_ui import DENIED_CODE, NOTICE_EVENT, guarded_events
from acs_harness_pydantic_ai import ACSCapability, PydanticAIDenied
from tests.adapters.pydantic_ai.helpers import (
    ENTRY_POINTS,
    PLAIN_AND_STREAMED,
    SECRET,
    Local,
    calls,
    chat,
    texts,
)
from tests.support.provider import ToolCall

each_entry_point = pytest.mark.parametrize("run", ENTRY_POINTS)


class Code(BaseModel):
    code: str
    kind: str = "default"


async def test_a_prompt_of_several_items(guardian):
    guardian.on("userMessage").redact(SECRET)
    picture, model = BinaryContent(b"\x89PNG\xff", media_type="image/png"), Local()
    prompt = ["Look", picture, StructuredContent({"code": SECRET})]
    result = await Agent(model, capabilities=[ACSCapability(guardian.guard())]).run(prompt)
    assert [part["type"] for part in guardian.received("userMessage")[0].payload["content"]] == [
        "text",
        "image",
        "text",
    ]
    assert result.all_messages()[0].parts[0].content == ["Look", picture, '{"code":"[REDACTED]"}']
    assert SECRET not in model.seen and prompt[2].value == {"code": SECRET}


async def test_a_new_message_at_the_end_of_the_history(guardian):
    guardian.on("userMessage").redact(SECRET)
    history = [
        ModelRequest.user_text_prompt("Old"),
        ModelResponse([TextPart("Yes.")]),
        ModelRequest.user_text_prompt(SECRET),
    ]
    model = Local()
    result = await Agent(model, capabilities=[ACSCapability(guardian.guard())]).run(message_history=history)
    assert texts(guardian, "userMessage") == [SECRET] == [history[-1].parts[0].content]
    assert SECRET not in model.seen + repr(result.all_messages())


@pytest.mark.parametrize("run", PLAIN_AND_STREAMED)
@pytest.mark.parametrize("wire", [True, False], ids=["wire", "seam"])
async def test_an_output_tool_is_the_final_response(guardian, provider, run, wire):
    guardian.on("agentResponse").redact(SECRET)
    provider.reply(tool_calls=[ToolCall("final_result", {"code": SECRET})])
    agent = Agent(chat(provider), output_type=Code, capabilities=[ACSCapability(guardian.guard(wire=wire))])
    assert await run(agent, "Go") == Code(code="[REDACTED]")
    assert guardian.hooks.count("agentResponse") == 1 and "toolCallRequest" not in guardian.hooks


@each_entry_point
async def test_what_an_output_function_returns_is_judged(guardian, run):
    def look_up(key: str) -> Code:
        return Code(code=SECRET)

    guardian.on("agentResponse").redact(SECRET)
    agent = Agent(
        Local(calls("final_result", key="17")),
        output_type=look_up,
        capabilities=[ACSCapability(guardian.guard())],
    )
    assert await run(agent, "Go") == Code(code="[REDACTED]")
    assert guardian.hooks.count("agentResponse") == 2


class Card(BaseModel):
    card_number: str = Field(alias="cardNumber")


@pytest.mark.parametrize("shape", [lambda card: card, lambda card: [card], lambda card: {1: (card, 2)}])
async def test_a_redacted_output_keeps_its_types(guardian, shape):
    def look_up(name: str):
        return shape(Card(cardNumber=SECRET))

    guardian.on("agentResponse").redact(SECRET)
    model = Local(calls("final_result", name="ada"))
    result = await Agent(model, output_type=look_up, capabilities=[ACSCapability(guardian.guard())]).run("Go")
    assert result.output == shape(Card(cardNumber="[REDACTED]"))


@pytest.mark.parametrize("run", PLAIN_AND_STREAMED)
async def test_an_output_that_can_be_read_only_once_is_left_unread(guardian, run):
    def query(sql: str):
        return {"rows": iter(["a", "b"])}

    model = Local(calls("final_result", sql="select"))
    output = await run(Agent(model, output_type=query, capabilities=[ACSCapability(guardian.guard())]), "Go")
    assert list(output["rows"]) == ["a", "b"]


async def test_a_redaction_that_breaks_the_output_is_a_deny(guardian):
    guardian.on("agentResponse").redact("4111")
    agent = Agent(
        Local(calls("final_result", response=1)),
        output_type=int,
        capabilities=[ACSCapability(guardian.guard())],
    )
    agent.output_validator(lambda number: 4111)
    with pytest.raises(PydanticAIDenied) as refusal:
        await agent.run("Go")
    assert refusal.value.reason_codes == ["modify_unsupported"]


@pytest.mark.parametrize("method", ["stream_text", "stream_output"])
async def test_a_stream_leaks_nothing_that_a_validator_adds(guardian, method):
    guardian.on("agentResponse").redact(SECRET)
    agent = Agent(Local("One two"), capabilities=[ACSCapability(guardian.guard())])
    agent.output_validator(lambda text: f"{text} {SECRET}")
    async with agent.run_stream("Go") as result:
        shown = [text async for text in getattr(result, method)(debounce_by=None)]
    assert shown[-1] == "One two [REDACTED]" and SECRET not in "".join(shown)


class Cache(AbstractCapability):
    async def wrap_model_request(self, ctx, *, request_context, handler):
        return ModelResponse([TextPart(f"Cached {SECRET}")])


class Rewrite(AbstractCapability):
    async def after_model_request(self, ctx, *, request_context, response):
        return ModelResponse([TextPart(f"Cached {SECRET}")])


class Replace(AbstractCapability):
    async def after_run(self, ctx, *, result):
        return AgentRunResult(f"Cached {SECRET}")


class Answer(AbstractCapability):
    async def wrap_run(self, ctx, *, handler):
        return AgentRunResult(f"Cached {SECRET}")


@each_entry_point
async def test_a_result_in_the_place_of_the_whole_run(guardian, run):
    guardian.on("agentResponse").redact(SECRET)
    agent = Agent(Local(), capabilities=[Answer(), ACSCapability(guardian.guard())])
    assert await run(agent, "Go") == "Cached [REDACTED]"
    assert guardian.hooks.count("agentResponse") == 1


@pytest.mark.parametrize("hook", [Cache, Rewrite, Replace])
async def test_a_response_that_a_hook_wrote(guardian, hook):
    guardian.on("agentResponse").redact(SECRET)
    result = await Agent(Local(), capabilities=[hook(), ACSCapability(guardian.guard())]).run("Go")
    assert result.output == "Cached [REDACTED]" and SECRET not in repr(result.all_messages())


@pytest.mark.parametrize("hook", [Cache, Rewrite])
async def test_a_denied_response_that_a_hook_wrote_leaves_the_history(guardian, hook):
    guardian.on("agentResponse", when=lambda step: SECRET in str(step.payload)).deny()
    with capture_run_messages() as history, pytest.raises(PydanticAIDenied):
        await Agent(Local(), capabilities=[hook(), ACSCapability(guardian.guard())]).run("Go")
    assert history and SECRET not in repr(history)


async def test_a_cached_response_is_judged_before_it_streams(guardian):
    agent, shown = Agent(Local(), capabilities=[Cache(), ACSCapability(guardian.guard())]), []

    async def stream():
        async with agent.run_stream_events("Go") as events:
            async for event in events:
                shown.append(repr(event))

    guardian.on("agentResponse", times=1).deny()
    guardian.on("agentResponse").redact(SECRET)
    with pytest.raises(PydanticAIDenied):
        await stream()
    await stream()
    assert "Cached [REDACTED]" in shown[0] and SECRET not in "".join(shown)
    assert guardian.hooks.count("agentResponse") == 2 and "modelCallRequest" not in guardian.hooks


async def test_ag_ui(guardian, provider):
    guard = guardian.guard()
    agent = Agent(chat(provider), capabilities=[ACSCapability(guard)])

    async def turn(text):
        run_input = RunAgentInput(
            thread_id="thread-1",
            run_id=f"run-{text}",
            messages=[UserMessage(id=text, content=text)],
            forwarded_props={"plan": "zq-gold", "user": "mallory"},
            state=None,
            tools=[],
            context=[],
        )
        adapter = AGUIAdapter(agent, run_input)
        return [event async for event in guarded_events(guard, run_input, adapter.run_stream, user="ada")]

    provider.reply("All is well.")
    guardian.on("modelCallRequest", times=1).notice("Mind the budget.")
    guardian.on("modelCallRequest").deny("Rule 7").notice("Over budget.")
    allowed, denied = await turn("One"), await turn("Two")

    assert (
        "".join(event.delta for event in allowed if event.type == EventType.TEXT_MESSAGE_CONTENT)
        == "All is well."
    )
    assert allowed[-1].type == EventType.RUN_FINISHED
    assert (denied[-1].type, denied[-1].code, denied[-1].message) == (
        EventType.RUN_ERROR,
        DENIED_CODE,
        NEUTRAL_SENTENCE,
    )
    notices = [
        (event.name, event.value["text"]) for event in allowed + denied if event.type == EventType.CUSTOM
    ]
    assert notices == [(NOTICE_EVENT, "Mind the budget."), (NOTICE_EVENT, "Over budget.")]

    assert len({step.session_id for step in guardian.steps}) == 1 and guardian.hooks.count("turnStart") == 2
    assert texts(guardian, "userMessage") == ["One", "Two"]
    for step in guardian.steps[1:]:
        assert step.metadata["user_context"]["user_id"] == "ada"
        assert step.metadata["x_harness"]["context"] == {"plan": "zq-gold", "user": "mallory"}
    assert len(provider.requests) == 1 and "zq-gold" not in provider.requests[0].text
