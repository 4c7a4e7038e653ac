"""Approvals beside ADK's own confirmations."""

import pytest
from google.adk.apps import ResumabilityConfig
from google.adk.tools import FunctionTool
from google.genai import types

from tests.adapters.google_adk.helpers import Chat, Local, agent, calls, texts


def confirm(chat):
    *_, asked = (call for event in chat.events for call in event.get_function_calls())
    answer = {"id": asked.id, "name": "adk_request_confirmation", "response": {"confirmed": True}}
    return chat.say(types.UserContent(types.Part(function_response=answer)))


@pytest.mark.parametrize("resumable", [False, True])
async def test_a_confirmation_alone_releases_nothing(refunds, resumable):
    model = Local(script=[calls("refund", amount=500)])
    root = agent(model, tools=[FunctionTool(refunds.tool, require_confirmation=True)])
    chat = Chat(refunds.guard, root, resumability_config=ResumabilityConfig(is_resumable=resumable))
    await chat.say()
    for _ in range(2):
        await confirm(chat)
    assert len(model.requests) == 1
    refunds.approve()
    await confirm(chat)
    assert (texts(chat.events), refunds.sent, len(model.requests)) == ("Done.", [500], 2)
