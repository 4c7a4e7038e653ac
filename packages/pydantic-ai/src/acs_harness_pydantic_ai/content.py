"""Pydantic AI's messages as content for the Guardian. Each function describes a copy, and edits that."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Any

from pydantic_ai import messages as m

from acs_harness.adapter import (
    Editable,
    Media,
    Part,
    attribute_of,
    item_of,
    parsed_json,
    reasoning_part,
    text_part,
    to_json,
    tool_call_part,
    tool_response_part,
)


def editable_copy(message: Any) -> Any:
    copied = copy(message)
    copied.parts = [copy(part) for part in message.parts]
    return copied


def input_messages(messages: Sequence[m.ModelMessage]) -> list[dict[str, Any]]:
    described: list[dict[str, Any]] = []
    for message in messages:
        if isinstance(message, m.ModelResponse):
            described.append({"role": "assistant", "parts": response_parts(message)})
            continue
        for part in message.parts:
            if parts := request_parts(part):
                described.append({"role": _role_of(part), "parts": parts})
    return described


def response_parts(response: m.ModelResponse) -> list[Part]:
    return [described for part in response.parts for described in _response_parts(part)]


def user_parts(items: list[Any]) -> list[Any]:
    parts: list[Any] = []
    for index, item in enumerate(items):
        if isinstance(item, str | m.TextContent):
            # A redaction leaves plain text, since `StructuredContent` keeps a copy as its value.
            text = item if isinstance(item, str) else item.content
            parts.append(text_part(Editable(text, partial(items.__setitem__, index))))
        elif not isinstance(item, m.CachePoint):
            parts.append(_file_part(item))
    return parts


def _role_of(part: Any) -> str:
    if isinstance(part, m.BaseToolReturnPart):
        return "tool"
    return "system" if isinstance(part, m.SystemPromptPart | m.InstructionDeltaPart) else "user"


def request_parts(part: Any) -> list[Any]:
    if isinstance(part, m.BaseToolReturnPart):
        return _tool_return_parts(part)
    if isinstance(part, m.UserPromptPart) and not isinstance(part.content, str):
        part.content = list(part.content)
        return user_parts(part.content)
    return _other_parts(part)


def _response_parts(part: Any) -> list[Any]:
    if isinstance(part, m.TextPart):
        return [text_part(Editable(part.content, partial(_reword, part)))]
    if isinstance(part, m.ThinkingPart):
        return _thinking_parts(part)
    if isinstance(part, m.BaseToolCallPart):
        arguments = (
            parsed_json(attribute_of(part, "args")) if isinstance(part.args, str) else _json_of(part, "args")
        )
        if isinstance(part, m.ToolCallPart):
            return [tool_call_part(part.tool_call_id, part.tool_name, arguments)]
        call = {"type": part.tool_name, "arguments": arguments}
        return [
            {
                "type": "server_tool_call",
                "id": part.tool_call_id,
                "name": part.tool_name,
                "server_tool_call": call,
            }
        ]
    if isinstance(part, m.NativeToolReturnPart):
        result = {"type": part.tool_name, "response": _json_of(part, "content")}
        return [
            {
                "type": "server_tool_call_response",
                "id": part.tool_call_id,
                "server_tool_call_response": result,
            }
        ]
    if isinstance(part, m.FilePart):
        return [_file_part(part.content)]
    return _other_parts(part)


def _other_parts(part: Any) -> list[Any]:
    if isinstance(part, m.SpeechPart):
        # The audio says what the transcript says, so neither can be redacted.
        return [text_part(part.content), *([_file_part(part.audio)] if part.audio else [])]
    content = getattr(part, "content", None)
    if isinstance(content, str):
        sealed = getattr(part, "encrypted_content", None)
        return [text_part(content if sealed else attribute_of(part, "content"))]
    return [] if content is None else [{"type": part.part_kind, "content": to_json(content)}]


def _thinking_parts(part: m.ThinkingPart) -> list[Part]:
    texts: list[Editable] = [attribute_of(part, "content")]
    if isinstance(raw := (part.provider_details or {}).get("raw_content"), list):
        part.provider_details = {**(part.provider_details or {}), "raw_content": (raw := list(raw))}
        texts += [item_of(raw, index) for index in range(len(raw))]
    return [reasoning_part(text.value if part.signature else text) for text in texts if text.value]


def _tool_return_parts(part: m.BaseToolReturnPart) -> list[Any]:
    files = part.files

    def write(value: Any) -> None:
        part.content = [value, *files] if files else value

    data = part.content
    if files:
        data = [item for item in part.content_items() if not m.is_multi_modal_content(item)]
    response = tool_response_part(part.tool_call_id, Editable(to_json(data), write), part.tool_name)
    return [response, *map(_file_part, files)]


def _file_part(item: Any) -> Media | Part:
    if isinstance(item, m.BinaryContent):
        return Media(item.data, item.media_type)
    if not hasattr(item, "url"):
        return {"type": "file", "modality": "document", "file_id": to_json(getattr(item, "file_id", item))}
    return {"type": "uri", "modality": item.kind.removesuffix("-url"), "uri": item.url}


def _json_of(owner: object, name: str) -> Editable:
    return Editable(to_json(getattr(owner, name)), partial(setattr, owner, name))


def _reword(part: m.TextPart, text: str) -> None:
    # Citations and log probabilities quote the old text.
    part.content, part.citations, part.provider_details = text, None, None
