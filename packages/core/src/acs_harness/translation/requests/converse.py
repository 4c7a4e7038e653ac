"""Bedrock's Converse."""

from __future__ import annotations

from acs_harness.formats.json_body import JsonObject, object_at, objects_at, parse
from acs_harness.translation.requests.chat import ChatBuilder
from acs_harness.translation.requests.members import (
    Piece,
    document,
    inline_file,
    json_text,
    only,
    text_at,
    texts_at,
    untranslatable,
)

_CARRIED = frozenset(
    {"messages", "system", "toolConfig", "inferenceConfig", "outputConfig", "additionalModelRequestFields"}
)
_DROPPED = frozenset(
    {"requestMetadata", "performanceConfig", "serviceTier", "projectIdentifier"}
    | {"additionalModelResponseFieldPaths"}
)
_MEMBERS = _CARRIED | _DROPPED
_SETTINGS = {
    "maxTokens": "max_tokens",
    "temperature": "temperature",
    "topP": "top_p",
    "stopSequences": "stop",
}
# What the first model takes in `additionalModelRequestFields`.
_MODEL_SETTINGS = (
    "max_tokens",
    "temperature",
    "top_p",
    "top_k",
    "seed",
    "frequency_penalty",
    "presence_penalty",
)
_MODEL_FIELDS = frozenset(
    {*_MODEL_SETTINGS, "inferenceConfig", "output_config", "thinking", "reasoningConfig", "reasoning_effort"}
    | {"reasoning_config", "anthropic_beta", "anthropic_version", "context_management"}
)
_TEXT_FORMATS = ("txt", "md", "csv", "html")


def translate(body: JsonObject, chat: ChatBuilder) -> None:
    only(body, _MEMBERS)
    chat.say("system", _pieces(body, "system"))
    for message in objects_at(body, "messages"):
        _add_message(message, chat)
    chat.refuse_prefill()
    _add_tools(object_at(body, "toolConfig"), chat)
    output = object_at(body, "outputConfig")
    only(output, {"textFormat", "effort"}, "the output setting")
    if wanted := object_at(object_at(object_at(output, "textFormat"), "structure"), "jsonSchema"):
        schema = parse(text_at(wanted, "schema").encode(errors="replace"), "the output's schema")
        chat.answer_in_json(schema, name=wanted.get("name"), description=wanted.get("description"))
    _add_settings(body, chat)


def _add_settings(body: JsonObject, chat: ChatBuilder) -> None:
    fields = object_at(body, "additionalModelRequestFields")
    only(fields, _MODEL_FIELDS, "the model's own field")
    only(object_at(fields, "output_config"), {"effort"}, "the output setting")
    for_nova = object_at(fields, "inferenceConfig")
    only(for_nova, {"topK"}, "the model's own field")
    chat.set(**{name: fields.get(name) for name in _MODEL_SETTINGS})
    chat.set(top_k=for_nova.get("topK"))
    config = object_at(body, "inferenceConfig")
    only(config, _SETTINGS.keys(), "the setting")
    chat.set(**{name: config.get(key) for key, name in _SETTINGS.items()})


def _add_message(message: JsonObject, chat: ChatBuilder) -> None:
    pieces: list[Piece] = []
    for block in objects_at(message, "content"):
        if "toolUse" in block:
            call = object_at(block, "toolUse")
            if call.get("type") == "server_tool_use":
                raise untranslatable("the provider's own tool", call.get("name"))
            chat.call(text_at(call, "toolUseId"), text_at(call, "name"), call.get("input"))
        elif "toolResult" in block:
            result = object_at(block, "toolResult")
            failed = result.get("status") == "error"
            chat.result(text_at(result, "toolUseId"), _pieces(result, "content"), failed=failed)
        else:
            pieces += _block_pieces(block)
    if pieces:
        chat.say(message.get("role"), pieces)


def _pieces(owner: JsonObject, key: str) -> list[Piece]:
    return [piece for block in objects_at(owner, key) for piece in _block_pieces(block)]


def _block_pieces(block: JsonObject) -> list[Piece]:
    pieces: list[Piece] = []
    for kind in block:
        if kind == "text":
            pieces.append(text_at(block, kind))
        elif kind == "json":
            pieces.append(json_text(block[kind]))
        elif kind in ("image", "document"):
            pieces += _file_pieces(kind, object_at(block, kind))
        elif kind == "citationsContent":
            pieces += _pieces(object_at(block, kind), "content")
        elif kind == "searchResult":
            found = _without_citations(object_at(block, kind))
            pieces += text_at(found, "title"), text_at(found, "source"), *_pieces(found, "content")
        elif kind == "guardContent" and "text" in (guarded := object_at(block, kind)):
            # With no guardrail in the call, this is ordinary text.
            pieces.append(text_at(object_at(guarded, "text"), "text"))
        elif kind not in ("cachePoint", "reasoningContent"):
            raise untranslatable("a block of the type", kind)
    return pieces


def _file_pieces(kind: str, file: JsonObject) -> list[Piece]:
    source, file_format = object_at(_without_citations(file), "source"), text_at(file, "format")
    only(source, {"bytes", "text", "content"}, f"the {kind} source")
    headings = text_at(file, "name"), text_at(file, "context")
    if kind == "image":
        return [inline_file(f"image/{file_format}", text_at(source, "bytes"))]
    if "text" in source:
        return [document(text_at(source, "text"), *headings)]
    if "content" in source:
        return [*filter(None, headings), *_pieces(source, "content")]
    if file_format not in _TEXT_FORMATS:
        raise untranslatable("a file of the type", file_format)
    return [inline_file("text/plain", text_at(source, "bytes"), *headings)]


def _without_citations(source: JsonObject) -> JsonObject:
    if object_at(source, "citations").get("enabled"):
        raise untranslatable("a document's", "citations")
    return source


def _add_tools(config: JsonObject, chat: ChatBuilder) -> None:
    for tool in objects_at(config, "tools"):
        only(tool, {"toolSpec", "cachePoint"}, "the provider's own tool")
        if spec := object_at(tool, "toolSpec"):
            schema = object_at(spec, "inputSchema").get("json")
            chat.tool(text_at(spec, "name"), text_at(spec, "description"), schema, spec.get("strict"))
    choice = object_at(config, "toolChoice")
    for kind in choice:
        if kind not in ("auto", "any", "tool"):
            raise untranslatable("the tool choice", kind)
        chat.choose("auto" if kind == "auto" else "required", texts_at(object_at(choice, kind), "name"))
