"""The two ends of a turn: the user's message and the final response."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sized
from dataclasses import replace
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, ChatMessage, HumanMessage, convert_to_messages
from langgraph.types import Command, Overwrite
from pydantic import BaseModel

from acs_harness.adapter import (
    CannotApply,
    Flow,
    MessageItem,
    Run,
    judge_final_response,
    judge_user_message,
    to_json,
)
from acs_harness_langchain.content import MessageView, is_text, media_of

Message = TypeVar("Message", bound=BaseMessage)
# How JSON spells an `Overwrite`.
_OVERWRITE = "__overwrite__"


def judge_input(run: Run, given: Any) -> Flow[Any]:
    """The input to run the graph with. It is judged first, so that no checkpoint holds what was refused."""
    written = messages_in(given)
    if written is None:
        return given
    messages = convert_to_messages(written)
    # Callers who keep the history themselves send all of it. The last that the user said is what is new.
    places: list[int] = []
    for index in reversed(range(len(messages))):
        if _is_from_user(messages[index]):
            places.insert(0, index)
        elif places:
            break
    views = [MessageView(messages[index]) for index in places]
    slots = [slot for view in views for slot in _slots(view, with_media=True)]
    changed = yield from judge_user_message(run, [item for item, _ in slots])
    if changed is None:
        return given
    _write(slots, changed)
    for index, view in zip(places, views, strict=True):
        messages[index] = view.result()
    return with_messages(given, messages)


def judge_response(run: Run, message: Message, *, frozen: bool = False) -> Flow[Message]:
    """The message itself, or a redacted copy. `frozen` says that a copy of its text is out of our reach."""
    view = MessageView(message)
    slots = _slots(view, with_media=False)
    changed = yield from judge_final_response(run, [item for item, _ in slots])
    if changed is None:
        return message
    try:
        if frozen:
            raise CannotApply("the structured response was already made from it")
        _write(slots, changed)
        redacted: Message = view.result()
    except CannotApply as error:
        run.refuse_response(str(error))
    return redacted


def judge_structured_response(run: Run, value: Any) -> Flow[None]:
    """For one that no model call of this Run made. It is shown as JSON, and a redaction of it is a deny."""
    yield from judge_response(run, AIMessage(json.dumps(to_json(value), ensure_ascii=False)), frozen=True)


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


def _is_from_user(message: BaseMessage) -> bool:
    return isinstance(message, HumanMessage) or (
        isinstance(message, ChatMessage) and message.role in ("user", "human")
    )


def _slots(view: MessageView, *, with_media: bool) -> list[tuple[MessageItem, Any]]:
    """Each item of a message, and the function that writes its redaction."""
    slots: list[tuple[MessageItem, Any]] = []
    for index, block in enumerate(view.blocks):
        if is_text(block):
            text = view.text_at(index)
            slots.append((text.value, text.write))
        elif with_media and (media := media_of(block)) is not None:
            slots.append(({"type": "file", "value": media} if isinstance(media, str) else media, None))
    return slots


def _write(slots: list[tuple[MessageItem, Any]], changed: list[MessageItem]) -> None:
    for (item, write), new in zip(slots, changed, strict=True):
        if write is not None and new != item:
            write(new)
