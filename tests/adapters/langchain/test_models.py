"""The seam gate on each kind of model, and which models are left to the wire gate."""

import json
from typing import Any

import pytest
from langchain.agents.middleware import ContextEditingMiddleware
from langchain.chat_models import init_chat_model
from langchain_anthropic import ChatAnthropic
from langchain_aws import BedrockEmbeddings, ChatBedrock, ChatBedrockConverse
from langchain_aws.chat_models.bedrock_nova_sonic import ChatBedrockNovaSonic
from langchain_core.decisions import BaseDecisionModel
from langchain_core.decisions.types import ClassifierResponse, Noul
from langchain_core.embeddings import Embeddings
from langchain_core.language_models import LLM, GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.outputs import GenerationChunk
from langchain_core.prompts import ChatPromptTemplate
from langchain_core.runnables import RunnableLambda
from langchain_core.vectorstores import InMemoryVectorStore
from langchain_google_genai import ChatGoogleGenerativeAI, GoogleGenerativeAIEmbeddings
from langchain_ollama import ChatOllama, OllamaEmbeddings, OllamaLLM
from langchain_openai import AzureChatOpenAI, ChatOpenAI, OpenAI, OpenAIEmbeddings
from langchain_openai.decisions import OpenAIClassifier, OpenAIDecisions, Predicate

from acs_harness import Denied
from acs_harness_langchain import ACSMiddleware, LangChainDenied
from tests.adapters.langchain.helpers import (
    INPUT,
    REDACTED_ANSWER,
    SECRET,
    SECRET_ANSWER,
    Code,
    Local,
    StreamingLocal,
    agent_on,
    chat,
    extras,
    last_text,
)
from tests.support.otel import validate_content
from tests.support.provider import ToolCall

QUESTION = {"state": SECRET_ANSWER, "questions": {"safe": Noul(instructions="Is it safe?")}}


@pytest.fixture
def guard(guardian):
    return ACSMiddleware(guardian.guard(send_content=True)).guard


def _aws(url):
    return {
        "endpoint_url": url,
        "region_name": "us-east-1",
        "aws_access_key_id": "a",
        "aws_secret_access_key": "b",
    }


_STOCK = {
    "azure": lambda url: AzureChatOpenAI(
        azure_endpoint=url, azure_deployment="d", api_version="1", api_key="k"
    ),
    "completions": lambda url: OpenAI(base_url=f"{url}/v1", api_key="k"),
    "openai_embeddings": lambda url: OpenAIEmbeddings(
        base_url=f"{url}/v1", api_key="k", check_embedding_ctx_length=False
    ),
    "openai_classifier": lambda url: OpenAIClassifier(model="m", base_url=f"{url}/v1", api_key="k"),
    "anthropic": lambda url: ChatAnthropic(model="m", base_url=url, api_key="k"),
    "gemini": lambda url: ChatGoogleGenerativeAI(model="gemini-m", base_url=url, api_key="k", vertexai=False),
    "gemini_embeddings": lambda url: GoogleGenerativeAIEmbeddings(
        model="m", base_url=url, api_key="k", vertexai=False
    ),
    "ollama": lambda url: ChatOllama(model="m", base_url=url),
    "ollama_llm": lambda url: OllamaLLM(model="m", base_url=url),
    "ollama_embeddings": lambda url: OllamaEmbeddings(model="m", base_url=url),
    "converse": lambda url: ChatBedrockConverse(model="anthropic.claude-m", **_aws(url)),
    "bedrock": lambda url: ChatBedrock(model="anthropic.claude-m", **_aws(url)),
    "bedrock_embeddings": lambda url: BedrockEmbeddings(model_id="amazon.titan-embed-text-v1", **_aws(url)),
}


