"""Chat messages as OpenTelemetry parts, and the answer that is made of them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from acs_harness.formats.content import (
    Content,
    Editable,
    Part,
    item_of,
    reasoning_part,
    text_part,
    tool_call_part,
    tool_response_part,
)
from acs_harness.formats.copies import add_unless_shown, after_any_edit, editables_at
from acs_harness.formats.json_body import JsonObject, as_object, as_text, object_at, objects_at
from acs_harness.formats.leftovers import Slot, text_slots
from acs_harness.formats.openai.base import JsonAnswer, error_type_of
from acs_harness.formats.openai.parts import (
    content_parts,
    is_signed,
    locked,
    reasoning_parts,
    sound,
    tool_arguments,
    tool_output,
)

# The members of an answer or a chunk, and of a choice, that hold nothing the model wrote.
ANSWER_MEMBERS = frozenset(
    {"id", "object", "created", "model", "choices", "usage", "error", "system_fingerprint", "service_tier"}
    | {"obfuscation", "moderation", "metadata", "prompt_filter_results", "prompt_annotations", "provider"}
    | {"request_id", "x_groq", "prompt_logprobs", "p"}
)
CHOICE_MEMBERS = frozenset(
    {"index", "message", "finish_reason", "native_finish_reason", "stop_reason", "matched_stop", "error"}
    | {"logprobs", "prompt_logprobs", "token_ids", "content_filter_results", "content_filter_result"}
)
_PLAIN_MEMBERS = frozenset({"role", "name", "content", "tool_call_id", "channel"})
_MESSAGE_MEMBERS = _PLAIN_MEMBERS | {"tool_calls", "function_call"}
_REASONING_TEXTS = ("reasoning_content", "reasoning", "reasoning_text")
REASONING_BLOCKS = ("reasoning_details", "thinking_blocks")
_FINISH_REASONS = {
    **dict.fromkeys(("tool_calls", "function_call", "tool_use"), "tool_call"),
    **dict.fromkeys(("max_tokens", "model_length"), "length"),
    **dict.fromkeys(("eos", "eos_token", "end_turn", "stop_sequence"), "stop"),
    **dict.fromkeys(("safety", "refusal", "sensitive"), "content_filter"),
    "insufficient_system_resource": "error",
}


def message_parts(message: JsonObject) -> list[Any]:
    if message.get("role") in ("tool", "function"):
        call_id, name = as_text(message.get("tool_call_id")), as_text(message.get("name"))
        parts = [tool_response_part(call_id, tool_output(message, "content"), name)]
    else:
        parts = content_parts(message)
    # Nearly every message of a long conversation has nothing more.
    if _PLAIN_MEMBERS.issuperset(message):
        return parts
    unknown: list[Slot] = []
    if not _MESSAGE_MEMBERS.issuperset(message):
        shown = set(_MESSAGE_MEMBERS)
        parts = _reasoning(message, shown) + parts + _audio(message, shown)
        unknown = list(text_slots(message, shown))
    for call in objects_at(message, "tool_calls"):
        kind = "custom" if call.get("custom") else "function"
        parts.append(_tool_call(as_text(call.get("id")), object_at(call, kind), unknown))
        unknown += text_slots(call, (kind, "index"))
    # Some servers put an empty one into every message.
    if any((function := object_at(message, "function_call")).values()):
        parts.append(_tool_call(None, function, unknown))
    add_unless_shown(parts, editables_at(unknown))
    return parts


def author_of(message: JsonObject) -> Editable:
    """A message's `name`. OpenAI refuses one with spaces or angle brackets, as a replacement may have."""
    return Editable(message["name"], lambda new: message.update(name=re.sub(r"[^\w.@-]", "_", new) or "_"))


def _tool_call(call_id: str | None, details: JsonObject, unknown: list[Slot]) -> Part:
    key = "input" if "input" in details and "arguments" not in details else "arguments"
    arguments = item_of(details, key) if key in details else None
    if arguments and key == "arguments":
        arguments = tool_arguments(arguments)
    unknown += text_slots(details, ("name", key))
    return tool_call_part(call_id, as_text(details.get("name")) or "", arguments)


def _reasoning(message: JsonObject, shown: set[str]) -> list[Any]:
    """Gateways give the same reasoning as plain text and in blocks, which may be signed."""
    texts = [key for key in _REASONING_TEXTS if as_text(message.get(key))]
    lists = [key for key in REASONING_BLOCKS if isinstance(message.get(key), list)]
    blocks = [block for key in lists for block in objects_at(message, key)]
    shown.update(texts, lists)
    parts = reasoning_parts(blocks, signed=False)
    add_unless_shown(parts, [item_of(message, key) for key in texts], reasoning_part)
    return locked(parts) if any(map(is_signed, blocks)) else parts


def _audio(message: JsonObject, shown: set[str]) -> list[Any]:
    audio = as_object(message.get("audio"))
    if not as_text(audio.get("data")):
        return []
    shown.add("audio")
    # The sound says what the transcript says, so a redaction of the text alone would leave a copy.
    transcript = [text_part(container[key]) for container, key in text_slots(audio, ("data", "format"))]
    return [*transcript, sound(audio["data"])]


def drop_derived(choice: JsonObject) -> None:
    """Remove what spells out a choice's text again, or points into it."""
    for key in ("logprobs", "token_ids"):
        if choice.get(key):
            choice[key] = None
    for key in ("message", "delta"):
        if as_object(choice.get(key)).get("annotations"):
            choice[key]["annotations"] = []


class ChatAnswer(JsonAnswer):
    """A chat completion, or a legacy one: its `text` is a member of the choice, shown like any other."""

    def __init__(self, body: JsonObject, other_text: Sequence[Slot] = ()) -> None:
        super().__init__(body)
        self._other_text = other_text
        self.choices = objects_at(body, "choices")
        self.finish_reasons = [reason for reason in map(_finish_reason, self.choices) if reason]
        for choice in self.choices:
            self.error_type = self.error_type or error_type_of(choice.get("error"))

    def content(self) -> Content:
        messages: list[Part] = []
        unfinished = "error" if self.error_type else "unknown"
        for choice in self.choices:
            parts = message_parts(object_at(choice, "message"))
            add_unless_shown(parts, editables_at(text_slots(choice, CHOICE_MEMBERS)))
            reason = _finish_reason(choice) or unfinished
            messages.append({"role": "assistant", "parts": parts, "finish_reason": reason})
        if other_text := editables_at([*text_slots(self.body, ANSWER_MEMBERS), *self._other_text]):
            messages = messages or [{"role": "assistant", "parts": [], "finish_reason": unfinished}]
            add_unless_shown(messages[0]["parts"], other_text)
        for message, choice in zip(messages, self.choices, strict=False):
            after_any_edit(message["parts"], partial(self.choice_edited, choice))
        return Content(output_messages=messages)

    def choice_edited(self, choice: JsonObject, _new: object) -> None:
        drop_derived(choice)


def _finish_reason(choice: JsonObject) -> str | None:
    reason = as_text(choice.get("finish_reason"))
    return _FINISH_REASONS.get(reason.lower(), reason.lower()) if reason else None
