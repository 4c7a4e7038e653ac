"""The place in the list, retries, interrupts, subgraphs and the caller."""

import inspect
import pickle
from contextlib import closing
from dataclasses import dataclass
from types import SimpleNamespace

import pytest
from langchain.agents import create_agent, factory
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    LLMToolEmulator,
    LLMToolSelectorMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    SummarizationMiddleware,
    ToolRetryMiddleware,
)
from langchain_core.messages import AIMessage
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.pregel import Pregel
from langgraph.types import Command, RetryPolicy, interrupt

from acs_harness import ConfigError, Denied, Guard
from acs_harness_langchain import ACSMiddleware, LangChainDenied
from tests.adapters.langchain.helpers import (
    INPUT,
    SECRET,
    SECRET_ANSWER,
    THREAD,
    Local,
    agent_on,
    calling,
    chat,
    extras,
    last_text,
    outcomes,
    watch,
)


def clock() -> str:
    """Tell the time."""
    return "noon"


def about(model):
    return lambda step: step.payload["model"]["name"] == model


def graph_of(node, **options):
    retry = RetryPolicy(retry_on=lambda error: True, initial_interval=0, jitter=False)
    builder = StateGraph(MessagesState).add_node("only", node, retry_policy=retry)
    return builder.add_edge(START, "only").compile(**options)


@pytest.mark.parametrize("place", range(4))
def test_any_place_in_the_list(guardian, provider, inhouse, place):
    provider.reply(status=503)
    inhouse.reply('{"tools": ["clock"]}').reply("From the spare.")
    middleware = [
        LLMToolSelectorMiddleware(model=chat(inhouse, "selector")),
        ModelRetryMiddleware(initial_delay=0),
        ModelFallbackMiddleware(chat(inhouse, "spare")),
    ]
    middleware.insert(place, ACSMiddleware(guardian.guard()))

    assert (
        last_text(create_agent(chat(provider), [clock], middleware=middleware).invoke(INPUT))
        == "From the spare."
    )
    models = [step.payload["model"]["name"] for step in guardian.received("modelCallRequest")]
    assert models == ["selector", "main-model", "spare"]
    assert extras(guardian, "purpose") == ["helper", "main", "main"]
    assert guardian.received("turnStart")[0].payload["model"] == {"name": "main-model"}


@pytest.mark.parametrize("way", ["invoke", "astream"])
def test_with_fallbacks_may_answer_a_refused_request(guardian, provider, inhouse, way):
    guardian.on("modelCallRequest", when=about("main-model")).deny()
    inhouse.reply("From the spare.")
    seen, error = watch(
        agent_on(chat(provider).with_fallbacks([chat(inhouse, "spare")]), guardian.guard()), way
    )
    assert error is None and "From the spare." in seen
    assert not provider.requests and len(guardian.received("modelCallResult")) == 1


@pytest.mark.parametrize("way", ["invoke", "astream"])
@pytest.mark.parametrize("spare", ["answers", "is_refused", "fails"])
def test_fallback_middleware_may_answer_a_refused_request(guardian, provider, inhouse, spare, way):
    guardian.on("modelCallRequest", when=None if spare == "is_refused" else about("main-model")).deny()
    inhouse.reply("From the spare.", status=503 if spare == "fails" else 200, times=None)
    middleware = [ModelRetryMiddleware(initial_delay=0), ModelFallbackMiddleware(chat(inhouse, "spare"))]
    seen, error = watch(agent_on(chat(provider), guardian.guard(), middleware=middleware), way)
    if spare == "answers":
        assert error is None and "From the spare." in seen
    else:
        assert type(error) is LangChainDenied and "Model call failed" not in seen
    asked = [step.payload["model"]["name"] for step in guardian.received("modelCallRequest")]
    assert not provider.requests and asked.count("main-model") == 1 and "spare" in asked


@pytest.mark.parametrize("way", ["invoke", "astream"])
@pytest.mark.parametrize("wrapper", ["with_fallbacks", "with_retry"])
def test_a_refused_answer_is_not_paid_for_again(guardian, provider, wrapper, way):
    guardian.on("modelCallResult", times=1).deny()
    provider.reply(SECRET_ANSWER, times=None)
    model = chat(provider)
    model = model.with_retry() if wrapper == "with_retry" else model.with_fallbacks([chat(provider, "spare")])
    seen, error = watch(agent_on(model, guardian.guard()), way)
    assert type(error) is LangChainDenied and SECRET not in seen and len(provider.requests) == 1


