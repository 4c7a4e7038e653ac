"""Requests and answers as the seam gate describes them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic_ai import messages as m
from pydantic_ai.models import ModelRequestParameters

from acs_harness.adapter import (
    CannotApply,
    Content,
    Editable,
    ModelAnswer,
    ModelRequest,
    Unreadable,
    Usage,
    text_part,
)
from acs_harness_pydantic_ai import content, hooks

# What `extra_body` can put in the place of the settings and messages that we see.
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_NESTED_SETTINGS = frozenset({"generationConfig", "generation_config", "inferenceConfig", "options"})
_TEXTS = frozenset(
    {"messages", "input", "prompt", "contents", "instructions", "system", "tools", "documents"}
)


class Overridable(ModelRequest):
    """Folds in the `extra_body` setting, which the SDK lays over the request that it builds."""

    def __init__(self, model: Any, settings: Mapping[str, Any] | None) -> None:
        # A model's own settings are merged below the gate.
        self.settings: dict[str, Any] = {**(model.settings or {}), **(settings or {})}
        extra = self.settings.get("extra_body")
        if extra is not None and not isinstance(extra, Mapping):
            raise Unreadable("the extra_body setting is not a mapping")
        self._extra = dict(extra or {})
        if extra:
            self.settings["extra_body"] = self._extra
        self.model = self._extra.get("model", model.model_name)
        limits = [self._extra[name] for name in _LIMITS if name in self._extra]
        if limits:
            self.max_tokens = None if None in limits else max(limits)
        elif self._extra.keys().isdisjoint(_NESTED_SETTINGS):
            self.max_tokens = self.settings.get("max_tokens")
        self.temperature = self._extra.get("temperature", self.settings.get("temperature"))

    def check_visible(self) -> None:
        if hidden := sorted(_TEXTS & self._extra.keys()):
            raise Unreadable(f"extra_body sets {', '.join(hidden)}, which only the wire gate can read")

    def _set(self, name: str, spellings: Sequence[str], value: float) -> None:
        if not self._extra.keys().isdisjoint(_NESTED_SETTINGS):
            raise CannotApply("extra_body holds generation settings, which only the wire gate can change")
        self.settings[name] = value
        self._extra.update((spelling, value) for spelling in spellings if spelling in self._extra)


class ChatRequest(Overridable):
    def __init__(
        self,
        model: Any,
        messages: Sequence[m.ModelMessage],
        settings: Mapping[str, Any] | None,
        parameters: ModelRequestParameters,
    ) -> None:
        super().__init__(model, settings)
        self.messages = [content.editable_copy(message) for message in messages]
        self.parameters = replace(parameters)
        # The focus of a compaction.
        self.focus: str | None = None

    def content(self) -> Content:
        self.check_visible()
        instructions = list(hooks.INSTRUCTIONS.check()(self.messages, self.parameters) or ())
        system = [
            text_part(Editable(part.content, partial(self._instruct, instructions, index)))
            for index, part in enumerate(instructions)
        ]
        if self.focus:
            system.append(text_part(Editable(self.focus, partial(setattr, self, "focus"))))
        return Content(
            system_instructions=system,
            input_messages=content.input_messages(self.messages),
            tool_definitions=content.tool_definitions(self.parameters),
        )

    def set_max_tokens(self, limit: int) -> None:
        self._set("max_tokens", _LIMITS, limit)

    def set_temperature(self, temperature: float) -> None:
        self._set("temperature", ["temperature"], temperature)

    def _instruct(self, instructions: list[m.InstructionPart], index: int, text: str) -> None:
        instructions[index] = replace(instructions[index], content=text)
        self.parameters.instruction_parts = instructions
        # Each request has a copy, which a model class is free to read instead.
        for message in self.messages:
            if isinstance(message, m.ModelRequest) and message.instructions is not None:
                message.instructions = m.InstructionPart.join(instructions)


class TextsRequest(Overridable):
    """Of an embedding or an image: some texts and files, with no conversation."""

    def __init__(self, model: Any, operation: str, items: Sequence[Any], settings: Any) -> None:
        super().__init__(model, settings)
        self.operation = operation
        self.items = list(items)

    def content(self) -> Content:
        self.check_visible()
        return Content(input_messages=[{"role": "user", "parts": content.user_parts(self.items)}])


class Answer(ModelAnswer):
    """`parts` are those of a result that is not a `ModelResponse`."""

    def __init__(self, result: Any, parts: list[Any] | None = None) -> None:
        self._parts = parts
        self.model = getattr(result, "model_name", None) or None
        self.response_id = getattr(result, "provider_response_id", None)
        usage = getattr(result, "usage", None)
        if usage is not None and (usage.input_tokens or usage.output_tokens):
            self.usage = Usage(input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)
            if usage.cache_read_tokens:
                self.usage["cache_read_input_tokens"] = usage.cache_read_tokens
            if usage.cache_write_tokens:
                self.usage["cache_write_input_tokens"] = usage.cache_write_tokens
            if usage.output_reasoning_tokens:
                self.usage["reasoning_output_tokens"] = usage.output_reasoning_tokens

    def content(self) -> Content:
        if not self._parts:
            return Content(output_messages=[])
        reason = self.finish_reasons[0] if self.finish_reasons else "stop"
        return Content(output_messages=[{"role": "assistant", "parts": self._parts, "finish_reason": reason}])


class ChatAnswer(Answer):
    def __init__(self, response: m.ModelResponse) -> None:
        self._copy: m.ModelResponse = content.editable_copy(response)
        super().__init__(response, content.response_parts(self._copy))
        self.finish_reasons = [response.finish_reason] if response.finish_reason else []

    def redacted(self) -> m.ModelResponse:
        response = copy(self._copy)
        # Log probabilities, grounding and a refusal's text can spell out what was taken away.
        details = {
            name: value
            for name, value in (response.provider_details or {}).items()
            if name in ("finish_reason", "conversation_id")
            or not isinstance(value, str | list | tuple | dict)
        }
        response.provider_details = details or None
        return response
