"""A chat or embedding request, as the seam gate sees it."""

from __future__ import annotations

import copy
import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from agent_framework import Content as FrameworkContent
from agent_framework import FunctionTool, Message, normalize_tools

from acs_harness.adapter import (
    Content,
    Editable,
    ModelRequest,
    Part,
    Unreadable,
    item_of,
    text_part,
    to_json,
)
from acs_harness.adapter.codecs import ChatRequest
from acs_harness_agent_framework.content import Draft

_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
# Clients copy options and keyword arguments into the body, where these would replace what we describe.
_PROMPT_MEMBERS = frozenset({"messages", "input", "contents", "system"})


class _Request(ModelRequest):
    """`options` and `kwargs` are copies, and are what to send after an edit."""

    def __init__(self, client: object, options: Mapping[str, Any] | None, kwargs: Mapping[str, Any]) -> None:
        self.options, self.kwargs = dict(options or {}), dict(kwargs)
        self._extra_bodies: list[dict[str, Any]] = []
        for holder in (self.options, self.kwargs):
            if holder.get("extra_body"):
                holder["extra_body"] = copy.deepcopy(dict(holder["extra_body"]))
                self._extra_bodies.append(holder["extra_body"])
        # Only some clients read their keyword arguments, and `extra_body` wins over both.
        self._layers = [self.kwargs, self.options, *self._extra_bodies]
        model = self._given("model") or getattr(client, "model", None)
        self.model = model if isinstance(model, str) else None

    def set_model(self, name: str) -> None:
        self._set("model", name)

    def _given(self, key: str) -> Any:
        return next((layer[key] for layer in reversed(self._layers) if layer.get(key) is not None), None)

    def _set(self, key: str, value: Any) -> None:
        for layer in self._layers:
            if layer is self.options or key in layer:
                layer[key] = value

    def _content(self, instructions: list[Any], messages: list[Part], tools: list[Part]) -> Content:
        if any(_PROMPT_MEMBERS & layer.keys() for layer in self._layers) or any(
            "instructions" in body for body in self._extra_bodies
        ):
            raise Unreadable(
                "an option or `extra_body` replaces the prompt, which only the wire gate can judge: "
                "pass it as messages, or use a stock client with the wire gate on"
            )
        if self.kwargs.get("model") not in (None, self.model):
            raise Unreadable("`options` and `client_kwargs` name different models: name the model once")
        for body in self._extra_bodies:
            extra = ChatRequest(body).content().tree
            messages += extra["input_messages"]
            tools += extra["tool_definitions"]
        return Content(system_instructions=instructions, input_messages=messages, tool_definitions=tools)


class ChatClientRequest(_Request):
    def __init__(
        self,
        client: object,
        messages: Sequence[Message],
        options: Mapping[str, Any] | None,
        kwargs: Mapping[str, Any],
        *,
        stream: bool,
    ) -> None:
        super().__init__(client, options, kwargs)
        self._draft = Draft(messages)
        self.messages = self._draft.messages
        self.stream = stream
        self.temperature = self._given("temperature")
        # Servers differ on which of two limits wins, so the higher one is the true bound.
        limits = [self._given(key) for key in _LIMITS] + [self.kwargs.get(key) for key in _LIMITS]
        self.max_tokens = max((limit for limit in limits if isinstance(limit, int)), default=None)

    def set_max_tokens(self, limit: int) -> None:
        given = [(layer, key) for layer in self._layers for key in _LIMITS if key in layer]
        if not any(layer is self.options for layer, _ in given):
            given.append((self.options, "max_tokens"))
        for layer, key in given:
            layer[key] = min(max(layer.get(key) or 0, 0) or limit, limit)

    def set_temperature(self, temperature: float) -> None:
        self._set("temperature", temperature)

    def content(self) -> Content:
        return self._described

    @cached_property
    def _described(self) -> Content:
        instructions, messages = self._instructions(), []
        for message in self.messages:
            parts = self._draft.parts(message)
            if message.role in ("system", "developer"):
                instructions += parts
            else:
                messages.append({"role": message.role, "parts": parts})
        return self._content(instructions, messages, self._tools(messages))

    def _instructions(self) -> list[Any]:
        given = self.options.get("instructions")
        if not given:
            return []
        if isinstance(given, str):
            return [text_part(item_of(self.options, "instructions"))]
        # Several texts, or a provider's own blocks.
        blocks = self.options["instructions"] = copy.deepcopy(given)
        described = ChatRequest({"messages": [{"role": "system", "content": blocks}]}).content()
        return described.tree["system_instructions"]

    def _tools(self, messages: list[Part]) -> list[Part]:
        if not self.options.get("tools"):
            return []
        tools: list[Any] = normalize_tools(self.options["tools"])
        self.options["tools"] = tools
        definitions: list[Part] = []
        for index, tool in enumerate(tools):
            if isinstance(tool, FunctionTool):
                definitions.append(_definition_of(tools, index))
                continue
            # A hosted tool, in its provider's format. The codec keeps its credentials from the Guardian.
            if isinstance(tool, dict):
                tools[index] = given = copy.deepcopy(tool)
                described = ChatRequest({"tools": [given]}).content().tree
                definitions += described["tool_definitions"]
                messages += described["input_messages"]
            else:
                definitions.append({"type": "hosted", "name": type(tool).__name__})
        return definitions


def _definition_of(tools: list[Any], index: int) -> Part:
    tool = tools[index]

    def describe_anew(description: str) -> None:
        tools[index] = copy.copy(tool)
        tools[index].description = description

    return {
        "type": "function",
        "name": tool.name,
        "description": Editable(tool.description, describe_anew),
        "parameters": tool.parameters(),
    }


class EmbeddingRequest(_Request):
    operation = "embeddings"

    def __init__(
        self,
        client: object,
        values: Sequence[Any],
        options: Mapping[str, Any] | None,
        kwargs: Mapping[str, Any],
    ) -> None:
        super().__init__(client, options, kwargs)
        self.values = list(values)

    def content(self) -> Content:
        messages: list[Part] = []
        for index, value in enumerate(self.values):
            if isinstance(value, str):
                parts = [text_part(item_of(self.values, index))]
            elif isinstance(value, FrameworkContent):
                draft = Draft([Message("user", [value])])
                parts, self.values[index] = draft.parts(draft.messages[0]), draft.messages[0].contents[0]
            else:
                parts = [text_part(json.dumps(to_json(value), ensure_ascii=False))]
            messages.append({"role": "user", "parts": parts})
        return self._content([], messages, [])
