"""The user's message, and final outputs that no model wrote."""

import copy
import json

import pytest
from agents import Agent, RunErrorHandlerResult, ToolsToFinalOutputResult, function_tool
from pydantic import BaseModel

from acs_harness.adapter import NEUTRAL_SENTENCE
from acs_harness_openai_agents import OpenAIAgentsDenied
from tests.adapters.openai_agents.helpers import SECRET, calls, shown, texts


class Code(BaseModel):
    code: str


@function_tool
def lookup() -> str:
    return f"Code {SECRET}"


@function_tool
def typed_lookup() -> Code:
    return Code(code=SECRET)


async def test_only_the_new_message_of_a_history_is_asked_about(guardian, provider, runner, model, run):
    guardian.on("userMessage").redact(SECRET)
    picture = {"type": "input_image", "image_url": "data:image/png;base64,AAAA"}
    history = [
        {"role": "user", "content": "Earlier"},
        {"role": "assistant", "content": "Yes."},
        {"role": "user", "content": [{"type": "input_text", "text": f"Now {SECRET}"}, picture]},
        {"role": "developer", "content": "Be brief."},
    ]
    before = copy.deepcopy(history)
    result = await run(runner, Agent("a", model=model), history)

    ((text, media),) = texts(guardian, "userMessage")
    assert (text, media["size"], media["mime_type"]) == (f"Now {SECRET}", 3, "image/png")
    assert provider.requests[0].json["input"][2]["content"] == [
        {"type": "input_text", "text": "Now [REDACTED]"},
        picture,
    ]
    assert history == before and SECRET not in str(result.to_input_list())


async def test_with_a_session_all_the_input_is_new(guardian, runner, model, run, session):
    guardian.on("userMessage").redact(SECRET)
    items = [
        {"role": "user", "content": SECRET},
        {"role": "assistant", "content": "Yes."},
        {"role": "user", "content": "So?"},
    ]
    await run(runner, Agent("a", model=model), items, session=session)
    assert texts(guardian, "userMessage") == [[SECRET, "So?"]]
    assert (await session.get_items())[0]["content"] == "[REDACTED]"


async def test_content_that_is_an_iterator_is_judged_and_still_sent(guardian, provider, runner, model):
    message = {"role": "user", "content": iter([{"type": "input_text", "text": "Once"}])}
    await runner.run(Agent("a", model=model), [message])
    assert texts(guardian, "userMessage") == [["Once"]] and "Once" in provider.requests[0].text


def _quoting(context, results):
    return ToolsToFinalOutputResult(True, f"It says: {results[0].output}")


@pytest.mark.parametrize(
    ("behaviour", "final", "stored"),
    [
        ("stop_on_first_tool", "Code [REDACTED]", "Code [REDACTED]"),
        (_quoting, "It says: Code [REDACTED]", NEUTRAL_SENTENCE),
    ],
)
async def test_redact_a_tools_result_that_is_the_response(
    guardian, provider, runner, model, run, session, behaviour, final, stored
):
    guardian.on("agentResponse").redact(SECRET)
    calls(provider, "lookup")
    result = await run(
        runner, Agent("a", model=model, tools=[lookup], tool_use_behavior=behaviour), session=session
    )
    assert (result.final_output, (await session.get_items())[-1]["output"]) == (final, stored)
    assert SECRET not in shown(run.events) + str(result.to_input_list())


async def test_deny_a_tools_result_that_is_the_response(guardian, provider, runner, model, run, session):
    guardian.on("agentResponse").deny()
    calls(provider, "lookup")
    agent = Agent("a", model=model, tools=[lookup], tool_use_behavior="stop_on_first_tool")
    with pytest.raises(OpenAIAgentsDenied):
        await run(runner, agent, session=session)
    assert SECRET not in shown(run.events) + str(await session.get_items())


async def test_a_typed_result_stays_typed_or_is_refused(guardian, provider, runner, model):
    agent = Agent(
        "a", model=model, tools=[typed_lookup], output_type=Code, tool_use_behavior="stop_on_first_tool"
    )
    guardian.on("agentResponse", times=1).redact(SECRET)
    calls(provider, "typed_lookup")
    assert (await runner.run(agent, "Hello")).final_output == Code(code="[REDACTED]")

    guardian.on("agentResponse").redact("code")
    calls(provider, "typed_lookup")
    with pytest.raises(OpenAIAgentsDenied) as raised:
        await runner.run(agent, "Hello")
    assert raised.value.reason_codes == ["modify_unsupported"]


@pytest.mark.parametrize("form", [str, RunErrorHandlerResult, lambda text: {"final_output": text}])
async def test_redact_an_error_handlers_answer(guardian, provider, runner, model, run, session, form):
    guardian.on("agentResponse").redact("sorry")
    calls(provider, "lookup")
    handlers = {"max_turns": lambda _: form("Very sorry")}
    agent = Agent("a", model=model, tools=[lookup])
    result = await run(runner, agent, max_turns=1, error_handlers=handlers, session=session)
    assert result.final_output == "Very [REDACTED]"
    assert "sorry" not in shown(run.events) + str(await session.get_items())


async def test_deny_the_answer_made_for_an_invalid_output(guardian, provider, runner, model, run):
    guardian.on("agentResponse", when=lambda step: SECRET in str(step.payload)).deny()
    provider.reply("Not JSON")
    handlers = {"invalid_final_output": lambda _: Code(code=SECRET)}
    with pytest.raises(OpenAIAgentsDenied):
        await run(runner, Agent("a", model=model, output_type=Code), error_handlers=handlers)
    assert SECRET not in shown(run.events)


async def test_a_structured_answer_is_asked_about_once(guardian, provider, runner, model, run):
    provider.reply(json.dumps({"code": "7"}, indent=1))
    assert (await run(runner, Agent("a", model=model, output_type=Code))).final_output == Code(code="7")
    assert guardian.hooks.count("agentResponse") == 1
