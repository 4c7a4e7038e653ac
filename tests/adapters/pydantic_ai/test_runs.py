"""Where a Run begins and ends, and which agents have one."""

import asyncio
import contextvars
import pickle
import runpy
from pathlib import Path

import pytest
from pydantic_ai import Agent, AgentRunError, ModelAPIError
from pydantic_ai.capabilities import AbstractCapability, DynamicCapability, SelectModel
from pydantic_ai.direct import model_request
from pydantic_ai.messages import ModelRequest
from pydantic_ai.tool_manager import ToolManager

from acs_harness import ConfigError, Denied
from acs_harness.adapter import NEUTRAL_SENTENCE, current_run
from acs_harness_pydantic_ai import ACSCapability, PydanticAIDenied
from tests.adapters.pydantic_ai.helpers import ENTRY_POINTS, SECRET, Local, calls, chat, judged, texts

PAIR = ["modelCallRequest", "modelCallResult"]
TOOL = ["toolCallRequest", "toolCallResult"]
each_entry_point = pytest.mark.parametrize("run", ENTRY_POINTS)


def clock() -> str:
    """Tell the time."""
    return "noon"


async def ask(model):
    return (await model_request(model, [ModelRequest.user_text_prompt("Well?")])).text


@each_entry_point
async def test_each_entry_point_fires_the_hooks_in_order(guardian, run):
    agent = Agent(
        Local(calls("clock"), "It is noon."), tools=[clock], capabilities=[ACSCapability(guardian.guard())]
    )
    assert await run(agent, "When?") == "It is noon."
    turn = ["turnStart", "userMessage", *PAIR, *TOOL, *PAIR, "agentResponse", "turnEnd"]
    assert guardian.hooks == ["hello", "sessionStart", *turn]
    assert judged(guardian, "purpose") == [("local", "main")] * 2
    assert current_run() is None


@each_entry_point
async def test_every_hook_of_another_capability_is_in_the_run(guardian, run):
    outside, fired = set(), set()

    def note(name):
        fired.add(name)
        if current_run() is None:
            outside.add(name)

    def noting(name):
        async def hook(self, *args, **kwargs):
            note(name)
            return await getattr(AbstractCapability, name)(self, *args, **kwargs)

        return hook

    names = [name for name in vars(AbstractCapability) if name.startswith(("before_", "after_", "wrap_"))]
    names += ["for_run", "on_event", "process_history", "prepare_tools", "prepare_model_request"]
    names.remove("wrap_run_event_stream")
    witness = type("Witness", (AbstractCapability,), {name: noting(name) for name in names})()
    agent = Agent(
        Local(calls("clock"), "It is noon."),
        tools=[clock],
        instructions=lambda: note("instructions") or "Be brief.",
        capabilities=[witness, ACSCapability(guardian.guard())],
    )
    agent.output_validator(lambda text: note("validator") or text)
    await run(agent, "When?")
    assert {"for_run", "before_node_run", "on_event", "after_tool_execute", "validator", "after_run"} <= fired
    assert not outside


async def test_the_callers_block_is_outside_the_run(guardian, provider):
    guard = guardian.guard()
    agent = Agent(chat(provider), capabilities=[ACSCapability(guard)])
    async with agent.run_stream("Hello") as result:
        async for _ in result.stream_text(debounce_by=None):
            assert current_run() is None
        await ask(chat(provider, "own-call"))
        await Agent(Local(name="second"), capabilities=[ACSCapability(guard)]).run("Hello")
    async with agent.iter("Hello") as run:
        async for _ in run:
            assert current_run() is None
    assert judged(guardian) == [("main-model",), ("second",), ("main-model",)]
    assert "subagentStart" not in guardian.hooks


def test_the_block_of_a_sync_stream_is_outside_the_run(guardian):
    agent = Agent(Local("It is noon."), capabilities=[ACSCapability(guardian.guard())])
    with agent.run_stream_sync("When?") as result:
        assert {current_run() for _ in result.stream_text(debounce_by=None)} == {None}
    assert guardian.hooks[-2:] == ["agentResponse", "turnEnd"]


async def test_a_run_driven_from_an_unrelated_task_is_judged(guardian):
    guardian.on("modelCallRequest").deny()
    model = Local()
    with pytest.raises(PydanticAIDenied):
        async with Agent(model, capabilities=[ACSCapability(guardian.guard())]).iter("Hello") as run:
            node = await run.next(run.next_node)
            await asyncio.create_task(run.next(node), context=contextvars.Context())
    assert not model.calls


async def test_a_model_selector_is_in_the_run_and_sees_the_redacted_prompt(guardian):
    guardian.on("userMessage").redact(SECRET)
    prompts = []

    async def choose(ctx):
        prompts.append(ctx.prompt)
        await ask(Local(name="router"))
        return Local()

    await Agent(capabilities=[SelectModel(choose), ACSCapability(guardian.guard())]).run(SECRET)
    assert judged(guardian, "purpose") == [("router", "helper"), ("local", "main")]
    assert prompts == ["[REDACTED]"]


