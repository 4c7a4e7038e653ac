"""Model work that no `BaseLlm` does."""

import importlib
import json
import sys
from unittest import mock

import openai
import pytest
from google.adk.agents import ManagedAgent
from google.adk.events import Event
from google.adk.integrations.openai._openai_decisions_classifier import OpenAIDecisionsClassifier
from google.adk.labs import classifiers
from google.adk.memory.vertex_ai_memory_bank_service import VertexAiMemoryBankService
from google.adk.memory.vertex_ai_rag_memory_service import VertexAiRagMemoryService
from google.adk.sessions import Session
from google.genai import types

from acs_harness import Denied
from tests.adapters.google_adk.helpers import SECRET, Chat, Local, about, agent, gemini


async def in_a_run(guard, work):
    async def callback(**_):
        await work()

    await Chat(guard, agent(Local(), before_agent_callback=callback)).say()


DECIDERS = [classifiers.GeminiDecisionsClassifier, OpenAIDecisionsClassifier]
QUESTIONS = {"urgent": classifiers.Binary(instructions="Is it urgent?")}


@pytest.mark.parametrize("wire", [False, True])
@pytest.mark.parametrize("kind", DECIDERS)
async def test_a_classifier_with_its_own_client(guardian, provider, kind, wire):
    guardian.on("modelCallRequest", when=about("decider")).deny()
    classifier = kind(model="decider", base_url=provider.url, api_key="key")
    with pytest.raises(Denied):
        await in_a_run(
            guardian.guard(send_content=True, wire=wire),
            lambda: classifier.classify(input=SECRET, questions=QUESTIONS),
        )
    [request] = guardian.received("modelCallRequest")
    assert (
        SECRET in json.dumps(request.payload["content"])
        and request.payload["server"]["port"] == provider.port
    )
    assert not provider.requests


async def test_an_allowed_classifier_answers(guardian):
    class Own(classifiers.BaseClassifier):
        async def classify(self, *, input, questions):
            return classifiers.ClassifierResponse(answers={}, model_version="own-1")

    answers = []

    async def work():
        answers.append(await Own(model="own").classify(input="Help", questions=QUESTIONS))

    guardian.on("modelCallRequest").cap(50)
    await in_a_run(guardian.guard(send_content=True), work)
    assert (
        answers[0].model_version
        == guardian.received("modelCallResult")[0].payload["model"]["name"]
        == "own-1"
    )


async def test_a_classifier_that_asks_a_model_counts_once(guardian):
    guardian.on("modelCallRequest").deny()
    classifier = classifiers.LlmClassifier(model=Local(model="judge"))
    with pytest.raises(Denied):
        await in_a_run(guardian.guard(), lambda: classifier.classify(input="Help", questions=QUESTIONS))
    assert [step.payload["operation"] for step in guardian.received("modelCallRequest")] == [
        "generate_content"
    ]


SESSION = Session(id="one", app_name="app", user_id="ada", events=[Event(content=types.UserContent(SECRET))])
MEMORY_CALLS = {
    "add": lambda memory: memory.add_session_to_memory(SESSION),
    "search": lambda memory: memory.search_memory(app_name="app", user_id="ada", query=SECRET),
}


@pytest.mark.parametrize("call", MEMORY_CALLS)
@pytest.mark.parametrize("kind", [VertexAiMemoryBankService, VertexAiRagMemoryService])
async def test_vertex_memory_is_judged(guardian, kind, call):
    guardian.on("modelCallRequest").deny()
    # With no client and no settings: a denied call must need neither.
    memory = kind.__new__(kind)
    with pytest.raises(Denied):
        await in_a_run(guardian.guard(send_content=True), lambda: MEMORY_CALLS[call](memory))
    [request] = guardian.received("modelCallRequest")
    assert request.payload["model"] == {"provider": "gcp.vertex_ai"} and SECRET in json.dumps(request.payload)


@pytest.mark.parametrize("wire", [False, True])
async def test_a_managed_agent_is_refused(guardian, provider, wire):
    root = ManagedAgent(name="hosted", agent_id="researcher", api_client=gemini(provider).client)
    with pytest.raises(Denied) as caught:
        await Chat(guardian.guard(wire=wire), root).say()
    assert "ManagedAgent" in caught.value.reasoning and not provider.requests


async def test_an_antigravity_agent_is_refused(guardian, monkeypatch):
    """Its SDK is a stand-in here, since the refusal comes before any use of it."""
    sdk = mock.MagicMock(AgentConfig=dict)
    for name in ("PostToolCallHook", "OnToolErrorHook", "PreToolCallDecideHook"):
        setattr(sdk.hooks, name, type(name, (), {}))
    for name in ("", ".types", ".hooks", ".connections", ".connections.local.local_connection_config"):
        monkeypatch.setitem(sys.modules, f"google.antigravity{name}", sdk)
    guard = guardian.guard()
    Chat(guard, agent(Local()))
    kind = importlib.import_module("google.adk.labs.antigravity._antigravity_agent").AntigravityAgent
    with pytest.raises(Denied) as caught:
        await in_a_run(guard, lambda: anext(kind._run_async_impl(None, None)))
    assert "another process" in caught.value.reasoning


async def test_allowed_memory_generation_goes_ahead(guardian):
    memory = VertexAiMemoryBankService.__new__(VertexAiMemoryBankService)
    memory._add_events_to_memory_from_events = upload = mock.AsyncMock()
    await in_a_run(guardian.guard(send_content=True), lambda: memory.add_session_to_memory(SESSION))
    assert upload.await_args.kwargs["events_to_process"] == SESSION.events
    assert guardian.received("modelCallResult")[0].payload["exit_status"] == "success"


@pytest.mark.parametrize("kind", DECIDERS)
async def test_a_decisions_call_is_redacted_on_the_wire(guardian, provider, kind):
    guardian.on("modelCallRequest").redact(SECRET)
    provider.reply(status=400)
    classifier = kind(model="decider", base_url=provider.base_url, api_key="key")
    with pytest.raises((openai.OpenAIError, RuntimeError), match="Scripted error"):
        await in_a_run(
            guardian.guard(send_content=True), lambda: classifier.classify(input=SECRET, questions=QUESTIONS)
        )
    [sent] = provider.requests
    assert "[REDACTED]" in sent.text and SECRET not in sent.text
