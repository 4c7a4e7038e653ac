"""The one line, its sessions, and runs that are nested, paused or never read."""

import asyncio
import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import agents
import pytest
from agents import Agent, GuardrailFunctionOutput, Runner, RunState, function_tool, input_guardrail

from acs_harness import ConfigError, Denied
from acs_harness.adapter import NEUTRAL_SENTENCE, current_run
from acs_harness_openai_agents import ACSRunner, OpenAIAgentsDenied
from tests.adapters.openai_agents.helpers import SECRET, about, calls, payloads, texts
from tests.adapters.openai_agents.local_model import LocalModel


def test_the_example_runs_under_a_policy_file(provider, tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text("version: 1\nrules:\n  - {id: short, max_tokens: 50}\n")
    calls(provider, "order_status", order_id="17")
    provider.reply("It ships tomorrow.")
    settings = {
        "ACS_HARNESS_POLICY": str(policy),
        "OPENAI_BASE_URL": provider.base_url,
        "OPENAI_API_KEY": "k",
        "OPENAI_AGENTS_DISABLE_TRACING": "1",
    }
    example = Path(__file__).parents[3] / "examples" / "openai_agents_agent.py"
    done = subprocess.run(
        [sys.executable, example], env=os.environ | settings, capture_output=True, text=True
    )
    assert done.stdout == "It ships tomorrow.\n", done.stderr
    assert [request.max_tokens for request in provider.requests] == [50, 50]


def test_a_name_that_is_gone_is_a_config_error(guardian, monkeypatch):
    monkeypatch.delattr("agents.run_internal.run_loop.get_model")
    with pytest.raises(ConfigError, match=r"openai-agents .*run_loop:get_model is gone"):
        ACSRunner(guardian.guard())


def test_a_changed_signature_is_a_config_error(guardian, monkeypatch):
    monkeypatch.setattr("agents.run_internal.turn_resolution.execute_handoffs", lambda asked: None)
    with pytest.raises(ConfigError, match="no longer takes run_handoffs"):
        ACSRunner(guardian.guard())


async def test_a_refusal_is_an_agents_exception_that_can_be_pickled(guardian, runner, model, run):
    guardian.on("modelCallRequest").deny("Why.")
    with pytest.raises(agents.AgentsException) as raised:
        await run(runner, Agent("a", model=model))
    copy = pickle.loads(pickle.dumps(raised.value))
    assert (type(copy), str(copy), copy.reasoning) == (OpenAIAgentsDenied, NEUTRAL_SENTENCE, "Why.")


async def test_the_plain_runner_beside_it_is_untouched(guardian, provider, runner, model, run):
    @function_tool
    def clock() -> str:
        return "noon"

    agent = Agent("a", model=model, tools=[clock])
    await run(runner, agent)
    steps = len(guardian.steps)
    calls(provider, "clock")
    await run(Runner, agent)
    assert len(guardian.steps) == steps and "noon" in provider.requests[-1].text and current_run() is None


async def test_run_streamed_takes_what_the_sdk_does(runner, model):
    result = runner.run_streamed(Agent("a", model=model), "Hello", "the context", 3)
    await result.run_loop_task
    assert (result.context_wrapper.context, result.max_turns) == ("the context", 3)
    with pytest.raises(TypeError, match="sesion"):
        runner.run_streamed(Agent("a", model=model), "Hello", sesion=None)


async def test_a_stream_keeps_the_scope_that_it_was_made_in(guardian, model):
    guard = guardian.guard()
    with guard.scope(user="ada"):
        result = ACSRunner(guard).run_streamed(Agent("a", model=model), "Hello")
    async for _ in result.stream_events():
        pass
    assert guardian.received("modelCallRequest")[0].metadata["user_context"] == {"user_id": "ada"}
    assert guardian.hooks[-2:] == ["turnEnd", "sessionEnd"]


async def test_a_stream_cancelled_before_it_begins_lets_the_turn_end(guardian, provider, client, model):
    guard = guardian.guard()
    async with guard.scope():
        await client.responses.create(model="first", input="Hello")
        ACSRunner(guard).run_streamed(Agent("a", model=model), "Hello").cancel()
    await asyncio.to_thread(guardian.wait_for, "turnEnd")
    assert len(provider.requests) == 1


async def test_a_stream_that_nobody_reads_is_judged_and_closed(guardian, provider, runner, model):
    guardian.on("modelCallResult").deny()
    result = runner.run_streamed(Agent("a", model=model), "Hello")
    await asyncio.wait([result.run_loop_task])
    assert isinstance(result.run_loop_exception, OpenAIAgentsDenied) and result.final_output is None
    assert payloads(guardian, "turnEnd")[0]["outcome"] == "error"


@pytest.mark.parametrize("options", [{"conversation_id": "conv_1"}, {"run_config": {"group_id": "chat"}}])
async def test_other_names_of_a_conversation(guardian, runner, model, options):
    for _ in range(2):
        await runner.run(Agent("a", model=model), "Hello", **options)
    assert guardian.hooks.count("sessionStart") == 1 and "sessionEnd" not in guardian.hooks


async def test_a_conversation_that_has_no_id_yet_is_one_session(guardian, runner, client, model):
    guardian.on("userMessage").deny()
    session = agents.OpenAIConversationsSession(openai_client=client)
    for _ in range(2):
        with pytest.raises(Denied):
            await runner.run(Agent("a", model=model), "Hello", session=session)
        session.session_id = "conv_1"
    assert guardian.hooks.count("sessionStart") == 1


def _guardrail(ask):
    @input_guardrail
    async def check(context, agent, input):
        return GuardrailFunctionOutput(await ask(), tripwire_triggered=False)

    return [check]


async def test_a_guardrails_agent_is_a_subagent(guardian, runner, model, run):
    prompts = []
    judge = Agent(
        "judge", model=LocalModel("judge-model", lambda prompt, _: prompts.append(prompt) or "Fine.")
    )
    agent = Agent("a", model=model, input_guardrails=_guardrail(lambda: Runner.run(judge, "Safe?")))
    await run(runner, agent)
    assert (len(prompts), guardian.hooks.count("subagentStart"), guardian.hooks.count("userMessage")) == (
        1,
        1,
        1,
    )

    guardian.on("modelCallRequest", when=about("judge-model")).deny()
    with pytest.raises(OpenAIAgentsDenied):
        await run(runner, agent)
    assert len(prompts) == 1


async def test_a_guardrails_own_sdk_call_is_refused_as_denied(guardian, provider, runner, client, model, run):
    guardian.on("modelCallRequest", when=about("judge-model")).deny()
    guardrails = _guardrail(lambda: client.responses.create(model="judge-model", input="Safe?"))
    with pytest.raises(OpenAIAgentsDenied):
        await run(runner, Agent("a", model=model, input_guardrails=guardrails))
    assert "judge-model" not in [request.model for request in provider.requests]


async def test_a_denied_message_starts_no_guardrail(guardian, runner, model, run):
    guardian.on("userMessage").deny()
    agent = Agent("a", model=model, input_guardrails=_guardrail(lambda: pytest.fail("it ran")))
    with pytest.raises(OpenAIAgentsDenied):
        await run(runner, agent)


@pytest.mark.parametrize(
    "options", [{}, {"run_config": agents.RunConfig()}, {"on_stream": lambda event: None}]
)
async def test_an_agent_as_a_tool_has_its_tools_judged(guardian, provider, runner, model, options):
    @function_tool
    def wipe() -> str:
        raise AssertionError

    guardian.on("toolCallRequest", when=lambda step: step.payload["tool"]["name"] == "wipe").deny()
    calls(provider, "delegate", input="Wipe it.")
    calls(provider, "wipe")
    child = Agent("child", model=model, tools=[wipe])
    await runner.run(Agent("a", model=model, tools=[child.as_tool("delegate", "Ask.", **options)]), "Hello")
    outer, inner = guardian.received("toolCallRequest")
    assert outer.session_id != inner.session_id and NEUTRAL_SENTENCE in provider.requests[2].text
    assert payloads(guardian, "subagentStop")[0]["outcome"] == "completed"


async def test_a_refusal_in_an_agent_tool_is_that_tools_failure(guardian, provider, runner, client, model):
    guardian.on("modelCallRequest", when=about("child-model")).deny()
    calls(provider, "delegate", input="Find out.")
    child = Agent("child", model=agents.OpenAIResponsesModel("child-model", client))
    await runner.run(Agent("a", model=model, tools=[child.as_tool("delegate", "Ask.")]), "Hello")
    assert [request.model for request in provider.requests] == ["main-model"] * 2
    assert payloads(guardian, "subagentStop")[0]["outcome"] == "failed"


async def test_a_run_in_a_thread_pool_is_a_subagent(guardian, provider, runner, model):
    child = Agent("child", model=LocalModel("child-model", lambda *_: "Found."))

    @function_tool
    def delegate() -> str:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(lambda: asyncio.run(Runner.run(child, "Find out."))).result().final_output

    calls(provider, "delegate")
    await runner.run(Agent("a", model=model, tools=[delegate]), "Hello")
    assert "subagentStart" in guardian.hooks and "Found." in provider.requests[-1].text


async def test_a_run_that_outlives_its_parent_stays_guarded(guardian, provider, runner, model):
    """As a sandbox's memory phases do, with a config of their own."""
    parent_ended, tasks = asyncio.Event(), []

    async def remember():
        await parent_ended.wait()
        await Runner.run(Agent("memory", model=LocalModel("memory-model", lambda *_: "Noted.")), "Remember.")

    @function_tool
    async def later() -> str:
        tasks.append(asyncio.create_task(remember()))
        return "Soon."

    guardian.on("modelCallRequest", when=about("memory-model")).deny()
    calls(provider, "later")
    await runner.run(Agent("a", model=model, tools=[later]), "Hello")
    parent_ended.set()
    with pytest.raises(OpenAIAgentsDenied):
        await tasks[0]


async def test_an_approver_that_runs_an_agent_is_outside_the_run(guardian, model):
    async def approver(request):
        agent = Agent("approver", model=LocalModel("approver-model", lambda *_: "Yes."))
        return (await Runner.run(agent, request.question)).final_output == "Yes."

    guardian.on("modelCallRequest").ask("Send it?")
    await ACSRunner(guardian.guard(approver=approver)).run(Agent("a", model=model), "Hello")
    assert {payload["model"]["name"] for payload in payloads(guardian, "modelCallRequest")} == {"main-model"}


@pytest.fixture
def paused(provider, runner, model, run):
    async def pause(**options):
        @function_tool(needs_approval=True)
        def pay(amount: int) -> str:
            pause.paid.append(amount)
            return "Paid."

        calls(provider, "pay", amount=500)
        agent = Agent("a", model=model, tools=[pay])
        stored = (await run(runner, agent, **options)).to_state().to_string()
        state = await RunState.from_string(agent, stored)
        state.approve(state.get_interruptions()[0])
        return agent, state

    pause.paid = []
    return pause


async def test_a_resumed_run_asks_about_the_approved_tool(guardian, runner, run, session, paused):
    agent, state = await paused(session=session)
    assert "toolCallRequest" not in guardian.hooks
    guardian.on("toolCallRequest").override(amount=5)
    await run(runner, agent, state, session=session)
    assert paused.paid == [5]
    assert [payload["outcome"] for payload in payloads(guardian, "turnEnd")] == ["deferred", "completed"]
    assert (texts(guardian, "userMessage"), guardian.hooks.count("sessionStart")) == ([["Hello"]], 1)


async def test_a_resumed_run_keeps_its_conversation(guardian, runner, run, paused):
    agent, state = await paused(conversation_id="conv_1")
    await run(runner, agent, state)
    assert (paused.paid, guardian.hooks.count("sessionStart")) == ([500], 1)


async def test_input_added_to_a_paused_run_is_a_user_message(
    guardian, provider, runner, run, session, paused
):
    agent, state = await paused(session=session)
    state.add_input(f"My code is {SECRET}")
    guardian.on("userMessage", times=1).deny()
    guardian.on("userMessage").redact(SECRET)
    with pytest.raises(OpenAIAgentsDenied):
        await run(runner, agent, state, session=session)
    assert not paused.paid

    await run(runner, agent, state, session=session)
    assert "My code is [REDACTED]" in provider.requests[-1].text
    assert SECRET not in provider.requests[-1].text + str(await session.get_items())


async def test_a_run_in_a_thread_of_its_own_has_its_model_judged(guardian, provider, runner, model):
    child = Agent("child", model=LocalModel("child-model", lambda *_: "Found."))

    @function_tool
    def delegate() -> str:
        thread = threading.Thread(target=lambda: asyncio.run(Runner.run(child, "Find out.")))
        thread.start()
        thread.join()
        return "Done."

    calls(provider, "delegate")
    await runner.run(Agent("a", model=model, tools=[delegate]), "Hello")
    request = payloads(guardian, "modelCallRequest")[1]
    assert (request["model"]["name"], request["x_harness"]["detached"]) == ("child-model", True)