def test_with_retry_still_retries_a_fault_but_not_a_refused_helper(guardian, provider):
    provider.reply(status=503).reply(SECRET_ANSWER, times=None)
    guardian.on("modelCallResult", when=lambda step: step.payload["exit_status"] == "success").deny()
    ACSMiddleware(guard := guardian.guard())
    with pytest.raises(Denied), guard.scope():
        chat(provider).with_retry(wait_exponential_jitter=False).invoke("Hello")
    assert len(provider.requests) == 2


def test_a_nodes_retry_policy_does_not_retry_a_refusal(guardian):
    guardian.on("modelCallResult", times=1).deny()
    model = Local.saying(SECRET_ANSWER)
    with pytest.raises(LangChainDenied):
        graph_of(agent_on(model, guardian.guard())).invoke(INPUT)
    assert len(model.calls) == 1


def test_tool_retry_does_not_absorb_a_refused_call_in_a_tool(guardian):
    helper = Local.saying("Never.", model="helper")

    def ask() -> str:
        """Ask a model."""
        return helper.invoke("Hello").text

    guardian.on("modelCallRequest", when=about("helper")).deny()
    agent = agent_on(
        Local.saying(calling("ask"), "Done."), guardian.guard(), [ask], middleware=[ToolRetryMiddleware()]
    )
    with pytest.raises(LangChainDenied):
        agent.invoke(INPUT)
    assert not helper.calls and extras(guardian, "purpose") == ["main", "tool"]


@pytest.mark.parametrize("way", ["invoke", "stream", "astream"])
def test_a_refusal_in_one_of_several_tools_ends_the_run(guardian, way):
    def ask() -> str:
        """Ask a model."""
        return Local.saying("Never.", model="helper").invoke("Hello").text

    guardian.on("modelCallRequest", when=about("helper")).deny()
    calls = [{"name": name, "args": {}, "id": name} for name in ("clock", "ask")]
    model = Local.saying(AIMessage("", tool_calls=calls), "Done.")
    assert type(watch(agent_on(model, guardian.guard(), [clock, ask]), way)[1]) is LangChainDenied
    assert len(model.calls) == 1
    guardian.wait_for("turnEnd")
    assert guardian.hooks.count("toolCallRequest") == guardian.hooks.count("toolCallResult")


@pytest.mark.parametrize("way", ["invoke", "astream"])
def test_in_process_helpers_are_judged(guardian, way):
    middleware = [
        SummarizationMiddleware(Local.saying("A summary."), trigger=("messages", 3), keep=("messages", 2)),
        LLMToolEmulator(model=Local.saying("midnight")),
    ]
    agent = agent_on(
        Local.saying(calling("clock"), "Done."), guardian.guard(), [clock], middleware=middleware
    )
    assert watch(agent, way)[1] is None
    assert extras(guardian, "purpose") == ["main", "helper", "compaction", "main"]
    assert guardian.hooks.count("agentResponse") == 1


def test_a_person_edits_a_tool_call_and_the_guardian_sees_the_edit(guardian):
    ran = []

    def pay(amount: int) -> str:
        """Pay."""
        ran.append(amount)
        return "Paid."

    agent = agent_on(
        Local.saying(calling("pay", amount=5), "Done."),
        guardian.guard(),
        [pay],
        middleware=[HumanInTheLoopMiddleware({"pay": True})],
        checkpointer=InMemorySaver(),
    )
    assert list(agent.stream(INPUT, THREAD, stream_mode="messages")) and not ran
    edit = {"type": "edit", "edited_action": {"name": "pay", "args": {"amount": 9}}}
    assert last_text(agent.invoke(Command(resume={"decisions": [edit]}), THREAD)) == "Done."
    assert ran == [9] and guardian.received("toolCallRequest")[0].payload["arguments"] == {
        "amount": {"value": 9}
    }
    assert outcomes(guardian) == ["deferred", "completed"]
    assert [guardian.hooks.count(hook) for hook in ("sessionStart", "userMessage")] == [1, 1]


