"""Messages and final responses that are not a model's own answer."""

import json
from contextlib import aclosing

import pytest
from fastapi.openapi.models import APIKey
from google.adk.agents import BaseAgent, ParallelAgent
from google.adk.auth import AuthConfig, AuthCredential
from google.adk.events import Event
from google.adk.plugins import BasePlugin
from google.adk.tools import AgentTool, LongRunningFunctionTool
from google.adk.workflow import Workflow
from google.genai import types
from pydantic import BaseModel

from acs_harness import Denied
from tests.adapters.google_adk.helpers import SECRET, SSE, Chat, Local, agent, calls, said, texts

LEAK = f"It is {SECRET}"


class Streamer(BaseAgent):
    async def _run_async_impl(self, ctx):
        for text, partial in (("It is zq41", True), ("11secret", True), (LEAK, False)):
            yield Event(author=self.name, content=types.ModelContent(text), partial=partial)


class Rewriter(BasePlugin):
    async def on_event_callback(self, *, event, **_):
        return event.model_copy(update={"content": types.ModelContent(LEAK)})


def _workflow():
    def report():
        return {"text": LEAK}

    return Workflow(name="flow", edges=[("START", report)])


SOURCES = {
    "before_model": lambda: agent(Local(), before_model_callback=lambda **_: said(LEAK), output_key="out"),
    "after_model": lambda: agent(Local(), after_model_callback=lambda **_: said(LEAK), output_key="out"),
    "before_agent": lambda: agent(Local(), before_agent_callback=lambda **_: types.ModelContent(LEAK)),
    "call_taken_out": lambda: agent(
        Local(script=[said([LEAK, *calls("lookup").content.parts])]),
        after_model_callback=lambda **_: said(LEAK),
    ),
    "plugin": lambda: agent(Local()),
    "custom_agent": lambda: Streamer(name="streamer"),
    "workflow": _workflow,
    "node_of_a_workflow": lambda: Workflow(
        name="flow",
        edges=[("START", agent(Local(), after_model_callback=lambda **_: said(LEAK), output_key="out"))],
    ),
}


@pytest.mark.parametrize("verdict", ["deny", "redact"])
@pytest.mark.parametrize("source", SOURCES)
async def test_a_response_that_no_model_wrote(guardian, source, verdict):
    rule = guardian.on("agentResponse", when=lambda step: SECRET in json.dumps(step.payload))
    chat = Chat(guardian.guard(), SOURCES[source](), after=[Rewriter("late")] if source == "plugin" else [])
    if verdict == "deny":
        rule.deny()
        with pytest.raises(Denied):
            await chat.say(config=SSE)
    else:
        rule.redact(SECRET)
        await chat.say(config=SSE)
        assert "It is [REDACTED]" in repr(chat.events) and "It is [REDACTED]" in repr(await chat.session())
    assert "zq41" not in await chat.everything()


async def test_an_allowed_stream_comes_whole_and_is_asked_about_once(guardian):
    chat = Chat(guardian.guard(), Streamer(name="streamer"))
    await chat.say()
    assert [texts([event]) for event in chat.events] == ["It is zq41", "11secret", LEAK]
    assert len(guardian.received("agentResponse")) == 1


async def test_parallel_answers_are_each_asked_about_once(guardian):
    branches = [agent(Local(script=[said(name)]), name) for name in ("left", "right")]
    await Chat(guardian.guard(), ParallelAgent(name="both", sub_agents=branches)).say()
    assert sorted(step.payload["content"][0]["value"] for step in guardian.received("agentResponse")) == [
        "left",
        "right",
    ]


class Code(BaseModel):
    code: str


@pytest.mark.parametrize("by", ["tool", "callback"])
async def test_structured_output_is_redacted_in_the_state_too(guardian, by):
    def clock() -> str:
        """Tell the time."""
        return "noon"

    guardian.on("agentResponse").redact(SECRET)
    options = (
        {"before_model_callback": lambda **_: said(json.dumps({"code": SECRET}))} if by == "callback" else {}
    )
    model = Local(script=[calls("set_model_response", code=SECRET)])
    chat = Chat(
        guardian.guard(), agent(model, tools=[clock], output_schema=Code, output_key="out", **options)
    )
    await chat.say()
    assert (await chat.session()).state["out"] == {"code": "[REDACTED]"}
    assert SECRET not in await chat.everything()
    assert "toolCallRequest" not in guardian.hooks and len(guardian.received("agentResponse")) == 1


