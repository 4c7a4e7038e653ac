"""Finds the text in a step's payload, and where each piece of it lies."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

from acs_harness.protocol import methods
from acs_harness.protocol.projection import encodable
from acs_harness.text.documents import holds_json
from acs_harness.text.locating import inline_files, may_nest
from acs_harness.text.readings import unescape
from acs_harness.text.scanning import without_media
from acs_harness.text.spans import Span
from acs_harness_guardian import rpc
from acs_harness_guardian.conditions.expressions import ConditionFailed
from acs_harness_guardian.rpc import Json, RpcError

Path = tuple[str | int, ...]

# Members of a part or a tool definition that label it and are not its text.
_LABELS = frozenset({"type", "id", "name", "role", "mime_type", "modality"})
# Strict, since a tool's output could otherwise hide text under this shape.
_MEDIA_DESCRIPTION = re.compile(
    r'\{(?=[^{}]{0,250}"type": )(?:(?:"type": "(?:media|bytes)"|"size": \d{1,10}|"sha256": "[0-9a-f]{64}"'
    r'|"mime_type": "[a-z]+/[\w.+-]{1,80}")(?:, |(?=\}))){3,4}\}'
)
# JSON Schema's own words, which are in every tool definition and are nobody's data.
SCHEMA_KEYWORDS = frozenset(
    {"$schema", "$id", "$ref", "$defs", "definitions", "type", "title", "description", "default", "examples"}
    | {"enum", "const", "format", "pattern", "nullable", "deprecated", "anyOf", "oneOf", "allOf", "not"}
    | {"properties", "additionalProperties", "patternProperties", "propertyNames", "propertyOrdering"}
    | {"required", "items", "prefixItems", "uniqueItems", "minItems", "maxItems", "minLength", "maxLength"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "discriminator"}
)
_LONG_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{64,}={0,2}")
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False).encode


class Holds(Enum):
    # Data that only a model reads, so that text can stand in for an object.
    OUTPUT = auto()
    # Data that a tool reads, so that it must keep its shape.
    ARGUMENTS = auto()
    # A tool's parameters. They keep their shape too, and a key there does not name the value under it.
    SCHEMA = auto()
    # One string.
    STRINGS = auto()


class Passage(NamedTuple):
    """A string or a JSON value of the payload. Spans refer to its `text`."""

    path: Path
    value: Any
    holds: Holds
    # A string itself. Any other value as JSON text, inside a list or, if it has a `label`, an object.
    text: str
    # The name of a tool's argument. It tells what the value is, and is not text itself.
    label: str | None = None

    @property
    def is_json(self) -> bool:
        return self.label is not None or not isinstance(self.value, str)

    def readable(self, spans: Sequence[Span]) -> Sequence[Span]:
        """Without the spans in its label, in a schema's keywords and in descriptions of media."""
        if not spans or not self.is_json:
            return spans
        text = self.text
        if self.label is not None:
            value_start = len(_encode(self.label)) + 1
            spans = [span for span in spans if span.start >= value_start]
        if self.holds is Holds.SCHEMA:
            spans = [span for span in spans if not (span.in_key and _key_at(text, span) in SCHEMA_KEYWORDS)]
        if '"sha256"' in text:
            described = {
                place for found in _MEDIA_DESCRIPTION.finditer(text) for place in range(*found.span())
            }
            spans = [span for span in spans if span.start not in described]
        return spans


def passage(path: Path, value: Any, holds: Holds, label: str | None = None) -> Passage:
    if label is not None:
        return Passage(path, value, holds, _encode({label: value}), label)
    return Passage(path, value, holds, value if isinstance(value, str) else _encode([value]))


def passages(method: str, payload: Json) -> list[Passage]:
    if method in methods.MODEL_HOOKS:
        return list(_model_content(rpc.optional(payload, "content", dict)))
    if method == methods.TOOL_CALL_REQUEST:
        found = [
            passage(("arguments", name, "value"), value, Holds.ARGUMENTS, label=name)
            for name, value in tool_arguments(payload).items()
        ]
        return [*found, *_strings(("raw_command",), payload.get("raw_command"))]
    if method in (methods.TOOL_CALL_RESULT, methods.KNOWLEDGE_RETRIEVAL):
        member = "outputs" if method == methods.TOOL_CALL_RESULT else "results"
        return [
            passage((member, index, "value"), output.get("value"), Holds.OUTPUT)
            for index, output in _objects(payload, member)
        ]
    found = [
        passage(("content", index, "value"), part.get("value"), Holds.OUTPUT)
        for index, part in _objects(payload, "content")
        if part.get("type") not in ("image", "audio", "file")
    ]
    return [*found, *_strings(("reasoning",), payload.get("reasoning"))]


