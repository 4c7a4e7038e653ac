"""Anthropic's content blocks and tools, as OpenTelemetry content."""

from __future__ import annotations

from typing import Any

from acs_harness.formats import blocks
from acs_harness.formats.content import Part, hosted, item_of, tool_call_part
from acs_harness.formats.json_body import JsonObject, as_text, objects_at
from acs_harness.formats.leftovers import inline_media, string_part

# At any depth these hold a tag, an id or an opaque token.
_NOT_TEXT = frozenset(
    {"type", "id", "role", "status", "cache_control", "caller", "tool_use_id", "file_id", "media_type"}
    | {"signature", "encrypted_content", "encrypted_index", "encrypted_stdout", "toolset_name", "server_name"}
)
_CALLS_BY_PROVIDER = ("server_tool_use", "mcp_tool_use")


def parts_at(container: JsonObject, key: str, *, in_history: bool = False) -> list[Any]:
    """A member that holds text or a list of blocks."""
    if isinstance(container.get(key), str):
        return blocks.text_parts(container, key)
    return [part for block in objects_at(container, key) for part in _block_parts(block, in_history)]


def is_tool_call(block: JsonObject) -> bool:
    """Any kind of call counts as one for the agent to run, unless the provider is known to run it."""
    kind = blocks.name_of(block, "type")
    return kind.endswith("tool_use") and not kind.endswith(_CALLS_BY_PROVIDER)


def _block_parts(block: JsonObject, in_history: bool) -> list[Any]:
    kind = blocks.name_of(block, "type").removeprefix("incomplete_")
    if kind == "text":
        parts = blocks.text_parts(block, "text")
        if parts and block.get("citations"):
            # A citation can quote the very words that are being removed.
            parts[0]["content"] = blocks.followed_by(parts[0]["content"], lambda: _drop_citations(block))
        return parts + other_text(block, "text") if len(block) > 2 or not parts else parts
    if kind == "thinking":
        signed = bool(block.get("signature"))
        return blocks.reasoning_parts(block, "thinking", signed=signed) + other_text(block, "thinking")
    if kind == "redacted_thinking":
        return other_text(block, "data")
    # In a request an MCP call counts as the agent's own, so that rules on the tools in a history see it.
    if is_tool_call(block) or (in_history and kind == "mcp_tool_use"):
        call = tool_call_part(
            as_text(block.get("id")), blocks.name_of(block), blocks.value_at(block, "input")
        )
        return [call, *other_text(block, "name", "input")]
    if kind == "tool_result" or (in_history and kind == "mcp_tool_result"):
        result = blocks.response_parts(as_text(block.get("tool_use_id")), parts_at(block, "content"))
        return result + other_text(block, "content")
    if kind in _CALLS_BY_PROVIDER:
        marker = blocks.server_call_part(as_text(block.get("id")), blocks.name_of(block))
        return [marker, *hosted(other_text(block, "name"))]
    if kind.endswith("_tool_result"):
        marker = blocks.server_response_part(as_text(block.get("tool_use_id")), kind)
        return [marker, *hosted(other_text(block))]
    if kind == "compaction" and (block.get("signature") or block.get("encrypted_content")):
        return blocks.reasoning_parts(block, "content", signed=True) + other_text(block, "content")
    if kind == "fallback":
        return other_text(block, "from", "to", "trigger")
    return other_text(block)


def _drop_citations(block: JsonObject) -> None:
    block["citations"] = None


def other_text(node: Any, *known: str) -> list[Any]:
    """The text and media in an object or list, at any depth, outside its `known` members."""
    parts: list[Any] = []
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if not value or key in known or (isinstance(value, str) and key in _NOT_TEXT):
            continue
        if isinstance(value, str):
            parts.append(string_part(item_of(node, key)))
        elif key == "input":
            parts += blocks.all_text(node, key)
        elif key == "source" and isinstance(value, dict):
            parts += _source_parts(value, blocks.name_of(node, "type") or "document")
        elif isinstance(value, (dict, list)) and key not in ("cache_control", "caller"):
            parts += other_text(value)
    return parts


def _source_parts(source: JsonObject, modality: str) -> list[Any]:
    kind = source.get("type")
    if kind == "base64" and source.get("data"):
        return [
            blocks.media_at(source, "data", as_text(source.get("media_type"))),
            *other_text(source, "data"),
        ]
    if kind == "url" and (url := as_text(source.get("url"))):
        return [inline_media(url) or blocks.uri_part(source, "url", modality), *other_text(source, "url")]
    if kind == "file":
        file = {"type": "file", "modality": modality, "file_id": blocks.name_of(source, "file_id")}
        return [file, *other_text(source)]
    return other_text(source)


def tool_definitions(request: JsonObject) -> list[Part]:
    definitions = []
    for tool in objects_at(request, "tools"):
        definition = blocks.function_definition(tool, blocks.value_at(tool, "input_schema"))
        kind = blocks.name_of(tool, "type")
        if kind not in ("", "custom"):
            definition |= {
                "type": kind,
                "name": definition["name"] or as_text(tool.get("mcp_server_name")) or kind,
            }
        definitions.append(definition)
    return definitions


def tool_examples(request: JsonObject) -> list[Any]:
    """Examples of a tool's input are part of the prompt, and have no place in a definition."""
    return [part for tool in objects_at(request, "tools") for part in blocks.all_text(tool, "input_examples")]
