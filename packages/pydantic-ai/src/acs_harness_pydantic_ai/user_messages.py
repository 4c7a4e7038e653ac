"""userMessage: the prompt, or the end of the history where a UI adapter puts the new message."""

from __future__ import annotations

from dataclasses import replace
from itertools import takewhile
from typing import Any

from pydantic_ai import (
    BinaryContent,
    CachePoint,
    FileUrl,
    ModelMessage,
    ModelRequest,
    TextContent,
    UserPromptPart,
)

from acs_harness.adapter import Media, MessageItem, Run, judge_user_message, run_async, to_json


async def judge_new_message(
    run: Run, prompt: Any, history: list[ModelMessage], unsaved: list[ModelMessage]
) -> Any:
    """Returns the prompt to use. A redacted message replaces the original in the two lists."""
    if prompt is not None:
        return (await _judge(run, [prompt]))[0]
    requests: list[Any] = list(
        takewhile(lambda message: isinstance(message, ModelRequest), reversed(history))
    )[::-1]
    parts = [part for request in requests for part in request.parts if isinstance(part, UserPromptPart)]
    contents = await _judge(run, [part.content for part in parts])
    changed = {
        id(part): replace(part, content=content)
        for part, content in zip(parts, contents, strict=True)
        if content is not part.content
    }
    for request in requests:
        if any(id(part) in changed for part in request.parts):
            new_parts = [changed.get(id(part), part) for part in request.parts]
            redacted = replace(request, parts=new_parts)
            for messages in (history, unsaved):
                messages[:] = [redacted if message is request else message for message in messages]
    return None


async def _judge(run: Run, contents: list[Any]) -> list[Any]:
    """Each content is a text or a sequence of items, and comes back as the same object if unchanged."""
    groups: list[list[Any]] = [
        [content] if isinstance(content, str) else list(content) for content in contents
    ]
    places = [
        (group, index)
        for group in groups
        for index, item in enumerate(group)
        if not isinstance(item, CachePoint)
    ]
    shown = [_shown(group[index]) for group, index in places]
    allowed = await run_async(judge_user_message(run, shown))
    if allowed is None:
        return contents
    for (group, index), old, new in zip(places, shown, allowed, strict=True):
        # As plain text, since `StructuredContent` also keeps the value that its text was made from.
        if new != old:
            group[index] = new
    return [group[0] if isinstance(old, str) else group for old, group in zip(contents, groups, strict=True)]


def _shown(item: Any) -> MessageItem:
    if isinstance(item, str | TextContent):
        return item if isinstance(item, str) else item.content
    if isinstance(item, BinaryContent):
        return Media(item.data, item.media_type)
    if isinstance(item, FileUrl):
        kind = item.kind.removesuffix("-url")  # type: ignore[attr-defined]
        return {"type": kind if kind in ("image", "audio") else "file", "value": item.url}
    return {"type": "file", "value": to_json(getattr(item, "file_id", item))}
