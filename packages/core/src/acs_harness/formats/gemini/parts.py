"""Gemini's parts and tools, as OpenTelemetry content."""

from __future__ import annotations

from functools import partial
from typing import Any

from acs_harness.errors import Unreadable
from acs_harness.formats import blocks
from acs_harness.formats.content import (
    Editable,
    Part,
    hosted,
    item_of,
    tool_call_part,
    tool_response_part,
)
from acs_harness.formats.gemini.proto import field, key_of, message, repeated, spellings
from acs_harness.formats.inline_files import file_part
from acs_harness.formats.json_body import JsonObject, as_text
from acs_harness.formats.leftovers import leftover_parts

_PART_MEMBERS = spellings(
    "text thought thoughtSignature functionCall functionResponse inlineData fileData executableCode "
    "codeExecutionResult toolCall toolResponse videoMetadata mediaResolution mediaProcessing"
)
_CALL_MEMBERS = spellings("name args partialArgs")
_RESPONSE_MEMBERS = spellings("name response parts scheduling")
_MEDIA_MEMBERS = spellings("data mimeType fileUri")
_SERVER_TOOL_MEMBERS = spellings("language outcome toolType toolName")
_SCHEMA_COUNTS = frozenset(
    bound + unit for bound in ("min", "max") for unit in ("Items", "Length", "Properties")
)


def is_signed(part: JsonObject) -> bool:
    return bool(field(part, "thoughtSignature"))


def content_parts(content: JsonObject) -> list[Any]:
    parts: list[Any] = []
    for part in repeated(content, "parts"):
        if part.get("thought"):
            parts += blocks.reasoning_parts(part, "text", signed=is_signed(part))
        else:
            parts += blocks.text_parts(part, "text")
        if len(part) > 1 or "text" not in part:
            parts += other_parts(part)
    return parts + leftover_parts(content, ("parts",))


def other_parts(part: JsonObject) -> list[Any]:
    """All that a part holds besides its text."""
    parts: list[Any] = []
    if call := message(part, "functionCall"):
        if call.get("name") or call.get("args"):
            arguments = blocks.value_at(call, "args")
            parts.append(tool_call_part(as_text(call.get("id")), blocks.name_of(call), arguments))
        parts += leftover_parts(call, _CALL_MEMBERS)
    if result := message(part, "functionResponse"):
        response = blocks.value_at(result, "response")
        parts.append(tool_response_part(as_text(result.get("id")), response, blocks.name_of(result)))
        for attachment in repeated(result, "parts"):
            parts += content_parts({"parts": attachment})
        parts += leftover_parts(result, _RESPONSE_MEMBERS)
    if blob := message(part, "inlineData"):
        data = blob.get("data") or b""
        if not isinstance(data, (str, bytes)):
            raise Unreadable("`inlineData` does not hold base64")
        inline = file_part(
            Editable(data, partial(blob.__setitem__, "data")), as_text(field(blob, "mimeType"))
        )
        parts += inline, *leftover_parts(blob, _MEDIA_MEMBERS)
    if file := message(part, "fileData"):
        modality = blocks.modality_of(as_text(field(file, "mimeType")))
        uri = blocks.uri_part(file, key_of(file, "fileUri"), modality)
        parts += uri, *leftover_parts(file, _MEDIA_MEMBERS)
    for name, describe in (
        ("executableCode", blocks.server_call_part),
        ("codeExecutionResult", blocks.server_response_part),
        ("toolCall", blocks.server_call_part),
        ("toolResponse", blocks.server_response_part),
    ):
        if step := message(part, name):
            tool = as_text(field(step, "toolType")) or "code_execution"
            parts.append(describe(as_text(step.get("id")), tool.lower()))
            parts += hosted(leftover_parts(step, _SERVER_TOOL_MEMBERS))
    return parts + leftover_parts(part, _PART_MEMBERS)


def function_declarations(request: JsonObject) -> list[JsonObject]:
    return [found for tool in repeated(request, "tools") for found in repeated(tool, "functionDeclarations")]


def tool_definitions(request: JsonObject) -> list[Part]:
    definitions: list[Part] = []
    for tool in repeated(request, "tools"):
        declarations = key_of(tool, "functionDeclarations")
        definitions += map(_function_definition, repeated(tool, "functionDeclarations"))
        # The settings of a built-in tool stay out, since they can hold credentials.
        definitions += (
            {"type": name, "name": name}
            for name, settings in tool.items()
            if name != declarations and settings is not None
        )
    return definitions


def _function_definition(declaration: JsonObject) -> Part:
    json_schema = key_of(declaration, "parametersJsonSchema")
    schemas = [_schema(declaration, "parameters")] if declaration.get("parameters") else []
    if declaration.get(json_schema) is not None:
        schemas.append(item_of(declaration, json_schema))
    parameters = {"allOf": schemas} if len(schemas) > 1 else next(iter(schemas), None)
    return blocks.function_definition(declaration, parameters)


def _schema(container: Any, key: str | int) -> Any:
    """Google's OpenAPI dialect as JSON Schema: types in lower case, counts as numbers."""
    node = container[key]
    if isinstance(node, dict):
        return {name: _schema(node, name) for name, value in node.items() if value is not None}
    if isinstance(node, list):
        return [_schema(node, position) for position in range(len(node))]
    if not isinstance(node, str):
        return item_of(container, key)
    if key == "type" and node.isupper():
        return Editable(node.lower(), item_of(container, key).write)
    if key in _SCHEMA_COUNTS and node.isdecimal() and len(node) < 16:
        return Editable(int(node), item_of(container, key).write)
    return item_of(container, key)