async def test_runs_on_one_history_share_a_session(guardian):
    agent = Agent(Local(), name="helpdesk", capabilities=[ACSCapability(guardian.guard())])
    first = await agent.run("One")
    await agent.run("Two", message_history=first.all_messages())
    await agent.run("Three", conversation=first.conversation)
    await agent.run("Another", message_history=first.all_messages(), conversation_id="new")
    sessions = [step.session_id for step in guardian.received("turnStart")]
    assert [session == sessions[0] for session in sessions] == [True, True, True, False]
    assert guardian.steps[-1].metadata["agent_id"] == "helpdesk"


async def test_an_agent_without_the_line_is_untouched(guardian):
    guardian.on().deny()
    Agent(Local(), capabilities=[ACSCapability(guardian.guard())])
    assert (await Agent(Local(calls("clock"), "Noon."), tools=[clock]).run("When?")).output == "Noon."
    assert not guardian.steps


async def test_on_both_agent_and_run_it_fires_once(guardian):
    guard = guardian.guard()
    await Agent(Local(), capabilities=[ACSCapability(guard)]).run(
        "Hello", capabilities=[ACSCapability(guard)]
    )
    assert [guardian.hooks.count(hook) for hook in ("turnStart", "userMessage", *PAIR)] == [1, 1, 1, 1]


@pytest.mark.parametrize("strict", ["first", "second"])
async def test_two_guards_must_both_allow(guardian, strict):
    guardian.on("modelCallRequest", when=lambda step: step.metadata["agent_id"] == strict).deny()
    model = Local()
    lines = [ACSCapability(guardian.guard(agent_id=name)) for name in ("first", "second")]
    with pytest.raises(PydanticAIDenied):
        await Agent(model, capabilities=lines).run("Hello")
    assert not model.calls and guardian.hooks.count("turnEnd") == 2


async def test_it_counts_from_the_start_when_another_capability_wraps_it(guardian):
    async def choose(ctx):
        await ask(Local(name="router"))
        return Local()

    wrapped = ACSCapability(guardian.guard()).prefix_tools("x").prefix_tools("y")
    await Agent(capabilities=[SelectModel(choose), wrapped]).run("Hello")
    assert judged(guardian, "purpose") == [("router", "helper"), ("local", "main")]


async def test_a_function_cannot_supply_it(guardian):
    line, model = ACSCapability(guardian.guard()), Local()
    with pytest.raises(ConfigError, match="do not return it from a function"):
        await Agent(model, capabilities=[lambda ctx: line]).run("Hello")
    assert not model.calls


async def test_it_cannot_join_half_way(guardian):
    line, model = ACSCapability(guardian.guard()), Local(calls("clock"), "Noon.")
    later = DynamicCapability(lambda ctx: line if ctx.run_step > 1 else None, per_run_step=True, id="later")
    with pytest.raises(ConfigError, match="already begun"):
        await Agent(model, tools=[clock], capabilities=[later]).run("When?")
    assert len(model.calls) == 1


async def test_override_can_replace_the_guard_but_not_remove_it(guardian):
    agent = Agent(Local(), capabilities=[ACSCapability(guardian.guard(agent_id="own"))])
    with agent.override(capabilities=[], model=Local(name="other")):
        await agent.run("One")
    with agent.override(capabilities=[ACSCapability(guardian.guard(agent_id="swapped"))]):
        await agent.run("Two")
    assert [step.metadata["agent_id"] for step in guardian.received("modelCallRequest")] == ["own", "swapped"]
    assert judged(guardian) == [("other",), ("local",)] and texts(guardian, "userMessage") == ["One", "Two"]


def test_the_agents_name_is_still_inferred(guardian):
    librarian = Agent(Local(), capabilities=[ACSCapability(guardian.guard())])
    librarian.run_sync("Hello")
    assert guardian.steps[-1].metadata["agent_id"] == librarian.name == "librarian"


def test_a_refusal_is_the_frameworks_error_and_can_be_pickled():
    refusal = pickle.loads(pickle.dumps(PydanticAIDenied(method="steps/userMessage", reasoning="Rule 7")))
    assert isinstance(refusal, Denied) and isinstance(refusal, AgentRunError)
    assert not isinstance(refusal, ModelAPIError)
    assert (str(refusal), refusal.message, refusal.reasoning) == (
        NEUTRAL_SENTENCE,
        NEUTRAL_SENTENCE,
        "Rule 7",
    )


@pytest.mark.parametrize("change", ["gone", "other_parameters"])
def test_a_changed_private_name_is_a_config_error(guardian, monkeypatch, change):
    if change == "gone":
        monkeypatch.delattr(ToolManager, "_raw_execute")
    else:
        monkeypatch.setattr(ToolManager, "_raw_execute", lambda self, call: None)
    with pytest.raises(ConfigError, match=r"_raw_execute.*pydantic-ai-slim>=2\.82"):
        ACSCapability(guardian.guard())


def test_the_example(guardian, provider, monkeypatch, capsys):
    monkeypatch.setattr("acs_harness.adapter.runs._default_guard", guardian.guard())
    monkeypatch.setenv("OPENAI_BASE_URL", provider.base_url)
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    provider.reply("It ships tomorrow.")
    runpy.run_path(str(Path(__file__).parents[3] / "examples" / "pydantic_ai_agent.py"))
    assert capsys.readouterr().out.endswith("It ships tomorrow.\n")
    assert judged(guardian, "gate") == [("gpt-4.1-mini", "wire")]
