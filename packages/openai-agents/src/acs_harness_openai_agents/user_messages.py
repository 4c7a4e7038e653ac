"""userMessage, asked before the SDK stores the input or starts a guardrail on it."""

from __future__ import annotations

from typing import Any

from agents import ItemHelpers, RunState

from acs_harness.adapter import Flow, Run, judge_user_parts, member_at, newest_from_user, plain_copy
from acs_harness.adapter.codecs import ResponsesRequest


def judged_input(run: Run, input: Any, *, all_new: bool) -> Flow[Any]:
    """The input itself, or a redacted copy. `all_new` says that the history is kept elsewhere."""
    if isinstance(input, RunState):
        added = input.pending_input
        judged = yield from judged_input(run, added, all_new=True)
        if judged is not added:
            input.clear_pending_input()
            input.add_input(judged)
        return input
    items = plain_copy(ItemHelpers.input_to_new_input_list(input))
    roles = [member_at(item, "role") for item in items]
    places = [i for i, role in enumerate(roles) if role == "user"] if all_new else newest_from_user(roles)
    messages = ResponsesRequest({"input": [items[place] for place in places]}).content().tree
    parts = [part for message in messages.get("input_messages", ()) for part in message["parts"]]
    edited = yield from judge_user_parts(run, parts)
    if isinstance(input, str):
        return items[0]["content"] if edited else input
    # Making the list has used up any content that came as an iterator.
    used_up = any(not isinstance(member_at(item, "content"), str | list | tuple | None) for item in input)
    return items if edited or used_up else input
