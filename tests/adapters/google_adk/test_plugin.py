import copy
import inspect
import os
import pickle
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from google.adk.agents import InvocationContext, LiveRequestQueue, RunConfig
from google.adk.flows.llm_flows.base_llm_flow import BaseLlmFlow
from google.adk.plugins import BasePlugin
from google.adk.runners import Runner
from google.adk.sessions import Session

from acs_harness import ConfigError, Denied
from acs_harness.adapter import NEUTRAL_SENTENCE
from acs_harness_google_adk import ACSPlugin, ADKDenied
from tests.adapters.google_adk.helpers import SECRET, Chat, Local, agent, gemini, said

ROOT = Path(__file__).parents[3]


def test_a_changed_private_name_is_a_config_error(guardian, monkeypatch):
    monkeypatch.delattr(BaseLlmFlow, "_run_and_handle_error")
    with pytest.raises(ConfigError, match=r"google-adk .*_run_and_handle_error is gone"):
        ACSPlugin(guardian.guard())


def test_the_refusal_survives_pickling():
    refusal = pickle.loads(pickle.dumps(ADKDenied(method="steps/userMessage", reasoning="Rule 7")))
    assert (type(refusal), str(refusal), refusal.reasoning) == (ADKDenied, NEUTRAL_SENTENCE, "Rule 7")


async def test_an_unguarded_app_beside_a_guarded_one_is_untouched(guardian):
    guardian.on("modelCallRequest").deny()
    shared = agent(Local())
    with pytest.raises(ADKDenied):
        await Chat(guardian.guard(), shared).say()
    steps = len(guardian.steps)
    assert await Chat(None, shared).say() == "Done."
    assert len(guardian.steps) == steps


def test_signatures_and_mocks_stay_as_they_were(guardian):
    ACSPlugin(guardian.guard())
    model = Local()
    assert "new_message" in inspect.signature(Runner.run_async).parameters
    assert list(inspect.signature(model.generate_content_async).parameters) == ["llm_request", "stream"]
    assert inspect.isasyncgenfunction(model.generate_content_async)
    with mock.patch.object(Local, "generate_content_async") as fake:
        assert model.generate_content_async is fake


class Eager(BasePlugin):
    """Ends each chain of callbacks, so that no later plugin is called."""

    async def on_user_message_callback(self, *, user_message, **_):
        return user_message

    async def after_model_callback(self, *, llm_response, **_):
        return llm_response

    async def on_event_callback(self, *, event, **_):
        return event


@pytest.mark.parametrize("hook", ["userMessage", "modelCallResult", "agentResponse"])
async def test_an_earlier_plugin_cannot_skip_a_deny(guardian, hook):
    guardian.on(hook).deny()
    chat = Chat(guardian.guard(), agent(Local(script=[said(SECRET)])), before=[Eager("eager")])
    with pytest.raises(ADKDenied):
        await chat.say()
    assert SECRET not in await chat.everything()


async def test_the_caller_comes_from_the_run(guardian):
    await Chat(guardian.guard(), agent(Local())).say(config=RunConfig(custom_metadata={"plan": "gold"}))
    [start] = guardian.received("turnStart")
    assert start.payload["model"] == {"name": "local"}
    assert (start.metadata["agent_id"], start.metadata["user_context"]) == ("assistant", {"user_id": "ada"})
    assert start.metadata["x_harness"]["context"] == {"plan": "gold"}


async def test_an_agent_run_past_the_runner_is_stopped(guardian):
    model = Local()
    runner = Chat(guardian.guard(), agent(model)).runner
    context = InvocationContext(
        session_service=runner.session_service,
        invocation_id="own",
        agent=runner.agent,
        session=Session(id="one", app_name="app", user_id="ada"),
        plugin_manager=runner.plugin_manager,
        run_config=RunConfig(),
    )
    with pytest.raises(RuntimeError, match="not inside a guarded run"):
        await anext(runner.agent.run_async(context))
    assert not model.requests


def test_a_copied_plugin_keeps_its_guard_and_pickling_says_why_not(guardian):
    plugin = ACSPlugin(guardian.guard())
    assert copy.deepcopy(plugin).guard is plugin.guard
    with pytest.raises(ConfigError, match="no argument"):
        pickle.dumps(plugin)


def _live(chat):
    return chat.runner.run_live(user_id="ada", session_id="one", live_request_queue=LiveRequestQueue())


@pytest.mark.parametrize("wire", [False, True])
@pytest.mark.parametrize("way", ["run_live", "support_cfc", "client_in_a_callback"])
async def test_live_sessions_are_refused(guardian, provider, way, wire):
    model = gemini(provider)

    async def connect(**_):
        async with model.client.aio.live.connect(model="gemini-live"):
            pass

    callback = connect if way == "client_in_a_callback" else None
    chat = Chat(guardian.guard(wire=wire), agent(model, before_agent_callback=callback))
    with pytest.raises(Denied) as caught:
        await (
            anext(_live(chat)) if way == "run_live" else chat.say(config=RunConfig(support_cfc=not callback))
        )
    assert "live session" in caught.value.reasoning
    assert not provider.requests and "turnEnd" in guardian.hooks


async def test_watch_mode_lets_a_live_session_reach_the_model(guardian):
    with pytest.raises(NotImplementedError, match="Live connection is not supported"):
        await anext(_live(Chat(guardian.guard(mode="watch"), agent(Local()))))


def test_the_example_runs_and_its_plugin_is_rebuilt_from_a_pickle(guardian, provider):
    provider.reply("It ships tomorrow.")
    program = (
        "import pickle, runpy; plugin = runpy.run_path('examples/google_adk_agent.py')['app'].plugins[0];"
        "assert pickle.loads(pickle.dumps(plugin)).guard is plugin.guard"
    )
    env = os.environ | guardian.env | {"GOOGLE_API_KEY": "key", "GOOGLE_GEMINI_BASE_URL": provider.url}
    done = subprocess.run([sys.executable, "-c", program], cwd=ROOT, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "It ships tomorrow." in done.stdout
    assert guardian.received("modelCallRequest")[0].payload["server"]["port"] == provider.port