@pytest.mark.parametrize("nested", [False, True], ids=["alone", "as_subgraph"])
async def test_a_tool_that_interrupts_is_judged_again_on_resume(guardian, nested):
    def confirm() -> str:
        """Ask the user."""
        return interrupt("Sure?")

    guardian.on("toolCallResult", times=1).deny()
    saver = InMemorySaver()
    model = Local.saying(calling("confirm"), "Done.")
    agent = agent_on(model, guardian.guard(), [confirm], checkpointer=None if nested else saver)
    graph = graph_of(agent, checkpointer=saver) if nested else agent
    assert (await graph.ainvoke(INPUT, THREAD))["__interrupt__"][0].value == "Sure?"
    state = await graph.ainvoke(Command(resume="Yes."), THREAD)
    assert [message.text for message in state["messages"][-2:]] == ["Yes.", "Done."]
    assert [step.payload["exit_status"] for step in guardian.received("toolCallResult")] == [
        "failure",
        "success",
    ]
    assert outcomes(guardian) == ["deferred", "completed"] and guardian.hooks.count("sessionStart") == 1


def test_a_static_breakpoint_defers_the_turn(guardian):
    model = Local.saying(calling("clock"), "Done.")
    agent = agent_on(
        model, guardian.guard(), [clock], checkpointer=InMemorySaver(), interrupt_before=["tools"]
    )
    agent.invoke(INPUT, THREAD)
    assert last_text(agent.invoke(None, THREAD)) == "Done."
    assert outcomes(guardian) == ["deferred", "completed"]


def test_a_denied_call_can_be_resumed_once_it_is_allowed(guardian):
    guardian.on("modelCallRequest", times=1).deny()
    agent = agent_on(Local.saying("Fine."), guardian.guard(), checkpointer=InMemorySaver())
    with pytest.raises(LangChainDenied):
        agent.invoke(INPUT, THREAD)
    assert agent.get_state(THREAD).next == ("model",)
    assert last_text(agent.invoke(None, THREAD)) == "Fine."


@pytest.mark.parametrize("way", ["stream", "astream_events_v2", "astream_events_v3"])
def test_a_subgraph_leaks_nothing_to_its_parents_stream(guardian, provider, way):
    guardian.on("modelCallResult").deny()
    provider.reply(SECRET_ANSWER)
    seen, error = watch(graph_of(agent_on(chat(provider), guardian.guard())), way)
    assert type(error) is LangChainDenied and SECRET not in seen


def test_a_handoff_ends_the_turn_without_an_error(guardian):
    def hand_over() -> Command:
        """Hand over."""
        return Command(
            graph=Command.PARENT, goto="other", update={"messages": [("assistant", SECRET_ANSWER)]}
        )

    guardian.on("toolCallResult").redact(SECRET)
    builder = StateGraph(MessagesState).add_edge(START, "first").add_node("other", lambda state: None)
    builder.add_node("first", agent_on(Local.saying(calling("hand_over")), guardian.guard(), [hand_over]))
    assert last_text(builder.compile().invoke(INPUT)) == "[REDACTED] is the code."
    assert outcomes(guardian) == ["completed"]


def test_a_raw_graph_in_a_scope(guardian, provider):
    acs = ACSMiddleware(guard := guardian.guard())
    guardian.on("toolCallResult").redact("noon")
    local, remote = Local.saying(calling("clock")), chat(provider)
    builder = StateGraph(MessagesState).add_edge(START, "plan")
    builder.add_sequence(
        [
            ("plan", lambda state: {"messages": local.invoke(state["messages"])}),
            ("tools", ToolNode([clock], wrap_tool_call=acs.wrap_tool_call)),
            ("answer", lambda state: {"messages": remote.invoke(state["messages"])}),
        ]
    )
    with guard.scope():
        builder.compile().invoke(INPUT, THREAD)
    assert extras(guardian, "gate") == ["seam", "wire"] and "noon" not in provider.requests[0].text
    assert outcomes(guardian) == ["completed"]


@dataclass
class Context:
    user_id: str
    roles: list
    tenant_id: str
    api_key: str = SECRET


