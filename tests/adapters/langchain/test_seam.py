"""The seam gate does as the wire gate does: settings, usage, streams and caches, under real policies."""

import pytest
from langchain.agents.middleware import before_model
from langchain_core.caches import InMemoryCache
from langchain_core.language_models import FakeListLLM
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI

from acs_harness import Denied
from acs_harness_langchain import ACSMiddleware
from tests.adapters.langchain.helpers import (
    INPUT,
    REDACTED_ANSWER,
    SECRET,
    SECRET_ANSWER,
    WAYS,
    Local,
    StreamingLocal,
    agent_on,
    calling,
    chat,
    chunks_of,
    extras,
    last_text,
    watch,
)
from tests.support.provider import Usage

REDACT_ANSWERS = {"hook": "modelCallResult", "redact": SECRET}
EMAIL = "ada@example.com"


class Spelling(Local):
    """Streams three letters at a time, and notes in `calls` when it has finished."""

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        message = self._next(messages)
        text = message.text.replace("ECHO", messages[-1].text)
        for start in range(0, len(text), 3):
            yield ChatGenerationChunk(message=AIMessageChunk(text[start : start + 3]))
        yield from list(chunks_of(message))[len(message.text.split(" ")) :]
        self.calls.append("finished")


class Blocks(Local):
    """Streams each of its answer's blocks three letters at a time."""

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        for index, block in enumerate(self._next(messages).content):
            for start in range(0, len(block), 3):
                piece = {"type": "text", "text": block[start : start + 3], "index": index}
                yield ChatGenerationChunk(message=AIMessageChunk([piece]))


@pytest.mark.parametrize("streaming", ["auto", "hold"])
@pytest.mark.parametrize(
    "blocks",
    [[f"Write to {EMAIL}.", "Then wait"], ["One card", "4111111111111111 is it", f"Or {EMAIL}"]],
    ids=["a match ends a block", "a match starts a block"],
)
def test_each_block_of_a_stream_is_a_text_of_its_own(guard_under, blocks, streaming):
    rule = {"hook": "modelCallResult", "redact": {"detect": ["email", "card"], "with": "X"}}
    guard = guard_under(rule, streaming=streaming)
    ACSMiddleware(guard)
    with guard.scope():
        first, *rest = Blocks.saying(AIMessage(blocks)).stream("Hello")
    wanted = [block.replace(EMAIL, "X").replace("4111111111111111", "X") for block in blocks]
    assert [block["text"] for block in (first + rest).content] == wanted
    assert "".join(chunk.text for chunk in (first, *rest)) == "".join(wanted)


def _streamed(model, guard, prompt="Hello"):
    """The text that the caller got before the model had finished, and all of it."""
    ACSMiddleware(guard)
    with guard.scope():
        pieces = [(chunk.text, "finished" in model.calls) for chunk in model.stream(prompt)]
    return "".join(text for text, late in pieces if not late), "".join(text for text, _ in pieces)


def test_text_in_extra_body_is_redacted(guard_under, provider):
    extra_body = {"documents": [{"text": SECRET_ANSWER}]}
    agent_on(chat(provider, extra_body=extra_body), guard_under({"redact": SECRET}, wire=False)).invoke(INPUT)
    assert provider.requests[0].json["documents"] == [{"text": REDACTED_ANSWER}]
    assert extra_body == {"documents": [{"text": SECRET_ANSWER}]}


def test_a_description_of_a_tool_is_redacted(guard_under, provider):
    @tool(description=SECRET_ANSWER)
    def pay(card: str) -> str:
        return card

    agent_on(chat(provider), guard_under({"redact": SECRET}, wire=False), [pay]).invoke(INPUT)
    assert provider.requests[0].json["tools"][0]["function"]["description"] == REDACTED_ANSWER
    assert pay.description == SECRET_ANSWER


def test_zero_usage_is_not_free(guard_under, provider):
    provider.reply("Fine.", usage=Usage(0, 0), times=None)
    guard = guard_under({"budget": {"tokens": 200, "per": "agent"}}, wire=False)
    agent = agent_on(chat(provider, max_tokens=50), guard)
    with pytest.raises(Denied):
        for _ in range(20):
            agent.invoke({"messages": "hello " * 40})
    assert 1 <= len(provider.requests) <= 5


def test_an_agent_that_middleware_runs_is_a_helper(guardian):
    guard = guardian.guard()
    judge = agent_on(Local.saying("Acceptable."), guard)

    @before_model
    def check(state, runtime):
        judge.invoke(INPUT)

    agent_on(Local.saying("Fine."), guard, middleware=[check]).invoke(INPUT)
    assert extras(guardian, "purpose") == ["helper", "main"]


def test_a_stream_is_live_where_no_rule_judges_answers(guard_under):
    assert _streamed(Spelling.saying(SECRET_ANSWER), guard_under()) == (SECRET_ANSWER, SECRET_ANSWER)


def test_a_stream_is_held_where_a_rule_may_deny_it(guard_under):
    guard = guard_under({"hook": "modelCallResult", "when": 'text.contains("never")', "deny": "No."})
    assert _streamed(Spelling.saying(SECRET_ANSWER), guard) == ("", SECRET_ANSWER)