@pytest.mark.parametrize("name", _STOCK)
@pytest.mark.parametrize("wire", [True, False], ids=["wire", "seam"])
async def test_stock_models_are_left_to_the_wire_gate(guardian, provider, name, wire):
    guardian.on("modelCallRequest").deny()
    ACSMiddleware(guard := guardian.guard(wire=wire))
    model = _STOCK[name](provider.url)
    embeds = isinstance(model, Embeddings)
    given = QUESTION if isinstance(model, BaseDecisionModel) else "Hello"
    with pytest.raises(Denied), guard.scope():
        (model.embed_query if embeds else model.invoke)(given)
    with pytest.raises(Denied):
        async with guard.scope():
            await (model.aembed_query if embeds else model.ainvoke)(given)
    assert extras(guardian, "gate") == ["wire" if wire else "seam"] * 2 and not provider.requests
    assert {step.payload["server"]["port"] for step in guardian.received("modelCallRequest")} == {
        provider.port
    }


def test_calls_with_no_sending_method_meet_the_wire_gate(guardian, provider):
    guard = guardian.guard()
    guardian.on("modelCallRequest").deny()
    counter = ContextEditingMiddleware(token_count_method="model")
    with pytest.raises(LangChainDenied):
        agent_on(_STOCK["anthropic"](provider.url), guard, middleware=[counter]).invoke(INPUT)
    question = {"input": "Hello", "questions": {"safe": Predicate(instructions="Is it safe?")}}
    with pytest.raises(Denied), guard.scope():
        OpenAIDecisions(model="m", base_url=provider.base_url, api_key="k").invoke(question)
    assert extras(guardian, "purpose") == ["helper", None] and not provider.requests


def test_a_subclass_that_sends_by_itself_is_judged_at_both_gates(guardian, guard, provider):
    class Logging(ChatOpenAI):
        def _generate(self, *args, **kwargs):
            return super()._generate(*args, **kwargs)

    agent_on(Logging(model="m", base_url=provider.base_url, api_key="k"), guard).invoke(INPUT)
    seam, wire = guardian.received("modelCallRequest")
    assert wire.payload["x_harness"]["supersedes"] == seam.request_id
    assert len(provider.requests) == guardian.hooks.count("agentResponse") == 1


def test_a_configurable_model_is_judged_as_configured(guardian, guard, provider):
    model = init_chat_model(
        "openai:first", configurable_fields=["model"], base_url=provider.base_url, api_key="k"
    )
    agent_on(model, guard).invoke(INPUT, {"configurable": {"model": "openai:second"}})
    (step,) = guardian.received("modelCallRequest")
    assert step.payload["model"]["name"] == provider.requests[0].model == "second"
    assert extras(guardian, "purpose") == ["main"]


def test_a_model_that_is_only_a_runnable(guardian, guard):
    prompts = []
    model = RunnableLambda(lambda messages: prompts.append(messages) or AIMessage(SECRET_ANSWER))
    guardian.on("modelCallRequest").redact("new")
    guardian.on("modelCallResult").redact(SECRET)
    assert last_text(agent_on(model, guard, system_prompt="Be brief.").invoke(INPUT)) == REDACTED_ANSWER
    assert [message.text for message in prompts[0]] == ["Be brief.", "What is [REDACTED]?"]


def test_a_class_that_overrides_invoke(guardian, guard):
    class Shortcut(Local):
        def invoke(self, input, config=None, **kwargs):
            return self._next(input)

    guardian.on("modelCallRequest").deny()
    with pytest.raises(LangChainDenied):
        agent_on(model := Shortcut.saying("Never."), guard).invoke(INPUT)
    assert not model.calls


@pytest.mark.parametrize("kind", [Local, StreamingLocal])
async def test_a_chain_in_a_scope(guardian, guard, kind):
    guardian.on("modelCallRequest").cap(50).override(temperature=0).redact("Ada")
    guardian.on("modelCallResult").redact(SECRET)
    model = kind.saying(SECRET_ANSWER, max_tokens=300)
    chain = ChatPromptTemplate([("user", "I am {name}")]) | model | StrOutputParser()
    given = {"name": "Ada"}
    async with guard.scope():
        answers = [chain.invoke(given), await chain.ainvoke(given), "".join(chain.stream(given))]
        answers += ["".join([text async for text in chain.astream(given)]), *chain.batch([given] * 2)]
    assert answers == [REDACTED_ANSWER] * 6 and len(guardian.received("modelCallRequest")) == 6
    sent = {(call["messages"][0].text, call["max_tokens"], call["temperature"]) for call in model.calls}
    assert sent == {("I am [REDACTED]", 50, 0)} and model.max_tokens == 300


