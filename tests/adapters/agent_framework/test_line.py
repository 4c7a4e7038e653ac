"""Wherever the line is put, it guards the agent or says why it cannot."""

import copy
import inspect
import pickle
import warnings

import pytest
from agent_framework import (
    Agent,
    AgentMiddlewareLayer,
    AgentResponse,
    AgentSession,
    BaseAgent,
    BaseChatClient,
    ChatMiddlewareLayer,
    ChatResponse,
    FunctionTool,
    Message,
    MiddlewareBundle,
    MiddlewareFailure,
    RawAgent,
    WorkflowBuilder,
    agent_middleware,
)

from acs_harness import ConfigError, Denied
from acs_harness.errors import NEUTRAL_SENTENCE
from acs_harness.testing import ScriptedGuardian
from acs_harness_agent_framework import AgentFrameworkDenied, acs_middleware
from acs_harness_agent_framework.patches import PATCHES
from tests.adapters.agent_framework.helpers import Client, RawClient, ask, both_ways, calls_of


def _bundled(line):
    with warnings.catch_warnings(action="ignore"):
        return [MiddlewareBundle(line)]


@pytest.mark.parametrize("place", [list, lambda line: [line], _bundled, lambda line: line * 2])
async def test_any_shape_of_the_list_guards_once(guardian, place):
    await Agent(Client(), middleware=place(acs_middleware(guardian.guard()))).run("Hello")
    assert calls_of(guardian) == [("local", "main", "seam")]
    assert guardian.hooks.count("turnStart") == 1


async def test_a_line_given_to_one_run_leaves_the_next_alone(guardian):
    guardian.on("modelCallRequest").deny()
    agent = Agent(client := Client())
    with pytest.raises(AgentFrameworkDenied):
        await agent.run("Hello", middleware=acs_middleware(guardian.guard()))
    steps = len(guardian.steps)
    assert (await agent.run("Hello")).text == "Fine."
    assert (len(client.calls), len(guardian.steps)) == (1, steps)


@both_ways
async def test_two_guards_must_both_allow(guardian, stream):
    with ScriptedGuardian() as other:
        client = Client()
        agent = Agent(client, middleware=acs_middleware(guardian.guard()) + acs_middleware(other.guard()))
        await ask(agent, stream)
        assert guardian.hooks == other.hooks and other.hooks.count("agentResponse") == 1

        guardian.on("modelCallRequest").deny()
        with pytest.raises(AgentFrameworkDenied):
            await ask(agent, stream)
        assert len(client.calls) == 1


@both_ways
async def test_middleware_listed_first_is_inside_the_run(guardian, stream):
    @agent_middleware
    async def classify(context, call_next):
        await RawClient(model="classifier").get_response(context.messages)
        await call_next()

    await ask(Agent(Client(), middleware=[classify, *acs_middleware(guardian.guard())]), stream)
    assert calls_of(guardian) == [("classifier", "helper", "seam"), ("local", "main", "seam")]


async def test_the_line_is_refused_on_a_client(guardian):
    class ChatOnly(ChatMiddlewareLayer, RawClient):
        pass

    line, hello = acs_middleware(guardian.guard()), [Message("user", ["Hello"])]
    with pytest.raises(ConfigError, match="guards an agent"):
        Client(middleware=line)
    with pytest.raises(ConfigError, match="guards an agent"):
        await Client().get_response(hello, middleware=line)
    with pytest.raises(ConfigError, match="guards an agent"):
        await ChatOnly(middleware=line).get_response(hello)


def test_an_agent_that_runs_no_middleware_is_refused(guardian):
    with pytest.raises(ConfigError, match="RawAgent never runs its middleware"):
        RawAgent(Client(), middleware=acs_middleware(guardian.guard()))


async def test_an_agent_with_no_client_gets_the_message_hooks(guardian):
    class Remote(BaseAgent):
        async def run(self, messages, **_):
            return AgentResponse(messages=Message("assistant", [f"You said {messages[0].text}"]))

    class Layered(AgentMiddlewareLayer, Remote):
        pass

    guardian.on("userMessage").redact("Hello", "Hi")
    guardian.on("agentResponse").redact("said", "wrote")
    assert (await Layered(middleware=acs_middleware(guardian.guard())).run("Hello")).text == "You wrote Hi"


async def test_a_line_hidden_in_other_middleware_is_refused(guardian):
    (line,) = acs_middleware(guardian.guard())

    @agent_middleware
    async def wrapper(context, call_next):
        await line.process(context, call_next)

    with pytest.raises(ConfigError, match="List it directly"):
        await Agent(client := Client(), middleware=[wrapper]).run("Hello")
    assert not client.calls


# A deleted class is imported again on demand, and a deleted special method is inherited.
HOOKS = [
    hook for patch in PATCHES.declared for hook in patch.hooks if not hook.target.endswith(("Response", "__"))
]


@pytest.mark.parametrize("hook", HOOKS, ids=lambda hook: hook.target.partition(":")[2])
def test_a_changed_name_is_a_config_error(guardian, monkeypatch, hook):
    monkeypatch.delattr(*hook.locate())
    with pytest.raises(ConfigError, match=r"Install agent-framework-core>=1\.26,<2"):
        acs_middleware(guardian.guard())


def test_a_changed_attribute_is_a_config_error(guardian, monkeypatch):
    monkeypatch.setattr(ChatResponse, "__init__", lambda self: None)
    with pytest.raises(ConfigError, match=r"ChatResponse\._value is gone"):
        acs_middleware(guardian.guard())


def test_signatures_stay_as_they_were(guardian):
    acs_middleware(guardian.guard())
    assert inspect.iscoroutinefunction(FunctionTool.invoke)
    assert "skip_parsing" in inspect.signature(FunctionTool.invoke).parameters
    assert BaseChatClient.__abstractmethods__ == {"_inner_get_response"}


def test_the_refusal_is_the_frameworks_abort_and_can_be_pickled():
    refusal = pickle.loads(pickle.dumps(AgentFrameworkDenied(method="steps/userMessage", reasoning="Why")))
    assert isinstance(refusal, Denied) and isinstance(refusal, MiddlewareFailure)
    assert (str(refusal), refusal.reasoning) == (NEUTRAL_SENTENCE, "Why")


async def test_the_caller_comes_from_the_frameworks_fields(guardian):
    agent = Agent(Client(), name="clerk", middleware=acs_middleware(guardian.guard()))
    await agent.run("Hello", session=AgentSession(session_id="one"), options={"user": "ada"})
    (start,) = guardian.received("turnStart")
    assert (start.metadata["agent_id"], start.metadata["user_context"]) == ("clerk", {"user_id": "ada"})
    assert start.payload["model"] == {"name": "local"} and "sessionEnd" not in guardian.hooks


async def test_a_refusal_leaves_a_workflow(guardian):
    guardian.on("modelCallRequest").deny()
    agent = Agent(client := Client(), name="first", middleware=acs_middleware(guardian.guard()))
    with pytest.raises(AgentFrameworkDenied):
        await WorkflowBuilder(start_executor=agent).build().run("Hello")
    assert not client.calls


async def test_a_deep_copy_of_an_agent_is_still_guarded(guardian):
    guardian.on("modelCallRequest").deny()
    agent = copy.deepcopy(Agent(Client(), middleware=acs_middleware(guardian.guard())))
    with pytest.raises(AgentFrameworkDenied):
        await agent.run("Hello")
