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
from functools import partial
from typing import Any

from acs_harness.errors import CannotApply
from acs_harness.formats import known_models
from acs_harness.formats.anthropic import thinking
from acs_harness.formats.codec import StreamReader, WireAnswer
from acs_harness.formats.content import Content, Part, drop_if_redacted
from acs_harness.formats.json_body import JsonObject, as_count, as_object, as_text, objects_at, remove
from acs_harness.formats.openai import sealed
from acs_harness.formats.openai.base import SETTINGS, GeneratingRequest, request_content
from acs_harness.formats.openai.chat_messages import ChatAnswer, author_of, message_parts
from acs_harness.formats.openai.chat_stream import ChatReader, ChunkAnswer
from acs_harness.formats.openai.embeddings import prompt_messages
from acs_harness.formats.openai.parts import check_no_stored_files, setting_parts, tool_definitions

__all__ = ["ChatAnswer", "ChatRequest", "ChunkAnswer", "CompletionRequest"]

_CHAT_MEMBERS = SETTINGS | {"messages", "tools", "functions", "function_call", "audio"}
_LIMITS = ("max_completion_tokens", "max_tokens")
# llama.cpp obeys this one in place of the others.
_OVERRIDING_LIMIT = "n_predict"
# Azure's API versions from before September 2024 reject `max_completion_tokens`.
_OLD_AZURE = re.compile(r"(?:^|&)api-version=(?:202[23]-|2024-0[1-8])")


class _ChoicesRequest(GeneratingRequest, ABC):
    def __init__(self, body: JsonObject, path: str = "", query: str = "") -> None:
        super().__init__(body, path, query)
        # Servers differ on which of two limits wins, so the higher one is the true bound.
        self.max_tokens = max(self._limits().values(), default=0) or None
        if self._new_name_is_read() is False and "max_tokens" not in self._limits():
            self.max_tokens = None
        if self.max_tokens and body.get(_OVERRIDING_LIMIT) is not None:
            overriding = as_count(body[_OVERRIDING_LIMIT])
            self.max_tokens = max(self.max_tokens, overriding) if overriding else None
        self._callers_options: JsonObject | None = None
        self._limit_is_ours = False
        self._left_for_other_model = False

    def set_model(self, name: str) -> None:
        super().set_model(name)
        if self._limit_is_ours or known_models.is_openais(name) or self._new_name_is_read() is False:
            self._rename_limit()

    def for_route(self, api_key: str | None) -> tuple[str, dict[str, str]]:
        target = super().for_route(api_key)
        self._left_for_other_model = self.body.get("model") != self.model
        if self._limit_is_ours or self._left_for_other_model:
            self._rename_limit()
        return target

    def set_max_tokens(self, limit: int) -> None:
        if self.body.get(_OVERRIDING_LIMIT) is not None:
            self.body[_OVERRIDING_LIMIT] = min(as_count(self.body[_OVERRIDING_LIMIT]) or limit, limit)
        # vLLM rejects a least length that is above the limit.
        if (as_count(self.body.get("min_tokens")) or 0) > limit:
            self.body["min_tokens"] = limit
        limits = {key: min(own or limit, limit) for key, own in self._limits().items()}
        if not limits:
            self._limit_is_ours = True
            limits = {self._limit_name(): limit}
        self.body.update(limits)
        if "max_tokens" in limits or self._limit_is_ours:
            return
        if self._new_name_is_read() is False:
            self._rename_limit()
        elif self.path and self._new_name_is_read() is None and self._limit_name() == "max_tokens":
            # An unknown server may read either name.
            self.body["max_tokens"] = limits["max_completion_tokens"]

    def _limits(self) -> dict[str, int]:
        """The limits that the body names. Zero stands for one that is no count."""
        return {key: as_count(self.body[key]) or 0 for key in _LIMITS if self.body.get(key) is not None}

    def _new_name_is_read(self) -> bool | None:
        # A request with no path was described at a seam, and its framework names the limit for the server.
        return (
            known_models.reads_max_completion_tokens(as_text(self.body.get("model"))) if self.path else None
        )

    def _rename_limit(self) -> None:
        if limit := max(self._limits().values(), default=0):
            remove(self.body, *_LIMITS)
            self.body[self._limit_name()] = limit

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
            if sealed.can_drop_from_message(message):
                drop_if_redacted(parts, partial(sealed.drop_from_message, message))
            described: Part = {"role": "tool" if role == "function" else role, "parts": parts}
            if described["role"] != "tool" and as_text(message.get("name")):
                described["name"] = author_of(message)
            messages.append(described)
        other_text = setting_parts(self.body, _CHAT_MEMBERS)
        tools = objects_at(self.body, "tools") + objects_at(self.body, "functions")
        return request_content(instructions, messages, tool_definitions(tools, other_text), other_text)

    def set_max_tokens(self, limit: int) -> None:
        super().set_max_tokens(limit)
        # At a seam, the settings belong to the framework.
        if self.path:
            thinking.fit_to_limit(self.body, limit)

    def takes_temperature(self, model: str | None) -> bool:
        # A proxy's alias does not say that the model is Claude, but a budget for thinking does.
        is_alias = model == self.model and "budget_tokens" in as_object(self.body.get("thinking"))
        if (is_alias or known_models.claude_version(model)) and thinking.is_on(self.body):
            return False
        return known_models.takes_temperature(model, self.body.get("reasoning_effort"))

    def set_temperature(self, temperature: float) -> None:
        super().set_temperature(temperature)
        if self.path and known_models.claude_version(as_text(self.body.get("model"))):
            # Claude takes one of the two, and the temperature is the one that the Guardian chose.
            remove(self.body, "top_p")

    def suit_model(self, name: str) -> None:
        if known_models.lacks_reasoning(name):
            remove(self.body, "reasoning_effort", "verbosity")
        if not self.takes_temperature(name):
            remove(self.body, "presence_penalty", "frequency_penalty")
        super().suit_model(name)

    def text_changed(self, model: str | None) -> None:
        if known_models.binds_thinking(model):
            for message in filter(sealed.can_drop_from_message, objects_at(self.body, "messages")):
                sealed.drop_from_message(message)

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
        if self._new_name_is_read() is False:
            return "max_tokens"
        if "/openai/" in self.path and "/v1beta/" not in self.path and not self._left_for_other_model:
            return "max_tokens" if _OLD_AZURE.search(self.query) else "max_completion_tokens"
        is_openais = known_models.is_openais(as_text(self.body.get("model")))
        return "max_completion_tokens" if is_openais else "max_tokens"


class CompletionRequest(_ChoicesRequest):
    operation = "text_completion"

    def __init__(self, body: JsonObject, path: str = "", query: str = "") -> None:
        super().__init__(body, path, query)
        self.route_path = "/fim/completions" if "/fim/" in path else "/completions"

    def content(self) -> Content:
        other_text = setting_parts(self.body, SETTINGS | {"prompt"})
        return request_content([], prompt_messages(self.body, "prompt"), [], other_text)
