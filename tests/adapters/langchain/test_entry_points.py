"""Every way to run an agent is one Run, and none shows text before its verdict."""

import pytest
from langchain.agents import create_agent
from langchain_core.language_models._compat_bridge import message_to_events

from acs_harness_langchain import LangChainDenied
from tests.adapters.langchain.helpers import (
    INPUT,
    SECRET,
    SECRET_ANSWER,
    WAYS,
    Local,
    StreamingLocal,
    agent_on,
    calling,
    chat,
    last_text,
    outcomes,
    watch,
)

STREAMS = [way for way in WAYS if "stream" in way]


class EventsLocal(Local):
    def _stream_chat_model_events(self, messages, stop=None, run_manager=None, **kwargs):
        yield from message_to_events(self._next(messages), message_id="m1")

    async def _astream_chat_model_events(self, messages, stop=None, run_manager=None, **kwargs):
        for event in message_to_events(self._next(messages), message_id="m1"):
            yield event


@pytest.fixture(params=["chat", "responses", "chat_without_wire", Local, StreamingLocal, EventsLocal])
def agent(request, guardian, provider):
    provider.reply(SECRET_ANSWER)
    guard = guardian.guard(send_content=True, wire=request.param != "chat_without_wire")
    if isinstance(request.param, str):
        return agent_on(chat(provider, use_responses_api=request.param == "responses"), guard)
    return agent_on(request.param.saying(SECRET_ANSWER), guard)


@pytest.mark.parametrize("way", WAYS)
def test_a_denied_answer_shows_nothing(agent, guardian, way):
    guardian.on("modelCallResult").deny()
    seen, error = watch(agent, way)
    assert type(error) is LangChainDenied and SECRET not in seen
    assert outcomes(guardian) == ["error"]


@pytest.mark.parametrize("way", STREAMS)
def test_a_redacted_answer_shows_only_its_redaction(agent, guardian, way):
    guardian.on("agentResponse").redact(SECRET)
    seen, error = watch(agent, way)
    assert error is None and "[REDACTED]" in seen and SECRET not in seen
    turn = ["turnStart", "userMessage", "modelCallRequest", "modelCallResult", "agentResponse", "turnEnd"]
    assert guardian.hooks[2:-1] == turn


@pytest.mark.parametrize("way", STREAMS)
@pytest.mark.parametrize("verdict", ["deny", "redact"])
@pytest.mark.parametrize("ending", ["returns", "raises"])
def test_a_tool_result_waits_for_its_verdict(guardian, way, verdict, ending):
    def lookup() -> str:
        """Look it up."""
        if ending == "raises":
            raise LookupError(SECRET_ANSWER)
        return SECRET_ANSWER

    rule = guardian.on("toolCallResult")
    rule.deny() if verdict == "deny" else rule.redact(SECRET)
    seen, error = watch(agent_on(Local.saying(calling("lookup"), "Done."), guardian.guard(), [lookup]), way)
    assert error is None and SECRET not in seen
    assert ("blocked by policy" if verdict == "deny" else "[REDACTED] is the code.") in seen


@pytest.mark.parametrize("kind", [Local, StreamingLocal])
@pytest.mark.parametrize("is_async", [False, True], ids=["sync_tool", "async_tool"])
async def test_an_allowed_run_has_the_same_events(guardian, kind, is_async):
    def lookup() -> str:
        """Look it up."""
        return "Found."

    async def alookup() -> str:
        """Look it up."""
        return "Found."

    async def events(agent):
        return [(event["event"], event["name"]) async for event in agent.astream_events(INPUT, version="v2")]

    tool = alookup if is_async else lookup
    script = (calling(tool.__name__), "All is well.")
    guarded = await events(agent_on(kind.saying(*script), guardian.guard(), [tool]))
    assert guarded == await events(create_agent(kind.saying(*script), [tool]))
    assert ("on_tool_end", tool.__name__) in guarded


def test_each_item_of_a_batch_has_its_own_verdicts(guardian):
    guardian.on("userMessage", when=lambda step: "bad" in str(step.payload)).deny()
    agent = agent_on(Local.saying("Fine."), guardian.guard())
    good, bad = agent.batch([{"messages": "good"}, {"messages": "bad"}], return_exceptions=True)
    assert last_text(good) == "Fine." and type(bad) is LangChainDenied
    assert len({step.session_id for step in guardian.received("turnStart")}) == 2


def test_nothing_is_set_in_the_reader_of_a_stream(guardian):
    own = Local.saying("Mine.")
    for _ in agent_on(Local.saying("Fine."), guardian.guard()).stream(INPUT, stream_mode="values"):
        assert own.invoke("Hello").text == "Mine."
    assert len(guardian.received("modelCallRequest")) == 1