@pytest.mark.parametrize("change", [{"max_tokens": 5}, {"model": "other"}], ids=["cap", "model"])
def test_a_setting_that_the_model_lacks_is_a_deny(guardian, guard, change):
    guardian.on("modelCallRequest").override(**change)
    with pytest.raises(Denied) as refusal, guard.scope():
        GenericFakeChatModel(messages=iter(["Never."])).invoke("Hello")
    assert refusal.value.reason_codes == ["modify_unsupported"]


@pytest.mark.parametrize("responses", [False, True], ids=["chat", "responses"])
@pytest.mark.parametrize("bound", [{}, {"max_tokens": 20}, {"max_completion_tokens": 900}])
def test_a_cap_at_the_seam_holds_wherever_the_limit_was_set(guardian, provider, responses, bound):
    guardian.on("modelCallRequest").cap(50).override(model="other")
    ACSMiddleware(guard := guardian.guard(wire=False))
    with guard.scope():
        chat(provider, max_tokens=300, use_responses_api=responses).bind(**bound).invoke("Hello")
    assert provider.requests[0].max_tokens <= 50 and provider.requests[0].model == "other"


def test_messages_in_extra_body_are_refused_at_the_seam(guardian, provider):
    model = chat(provider, extra_body={"messages": [{"role": "user", "content": SECRET}]})
    with pytest.raises(LangChainDenied) as refusal:
        agent_on(model, guardian.guard(wire=False)).invoke(INPUT)
    assert "extra_body" in refusal.value.reasoning and not provider.requests


@pytest.mark.parametrize("wire", [True, False], ids=["wire", "seam"])
@pytest.mark.parametrize("method", ["json_schema", "function_calling"])
def test_with_structured_output_gives_the_redacted_object(guardian, provider, wire, method):
    guardian.on("modelCallResult").redact(SECRET)
    if method == "json_schema":
        provider.reply(json.dumps({"code": SECRET}))
    else:
        provider.reply(tool_calls=[ToolCall("Code", {"code": SECRET})])
    ACSMiddleware(guard := guardian.guard(wire=wire, send_content=True))
    with guard.scope():
        result = chat(provider).with_structured_output(Code, method=method, include_raw=True).invoke("Hello")
    assert result["parsed"] == Code(code="[REDACTED]") and SECRET not in repr(result)


def _full_of_copies():
    arguments = {"key": SECRET}
    return AIMessage(
        [
            {"type": "thinking", "thinking": f"I know {SECRET}"},
            {"type": "text", "text": SECRET_ANSWER, "citations": [{"cited_text": SECRET_ANSWER}]},
            {"type": "server_tool_result", "output": [SECRET_ANSWER]},
            {
                "type": "tool_use",
                "id": "c1",
                "name": "f",
                "input": arguments,
                "partial_json": json.dumps(arguments),
            },
        ],
        tool_calls=[{"name": "f", "args": arguments, "id": "c1"}],
        additional_kwargs={
            "tool_calls": [{"id": "c1", "function": {"name": "f", "arguments": json.dumps(arguments)}}],
            "reasoning_content": f"Also {SECRET}",
        },
        response_metadata={"logprobs": [SECRET[:4], SECRET[4:]], "raw": SECRET_ANSWER, "model_name": "m"},
    )