def tool_arguments(payload: Json) -> Json:
    arguments: Json = rpc.required(payload, "arguments", dict)
    if not all(isinstance(argument, dict) and "value" in argument for argument in arguments.values()):
        raise RpcError(rpc.INVALID_PARAMS, "each of `arguments` must be an object with a `value`")
    return {name: argument["value"] for name, argument in arguments.items()}


def describes_media(value: Json) -> bool:
    return "sha256" in value and len(value) <= 4 and bool(_MEDIA_DESCRIPTION.fullmatch(_encode(value)))


def _key_at(text: str, span: Span) -> str:
    return text[text.rfind('"', 0, span.start) + 1 : text.find('"', span.start)]


def _model_content(content: Json) -> Iterator[Passage]:
    for section in ("system_instructions", "tool_definitions"):
        for index, part in _objects(content, section):
            yield from _part(("content", section, index), part)
    for section in ("input_messages", "output_messages"):
        for position, message in _objects(content, section):
            if "name" in message:
                yield from _strings(("content", section, position, "name"), message["name"])
            for index, part in _objects(message, "parts"):
                # Nearly every part of a long conversation is plain text.
                if len(part) == 2 and part.get("type") == "text" and type(text := part.get("content")) is str:
                    path = ("content", section, position, "parts", index, "content")
                    yield Passage(path, text, Holds.STRINGS, text)
                else:
                    yield from _part(("content", section, position, "parts", index), part)


def _part(path: Path, part: Json) -> Iterator[Passage]:
    if part.get("type") == "token_ids":
        raise ConditionFailed(
            "the prompt is token ids, not text; with LangChain's OpenAIEmbeddings, "
            "set check_embedding_ctx_length=False"
        )
    if part.get("type") != "media":
        for name, value in part.items():
            if name in _HOLDS:
                yield passage((*path, name), value, _HOLDS[name])
            elif name not in _LABELS:
                yield from _strings((*path, name), value)


_HOLDS = {
    "response": Holds.OUTPUT,
    "arguments": Holds.ARGUMENTS,
    "server_tool_call": Holds.ARGUMENTS,
    "parameters": Holds.SCHEMA,
}


def _strings(path: Path, value: Any) -> Iterator[Passage]:
    """The strings in a structure of the protocol's own, whose keys and numbers are not text."""
    pending = [(path, value)]
    while pending:
        path, value = pending.pop()
        if isinstance(value, str):
            yield Passage(path, value, Holds.STRINGS, value)
        elif isinstance(value, dict) and not describes_media(value):
            pending.extend(((*path, key), item) for key, item in reversed(value.items()))
        elif isinstance(value, list | tuple):
            pending.extend(((*path, index), value[index]) for index in reversed(range(len(value))))


def _objects(parent: Json, name: str) -> Iterator[tuple[int, Json]]:
    for index, item in enumerate(rpc.optional(parent, name, list)):
        if not isinstance(item, dict):
            raise RpcError(rpc.INVALID_PARAMS, f"`{name}` must hold objects")
        yield index, item


def joined(found: list[Passage]) -> str:
    """The variable `text`: strings and numbers, then keys, then what inline text files hold."""
    values: list[str] = []
    keys: list[str] = []
    files: list[str] = []
    for each in found:
        if each.value is each.text and not may_nest(each.text):
            values.append(each.text)
            continue
        first = len(values)
        if isinstance(each.value, str):
            values.append(each.value)
        else:
            _collect(each, values, keys)
        inline = inline_files(each.text)
        media = {data for data, content in inline.items() if content is None}
        values[first:] = [_as_read(text, media) for text in values[first:]]
        files += filter(None, inline.values())
    # Media never runs over a line's end, so one pass serves for all the texts.
    return without_media("\n".join([*values, *(_as_read(text, set()) for text in keys + files)]))


def _collect(found: Passage, values: list[str], keys: list[str]) -> None:
    pending = [found.value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            if not describes_media(value):
                pending.extend(reversed(value.values()))
                is_schema = found.holds is Holds.SCHEMA
                keys += (key for key in value if not (is_schema and key in SCHEMA_KEYWORDS))
        elif isinstance(value, list | tuple):
            pending.extend(reversed(value))
        elif type(value) in (str, int, float):
            values.append(str(value))


def _as_read(text: str, media: set[str]) -> str:
    """Without `media`, and JSON without its escapes. Elsewhere a backslash may be meant as it stands."""
    if "\\" in text and holds_json(text):
        text = encodable(unescape(text))
    if media:
        text = _LONG_BASE64.sub(lambda run: "" if run[0] in media else run[0], text)
    return text
