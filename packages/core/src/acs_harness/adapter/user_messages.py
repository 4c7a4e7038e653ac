"""Finds the user's new message in an agent's input, and puts it to the Guardian."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from acs_harness.calls.messages import MessageItem, judge_user_message
from acs_harness.formats.content import Media, plain
from acs_harness.runs.run import Run
from acs_harness.runtime.flow import Flow


def newest_from_user(roles: Sequence[object]) -> list[int]:
    """The places of the last messages that the user wrote. A caller may pass its whole history."""
    places: list[int] = []
    for index in reversed(range(len(roles))):
        if roles[index] == "user":
            places.insert(0, index)
        elif places and roles[index] not in ("system", "developer"):
            break
    return places


def judge_user_parts(run: Run, parts: Iterable[Any]) -> Flow[bool]:
    """Fires userMessage for the text and media among a message's parts. True if a redaction edited them."""
    items = [item for part in parts if (item := _item_of(part)) is not None]
    return (yield from judge_user_message(run, items)) is not None


def _item_of(part: Any) -> MessageItem | None:
    if isinstance(part, Media):
        return part
    if part["type"] == "text":
        return {"type": "text", "value": part["content"]} if plain(part["content"]) else None
    if part["type"] not in ("uri", "file"):
        return None
    kind = part["modality"] if part["modality"] in ("image", "audio") else "file"
    return {"type": kind, "value": part.get("uri") or part.get("file_id")}
