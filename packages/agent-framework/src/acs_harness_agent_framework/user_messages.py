"""userMessage."""

from __future__ import annotations

import copy

from agent_framework import Content, Message

from acs_harness.adapter import MessageItem, Run, judge_user_message, run_async
from acs_harness_agent_framework.content import drop_copies, media_of, removed_words, with_text


async def judged_input(run: Run, messages: list[Message]) -> list[Message]:
    """The messages to run with. A redacted one is a copy."""
    shown = [
        (index, position, item)
        for index in _newest_user_messages(messages)
        for position, content in enumerate(messages[index].contents)
        if (item := _item_of(content))
    ]
    allowed = await run_async(judge_user_message(run, [item for _, _, item in shown]))
    if allowed is None:
        return messages
    messages = list(messages)
    for (index, position, item), new in zip(shown, allowed, strict=True):
        if isinstance(new, str) and new != item:
            message = messages[index] = copy.copy(messages[index])
            message.contents = list(message.contents)
            message.contents[position] = with_text(message.contents[position], new)
            drop_copies(message, removed_words(item, new))
    return messages


def _newest_user_messages(messages: list[Message]) -> list[int]:
    """A caller that keeps its own history passes all of it. The new part is the user's last say."""
    indexes: list[int] = []
    for index in reversed(range(len(messages))):
        if messages[index].role == "user":
            indexes.insert(0, index)
        elif indexes and messages[index].role in ("assistant", "tool"):
            break
    return indexes


def _item_of(content: Content) -> MessageItem | None:
    if content.type == "text":
        return content.text
    if media := media_of(content):
        return media
    if reference := content.uri or content.file_id:
        kind = (content.media_type or "").partition("/")[0]
        return {"type": kind if kind in ("image", "audio") else "file", "value": reference}
    return None
