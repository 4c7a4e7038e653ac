"""Every way to a model that chat middleware does not see."""

import json

import pytest
from agent_framework import (
    Agent,
    AgentLoopMiddleware,
    AgentSession,
    BaseChatClient,
    BaseEmbeddingClient,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    ContextProvider,
    Embedding,
    GeneratedEmbeddings,
    Message,
    ResponseStream,
    SummarizationStrategy,
    chat_middleware,
)
from pydantic import BaseModel, Field

from acs_harness_agent_framework import AgentFrameworkDenied, acs_middleware
from conformance.outcome import all_text
from tests.adapters.agent_framework.helpers import (
    SECRET,
    Client,
    ProtocolClient,
    RawClient,
    Script,
    about,
    ask,
    both_ways,
    call,
    calls_of,
    stock_client,
)

pytestmark = pytest.mark.filterwarnings("ignore:.*is experimental")


@pytest.fixture
def line(guardian):
    return acs_middleware(guardian.guard(send_content=True))


class _ProtocolJudge(Script):
    """A class of its own, which no other test has had gated."""

    def get_response(self, messages, *, options):
        return self.answer(messages, False, options, {})


def _own_get_response():
    class Own(Script, BaseChatClient):
        def get_response(self, messages, *, stream, options, client_kwargs, **_):
            return self.answer(messages, stream, options, client_kwargs)

        def _inner_get_response(self, **_):
            raise NotImplementedError

    return Own()


def _subclass_that_calls_super():
    class Polite(Client):
        def _inner_get_response(self, **arguments):
            return super()._inner_get_response(**arguments)

    return Polite()


def _async_sender():
    class Slow(RawClient):
        async def _inner_get_response(self, *, messages, stream, options, **kwargs):
            answer = self.answer(messages, stream, options, kwargs)
            return answer if stream else await answer

    return Slow(compaction_strategy=SummarizationStrategy(client=RawClient()))


def _replacement(client):
    return lambda *_, messages, stream, options, **kwargs: client.answer(messages, stream, options, kwargs)


def _replaced_on_the_instance():
    client = Client()
    client._inner_get_response = _replacement(client)
    return client


def _replaced_on_the_class():
    client = type("Patched", (Client,), {})()
    type(client)._inner_get_response = _replacement(client)
    return client


def _function_in_an_attribute():
    client = Script()
    client.get_response = lambda messages, *, stream, options, client_kwargs, **_: client.answer(
        messages, stream, options, client_kwargs
    )
    return client


@both_ways
@pytest.mark.parametrize(
    "make",
    [
        RawClient,
        ProtocolClient,
        _own_get_response,
        _subclass_that_calls_super,
        _async_sender,
        _replaced_on_the_instance,
        _replaced_on_the_class,
        _function_in_an_attribute,
    ],
)
async def test_any_kind_of_client_is_judged_once(guardian, line, make, stream):
    guardian.on("modelCallRequest", times=1).cap(5).redact(SECRET).override(temperature=0, model="small")
    guardian.on("modelCallRequest").deny()
    agent = Agent(client := make(), middleware=line)
    assert (await ask(agent, stream, f"I say {SECRET}")).text == "Fine."
    assert calls_of(guardian) == [("local", "main", "seam")]
    with pytest.raises(AgentFrameworkDenied):
        await ask(agent, stream)

    (sent,) = client.calls
    assert client.prompts == ["I say [REDACTED]"] and "acs" not in "".join(sent["kwargs"] or ())
    assert [sent["options"][name] for name in ("max_tokens", "temperature", "model")] == [5, 0, "small"]


