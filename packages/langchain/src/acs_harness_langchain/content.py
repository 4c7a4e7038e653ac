"""One LangChain message as the Guardian sees it, and the message after a redaction."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from langchain_core.messages import (
    AIMessage,
    AIMessageChunk,
    BaseMessage,
    ChatMessage,
    SystemMessage,
    ToolMessage,
)
from pydantic import BaseModel

from acs_harness.adapter import (
    CannotApply,
    Editable,
    Media,
    Part,
    as_text,
    hosted,
    inline_media,
    reasoning_part,
    strings_in,
    text_part,
    to_json,
    tool_call_part,
    tool_response_part,
)

# Blocks in which providers repeat an entry of `tool_calls`.
_CALL_BLOCKS = ("tool_call", "tool_call_chunk", "invalid_tool_call", "tool_use", "function_call")
_MEDIA_BLOCKS = ("image", "image_url", "audio", "input_audio", "video", "file", "document", "media")
_SEALS = ("signature", "encrypted_content")
# Text that providers put beside the content.
_SIDE_TEXTS = {"refusal": text_part, "reasoning_content": reasoning_part}
# Metadata that never quotes the answer, though a short text may happen to occur in it.
_FACTS = frozenset(
    {"id", "model", "model_name", "model_provider", "output_version", "token_usage", "usage", "status"}
    | {
        "finish_reason",
        "normalized_finish_reason",
        "stop_reason",
        "__gemini_function_call_thought_signatures__",
    }
)


def is_text(block: Any) -> bool:
    return isinstance(block, str) or (
        block.get("type", "text") == "text" and isinstance(block.get("text"), str)
    )


def media_of(block: Any) -> Media | str | None:
    """Inline media, or the address of media that is elsewhere."""
    kind = block.get("type")
    if kind not in _MEDIA_BLOCKS or block.get("source_type") == "text":
        return None
    source = block.get("source") or block.get(kind) or block
    source = {"url": source} if isinstance(source, str) else source
    if source.get("type") in ("text", "content"):
        return None
    value = next((source[key] for key in ("base64", "data", "file_data", "url") if source.get(key)), None)
    if isinstance(value, str) and value.startswith("data:"):
        return inline_media(value) or value
    if isinstance(value, str | bytes) and not source.get("url"):
        return Media(value, source.get("mime_type") or source.get("media_type"))
    return value if isinstance(value, str) else None


class MessageView:
    """A message's parts, which edit a copy. Graph state and caches hold the message itself."""

    def __init__(self, message: BaseMessage) -> None:
        self._message = message
        content = message.content
        self.blocks: list[Any] = [content] if isinstance(content, str) else list(content)
        self._calls: list[Any] = [
            *getattr(message, "tool_calls", ()),
            *getattr(message, "invalid_tool_calls", ()),
        ]
        self._side = dict(message.additional_kwargs)
        self._calls_edited = False
        # Text that a redaction took out, of which no copy may stay.
        self.removed: list[str] = []
        self.edited = False

    @property
    def role(self) -> str:
        message = self._message
        if isinstance(message, ChatMessage):
            return "user" if message.role == "human" else message.role
        kinds = ((SystemMessage, "system"), (AIMessage, "assistant"), (ToolMessage, "tool"))
        return next((role for kind, role in kinds if isinstance(message, kind)), "user")

    def parts(self) -> list[Part | Media]:
        message = self._message
        call_ids = {call["id"] for call in self._calls}
        parts = [
            self._part_at(index)
            for index, block in enumerate(self.blocks)
            if block and not (is_call(block) and _call_id(block) in call_ids)
        ]
        if isinstance(message, ToolMessage):
            response = self.text_at(0) if isinstance(message.content, str) else parts
            return [tool_response_part(message.tool_call_id, response, message.name)]
        for name, make_part in _SIDE_TEXTS.items():
            if (text := self._side.get(name)) and isinstance(text, str):
                parts.append(make_part(self._editable(text, partial(self._side.__setitem__, name))))
        for index, call in enumerate(self._calls):
            arguments = self._editable(to_json(call["args"]), partial(self._write_call, index))
            parts.append(tool_call_part(call["id"], call["name"] or "", arguments))
        return parts

    def text_at(self, index: int, key: str = "text") -> Editable:
        def write(text: str) -> None:
            block = self.blocks[index]
            if not isinstance(block, str):
                # Citations quote the text, and their offsets no longer fit.
                block = without_copies(block, self.removed, keep=("type", "index"))
            self.blocks[index] = text if isinstance(block, str) else {**block, key: text}

        block = self.blocks[index]
        return self._editable(block if isinstance(block, str) else block[key], write)

    def result(self) -> Any:
        message = self._message
        if not self.edited:
            return message
        side = without_copies(self._side, self.removed, keep=(*_SIDE_TEXTS, "parsed"))
        update: dict[str, Any] = {
            "content": self.blocks[0] if isinstance(message.content, str) else self.blocks,
            "additional_kwargs": side,
            "response_metadata": without_copies(message.response_metadata, self.removed),
        }
        if self._calls_edited:
            update.update(self._calls_update())
            side.pop("tool_calls", None)
            side.pop("function_call", None)
        copy = message.model_copy(update=update)
        if side.get("parsed") is not None:
            copy.additional_kwargs["parsed"] = _parsed_again(side["parsed"], copy.text)
        return copy

    def _part_at(self, index: int) -> Part | Media:
        block = self.blocks[index]
        if is_text(block):
            return text_part(self.text_at(index))
        if (media := media_of(block)) is not None:
            return (
                {"type": "uri", "modality": _modality(block), "uri": media}
                if isinstance(media, str)
                else media
            )
        kind = block.get("type")
        sealed = any(source.get(name) for source in (block, block.get("extras") or {}) for name in _SEALS)
        if kind in ("reasoning", "thinking") and isinstance(block.get(kind), str):
            return reasoning_part(block[kind] if sealed else self.text_at(index, kind))
        shown = to_json({name: value for name, value in block.items() if name not in _SEALS})
        whole = shown if sealed else self._editable(shown, partial(self._write_block, index))
        hosted([whole])
        return {"type": "other", "name": str(kind), "content": whole}

    def _editable(self, value: Any, write: Callable[[Any], object]) -> Editable:
        def record(new: Any) -> None:
            self.removed.extend(set(strings_in(editable.value)) - set(strings_in(new)) - {""})
            self.edited = True
            write(new)

        editable = Editable(value, record)
        return editable

    def _write_block(self, index: int, block: Any) -> None:
        if not isinstance(block, dict):
            raise CannotApply("a content block would no longer be an object")
        self.blocks[index] = block

    def _write_call(self, index: int, arguments: Any) -> None:
        call = self._calls[index]
        if isinstance(call["args"], dict) and not isinstance(arguments, dict):
            raise CannotApply("a tool call's arguments would no longer be an object")
        self._calls[index], self._calls_edited = {**call, "args": arguments}, True
        for place, block in enumerate(self.blocks):
            if isinstance(block, dict) and _call_id(block) == call["id"]:
                if not is_call(block):
                    raise CannotApply("a tool call is repeated in a block of an unknown kind")
                copies = {
                    name: as_text(arguments) if isinstance(block[name], str) else arguments
                    for name in ("args", "arguments", "input", "partial_json")
                    if name in block
                }
                self.blocks[place] = {
                    **without_copies(block, self.removed, keep=("type", "name", "call_id")),
                    **copies,
                }

    def _calls_update(self) -> dict[str, Any]:
        valid = len(getattr(self._message, "tool_calls", ()))
        update: dict[str, Any] = {
            "tool_calls": self._calls[:valid],
            "invalid_tool_calls": self._calls[valid:],
        }
        if isinstance(self._message, AIMessageChunk):
            update["tool_call_chunks"] = [
                {"type": "tool_call_chunk", "index": index, "id": call["id"], "name": call["name"]}
                | {"args": as_text(call["args"])}
                for index, call in enumerate(self._calls)
            ]
        return update


def without_copies(
    values: Mapping[str, Any], removed: list[str], keep: tuple[str, ...] = ()
) -> dict[str, Any]:
    """Drops each entry that repeats removed text, whole or token by token."""
    return {
        name: value
        for name, value in values.items()
        if name in _FACTS
        or name in keep
        or not (
            name == "logprobs" or any(old in text for text in strings_in(to_json(value)) for old in removed)
        )
    }


def is_call(block: Any) -> bool:
    return isinstance(block, dict) and block.get("type") in _CALL_BLOCKS


def _call_id(block: Mapping[str, Any]) -> Any:
    return block.get("call_id") or block.get("id") or False


def _modality(block: Mapping[str, Any]) -> str:
    return next((name for name in ("image", "audio", "video") if name in block["type"]), "document")


def _parsed_again(parsed: Any, text: str) -> Any:
    try:
        return type(parsed).model_validate_json(text) if isinstance(parsed, BaseModel) else json.loads(text)
    except ValueError:
        raise CannotApply("the structured answer would no longer fit its schema") from None
