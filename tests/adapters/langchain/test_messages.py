"""The user's message, final responses that no model call made, and tool results of every shape."""

import json
from typing import Annotated

import pytest
from langchain.agents import AgentState, create_agent
from langchain.agents.middleware import after_agent, after_model, before_model, wrap_model_call
from langchain.agents.structured_output import ToolStrategy
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command, Overwrite

from acs_harness_langchain import LangChainDenied
from tests.adapters.langchain.helpers import (
    INPUT,
    REDACTED_ANSWER,
    SECRET,
    SECRET_ANSWER,
    THREAD,
    Code,
    Local,
    StreamingLocal,
    agent_on,
    calling,
    chat,
    last_text,
    watch,
)
from tests.support.provider import ToolCall

PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGVsbG8="}}


@pytest.mark.parametrize(
    "given",
    [
        {"messages": SECRET},
        {"messages": ("user", SECRET)},
        {"messages": HumanMessage([{"type": "text", "text": SECRET}, PICTURE])},
        {"messages": [("user", "Old"), ("assistant", "Older"), ("user", SECRET), ("user", "More")]},
        {"messages": Overwrite([HumanMessage(SECRET)])},
        {"messages": {"__overwrite__": [HumanMessage(SECRET)]}},
        Command(update={"messages": [("user", SECRET)]}, goto="model"),
    ],
    ids=["text", "pair", "blocks", "history", "overwrite", "overwrite_as_json", "command"],
)
def test_the_new_message_is_redacted_in_any_form(guardian, given):
    guardian.on("userMessage").redact(SECRET)
    model = Local.saying("Fine.")
    agent = agent_on(model, guardian.guard(), checkpointer=InMemorySaver())
    agent.invoke(given, THREAD)
    assert "[REDACTED]" in str(model.calls) and SECRET not in str(model.calls)
    assert SECRET not in str(list(agent.get_state_history(THREAD)))
    assert SECRET in str(given), "the caller's own input was changed"
    (step,) = guardian.received("userMessage")
    assert "Old" not in str(step.payload) and "aGVsbG8" not in str(step.payload)


@pytest.mark.parametrize("new", [1, 2, 9])
def test_every_new_message_is_found_at_the_end_of_a_long_history(guardian, new):
    guardian.on("userMessage").redact(SECRET)
    history = [("user", "Old"), ("assistant", "Older")] * 10
    added = [("user", SECRET), ("system", "Be brief.")] * new
    model = Local.saying("Fine.")
    result = agent_on(model, guardian.guard()).invoke({"messages": [*history, *added, ("assistant", "So")]})
    (step,) = guardian.received("userMessage")
    assert [part["value"] for part in step.payload["content"]] == [SECRET] * new
    expected = ["Old", "Older"] * 10 + ["[REDACTED]", "Be brief."] * new + ["So", "Fine."]
    assert [message.content for message in result["messages"]] == expected


@before_model(can_jump_to=["end"])
def answers_early(state, runtime):
    return {"messages": [AIMessage(SECRET_ANSWER)], "jump_to": "end"}


@wrap_model_call
def answers_instead(request, handler):
    return AIMessage(SECRET_ANSWER)


@after_model
def edits_in_place(state, runtime):
    state["messages"][-1].content = SECRET_ANSWER


@after_agent
def adds_an_answer(state, runtime):
    return {"messages": [("assistant", SECRET_ANSWER)]}


@tool(return_direct=True)
def direct() -> str:
    """Answer the user."""
    return SECRET_ANSWER


@pytest.mark.parametrize(
    "source", [answers_early, answers_instead, adds_an_answer, direct], ids=lambda s: s.name
)
@pytest.mark.parametrize("verdict", ["deny", "redact"])
def test_a_response_that_no_model_gave(guardian, source, verdict):
    rule = guardian.on("agentResponse", when=lambda step: SECRET in str(step.payload))
    rule.deny() if verdict == "deny" else rule.redact(SECRET)
    agent = agent_on(
        Local.saying(calling("direct") if source is direct else "Fine."),
        guardian.guard(),
        [direct],
        middleware=[] if source is direct else [source],
        checkpointer=InMemorySaver(),
    ).with_config(THREAD)
    seen, error = watch(agent, "stream")
    assert SECRET not in seen + str(list(agent.get_state_history(THREAD)))
    if verdict == "deny":
        assert type(error) is LangChainDenied
    else:
        assert error is None and last_text(agent.get_state(THREAD).values) == REDACTED_ANSWER


async def test_a_response_that_a_hook_edits_in_place(guardian):
    guardian.on("agentResponse").redact(SECRET)
    agent = agent_on(Local.saying("Fine."), guardian.guard(), middleware=[edits_in_place])
    assert last_text(await agent.ainvoke(INPUT)) == REDACTED_ANSWER


