"""What the SDK's traces would export."""

import dataclasses
import json
import subprocess
import sys

import agents
import pytest
from agents import Agent, RunConfig, Runner, function_tool

from tests.adapters.openai_agents.helpers import SECRET, calls


class Exported(agents.TracingProcessor):
    def __init__(self):
        self.spans = []

    def on_span_end(self, span):
        self.spans.append(json.dumps(span.export(), default=str))

    def on_trace_start(self, *_):
        pass

    on_trace_end = on_span_start = shutdown = force_flush = on_trace_start


@pytest.fixture
def exported(monkeypatch):
    monkeypatch.delenv("OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA", raising=False)
    agents.set_trace_processors([processor := Exported()])
    agents.set_tracing_disabled(False)
    yield processor.spans
    agents.set_tracing_disabled(True)
    agents.set_trace_processors([])


@pytest.fixture
def agent(client):
    return Agent("a", model=agents.OpenAIChatCompletionsModel("main-model", client))


@pytest.mark.parametrize(
    ("make_config", "kept"),
    [
        (lambda: None, False),
        (RunConfig, False),
        (lambda: {"workflow_name": "w"}, False),
        (lambda: dataclasses.replace(RunConfig(), workflow_name="w"), False),
        (lambda: RunConfig(trace_include_sensitive_data=True), True),
        (lambda: {"trace_include_sensitive_data": True}, True),
    ],
)
async def test_prompts_are_traced_only_if_the_user_says_so(runner, run, agent, exported, make_config, kept):
    config = make_config()
    before = repr(config)
    await run(runner, agent, SECRET, run_config=config)
    assert exported and (SECRET in "".join(exported)) is kept
    assert repr(config) == before


async def test_the_sdks_variable_is_a_choice_too(runner, agent, exported, monkeypatch):
    monkeypatch.setenv("OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA", "true")
    await runner.run(agent, SECRET)
    assert SECRET in "".join(exported)


async def test_the_plain_runner_keeps_its_default(runner, agent, exported):
    await Runner.run(agent, SECRET)
    assert SECRET in "".join(exported)


async def test_nested_runs_and_tools_are_not_traced_either(provider, runner, run, agent, exported):
    @function_tool
    async def ask(question: str) -> str:
        await Runner.run(agent, question)
        await Runner.run_streamed(agent, question, run_config=RunConfig()).run_loop_task
        return question

    calls(provider, "delegate", input=SECRET)
    provider.reply(SECRET)
    calls(provider, "ask", question=SECRET)
    tools = [ask, agent.as_tool("delegate", "Ask.", run_config=RunConfig())]
    await run(runner, agent.clone(tools=tools))
    assert len(provider.requests) == 6
    assert sum('"generation"' in span for span in exported) == 6 and SECRET not in "".join(exported)


def test_a_choice_that_is_made_before_any_runner_is_known():
    """Why `RunConfig.__init__` is wrapped as the adapter is imported, and nothing else is."""
    program = """
import agents, acs_harness_openai_agents
from acs_harness_openai_agents.patches import PATCHES
from acs_harness_openai_agents.traces import without_sensitive_data

assert [patch.target for patch in PATCHES.declared if patch.when == "import"] == ["agents:RunConfig.__init__"]
assert not hasattr(agents.run.AgentRunner.run, "__wrapped__")
chosen, default = agents.RunConfig(trace_include_sensitive_data=True), agents.RunConfig()
assert [without_sensitive_data(c).trace_include_sensitive_data for c in (chosen, default)] == [True, False]
"""
    subprocess.run([sys.executable, "-c", program], check=True)