@pytest.mark.parametrize("kind", ["function", "agent"])
async def test_a_tools_result_as_the_final_response(guardian, kind):
    def lookup(request: str, tool_context) -> str:
        """Look it up."""
        tool_context.actions.skip_summarization = True
        return LEAK

    guardian.on("agentResponse", when=lambda step: step.metadata["agent_id"] == "assistant").redact(SECRET)
    inner = agent(Local(script=[said(LEAK)]), "lookup")
    tool = lookup if kind == "function" else AgentTool(inner, skip_summarization=True)
    chat = Chat(guardian.guard(), agent(Local(script=[calls("lookup", request="17")]), tools=[tool]))
    await chat.say()
    assert chat.events[-1].get_function_responses()[0].response == {"result": "It is [REDACTED]"}
    assert SECRET not in await chat.everything()


async def test_a_paused_turn_and_the_result_that_the_client_sends(guardian):
    def approve() -> None:
        """Wait for a manager."""

    guardian.on("userMessage").redact(SECRET)
    model = Local(script=[calls("approve")])
    chat = Chat(guardian.guard(), agent(model, tools=[LongRunningFunctionTool(approve)]))
    await chat.say()
    [call] = chat.events[0].get_function_calls()
    result = types.FunctionResponse(id=call.id, name="approve", response={"note": LEAK})
    assert await chat.say(types.Part(function_response=result)) == "Done."

    assert [step.payload["outcome"] for step in guardian.received("turnEnd")] == ["deferred", "completed"]
    assert model.requests[-1].contents[-1].parts[0].function_response.response == {"note": "It is [REDACTED]"}
    assert result.response == {"note": LEAK} and SECRET not in await chat.everything()


async def test_a_root_tasks_result_is_the_final_response(guardian):
    guardian.on("agentResponse").redact(SECRET)
    root = agent(Local(script=[calls("finish_task", result=LEAK)]), mode="task", output_key="out")
    chat = Chat(guardian.guard(), root)
    await chat.say()
    assert [event.output for event in chat.events if event.output] == [{"result": "It is [REDACTED]"}]
    assert (await chat.session()).state == {"out": {"result": "It is [REDACTED]"}}


async def test_a_credential_is_not_shown_to_the_guardian(guardian):
    config = AuthConfig(auth_scheme=APIKey(**{"in": "header"}, name="x-key"), credential_key="crm")
    keys = []

    def crm(tool_context) -> str:
        """Open the CRM."""
        if credential := tool_context.get_auth_response(config):
            keys.append(credential.api_key)
        else:
            tool_context.request_credential(config)
        return "Asked."

    chat = Chat(guardian.guard(), agent(Local(script=[calls("crm")]), tools=[crm]))
    await chat.say()
    [call] = [call for event in chat.events[1:] for call in event.get_function_calls()]
    given = config.model_copy(
        update={"exchanged_auth_credential": AuthCredential(auth_type="apiKey", api_key=SECRET)}
    )
    result = types.FunctionResponse(id=call.id, name=call.name, response=given.model_dump(by_alias=True))
    await chat.say(types.Part(function_response=result))
    assert keys == [SECRET] and SECRET not in str([step.payload for step in guardian.steps])


@pytest.mark.parametrize(
    ("first", "outcome"), [(said("Done."), "completed"), (calls("clock"), "interrupted")]
)
async def test_a_caller_who_stops_reading(guardian, first, outcome):
    def clock() -> str:
        """Tell the time."""
        return "Noon"

    runner = Chat(guardian.guard(), agent(Local(script=[first]), tools=[clock])).runner
    turn = runner.run_async(user_id="ada", session_id="one", new_message=types.UserContent("When?"))
    async with aclosing(turn):
        await anext(turn)
    assert [step.payload["outcome"] for step in guardian.received("turnEnd")] == [outcome]
