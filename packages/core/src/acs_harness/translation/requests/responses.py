"""OpenAI's Responses API."""

from __future__ import annotations

from acs_harness.formats.json_body import JsonObject, object_at, objects_at
from acs_harness.translation.requests.chat import ChatBuilder
from acs_harness.translation.requests.members import (
    Piece,
    image_at,
    inline_file,
    only,
    text_at,
    texts_at,
    untranslatable,
)

_SETTINGS = ("temperature", "top_p", "parallel_tool_calls", "seed", "frequency_penalty", "presence_penalty")
_CARRIED = frozenset(
    {
        "model",
        "input",
        "instructions",
        "tools",
        "tool_choice",
        "text",
        "stream",
        "max_output_tokens",
        *_SETTINGS,
    }
)
_DROPPED = frozenset(
    {
        "reasoning",
        "include",
        "store",
        "metadata",
        "user",
        "safety_identifier",
        "service_tier",
        "stream_options",
    }
    | {"prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "storage_routing"}
    | {"truncation", "context_management", "max_tool_calls", "access_programs"}
)
_MEMBERS = _CARRIED | _DROPPED
_TOOL = frozenset({"type", "name", "description", "parameters", "strict", "output_schema", "allowed_callers"})
_ROLES = {"developer": "system"}


def translate(body: JsonObject, chat: ChatBuilder) -> None:
    only(body, _MEMBERS)
    if "message.output_text.logprobs" in texts_at(body, "include"):
        raise untranslatable("the included", "message.output_text.logprobs")
    chat.say("system", (text_at(body, "instructions"),))
    if type(prompt := body.get("input")) is str:
        chat.say("user", (prompt,))
    else:
        for item in objects_at(body, "input"):
            _add_item(item, chat)
    _add_tools(body, chat)
    text = object_at(body, "text")
    only(text, {"format", "verbosity"}, "the text setting")
    wanted = object_at(text, "format")
    if wanted.get("type") in ("json_schema", "json_object"):
        details = {key: wanted.get(key) for key in ("name", "description", "strict")}
        chat.answer_in_json(wanted.get("schema"), **details)
    elif wanted.get("type") not in (None, "text"):
        raise untranslatable("the text format", wanted["type"])
    chat.set(max_tokens=body.get("max_output_tokens"), **{name: body.get(name) for name in _SETTINGS})


def _add_item(item: JsonObject, chat: ChatBuilder) -> None:
    kind = item.get("type") or "message"
    if kind == "message":
        role = text_at(item, "role")
        chat.say(_ROLES.get(role, role), _pieces(item, "content"))
    elif kind == "function_call":
        if item.get("namespace"):
            raise untranslatable("a tool call's", "namespace")
        chat.call(text_at(item, "call_id"), text_at(item, "name"), item.get("arguments"))
    elif kind == "function_call_output":
        chat.result(text_at(item, "call_id"), _pieces(item, "output"))
    elif kind != "reasoning":
        raise untranslatable("an item of the type", kind)


def _pieces(owner: JsonObject, key: str) -> list[Piece]:
    if type(text := owner.get(key)) is str:
        return [text]
    return [_piece(part) for part in objects_at(owner, key)]


def _piece(part: JsonObject) -> Piece:
    kind = part.get("type")
    if kind in ("input_text", "output_text", "text"):
        return text_at(part, "text")
    if kind == "refusal":
        return text_at(part, "refusal")
    if kind == "input_image":
        return image_at(text_at(part, "image_url"), part.get("detail"))
    if kind != "input_file":
        raise untranslatable("a part of the type", kind)
    header, _, data = text_at(part, "file_data").partition(";base64,")
    if not data:
        raise untranslatable("a file that is not inline as a `data:` URL")
    return inline_file(header.removeprefix("data:"), data, text_at(part, "filename"))


def _add_tools(body: JsonObject, chat: ChatBuilder) -> None:
    for tool in objects_at(body, "tools"):
        if tool.get("type") != "function":
            raise untranslatable("a tool of the type", tool.get("type"))
        only(tool, _TOOL, "a tool's")
        if "direct" not in (texts_at(tool, "allowed_callers") or ["direct"]):
            raise untranslatable("a tool's", "allowed_callers")
        name, description = text_at(tool, "name"), text_at(tool, "description")
        returns = tool.get("output_schema")
        chat.tool(name, description, tool.get("parameters"), tool.get("strict"), returns=returns)
    if (mode := body.get("tool_choice")) in ("auto", "required", "none"):
        chat.choose(mode)
    elif (choice := object_at(body, "tool_choice")).get("type") == "function":
        chat.choose("required", [text_at(choice, "name")])
    elif choice.get("type") == "allowed_tools":
        names = [text_at(tool, "name") for tool in objects_at(choice, "tools")]
        chat.choose(text_at(choice, "mode") if names else "none", names)
    elif choice:
        raise untranslatable("the tool choice", choice.get("type"))