def test_a_redaction_reaches_every_copy_and_spares_the_history(guardian, guard):
    guardian.on("modelCallRequest").redact(SECRET)
    guardian.on("modelCallResult").redact(SECRET)
    picture = {"type": "image", "base64": "aGVsbG8=", "mime_type": "image/png"}
    link = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    history = [
        HumanMessage([SECRET_ANSWER, picture, link]),
        _full_of_copies(),
        ToolMessage([{"type": "text", "text": SECRET_ANSWER}], tool_call_id="c1"),
    ]
    before = repr(history)
    model = Local.saying(_full_of_copies())
    with guard.scope():
        answer = model.bind_tools([Code]).invoke(history)
    assert SECRET[:4] not in repr(model.calls) + repr(answer) and repr(history) == before
    assert answer.tool_calls[0]["args"] == answer.content[3]["input"] == {"key": "[REDACTED]"}
    assert answer.response_metadata == {"model_name": "m"}
    for step in (*guardian.received("modelCallRequest"), *guardian.received("modelCallResult")):
        validate_content(step.payload["content"])
        assert "aGVsbG8" not in json.dumps(step.payload)


def test_signed_reasoning_cannot_be_redacted(guardian, guard):
    guardian.on("modelCallResult").redact(SECRET)
    with pytest.raises(Denied) as refusal, guard.scope():
        Local.saying(AIMessage([{"type": "thinking", "thinking": SECRET, "signature": "s"}])).invoke("Hello")
    assert refusal.value.reason_codes == ["modify_unsupported"]


async def test_a_text_model_defined_after_the_adapter(guardian, guard):
    prompts = []

    class Completer(LLM):
        _llm_type: Any = "completer"

        def _call(self, prompt, stop=None, run_manager=None, **kwargs):
            prompts.append(prompt)
            return SECRET_ANSWER

        def _stream(self, prompt, stop=None, run_manager=None, **kwargs):
            yield from (GenerationChunk(text=letter) for letter in self._call(prompt))

    guardian.on("modelCallRequest").redact("Ada")
    guardian.on("modelCallResult").redact(SECRET)
    model = Completer()
    async with guard.scope():
        answers = [model.invoke("Ada"), await model.ainvoke("Ada"), "".join(model.stream("Ada"))]
        answers += ["".join([text async for text in model.astream("Ada")]), *model.batch(["Ada"] * 2)]
    assert answers == [REDACTED_ANSWER] * 6 and prompts == ["[REDACTED]"] * 6
    assert {step.payload["operation"] for step in guardian.received("modelCallRequest")} == {
        "text_completion"
    }


async def test_in_process_embeddings(guardian, guard):
    embedded = []

    class Counting:
        def embed_documents(self, texts):
            embedded.extend(texts)
            return [[float(len(text))] for text in texts]

    class FromAMixin(Counting, Embeddings):
        def embed_query(self, text):
            return self.embed_documents([text])[0]

    guardian.on("modelCallRequest").redact(SECRET)
    embeddings = FromAMixin()
    async with guard.scope():
        await InMemoryVectorStore(embeddings).aadd_texts([SECRET_ANSWER])
        assert embeddings.embed_query(text=SECRET) == [10.0]
    embeddings.embed_query(SECRET)
    assert embedded == [REDACTED_ANSWER, "[REDACTED]", SECRET]
    assert [step.payload["operation"] for step in guardian.received("modelCallRequest")] == ["embeddings"] * 2


async def test_an_in_process_classifier(guardian, guard):
    states = []

    class Classifier(BaseDecisionModel):
        @property
        def _provider(self):
            return "local"

        def _classify(self, state, questions):
            states.append(state)
            return ClassifierResponse(model="m", answers={"safe": {"type": "noul", "noul": 1}})

    guardian.on("modelCallRequest").redact(SECRET)
    async with guard.scope():
        assert (await Classifier(model="m").ainvoke(QUESTION)).nouls["safe"].noul == 1
    with pytest.raises(Denied), guard.scope():
        Classifier(model="m").invoke({**QUESTION, "state": {"nested": SECRET}})
    assert states == [REDACTED_ANSWER]


@pytest.mark.parametrize("mode", ["enforce", "watch"])
def test_a_live_session_is_refused_unless_only_watched(guardian, mode):
    ACSMiddleware(guard := guardian.guard(mode=mode))
    model = ChatBedrockNovaSonic.model_construct()
    # Nothing connects until the session is entered.
    with guard.scope():
        if mode == "watch":
            assert hasattr(model.create_session(), "__aenter__")
        else:
            with pytest.raises(Denied):
                model.create_session()
