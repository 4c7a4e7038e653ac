"""OpenAI chat completions and legacy completions, as OpenAI, Azure and compatible servers speak them.

The codec also works on parsed dicts. It edits them in place, so pass a copy of what the caller keeps:

    request = ChatRequest({"model": name, "messages": messages, "tools": tools})
    answer = ChatAnswer(completion)

After the verdict, `request.body` and `answer.body` are what to send and to deliver. For a list of parsed
chunks, `ChunkAnswer(chunks)` is the answer, and its `edited_chunks()` is what to deliver.
"""

from __future__ import annotations

import re
from abc import ABC
from typing import Any

from acs_harness.errors import CannotApply
from acs_harness.formats.codec import StreamReader, WireAnswer
from acs_harness.formats.content import Content, Part
from acs_harness.formats.json_body import JsonObject, as_count, as_object, as_text, objects_at
from acs_harness.formats.openai.base import SETTINGS, GeneratingRequest, request_content
from acs_harness.formats.openai.chat_messages import ChatAnswer, message_parts
from acs_harness.formats.openai.chat_stream import ChatReader, ChunkAnswer
from acs_harness.formats.openai.embeddings import prompt_messages
from acs_harness.formats.openai.parts import check_no_stored_files, setting_parts, tool_definitions

__all__ = ["ChatAnswer", "ChatRequest", "ChunkAnswer", "CompletionRequest"]

_CHAT_MEMBERS = SETTINGS | {"messages", "tools", "functions", "function_call", "audio"}
_LIMITS = ("max_completion_tokens", "max_tokens")
_OPENAI_MODEL = re.compile(r"(?:^|[/:])(?:gpt-(?!oss)|o\d|chatgpt|codex)")
# Azure's API versions from before September 2024 reject `max_completion_tokens`.
_OLD_AZURE = re.compile(r"(?:^|&)api-version=(?:202[23]-|2024-0[1-8])")


class _ChoicesRequest(GeneratingRequest, ABC):
    def __init__(self, body: JsonObject, path: str = "", query: str = "") -> None:
        super().__init__(body, path, query)
        # Servers differ on which of two limits wins, so the higher one is the true bound.
        self.max_tokens = max(as_count(body.get(key)) or 0 for key in _LIMITS) or None
        self._callers_options: JsonObject | None = None
        self._added_limit: str | None = None
        self._left_for_other_model = False

    def set_model(self, name: str) -> None:
        super().set_model(name)
        self._rename_added_limit()

    def for_route(self, api_key: str | None) -> tuple[str, dict[str, str]]:
        target = super().for_route(api_key)
        self._left_for_other_model = self.body.get("model") != self.model
        self._rename_added_limit()
        return target

    def _rename_added_limit(self) -> None:
        if self._added_limit:
            self.set_max_tokens(self.body.pop(self._added_limit))

    def set_max_tokens(self, limit: int) -> None:
        given = [key for key in _LIMITS if self.body.get(key) is not None]
        if not given:
            self._added_limit = self._limit_name()
            given = [self._added_limit]
        for key in given:
            self.body[key] = min(as_count(self.body.get(key)) or limit, limit)

    def _limit_name(self) -> str:
        return "max_tokens"

    def ask_for_usage(self) -> bool:
        options = self.body.get("stream_options")
        if not self.stream or not isinstance(options, dict | None) or as_object(options).get("include_usage"):
            return False
        self._callers_options = {"stream_options": options} if "stream_options" in self.body else {}
        self.body["stream_options"] = {**as_object(options), "include_usage": True}
        return True

    def stop_asking_for_usage(self) -> None:
        if self._callers_options is not None:
            del self.body["stream_options"]
            self.body.update(self._callers_options)
            self._callers_options = None

    def plain_answer(self, body: JsonObject) -> WireAnswer:
        return ChatAnswer(body)

    def new_reader(self) -> StreamReader:
        return ChatReader(hide_usage=self._callers_options is not None)


class ChatRequest(_ChoicesRequest):
    route_path = "/chat/completions"

    def content(self) -> Content:
        instructions: list[Any] = []
        messages: list[Part] = []
        for message in objects_at(self.body, "messages"):
            role = as_text(message.get("role")) or "user"
            parts = message_parts(message)
            if role in ("system", "developer"):
                instructions += parts
                continue
            described: Part = {"role": "tool" if role == "function" else role, "parts": parts}
            if described["role"] != "tool" and as_text(message.get("name")):
                described["name"] = message["name"]
            messages.append(described)
        other_text = setting_parts(self.body, _CHAT_MEMBERS)
        tools = objects_at(self.body, "tools") + objects_at(self.body, "functions")
        return request_content(instructions, messages, tool_definitions(tools, other_text), other_text)

    def check_movable(self) -> None:
        messages = objects_at(self.body, "messages")
        check_no_stored_files(messages)
        if self.body.get("data_sources"):
            raise CannotApply(
                "the call's data sources and their credentials are meant for the first provider"
            )
        if any(as_object(message.get("audio")).get("id") for message in messages):
            raise CannotApply("the call names earlier audio that only the first provider holds")

    def _limit_name(self) -> str:
        # OpenAI's reasoning models reject the old name, and many other servers ignore the new one.
        if "/openai/" in self.path and "/v1beta/" not in self.path and not self._left_for_other_model:
            return "max_tokens" if _OLD_AZURE.search(self.query) else "max_completion_tokens"
        model = as_text(self.body.get("model")) or ""
        return "max_completion_tokens" if _OPENAI_MODEL.search(model) else "max_tokens"


class CompletionRequest(_ChoicesRequest):
    operation = "text_completion"

    def __init__(self, body: JsonObject, path: str = "", query: str = "") -> None:
        super().__init__(body, path, query)
        self.route_path = "/fim/completions" if "/fim/" in path else "/completions"

    def content(self) -> Content:
        other_text = setting_parts(self.body, SETTINGS | {"prompt"})
        return request_content([], prompt_messages(self.body, "prompt"), [], other_text)