def test_a_structured_response_that_a_hook_sets(guardian):
    @after_agent
    def sets_it(state, runtime):
        return {"structured_response": Code(code=SECRET)}

    guardian.on("agentResponse").redact(SECRET)
    seen, error = watch(agent_on(Local.saying("Fine."), guardian.guard(), middleware=[sets_it]), "stream")
    assert error.reason_codes == ["modify_unsupported"] and SECRET not in seen


@pytest.mark.parametrize("way", ["invoke", "astream", "stream_events_v3"])
def test_a_cached_answer_is_a_response(guardian, way):
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    model = StreamingLocal.saying(AIMessage(SECRET_ANSWER, usage_metadata=usage), cache=InMemoryCache())
    create_agent(model).invoke(INPUT)
    guardian.on("agentResponse").redact(SECRET)
    seen, error = watch(agent_on(model, guardian.guard()), way)
    assert error is None and "[REDACTED]" in seen and SECRET not in seen
    assert len(model.calls) == guardian.hooks.count("agentResponse") == 1
    assert last_text(create_agent(model).invoke(INPUT)) == SECRET_ANSWER


def test_a_denied_answer_is_not_cached(guardian):
    guardian.on("modelCallResult", times=1).deny()
    agent = agent_on(Local.saying(SECRET_ANSWER, "Fine.", cache=InMemoryCache()), guardian.guard())
    with pytest.raises(LangChainDenied):
        agent.invoke(INPUT)
    assert last_text(agent.invoke(INPUT)) == "Fine."


def test_a_cached_structured_response_is_judged(guardian):
    model = Local.saying(calling("Code", code=SECRET), cache=InMemoryCache())
    create_agent(model, response_format=ToolStrategy(Code)).invoke(INPUT)
    guardian.on("agentResponse").deny()
    seen, error = watch(agent_on(model, guardian.guard(), response_format=ToolStrategy(Code)), "stream")
    assert type(error) is LangChainDenied and SECRET not in seen and len(model.calls) == 1


@pytest.mark.parametrize("wire", [True, False], ids=["wire", "seam"])
@pytest.mark.parametrize("way", ["invoke", "astream"])
@pytest.mark.parametrize("response_format", [Code, ToolStrategy(Code)], ids=["auto", "tool"])
def test_structured_output_through_a_tool_is_the_final_response(
    guardian, provider, wire, way, response_format
):
    guardian.on("agentResponse").redact(SECRET)
    provider.reply(tool_calls=[ToolCall("Code", {"code": SECRET})])
    seen, error = watch(
        agent_on(chat(provider), guardian.guard(wire=wire), response_format=response_format), way
    )
    assert error is None and "Code(code='[REDACTED]')" in seen and SECRET not in seen
    assert guardian.hooks.count("agentResponse") == 1 and "toolCallRequest" not in guardian.hooks


class Notes(AgentState):
    notes: str


@tool
def remember(call_id: Annotated[str, InjectedToolCallId]) -> Command:
    """Write to the state."""
    return Command(
        update={"notes": SECRET_ANSWER, "messages": [ToolMessage(SECRET_ANSWER, tool_call_id=call_id)]}
    )


@tool(response_format="content_and_artifact")
def fetch() -> tuple:
    """Give blocks and an artifact."""
    return [{"type": "text", "text": SECRET_ANSWER}], {"raw": SECRET_ANSWER}


@pytest.mark.parametrize("name", ["remember", "fetch"])
@pytest.mark.parametrize("verdict", ["deny", "redact"])
def test_every_part_of_a_tool_result_is_judged(guardian, name, verdict):
    rule = guardian.on("toolCallResult")
    rule.deny() if verdict == "deny" else rule.redact(SECRET)
    agent = agent_on(
        Local.saying(calling(name), "Done."), guardian.guard(), [remember, fetch], state_schema=Notes
    )
    state = agent.invoke(INPUT)
    assert SECRET not in repr(state)
    assert repr(state).count(REDACTED_ANSWER) == (2 if verdict == "redact" else 0)
    assert json.dumps(guardian.received("toolCallResult")[0].payload).count(SECRET) == 2


@pytest.mark.parametrize(
    "call", [calling("missing"), calling("add", a="one")], ids=["no_such_tool", "bad_arguments"]
)
def test_an_error_that_langchain_makes_a_message_of_is_a_failure(guardian, call):
    def add(a: int) -> int:
        """Add."""
        return a

    state = agent_on(Local.saying(call, "Done."), guardian.guard(), [add]).invoke(INPUT)
    assert state["messages"][-2].status == "error"
    assert guardian.received("toolCallResult")[0].payload["exit_status"] == "failure"