@pytest.mark.parametrize(
    "text", [f"Well, {SECRET} is the code.", f"Well, the code is {SECRET}", "Well, zq41"]
)
def test_a_stream_is_redacted_as_it_flows(guard_under, text):
    early, whole = _streamed(Spelling.saying(text), guard_under(REDACT_ANSWERS))
    assert whole == text.replace(SECRET, "[REDACTED]") and early.startswith("Well,")


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("kind", [Spelling, StreamingLocal])
def test_no_way_to_run_shows_filtered_text(guard_under, kind, way):
    seen, error = watch(agent_on(kind.saying(SECRET_ANSWER), guard_under(REDACT_ANSWERS)), way)
    assert error is None and "[REDACTED]" in seen and SECRET[:3] not in seen


def test_a_filtered_stream_keeps_its_tool_call(guard_under):
    paid = []

    def pay(card: str) -> str:
        """Pays."""
        paid.append(card)
        return "paid"

    asking = calling("pay", card="1").model_copy(update={"content": f"I use {SECRET} now"})
    guard = guard_under({"hook": "agentResponse", "redact": SECRET})
    seen, error = watch(agent_on(Spelling.saying(asking, SECRET_ANSWER), guard, [pay]), "stream")
    assert error is None and paid == ["1"] and REDACTED_ANSWER in seen


def test_a_masked_value_is_restored_as_the_stream_flows(guard_under):
    model = Spelling.saying("You said: ECHO. That is all.")
    early, whole = _streamed(model, guard_under({"mask": {"detect": ["email"]}}), f"I am {EMAIL}")
    assert "<EMAIL_" in model.calls[0]["messages"][0].text and EMAIL not in repr(model.calls)
    assert whole == f"You said: I am {EMAIL}. That is all." and EMAIL in early


@pytest.mark.parametrize("streaming", ["live", "hold"])
def test_the_text_before_an_error_is_delivered(guard_under, streaming):
    class Breaking(Local):
        def _stream(self, messages, stop=None, run_manager=None, **kwargs):
            yield from chunks_of(self._next(messages))
            raise ConnectionError

    agent = agent_on(Breaking.saying(SECRET_ANSWER), guard_under(REDACT_ANSWERS, streaming=streaming))
    text = ""
    with pytest.raises(ConnectionError):
        for chunk, _ in agent.stream(INPUT, stream_mode="messages"):
            text += chunk.text
    assert text == REDACTED_ANSWER


def test_a_caller_can_stop_early(guardian):
    model, guard = Spelling.saying(SECRET_ANSWER), ACSMiddleware(guardian.guard(streaming="live")).guard
    with guard.scope():
        chunks = model.stream("Hello")
        next(chunks)
        chunks.close()
    (result,) = guardian.received("modelCallResult")
    assert "finished" not in model.calls and result.payload["error_type"] == "abandoned"


@pytest.mark.parametrize("kind", ["stock", "in-process", "text"])
async def test_a_cached_answer_is_judged_for_each_reader(guard_under, provider, kind):
    provider.reply(SECRET_ANSWER)
    model = {
        "stock": lambda: chat(provider, cache=InMemoryCache()),
        "in-process": lambda: Local.saying(SECRET_ANSWER, "Not cached.", cache=InMemoryCache()),
        "text": lambda: FakeListLLM(responses=[SECRET_ANSWER, "Not cached."], cache=InMemoryCache()),
    }[kind]()
    guard = guard_under(
        {**REDACT_ANSWERS, "when": 'user.id != "staff"'}, {"when": 'user.id == "banned"', "deny": "No."}
    )
    ACSMiddleware(guard)

    async def ask(user):
        async with guard.scope(user=user):
            answers = [model.invoke("The code?"), await model.ainvoke("The code?")]
        return {getattr(answer, "text", answer) for answer in answers}

    assert [await ask(user) for user in ("staff", "guest", "staff")] == [
        {SECRET_ANSWER},
        {REDACTED_ANSWER},
        {SECRET_ANSWER},
    ]
    with pytest.raises(Denied):
        await ask("banned")


def test_a_cached_answer_costs_nothing(guardian):
    usage = {"input_tokens": 5, "output_tokens": 5, "total_tokens": 10}
    model = Local.saying(AIMessage("Fine.", usage_metadata=usage), cache=InMemoryCache())
    agent = agent_on(model, guardian.guard())
    assert [last_text(agent.invoke(INPUT)) for _ in range(2)] == ["Fine."] * 2
    assert extras(guardian, "stored_answer") == [None, True]
    assert ["usage" in step.payload for step in guardian.received("modelCallResult")] == [True, False]


def test_a_call_that_passes_both_gates_asks_once(guard_under, provider):
    class Mine(ChatOpenAI):
        def _generate(self, *args, **kwargs):
            return super()._generate(*args, **kwargs)

    questions = []
    guard = guard_under({"ask": "Send it?"}, approver=lambda request: questions.append(request) or True)
    agent_on(Mine(model="m", base_url=provider.base_url, api_key="key"), guard).invoke(INPUT)
    assert len(questions) == len(provider.requests) == 1
