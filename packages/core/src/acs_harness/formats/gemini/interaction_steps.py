"""The steps of an interaction, as OpenTelemetry parts."""

from __future__ import annotations

from functools import partial
from typing import Any

from acs_harness.formats import blocks
from acs_harness.formats.content import hosted, item_of, reasoning_part, text_part, tool_call_part
from acs_harness.formats.gemini.suggestions import suggestions_in
from acs_harness.formats.json_body import (
    JsonObject,
    as_object,
    as_text,
    objects_at,
)
from acs_harness.formats.leftovers import leftover_parts, string_part, text_slots

SETTINGS = frozenset(
    {"model", "agent", "agent_config", "input", "input_mode", "system_instruction", "tools", "labels"}
    | {"generation_config", "response_mime_type", "response_modalities", "service_tier"}
    | {"safety_settings", "webhook_config", "environment", "cached_content", "previous_interaction_id"}
    | {"continuation_token"}
)
_MEDIA = ("image", "audio", "video", "document")
ROLES = {"model_output": "assistant", "user_input": "user", "system_input": "system", "thought": "assistant"}


def parts_at(container: JsonObject, key: str) -> list[Any]:
    """A member that holds text, one typed item, or a list of them."""
    if isinstance(container.get(key), str):
        return blocks.text_parts(container, key)
    return [part for item in items_at(container, key) for part in item_parts(item)]


def items_at(container: JsonObject, key: str) -> list[JsonObject]:
    return [container[key]] if isinstance(container.get(key), dict) else objects_at(container, key)


def item_parts(item: JsonObject) -> list[Any]:
    kind = blocks.name_of(item, "type")
    if kind == "text":
        return blocks.text_parts(item, "text") + leftover_parts(item, ("text",))
    if kind in _MEDIA:
        parts: list[Any] = leftover_parts(item, ("data", "uri", "mime_type", "resolution"))
        if item.get("data"):
            parts.append(blocks.media_at(item, "data", as_text(item.get("mime_type"))))
        return [*parts, blocks.uri_part(item, "uri", kind)] if item.get("uri") else parts
    if kind == "thought":
        summary = [
            _as_reasoning(part, signed=bool(item.get("signature"))) for part in parts_at(item, "summary")
        ]
        return summary + leftover_parts(item, ("summary",))
    if kind == "function_call":
        call = tool_call_part(
            as_text(item.get("id")), blocks.name_of(item), blocks.value_at(item, "arguments")
        )
        return [call, *leftover_parts(item, ("name", "arguments"))]
    if kind == "function_result":
        result = item.get("result")
        typed = isinstance(result, list) and all(as_object(entry).get("type") for entry in result)
        inner = (
            parts_at(item, "result")
            if typed
            else [{"type": "text", "content": blocks.value_at(item, "result")}]
        )
        parts = blocks.response_parts(as_text(item.get("call_id")), inner, blocks.name_of(item))
        return parts + leftover_parts(item, ("name", "result"))
    if kind.endswith("_call"):
        marker = blocks.server_call_part(as_text(item.get("id")), blocks.name_of(item) or kind[:-5])
        return [marker, *hosted(leftover_parts(item, ("name", "server_name")))]
    if kind.endswith("_result"):
        marker = blocks.server_response_part(as_text(item.get("call_id")), kind)
        slots = text_slots(item, ("name", "server_name"))
        return [marker, *hosted([part for owner, key in slots for part in _result_parts(owner, key)])]
    if kind in ROLES or "role" in item:
        return parts_at(item, "content") + leftover_parts(item, ("content",))
    return leftover_parts(item)


def _result_parts(owner: Any, key: Any) -> list[Any]:
    if key in ("search_suggestions", "rendered_content"):
        return list(map(text_part, suggestions_in(owner[key], partial(owner.__setitem__, key, ""))))
    return [string_part(item_of(owner, key))]


def _as_reasoning(part: Any, *, signed: bool) -> Any:
    if type(part) is not dict or part["type"] != "text":
        return part
    return reasoning_part(part["content"].value if signed else part["content"])
