"""The blocks of Converse, which Amazon's Nova models also use, as OpenTelemetry content."""

from __future__ import annotations

from typing import Any

from acs_harness.formats import blocks
from acs_harness.formats.content import Part, hosted, item_of, text_part, tool_call_part
from acs_harness.formats.json_body import JsonObject, as_text, object_at, objects_at
from acs_harness.formats.leftovers import leftover_parts

_MEDIA = ("image", "video", "audio", "document")
_BLOCK_MEMBERS = (
    *_MEDIA,
    *("text", "toolUse", "toolResult", "reasoningContent", "citationsContent", "guardContent"),
    "cachePoint",
)


def parts_at(container: JsonObject, key: str) -> list[Any]:
    if isinstance(container.get(key), str):
        return blocks.text_parts(container, key)
    return [part for block in objects_at(container, key) for part in _block_parts(block)]


def _block_parts(block: JsonObject) -> list[Any]:
    parts = blocks.text_parts(block, "text")
    if parts and len(block) == 1:
        return parts
    if reasoning := object_at(block, "reasoningContent"):
        thought = object_at(reasoning, "reasoningText")
        parts += blocks.reasoning_parts(thought, "text", signed=bool(thought.get("signature")))
        parts += leftover_parts(thought, ("text",))
        parts += leftover_parts(reasoning, ("reasoningText", "redactedContent"))
    if call := object_at(block, "toolUse"):
        call_id, name = as_text(call.get("toolUseId")), blocks.name_of(call)
        if call.get("type") == "server_tool_use":
            parts += blocks.server_call_part(call_id, name), *hosted(blocks.all_text(call, "input"))
        else:
            parts.append(tool_call_part(call_id, name, blocks.value_at(call, "input")))
        parts += leftover_parts(call, ("toolUseId", "name", "input"))
    if result := object_at(block, "toolResult"):
        parts += blocks.response_parts(as_text(result.get("toolUseId")), _result_parts(result))
        parts += leftover_parts(result, ("toolUseId", "content"))
    if cited := object_at(block, "citationsContent"):
        parts += _cited_parts(cited)
    if guarded := object_at(block, "guardContent"):
        parts += leftover_parts(object_at(guarded, "text"), ("qualifiers",))
        parts += _media_parts(guarded, "image") + leftover_parts(guarded, ("text", "image"))
    for modality in _MEDIA:
        parts += _media_parts(block, modality)
    return parts + leftover_parts(block, _BLOCK_MEMBERS)


def _result_parts(result: JsonObject) -> list[Any]:
    parts = []
    for block in objects_at(result, "content"):
        if "json" in block:
            parts.append(text_part(item_of(block, "json")))
        parts += _block_parts(blocks.view_without(block, "json"))
    return parts


def _cited_parts(cited: JsonObject) -> list[Any]:
    def drop_citations() -> None:
        """They can quote the very words that are being removed."""
        cited["citations"] = []

    parts = parts_at(cited, "content")
    for part in parts:
        if type(part) is dict and part["type"] == "text":
            part["content"] = blocks.followed_by(part["content"], drop_citations)
    return parts + leftover_parts(cited, ("content",))


def _media_parts(block: JsonObject, modality: str) -> list[Any]:
    media = object_at(block, modality)
    if not media:
        return []
    source = object_at(media, "source")
    parts: list[Any] = []
    if source.get("bytes"):
        # A document's format, such as `docx`, is no media subtype.
        subtype = as_text(media.get("format")) if modality != "document" else None
        mime_type = f"{modality}/{subtype}" if subtype else None
        parts.append(blocks.media_at(source, "bytes", mime_type, name=media.get("format")))
    if location := object_at(source, "s3Location"):
        parts.append(blocks.uri_part(location, "uri", modality))
    parts += leftover_parts(source, ("bytes", "s3Location"))
    return parts + leftover_parts(media, ("source", "format"))


def tool_definitions(config: JsonObject) -> list[Part]:
    definitions: list[Part] = []
    for tool in objects_at(config, "tools"):
        if spec := object_at(tool, "toolSpec"):
            schema = blocks.value_at(object_at(spec, "inputSchema"), "json")
            definitions.append(blocks.function_definition(spec, schema))
        definitions += (
            {"type": kind, "name": blocks.name_of(object_at(tool, kind)) or kind}
            for kind in tool
            if kind not in ("toolSpec", "cachePoint")
        )
    return definitions