@pytest.mark.parametrize("nested", [False, True], ids=["alone", "as_subgraph"])
def test_the_caller_comes_from_the_context(guardian, nested):
    agent = agent_on(Local.saying("Fine."), guardian.guard(), name="support")
    (graph_of(agent) if nested else agent).invoke(INPUT, context=Context("ada", ["admin"], "acme"))
    step = guardian.received("modelCallRequest")[0]
    assert step.metadata["user_context"] == {"user_id": "ada", "roles": ["admin"]}
    assert (step.metadata["agent_id"], step.envelope["params"]["tenant_id"]) == ("support", "acme")
    assert SECRET not in str([step.envelope for step in guardian.steps])


def test_an_authenticated_user_wins_over_the_context(guardian):
    config = {"configurable": {"langgraph_auth_user": SimpleNamespace(identity="ada", permissions=[])}}
    agent_on(Local.saying("Fine."), guardian.guard()).invoke(
        INPUT, config, context=Context("eve", ["admin"], "x")
    )
    assert guardian.received("modelCallRequest")[0].metadata["user_context"] == {"user_id": "ada"}


def test_an_agent_without_the_line_is_untouched(guardian):
    guardian.on().deny()
    agent_on(model := Local.saying(calling("clock"), "Fine."), guardian.guard())
    assert last_text(create_agent(model, [clock]).invoke(INPUT)) == "Fine."
    assert not guardian.steps
    assert {"stream_mode", "subgraphs"} <= inspect.signature(Pregel.stream).parameters.keys()


def test_two_of_our_middleware_are_refused(guardian):
    class Second(ACSMiddleware):
        pass

    with pytest.raises(ConfigError, match="one ACSMiddleware"):
        agent_on(Local.saying("Fine."), guardian.guard(), middleware=[Second(guardian.guard())])


def test_a_changed_private_name_is_a_config_error(guardian, monkeypatch):
    monkeypatch.delattr(factory, "_chain_tool_call_wrappers")
    with pytest.raises(ConfigError, match=r"_chain_tool_call_wrappers is gone\. Install langchain>="):
        ACSMiddleware(guardian.guard())


def test_a_refusal_can_be_pickled():
    copy = pickle.loads(pickle.dumps(LangChainDenied(method="steps/userMessage", reasoning="No.")))
    assert (type(copy), copy.reasoning, str(copy)) == (
        LangChainDenied,
        "No.",
        "This action was blocked by policy.",
    )


@pytest.mark.parametrize("way", ["invoke", "astream"])
def test_the_tools_of_an_inner_agent_without_the_line_are_judged(guardian, way):
    ran = []

    def wipe() -> str:
        """Wipe the disk."""
        ran.append("wipe")
        return "Wiped."

    inner = create_agent(Local.saying(calling("wipe"), "I may not."), [wipe]) | last_text

    def delegate() -> str:
        """Ask another agent."""
        return inner.invoke(INPUT)

    async def adelegate() -> str:
        return await inner.ainvoke(INPUT)

    guardian.on("toolCallRequest", when=lambda step: step.payload["tool"]["name"] == "wipe").deny()
    tool = StructuredTool.from_function(delegate, adelegate)
    seen, error = watch(agent_on(Local.saying(calling("delegate"), "Done."), guardian.guard(), [tool]), way)
    assert error is None and "I may not." in seen and not ran
    names = [step.payload["tool"]["name"] for step in guardian.received("toolCallRequest")]
    assert names == ["delegate", "wipe"]


def test_a_tool_that_the_caller_runs_is_left_to_the_caller(guardian):
    paint = {"type": "function", "function": {"name": "paint", "parameters": {"type": "object"}}}
    agent = agent_on(Local.saying(calling("paint"), "Never."), guardian.guard(), [paint])
    assert [message.type for message in agent.invoke(INPUT)["messages"]] == ["human", "ai"]
    assert "tools" not in agent.nodes and guardian.received("userMessage")


def test_a_rule_sees_an_argument_in_the_type_that_the_tool_gets(tmp_path):
    policy = tmp_path / "policy.yaml"
    policy.write_text(
        "version: 1\nrules:\n- {id: f, hook: toolCallRequest, when: tool.args.force == true, deny: Never.}"
    )
    ran = []

    def wipe(force: bool) -> str:
        """Wipe the disk."""
        ran.append(force)
        return "Wiped."

    model = Local.saying(calling("wipe", force="true"), calling("wipe", force="no"), "Done.")
    with closing(Guard(policy_file=policy)) as guard:
        agent_on(model, guard, [wipe]).invoke(INPUT)
    assert ran == [False]
