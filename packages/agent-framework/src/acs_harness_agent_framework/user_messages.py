"""userMessage."""

from __future__ import annotations

from agent_framework import Message

from acs_harness.adapter import Flow, Run, judge_user_parts, newest_from_user
from acs_harness_agent_framework.content import Draft


def judged_input(run: Run, messages: list[Message]) -> Flow[list[Message]]:
    """The messages to run with. A redacted one is a copy."""
    places = newest_from_user([message.role for message in messages])
    draft = Draft(messages[index] for index in places)
    if not (
        yield from judge_user_parts(run, [part for each in draft.messages for part in draft.parts(each)])
    ):
        return messages
    redacted = dict(zip(places, draft.messages, strict=True))
    return [redacted.get(index, message) for index, message in enumerate(messages)]
