"""Takes signed or encrypted reasoning out of a request's history in a way that its provider still accepts."""

from __future__ import annotations

from itertools import dropwhile, takewhile

from acs_harness.errors import CannotApply
from acs_harness.formats.content import strings_in
from acs_harness.formats.json_body import JsonObject, as_object
from acs_harness.formats.leftovers import text_slots
from acs_harness.formats.openai.items import is_hosted, kind_of, role_of
from acs_harness.formats.openai.parts import is_signed

_BLOCKS = ("reasoning_details", "thinking_blocks")
_REASONING = (*_BLOCKS, "reasoning_content", "reasoning", "reasoning_text")
_WHOLE_WITHOUT_AN_ID = ("message", "function_call", "custom_tool_call")


def can_drop_from_message(message: JsonObject) -> bool:
    """For a chat message from a gateway. Gemini's blocks sign its tool calls, and must come back."""
    if message.keys().isdisjoint(_BLOCKS):
        return False
    blocks = [
        as_object(block) for key in _BLOCKS if isinstance(message.get(key), list) for block in message[key]
    ]
    return any(map(is_signed, blocks)) and not any("gemini" in str(block.get("format")) for block in blocks)


def drop_from_message(message: JsonObject) -> None:
    texts = set(strings_in([message.pop(key, None) for key in _REASONING]))
    # Gateways repeat the reasoning in members of their own, where it was not shown a second time.
    for container, key in list(text_slots(message, ("role", "name", "content", "tool_calls"))):
        if container[key] in texts:
            container[key] = ""


def drop_item(items: list[JsonObject], reasoning: JsonObject) -> None:
    """For the Responses API."""
    rest = dropwhile(lambda item: item is not reasoning, items)
    if any(map(is_hosted, takewhile(lambda item: role_of(item) == "assistant", rest))):
        raise CannotApply(
            "a redaction matches encrypted reasoning, which the provider needs for a tool that it ran"
        )
    _drop(items, [reasoning])


def drop_all_items(items: list[JsonObject]) -> None:
    """Only the provider that made it can decrypt an item, or look up one that holds no text."""
    reasoning = [item for item in items if kind_of(item) == "reasoning"]
    _drop(items, [item for item in reasoning if is_signed(item) or not item.get("content")])


def _drop(items: list[JsonObject], unwanted: list[JsonObject]) -> None:
    dropped = set(map(id, unwanted))
    follows = False
    for item in items:
        follows = id(item) in dropped or (follows and role_of(item) == "assistant")
        # The provider rejects an item that it knows by its id, if the reasoning before it is missing.
        if follows and kind_of(item) in _WHOLE_WITHOUT_AN_ID:
            item.pop("id", None)
    items[:] = [item for item in items if id(item) not in dropped]