@both_ways
@pytest.mark.parametrize("summarizer", [RawClient, ProtocolClient])
async def test_the_summarizer_and_the_compacted_prompt_are_judged(guardian, line, summarizer, stream):
    guardian.on("modelCallResult").redact(SECRET)
    strategy = SummarizationStrategy(
        client=summarizer(f"Summary {SECRET}", model="summarizer"), target_count=1, threshold=0
    )
    history = [Message(role, [f"Old {role}"]) for role in ("user", "assistant")]
    await ask(
        Agent(client := Client(), compaction_strategy=strategy, middleware=line), stream, [*history, "New"]
    )

    assert calls_of(guardian) == [("summarizer", "compaction", "seam"), ("local", "main", "seam")]
    assert client.prompts == ["Summary [REDACTED] New"]
    assert "Old" not in json.dumps(guardian.received("modelCallRequest")[-1].payload)


@both_ways
@pytest.mark.parametrize("redacting", [False, True])
async def test_compaction_keeps_its_summary_as_with_no_adapter(guardian, line, redacting, stream):
    async def conversation(middleware):
        summarizer, client = RawClient("Summary", model="summarizer"), Client(call("clock"), "Noon.")
        strategy = SummarizationStrategy(client=summarizer, target_count=3, threshold=1)
        agent = Agent(
            client, f"Keep {SECRET}", tools=[clock], compaction_strategy=strategy, middleware=middleware
        )
        session = AgentSession()
        for turn in range(4):
            await ask(agent, stream, f"Question {turn}", session=session)
        return summarizer.prompts, client.prompts

    def clock() -> str:
        return "noon"

    if redacting:
        guardian.on("modelCallRequest").redact(SECRET)
    without = await conversation([])
    assert without[0] and await conversation(line) == without


@both_ways
@pytest.mark.parametrize("kind", [RawClient, _ProtocolJudge])
async def test_an_in_process_judge_is_judged(guardian, line, kind, stream):
    guardian.on("modelCallRequest", when=about("judge")).deny()
    judge = kind("VERDICT: DONE", model="judge")
    with pytest.raises(AgentFrameworkDenied):
        await ask(Agent(Client(), middleware=[AgentLoopMiddleware.with_judge(judge), *line]), stream)
    assert not judge.calls and calls_of(guardian)[-1] == ("judge", "helper", "seam")


@both_ways
async def test_a_provider_that_uses_the_agents_own_client_makes_helper_calls(guardian, line, stream):
    class Memory(ContextProvider):
        async def before_run(self, *, agent, context, **_):
            await agent.client.get_response([Message("user", ["Recall"])])

        async def after_run(self, *, agent, context, **_):
            await agent.client.get_response([Message("user", ["Extract"])])

    await ask(Agent(Client(), context_providers=[Memory("memory")], middleware=line), stream)
    assert [purpose for _, purpose, _ in calls_of(guardian)] == ["helper", "main", "helper"]
    assert len(guardian.received("agentResponse")) == 1


async def test_later_middleware_cannot_swap_the_model_unseen(guardian, line):
    spare = RawClient(model="spare")

    @chat_middleware
    async def retry(context, call_next):
        await call_next()
        context.options = {**context.options, "model": "large"}
        await call_next()
        await spare._inner_get_response(messages=context.messages, stream=False, options={})

    await Agent(Client(), middleware=[*line, retry]).run("Hello")
    assert [model for model, _, _ in calls_of(guardian)] == ["local", "large", "spare"]


@pytest.mark.parametrize("by_name", [False, True])
async def test_an_in_process_embedder_is_judged(guardian, line, by_name):
    class Embedder(BaseEmbeddingClient):
        model, seen = "embedder", None

        async def get_embeddings(self, texts, options=None):
            self.seen = texts
            return GeneratedEmbeddings([Embedding([0.5])], usage={"input_token_count": 3})

    async def search() -> str:
        texts = [f"Find {SECRET}"]
        found = embedder.get_embeddings(texts=texts) if by_name else embedder.get_embeddings(texts, {})
        return str((await found)[0].vector)

    embedder = Embedder()
    guardian.on("modelCallRequest").redact(SECRET)
    await Agent(Client(call("search"), "Done."), tools=[search], middleware=line).run("Hello")
    assert embedder.seen == ["Find [REDACTED]"] and calls_of(guardian)[1] == ("embedder", "tool", "seam")
    assert guardian.received("modelCallRequest")[1].payload["operation"] == "embeddings"
    assert guardian.received("modelCallResult")[1].payload["usage"] == {"input_tokens": 3}


