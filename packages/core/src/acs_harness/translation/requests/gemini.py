"""Gemini's generateContent, in either spelling of its names."""

from __future__ import annotations

from typing import Any

from acs_harness.formats.gemini.proto import field, key_of, message, number, repeated, spellings
from acs_harness.formats.json_body import JsonObject, as_count
from acs_harness.translation.requests.chat import ChatBuilder
from acs_harness.translation.requests.gemini_schema import json_schema
from acs_harness.translation.requests.members import (
    Piece,
    image_at,
    inline_file,
    json_text,
    only,
    text_at,
    texts_at,
    untranslatable,
)

_MEMBERS = spellings(
    "model contents systemInstruction tools toolConfig generationConfig safetySettings labels "
    "serviceTier store"
)
_PART = spellings(
    "text functionCall functionResponse inlineData fileData thought thoughtSignature mediaResolution "
    "partMetadata"
)
_RESPONSE = spellings("id name response parts")
_DECLARATION = spellings("name description parameters parametersJsonSchema response responseJsonSchema")
_CALLING = spellings("mode allowedFunctionNames streamFunctionCallArguments")
_TOOL_CONFIG = spellings("functionCallingConfig includeServerSideToolInvocations")
_SAMPLING = {
    "temperature": "temperature",
    "topP": "top_p",
    "presencePenalty": "presence_penalty",
    "frequencyPenalty": "frequency_penalty",
}
_CONFIG = spellings(
    " ".join(_SAMPLING) + " topK seed maxOutputTokens stopSequences candidateCount responseModalities "
    "responseMimeType responseSchema responseJsonSchema responseFormat thinkingConfig mediaResolution"
)
_MODES = {"AUTO": "auto", "VALIDATED": "auto", "MODE_UNSPECIFIED": "auto", "": "auto"} | {
    "ANY": "required",
    "NONE": "none",
}
_ROLES = {"model": "assistant", "": "user", "function": "user", "tool": "user"}


def translate(body: JsonObject, chat: ChatBuilder) -> None:
    only(body, _MEMBERS)
    if any(rule.get("threshold") not in ("BLOCK_NONE", "OFF") for rule in repeated(body, "safetySettings")):
        raise untranslatable("the filters in", "safetySettings")
    if type(instruction := field(body, "systemInstruction")) is str:
        chat.say("system", (instruction,))
    else:
        _add_turn("system", message(body, "systemInstruction"), chat)
    for turn in repeated(body, "contents"):
        role = text_at(turn, "role")
        _add_turn(_ROLES.get(role, role), turn, chat)
    chat.refuse_prefill()
    _add_tools(body, chat)
    _add_settings(message(body, "generationConfig"), chat)


def _add_turn(role: str, turn: JsonObject, chat: ChatBuilder) -> None:
    pieces: list[Piece] = []
    for part in repeated(turn, "parts"):
        if "text" in part and not part.get("thought"):
            pieces.append(text_at(part, "text"))
            if len(part) == 1:
                continue
        only(part, _PART, "a part's")
        if call := message(part, "functionCall"):
            chat.call(text_at(call, "id"), text_at(call, "name"), call.get("args"))
        elif result := message(part, "functionResponse"):
            only(result, _RESPONSE, "a function response's")
            returned: list[Piece] = [json_text(result.get("response") or {})]
            if "parts" in result:
                returned += (file for attached in repeated(result, "parts") for file in _files(attached))
            chat.result(text_at(result, "id"), returned, name=text_at(result, "name"))
        elif not part.get("thought"):
            pieces += _files(part)
    if pieces:
        chat.say(role, pieces)


def _files(part: JsonObject) -> list[Piece]:
    if blob := message(part, "inlineData"):
        return [inline_file(_text(blob, "mimeType"), _text(blob, "data"), _text(blob, "displayName"))]
    if file := message(part, "fileData"):
        if not _text(file, "mimeType").startswith("image/"):
            raise untranslatable("a file that is no image in", "fileData")
        return [image_at(_text(file, "fileUri"))]
    return []


def _add_tools(body: JsonObject, chat: ChatBuilder) -> None:
    for tool in repeated(body, "tools"):
        for kind, settings in tool.items():
            # The provider's own tools are turned on by an empty object.
            if settings is not None and kind not in ("functionDeclarations", "function_declarations"):
                raise untranslatable("the provider's own tool", kind)
        for function in repeated(tool, "functionDeclarations"):
            only(function, _DECLARATION, "a function's")
            name, description = text_at(function, "name"), text_at(function, "description")
            parameters = _schema(function, "parametersJsonSchema", "parameters")
            chat.tool(
                name, description, parameters, returns=_schema(function, "responseJsonSchema", "response")
            )
    config = message(body, "toolConfig")
    only(config, _TOOL_CONFIG, "the tool setting")
    if calling := message(config, "functionCallingConfig"):
        only(calling, _CALLING, "the tool setting")
        if (mode := text_at(calling, "mode").upper()) not in _MODES:
            raise untranslatable("the tool choice", mode)
        chat.choose(_MODES[mode], texts_at(calling, key_of(calling, "allowedFunctionNames")))


def _add_settings(config: JsonObject, chat: ChatBuilder) -> None:
    only(config, _CONFIG, "the setting")
    if number(config, "candidateCount") not in (None, 0, 1):
        raise untranslatable("more than one answer in", "candidateCount")
    for modality in texts_at(config, key_of(config, "responseModalities")):
        if modality.upper() != "TEXT":
            raise untranslatable("an answer of the modality", modality)
    _ask_for(_text(config, "responseMimeType"), _schema(config, "responseJsonSchema", "responseSchema"), chat)
    for wanted in repeated(config, "responseFormat"):
        only(wanted, {"text"}, "an answer of the modality")
        text = message(wanted, "text")
        _ask_for(_text(text, "mimeType"), text.get("schema") or field(text, "jsonSchema"), chat)
    chat.set(**{name: number(config, key) for key, name in _SAMPLING.items()})
    chat.set(
        max_tokens=as_count(number(config, "maxOutputTokens")) or None,
        top_k=as_count(number(config, "topK")),
        seed=field(config, "seed"),
        stop=texts_at(config, key_of(config, "stopSequences")),
    )


def _ask_for(mime_type: str, schema: Any, chat: ChatBuilder) -> None:
    kind = mime_type.lower().replace("_", "/")
    if kind == "application/json" or (schema and not kind):
        chat.answer_in_json(schema)
    elif kind not in ("", "text/plain"):
        raise untranslatable("an answer of the type", mime_type)


def _schema(owner: JsonObject, in_json_schema: str, in_googles_dialect: str) -> Any:
    return field(owner, in_json_schema) or json_schema(message(owner, in_googles_dialect)) or None


def _text(owner: JsonObject, name: str) -> str:
    return text_at(owner, key_of(owner, name))
