"""The messages in what a graph is given or a node writes, in each form that LangGraph accepts."""

from __future__ import annotations

from collections.abc import Mapping, Sized
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.types import Command, Overwrite
from pydantic import BaseModel

# How JSON spells an `Overwrite`.
_OVERWRITE = "__overwrite__"


def messages_in(update: Any) -> list[Any] | None:
    """What a graph's input, a node's output or a command writes to `messages`."""
    if isinstance(update, Command):
        update = update.update
    if _is_message_list(update):
        return list(update)
    if isinstance(update, list | tuple) and all(
        isinstance(pair, Sized) and len(pair) == 2 for pair in update
    ):
        update = dict(update)
    found: Any = update.get("messages") if isinstance(update, Mapping) else getattr(update, "messages", None)
    if _overwrites(found):
        found = found.value if isinstance(found, Overwrite) else found.get(_OVERWRITE, found.get("value"))
    if found is None:
        return None
    return list(found) if isinstance(found, list) else [found]


def with_messages(update: Any, messages: list[Any]) -> Any:
    """A copy of what `messages_in` read."""
    if isinstance(update, Command):
        return replace(update, update=with_messages(update.update, messages))
    if _is_message_list(update):
        return messages
    if isinstance(update, BaseModel):
        return update.model_copy(update={"messages": messages})
    if not isinstance(update, Mapping | list | tuple):
        return replace(update, messages=messages)
    values = dict(update)
    return {**values, "messages": Overwrite(messages) if _overwrites(values.get("messages")) else messages}


def _is_message_list(update: Any) -> bool:
    """A raw graph's state can be the list itself."""
    return isinstance(update, list) and any(isinstance(item, BaseMessage) for item in update)


def _overwrites(value: Any) -> bool:
    if isinstance(value, dict):
        return _OVERWRITE in value or value.get("type") == _OVERWRITE
    return isinstance(value, Overwrite)
