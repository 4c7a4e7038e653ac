"""userMessage, asked before the SDK stores the input or starts a guardrail on it."""

from __future__ import annotations

from typing import Any

from agents import ItemHelpers, RunState

from acs_harness.adapter import Flow, Media, MessageItem, Run, judge_user_message
from acs_harness_openai_agents.content import plain_copy, source_of

_WRITTEN_BY_THE_CALLER = ("user", "system", "developer")


def judged_input(run: Run, input: Any, *, all_new: bool) -> Flow[Any]:
    """The input itself, or a redacted copy. `all_new` says that the history is kept elsewhere."""
    if isinstance(input, RunState):
        added = input.pending_input
        judged = yield from judged_input(run, added, all_new=True)
        if judged is not added:
            input.clear_pending_input()
            input.add_input(judged)
        return input
    if isinstance(input, str):
        changed = yield from judge_user_message(run, [input])
        return changed[0] if changed else input

    items = ItemHelpers.input_to_new_input_list(input)
    # That has used up any content that came as an iterator.
    used_up = any(not isinstance(_content_of(item), str | list | tuple | None) for item in input)
    items = plain_copy(items)
    slots = [slot for message in _new_messages(items, all_new) for slot in _slots_of(message)]
    changed = yield from judge_user_message(run, [_item_of(owner[key]) for owner, key in slots])
    for (owner, key), item in zip(slots, changed or (), strict=False):
        if isinstance(item, str):
            owner[key] = item
    return items if changed or used_up else input


def _content_of(item: Any) -> Any:
    return item.get("content") if isinstance(item, dict) else None


def _new_messages(items: list[Any], all_new: bool) -> list[dict[str, Any]]:
    """Where the caller passes the whole history, the new messages are the last that the user wrote."""
    messages: list[dict[str, Any]] = []
    for item in reversed(items):
        role = item.get("role") if isinstance(item, dict) else None
        if role == "user":
            messages.append(item)
        elif messages and not all_new and role not in _WRITTEN_BY_THE_CALLER:
            break
    return messages[::-1]


def _slots_of(message: dict[str, Any]) -> list[tuple[Any, Any]]:
    content = message.get("content")
    if not isinstance(content, list):
        return [(message, "content")] if content else []
    return [
        (part, "text") if isinstance(part, dict) and isinstance(part.get("text"), str) else (content, index)
        for index, part in enumerate(content)
    ]


def _item_of(value: Any) -> MessageItem:
    if not isinstance(value, dict):
        return str(value)
    source = source_of(value)
    if isinstance(source, Media):
        return source
    return {"type": "image" if "image" in str(value.get("type")) else "file", "value": source}
