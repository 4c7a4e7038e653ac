"""A whole response in OpenAI's Responses format."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

from acs_harness.formats.content import Content
from acs_harness.formats.copies import add_unless_shown, after_any_edit, editables_at
from acs_harness.formats.json_body import JsonObject, as_object, as_text, objects_at
from acs_harness.formats.leftovers import Slot, text_slots
from acs_harness.formats.openai.base import SETTINGS, JsonAnswer
from acs_harness.formats.openai.items import drop_derived, is_for_the_agent, item_parts

RESPONSES_SETTINGS = SETTINGS | (
    {"previous_response_id", "conversation", "include", "truncation", "context_management", "personality"}
    | {"access_programs", "background_options", "image", "storage_routing"}
)
# A response repeats its request, which has been judged.
_RESPONSE_MEMBERS = RESPONSES_SETTINGS | (
    {"instructions", "prompt", "tools", "text", "metadata", "object", "output", "usage", "tool_usage"}
    | {"error", "incomplete_details", "input_transformations", "prompt_cache_diagnostics", "billing"}
    | {"content_filters", "system_fingerprint", "provider"}
)


class ResponsesAnswer(JsonAnswer):
    def __init__(self, body: JsonObject) -> None:
        super().__init__(body)
        self.items = objects_at(body, "output")
        status = body.get("status")
        if status == "failed":
            self.error_type = self.error_type or "provider_error"
        if self.error_type or status == "cancelled":
            self.finish_reasons = ["error"]
        elif status == "incomplete":
            filtered = as_object(body.get("incomplete_details")).get("reason") == "content_filter"
            self.finish_reasons = ["content_filter" if filtered else "length"]
        elif status in ("completed", None):
            self.finish_reasons = ["tool_call" if any(map(is_for_the_agent, self.items)) else "stop"]

    def content(self) -> Content:
        parts: list[Any] = []
        for item in self.items:
            described = item_parts(item, in_answer=True)
            after_any_edit(described, partial(self.item_edited, item))
            parts += described
        self.add_other_text(parts)
        reason = self.finish_reasons[0] if self.finish_reasons else "unknown"
        message = {"role": "assistant", "parts": parts, "finish_reason": reason}
        return Content(output_messages=[message] if parts else [])

    def add_other_text(self, parts: list[Any]) -> None:
        add_unless_shown(parts, editables_at(other_text_of(self.body)))
        if repeats_its_text(self.body):
            after_any_edit(parts, lambda _: self.body.update(output_text=output_text(self.body)))

    def item_edited(self, item: JsonObject, _new: object) -> None:
        drop_derived(item)


def other_text_of(response: JsonObject) -> Iterator[Slot]:
    known = _RESPONSE_MEMBERS | {"output_text"} if repeats_its_text(response) else _RESPONSE_MEMBERS
    return text_slots(response, known)


def repeats_its_text(response: JsonObject) -> bool:
    """Some servers send `output_text`, which the SDK otherwise computes."""
    return bool(response.get("output_text")) and response["output_text"] == output_text(response)


def output_text(response: JsonObject) -> str:
    contents = [item.get("content") for item in objects_at(response, "output")]
    parts = [as_object(part) for content in contents if isinstance(content, list) for part in content]
    return "".join(as_text(part.get("text")) or "" for part in parts if part.get("type") == "output_text")