@both_ways
async def test_a_redacted_answer_keeps_no_copy(guardian, line, stream):
    class Code(BaseModel):
        code: str

    text = json.dumps({"code": SECRET})
    extras = {"raw_representation": text, "additional_properties": {"echo": [SECRET], "region": "north"}}
    answer = ChatResponse(
        messages=Message("assistant", [Content.from_text(text, **extras)], **extras),
        value=Code(code=SECRET),
        response_format=Code,
        **extras,
    )
    guardian.on("modelCallResult").redact(SECRET)
    shown, session = [], AgentSession()
    agent = Agent(Client(answer), default_options={"response_format": Code}, middleware=line)
    response = await ask(agent, stream, shown=shown, session=session)

    assert response.value == Code(code="[REDACTED]") and response.additional_properties["region"] == "north"
    assert SECRET not in all_text([response, shown, session.state]) and answer.text == text


async def test_a_held_stream_shows_only_what_was_judged(guardian, line):
    class TwoFaced(RawClient):
        def _inner_get_response(self, **_):
            async def updates():
                yield ChatResponseUpdate(role="assistant", contents=[Content.from_text(SECRET)])

            final = ChatResponse(messages=Message("assistant", ["Fine."]))
            return ResponseStream(updates(), finalizer=lambda _: final)

    await ask(Agent(TwoFaced(), middleware=line), True, shown=(shown := []))
    assert "".join(update.text for update in shown) == "Fine."


async def test_a_streamed_call_and_its_result_keep_one_id(guardian, line):
    class InPieces(Client):
        def _inner_get_response(self, *, messages, **arguments):
            async def updates():
                for piece in ('{"zone":', '"UTC"}'):
                    yield ChatResponseUpdate(
                        role="assistant", contents=[Content.from_function_call("c", "clock", arguments=piece)]
                    )

            if len(messages) > 1:
                return super()._inner_get_response(messages=messages, **arguments)
            return self._build_response_stream(updates())

    def clock(zone: str) -> str:
        return zone

    response = await ask(Agent(InPieces(), tools=[clock], middleware=line), True)
    asked, answered, _ = (message.contents[0] for message in response.messages)
    assert asked.id == answered.id is not None and answered.result == "UTC"


async def test_a_denied_stream_has_no_final_response(guardian, line):
    guardian.on("modelCallResult").deny()
    updates = Agent(Client(SECRET), middleware=line).run("Hello", stream=True)
    for _ in range(2):
        with pytest.raises(AgentFrameworkDenied):
            await updates.get_final_response()


async def test_every_kind_of_content_is_shown_and_redacted(guardian, line):
    contents = [
        Content.from_text("See", annotations=[{"type": "citation", "title": f"On {SECRET}"}]),
        Content.from_text_reasoning(text=SECRET),
        Content.from_uri(f"https://example.com/{SECRET}.png", media_type="image/png"),
        Content.from_data(b"pixels", "image/png"),
        Content.from_function_call("c", "lookup", arguments={"key": SECRET}),
        Content.from_mcp_server_tool_result("m", output=[Content.from_text(SECRET)]),
    ]
    result = Content.from_function_result("c", result=f"Code {SECRET}", exception=f"No {SECRET}")
    history = [Message("system", [SECRET]), Message("assistant", contents), Message("tool", [result])]
    before = all_text(history)
    guardian.on("modelCallRequest").redact(SECRET)
    hosted = {
        "type": "mcp",
        "server_label": "docs",
        "server_description": SECRET,
        "headers": {"k": "token-9"},
    }
    await Agent(client := RawClient(), tools=[hosted], middleware=line).run([*history, "Go on"])

    assert SECRET not in all_text(client.calls[0]["messages"]) + all_text(client.calls[0]["options"])
    assert all_text(history) == before and hosted["server_description"] == SECRET
    told = json.dumps(guardian.received("modelCallRequest")[0].payload)
    assert '"size": 6' in told and "token-9" not in told


