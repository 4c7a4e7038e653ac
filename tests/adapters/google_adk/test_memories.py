"""A memory search fires knowledgeRetrieval by itself."""

import pytest
from google.adk.events import Event
from google.adk.memory import InMemoryMemoryService
from google.adk.sessions import Session
from google.adk.tools import load_memory, preload_memory
from google.genai import types

from acs_harness import Denied, Guard
from tests.adapters.google_adk.helpers import SECRET, Chat, Local, agent, calls

WHOSE = {"app_name": "app", "user_id": "ada"}


def shown_to(model):
    return str([content.model_dump() for request in model.requests for content in request.contents])


async def chat_with_memory(guard, model, tool):
    chat = Chat(guard, agent(model, tools=[tool]))
    chat.runner.memory_service = InMemoryMemoryService()
    event = Event(author="user", content=types.UserContent(f"My code is {SECRET}"))
    await chat.runner.memory_service.add_session_to_memory(Session(id="past", events=[event], **WHOSE))
    return chat


@pytest.mark.parametrize("tool", [load_memory, preload_memory], ids=["load", "preload"])
async def test_a_redaction_reaches_the_model_and_not_the_memory(guardian, tool):
    guardian.on("knowledgeRetrieval").redact(SECRET)
    model = Local(script=[calls("load_memory", query="code")] if tool is load_memory else [])
    chat = await chat_with_memory(guardian.guard(), model, tool)
    await chat.say("code")
    assert "My code is [REDACTED]" in shown_to(model) and SECRET not in shown_to(model)
    (step,) = guardian.received("knowledgeRetrieval")
    assert (step.payload["source"], step.payload["query"]) == ({"name": "memory"}, {"value": "code"})
    assert SECRET in repr(await chat.runner.memory_service.search_memory(query="code", **WHOSE))


async def test_a_denied_preload_leaves_the_memories_out(guardian):
    guardian.on("knowledgeRetrieval").deny()
    chat = await chat_with_memory(guardian.guard(), model := Local(), preload_memory)
    assert await chat.say("code") == "Done." and SECRET not in shown_to(model)


async def test_a_label_from_memory_reaches_the_model_call(tmp_path):
    (policy := tmp_path / "policy.yaml").write_text("""
        version: 2
        rules:
          - {id: past, hook: knowledgeRetrieval, when: 'source.name == "memory"', label: customer}
          - {id: stop, when: '"customer" in session.labels', deny: It stays in.}
    """)
    chat = await chat_with_memory(Guard(policy_file=policy), model := Local(), preload_memory)
    with pytest.raises(Denied):
        await chat.say("code")
    assert not model.requests
