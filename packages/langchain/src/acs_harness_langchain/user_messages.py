"""userMessage. It is asked before the graph starts, so that no checkpoint holds what was refused."""

from __future__ import annotations

from typing import Any

from langchain_core.messages import convert_to_messages

from acs_harness.adapter import Flow, Run, judge_user_parts, newest_from_user
from acs_harness_langchain.content import MessageView
from acs_harness_langchain.updates import messages_in, with_messages


def judged_input(run: Run, given: Any) -> Flow[Any]:
    """The input to run the graph with."""
    views = [MessageView(message) for message in convert_to_messages(messages_in(given) or [])]
    parts = [
        part for index in newest_from_user([view.role for view in views]) for part in views[index].parts()
    ]
    edited = yield from judge_user_parts(run, parts)
    return with_messages(given, [view.result() for view in views]) if edited else given