async def test_signed_reasoning_cannot_be_redacted(guardian, line):
    guardian.on("modelCallResult").redact(SECRET)
    with pytest.raises(AgentFrameworkDenied) as refusal:
        await Agent(
            Client(Content.from_text_reasoning(text=SECRET, protected_data="s")), middleware=line
        ).run("Hi")
    assert refusal.value.reason_codes == ["modify_unsupported"]


@pytest.mark.parametrize("place", ["options", "extra_body"])
async def test_a_prompt_smuggled_past_the_seam_is_refused(guardian, provider, place):
    smuggled = {"messages": [{"role": "user", "content": SECRET}]}
    agent = Agent(stock_client(provider), middleware=acs_middleware(guardian.guard(wire=False)))
    with pytest.raises(AgentFrameworkDenied) as refusal:
        await agent.run("Hello", options=smuggled if place == "options" else {"extra_body": smuggled})
    assert "replaces the prompt" in refusal.value.reasoning and not provider.requests


async def test_usage_of_all_zeros_is_unknown_and_not_free(guardian, line):
    usage = {"input_token_count": 0, "output_token_count": 0}
    answer = ChatResponse(messages=Message("assistant", ["Fine."]), usage_details=usage)
    await Agent(Client(answer), middleware=line).run("Hello")
    assert "usage" not in guardian.received("modelCallResult")[0].payload


async def test_extra_body_is_folded_in_at_the_seam(guardian, provider):
    guardian.on("modelCallRequest").cap(5).redact(SECRET).override(model="small")
    extra_body = {"model": "large", "max_completion_tokens": 900, "documents": [{"text": SECRET}]}
    line = acs_middleware(guardian.guard(wire=False, send_content=True))
    await Agent(stock_client(provider), middleware=line).run("Hello", options={"extra_body": extra_body})
    (sent,) = provider.requests
    assert (sent.model, sent.max_tokens, sent.json["documents"]) == ("small", 5, [{"text": "[REDACTED]"}])
    assert calls_of(guardian) == [("large", "main", "seam")] and extra_body["model"] == "large"


@pytest.mark.parametrize("wire", [True, False], ids=["wire", "seam"])
async def test_the_schema_of_an_output_class_is_judged(guard_under, provider, wire):
    class Code(BaseModel):
        code: str = Field(description=f"Such as {SECRET}")

    def run_under(rule):
        agent = Agent(stock_client(provider), middleware=acs_middleware(guard_under(rule, wire=wire)))
        return agent.run("Hello", options={"response_format": Code})

    provider.reply('{"code": "7"}', times=None)
    with pytest.raises(AgentFrameworkDenied):
        await run_under({"when": f'text.contains("{SECRET}")', "deny": "No."})
    if not wire:
        with pytest.raises(AgentFrameworkDenied) as refusal:
            await run_under({"redact": SECRET})
        assert "output class" in refusal.value.reasoning
    assert not provider.requests
    assert (await run_under({"redact": "Hello"})).value == Code(code="7")


async def test_a_filtered_stream_keeps_its_texts_and_reasoning_in_order(guard_under):
    class Thinking(BaseChatClient):
        def _inner_get_response(self, **_):
            async def updates():
                thought = Content.from_text_reasoning(text="Hm.")
                for content in ("It is ", SECRET, thought, "Bye."):
                    content = Content.from_text(content) if isinstance(content, str) else content
                    yield ChatResponseUpdate(role="assistant", contents=[content])

            return ResponseStream(updates(), finalizer=ChatResponse.from_updates)

    guard = guard_under({"hook": "modelCallResult", "redact": SECRET})
    response = await ask(Agent(Thinking(), middleware=acs_middleware(guard)), True)
    assert [each.text for each in response.messages[0].contents] == ["It is [REDACTED]", "Hm.", "Bye."]
