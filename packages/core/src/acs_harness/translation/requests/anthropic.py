"""Anthropic's Messages, also as Vertex AI and Bedrock take it."""

from __future__ import annotations

from acs_harness.formats.json_body import JsonObject, object_at, objects_at
from acs_harness.translation.requests.chat import ChatBuilder
from acs_harness.translation.requests.members import (
    Piece,
    document,
    image_at,
    inline_file,
    only,
    text_at,
    texts_at,
    untranslatable,
)

_CARRIED = frozenset(
    {"model", "messages", "system", "tools", "tool_choice", "output_config", "output_format", "stream"}
    | {"max_tokens", "temperature", "top_p", "top_k", "stop_sequences"}
)
_DROPPED = frozenset(
    {"cache_control", "thinking", "context_management", "metadata", "service_tier", "speed", "inference_geo"}
    | {"anthropic_version", "anthropic_beta", "fallbacks", "fallback_credit_token", "diagnostics"}
    | {"billing_policy", "server_timeout_minutes"}
)
_MEMBERS = _CARRIED | _DROPPED
_MESSAGE = frozenset({"role", "content"})
_TEXT = frozenset({"type", "text", "cache_control", "citations"})
_CALL = frozenset({"type", "id", "name", "input", "cache_control", "caller"})
_RESULT = frozenset({"type", "tool_use_id", "content", "is_error", "status", "cache_control"})
_TOOL = frozenset(
    {"type", "name", "description", "input_schema", "input_examples", "strict", "cache_control"}
    | {"eager_input_streaming", "allowed_callers"}
)
_CHOICES = {"auto": "auto", "any": "required", "tool": "required", "none": "none"}


def translate(body: JsonObject, chat: ChatBuilder) -> None:
    only(body, _MEMBERS)
    chat.say("system", _pieces(body, "system"))
    for message in objects_at(body, "messages"):
        only(message, _MESSAGE, "a message's")
        _add_message(message, chat)
    chat.refuse_prefill()
    _add_tools(body, chat)
    output = object_at(body, "output_config")
    only(output, {"format", "effort"}, "the output setting")
    if wanted := object_at(output, "format") or object_at(body, "output_format"):
        chat.answer_in_json(wanted.get("schema"))
    chat.set(**{name: body.get(name) for name in ("max_tokens", "temperature", "top_p", "top_k")})
    chat.set(stop=texts_at(body, "stop_sequences"))


def _add_message(message: JsonObject, chat: ChatBuilder) -> None:
    content = message.get("content")
    if type(content) is str:
        chat.say(message.get("role"), (content,))
        return
    pieces: list[Piece] = []
    for block in objects_at(message, "content"):
        kind = block.get("type")
        if kind == "tool_use":
            only(block, _CALL, "a tool call's")
            chat.call(text_at(block, "id"), text_at(block, "name"), block.get("input"))
        elif kind == "tool_result":
            if block.get("status") not in (None, "completed", "failed"):
                raise untranslatable("a tool's result with the status", block["status"])
            only(block, _RESULT, "a tool result's")
            failed = bool(block.get("is_error")) or block.get("status") == "failed"
            chat.result(text_at(block, "tool_use_id"), _pieces(block, "content"), failed=failed)
        elif kind not in ("thinking", "redacted_thinking", "fallback"):
            pieces += _block_pieces(block)
    if pieces:
        chat.say(message.get("role"), pieces)


def _pieces(owner: JsonObject, key: str) -> list[Piece]:
    if type(text := owner.get(key)) is str:
        return [text]
    return [piece for block in objects_at(owner, key) for piece in _block_pieces(block)]


def _block_pieces(block: JsonObject) -> list[Piece]:
    kind = block.get("type")
    if kind == "text":
        only(block, _TEXT, "a text's")
        return [text_at(block, "text")]
    if kind not in ("image", "document", "search_result"):
        raise untranslatable("a block of the type", kind)
    if object_at(block, "citations").get("enabled"):
        raise untranslatable("a document's", "citations")
    if kind == "search_result":
        return [text_at(block, "title"), text_at(block, "source"), *_pieces(block, "content")]
    source, headings = object_at(block, "source"), (text_at(block, "title"), text_at(block, "context"))
    if source.get("type") == "base64":
        return [inline_file(text_at(source, "media_type"), text_at(source, "data"), *headings)]
    if source.get("type") == "text":
        return [document(text_at(source, "data"), *headings)]
    if source.get("type") == "content":
        return [*filter(None, headings), *_pieces(source, "content")]
    if (kind, source.get("type")) == ("image", "url"):
        return [image_at(text_at(source, "url"))]
    raise untranslatable(f"the {kind} source", source.get("type"))


def _add_tools(body: JsonObject, chat: ChatBuilder) -> None:
    for tool in objects_at(body, "tools"):
        if tool.get("type") not in (None, "custom"):
            raise untranslatable("the provider's own tool", tool["type"])
        only(tool, _TOOL, "a tool's")
        if "direct" not in (texts_at(tool, "allowed_callers") or ["direct"]):
            raise untranslatable("a tool's", "allowed_callers")
        name, description = text_at(tool, "name"), text_at(tool, "description")
        examples = tool.get("input_examples")
        chat.tool(name, description, tool.get("input_schema"), tool.get("strict"), examples=examples)
    if choice := object_at(body, "tool_choice"):
        kind = text_at(choice, "type")
        if kind not in _CHOICES:
            raise untranslatable("the tool choice", kind)
        chat.choose(_CHOICES[kind], texts_at(choice, "name"))
        if choice.get("disable_parallel_tool_use"):
            chat.set(parallel_tool_calls=False)
