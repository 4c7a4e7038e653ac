"""The content parts and tool definitions that OpenAI's chat and Responses formats have in common."""

from __future__ import annotations

import base64
import re
from collections.abc import Collection
from typing import Any

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats.content import (
    Editable,
    Media,
    Part,
    item_of,
    parsed_json,
    reasoning_part,
    strings_in,
    text_part,
)
from acs_harness.formats.copies import add_unless_shown, after_any_edit, editables_at
from acs_harness.formats.inline_files import file_part
from acs_harness.formats.json_body import JsonObject, as_object, as_text, dump, objects_at, parse
from acs_harness.formats.leftovers import inline_media, leftover_parts, string_part, text_slots
from acs_harness.text.files import data_url

# Credentials for hosted tools and data sources travel in the body, and must not reach the Guardian.
CREDENTIALS = frozenset({"authorization", "authentication", "headers", "api_key", "domain_secrets"})
# The members in which any provider takes an output schema or the choice of a tool.
_SCHEMAS = frozenset(
    {"response_format", "output_format", "format", "schema", "json_schema", "output_schema", "guided_json"}
    | {"responseSchema", "response_schema", "responseJsonSchema", "response_json_schema", "outputConfig"}
    | {"tool_choice", "toolChoice", "function_call", "functionCallingConfig", "function_calling_config"}
)

_TEXT_MEMBER = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
_MODALITY = {
    **dict.fromkeys(("image_url", "input_image", "computer_screenshot"), "image"),
    **dict.fromkeys(("input_audio", "output_audio", "audio_url"), "audio"),
    **dict.fromkeys(("file", "input_file"), "document"),
    **dict.fromkeys(("video_url", "input_video"), "video"),
}
_SOURCES = ("url", "image_url", "audio_url", "video_url", "file_url", "file_data", "data", "file_id")
_URL = re.compile(r"[a-z][a-z0-9+.-]{0,30}://")


def content_parts(owner: JsonObject, key: str = "content") -> list[Any]:
    """The parts of a member that holds a string, a part or a list of either."""
    content = owner.get(key)
    if isinstance(content, str):
        return [text_part(item_of(owner, key))] if content else []
    if content is None:
        return []
    if isinstance(content, dict):
        return _parts_of(content)
    if not isinstance(content, list):
        raise Unreadable(f"`{key}` is neither text nor a list of parts")
    parts = []
    for index, part in enumerate(content):
        if isinstance(part, dict):
            parts += _parts_of(part)
        elif isinstance(part, str):
            parts.append(text_part(item_of(content, index)))
        elif part is not None:
            raise Unreadable(f"`{key}` holds something that is neither text nor a part")
    return parts


def _parts_of(part: JsonObject) -> list[Any]:
    parts = _describe(part)
    if part.get("logprobs"):
        after_any_edit(parts, lambda _: part.update(logprobs=[]))
    return parts


def _describe(part: JsonObject) -> list[Any]:
    kind = as_text(part.get("type")) or "text"
    member = _TEXT_MEMBER.get(kind)
    if member and isinstance(part.get(member), str):
        parts = [text_part(item_of(part, member))]
        if len(part) > 2:
            add_unless_shown(parts, editables_at(text_slots(part, (member, "logprobs"))))
        return parts
    if kind in _MODALITY:
        return _media_parts(part, kind)
    if kind == "input_json" and "data" in part:
        return [json_text_part(part, "data"), *leftover_parts(part, ("data",))]
    if kind in ("thinking", "reasoning", "reasoning_text", "redacted_thinking"):
        return reasoning_parts([part], signed=is_signed(part))
    return leftover_parts(part, ("logprobs",)) or [{"type": "unknown", "name": kind}]


def json_text_part(owner: JsonObject, key: str) -> Part:
    """The caller's own JSON as one text, so that its keys and numbers are seen too."""

    def write(new: str) -> None:
        try:
            owner[key] = parse(new.encode(errors="surrogatepass"), "it")
        except Unreadable:
            raise CannotApply("a redaction of JSON input must leave it valid JSON") from None

    return text_part(Editable(dump(owner[key]).decode(), write))


def _media_parts(part: JsonObject, kind: str) -> list[Any]:
    parts: list[Any] = []
    modality = _MODALITY[kind]
    nested = as_object(part.get(kind))
    for holder in (part, nested):
        shown = {"detail", "format", kind} if nested and holder is part else {"detail", "format"}
        for key in _SOURCES:
            source = as_text(holder.get(key))
            if source is None:
                continue
            shown.add(key)
            if key == "file_id":
                parts.append({"type": "file", "modality": modality, "file_id": source})
            elif data_url(source) or (key == "file_data" and not _URL.match(source)):
                parts.append(file_part(item_of(holder, key), name=holder.get("filename")))
            elif media := inline_media(source):
                parts.append(media)
            elif key.endswith("url") or _URL.match(source):
                parts.append({"type": "uri", "modality": modality, "uri": item_of(holder, key)})
            else:
                encoding = as_text(holder.get("format"))
                parts.append(Media(source, f"{modality}/{encoding}" if encoding else None))
        parts += leftover_parts(holder, shown)
    return parts


