"""userMessage. It is asked before the graph starts, so that no checkpoint holds what was refused."""

from __future__ import annotations

from typing import Any

from langchain_core.messages import convert_to_messages

from acs_harness.adapter import Flow, Run, judge_user_parts, newest_from_user
from acs_harness_langchain.content import MessageView
from acs_harness_langchain.updates import messages_in, with_messages


def judged_input(run: Run, given: Any) -> Flow[Any]:
    """The input to run the graph with."""
    messages = messages_in(given) or []
    # A caller may pass its whole history, and making a message of each entry is slow.
    start, views = len(messages), list[MessageView]()
    places: list[int] = []
    while start and not _follow_an_answer(views, places):
        start = max(0, start - max(2, len(views)))
        views = [MessageView(message) for message in convert_to_messages(messages[start:])]
        places = newest_from_user([view.role for view in views])
    if not (yield from judge_user_parts(run, [part for place in places for part in views[place].parts()])):
        return given
    return with_messages(given, [*convert_to_messages(messages[:start]), *(view.result() for view in views)])


def _follow_an_answer(views: list[MessageView], places: list[int]) -> bool:
    """Whether an answer stands before the user's newest messages, so that no earlier one is among them."""
    return bool(places) and any(view.role in ("assistant", "tool") for view in views[: places[0]])