def sound(pieces: str) -> Media:
    """Audio whose base64 pieces were joined, each with its own padding."""
    try:
        return Media(b"".join(base64.b64decode(piece + "==") for piece in pieces.split("=") if piece))
    except ValueError:
        return Media(pieces)


def is_signed(block: JsonObject) -> bool:
    return bool(block.get("signature") or block.get("encrypted_content") or block.get("data"))


def reasoning_parts(blocks: list[JsonObject], *, signed: bool) -> list[Any]:
    parts: list[Any] = []
    texts = [text for block in blocks for text in editables_at(text_slots(block, ("data", "format")))]
    add_unless_shown(parts, texts, reasoning_part)
    return locked(parts) if signed else parts


def locked(parts: list[Any]) -> list[Any]:
    """The same parts, refusing every redaction."""
    for part in parts:
        if type(part) is dict and type(part.get("content")) is Editable:
            part["content"] = part["content"].value
    return parts


def tool_arguments(arguments: Editable) -> Editable:
    """Arguments as the object they spell, unless that would lose text, as a repeated member does."""
    if not isinstance(arguments.value, str):
        return arguments
    try:
        parse(arguments.value.encode(errors="surrogatepass"), "arguments")
    except Unreadable:
        return arguments
    return parsed_json(arguments)


def tool_output(owner: JsonObject, key: str) -> Any:
    """A tool's output: its text, or a list of its texts and media."""
    output = owner.get(key)
    if not isinstance(output, list) or not output or not all(map(_is_content_part, output)):
        return value_at(owner, key) if key in owner else None
    pieces = [
        part["content"] if type(part) is dict and part["type"] == "text" else part
        for part in content_parts(owner, key)
    ]
    if not all(type(piece) is Editable for piece in pieces):
        return pieces
    return pieces[0] if len(pieces) == 1 else _as_one(pieces)


def _is_content_part(part: Any) -> bool:
    kind = as_text(as_object(part).get("type"))
    return kind in _TEXT_MEMBER or kind in _MODALITY


def _as_one(texts: list[Editable]) -> Editable:
    def write(new: Any) -> None:
        values = new if isinstance(new, list) else [new, *[""] * len(texts)]
        for text, value in zip(texts, values, strict=False):
            if value != text.value:
                text.write(value)
                text.value = value

    return Editable([text.value for text in texts], write)


def value_at(container: Any, key: str | int) -> Any:
    """Any JSON value as an editable one, with the inline media in it described."""
    value = container[key]
    if isinstance(value, str):
        return inline_media(value) or item_of(container, key)
    if not any(map(inline_media, strings_in(value))):
        return item_of(container, key)
    if isinstance(value, dict):
        return {member: value_at(value, member) for member in value}
    return [value_at(value, index) for index in range(len(value))]


def members_of(owner: JsonObject, without: Collection[str]) -> JsonObject:
    return {key: value_at(owner, key) for key in owner if key not in without and owner[key] is not None}


def tool_definitions(tools: list[JsonObject], other_text: list[Any]) -> list[Part]:
    """The definitions. Text in their other members, such as a grammar, is added to `other_text`."""
    definitions = []
    for tool in tools:
        kind = as_text(tool.get("type")) or "function"
        # Chat nests a definition under the name of its type, and Responses does not.
        nested = as_object(tool.get(kind))
        details = nested or tool
        name = as_text(details.get("name")) or as_text(details.get("server_label")) or kind
        definition: Part = {"type": kind, "name": name}
        for key, expected in (("description", str), ("parameters", dict)):
            if isinstance(details.get(key), expected):
                definition[key] = item_of(details, key)
        definitions.append(definition)
        shown = {*definition, "server_label", "allowed_callers"}
        if kind == "namespace":
            shown.add("tools")
            definitions += tool_definitions(objects_at(details, "tools"), other_text)
        other_text += setting_parts(details, shown)
        if nested:
            other_text += setting_parts(tool, (kind,))
    return definitions


def setting_parts(owner: JsonObject, known: Collection[str]) -> list[Any]:
    """Like `leftover_parts`, for members that may hold a credential."""
    slots = list(text_slots(owner, known, CREDENTIALS))
    if not slots:
        return []
    prose = {(id(container), key) for container, key in text_slots(owner, known, CREDENTIALS | _SCHEMAS)}
    texts = editables_at(slots)
    for text, (container, key) in zip(texts, slots, strict=True):
        text.in_schema = (id(container), key) not in prose
    return [string_part(text) for text in texts]


def check_no_stored_files(node: Any) -> None:
    """Raise `CannotApply` if content names an upload, which only the first provider has."""
    if isinstance(node, list):
        for child in node:
            check_no_stored_files(child)
    elif isinstance(node, dict):
        # A citation names a file too, but the call does not need it.
        if node.get("file_id") and as_text(node.get("type")) in (None, *_MODALITY):
            raise CannotApply("the call names a file that only the first provider holds")
        for key in ("content", "output", "file"):
            check_no_stored_files(node.get(key))
