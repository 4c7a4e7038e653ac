"""A call's arguments as a request for the seam gate, and the arguments to send after a modify."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import litellm
from pydantic import BaseModel

from acs_harness.adapter import CannotApply, Content, ModelRequest, Unreadable, item_of, text_part
from acs_harness.adapter.codecs import AnthropicRequest, ChatRequest, GeminiRequest, ResponsesRequest
from acs_harness_litellm.destinations import Destination
from acs_harness_litellm.diverting import Arguments
from acs_harness_litellm.documents import document_of

_SETTINGS = ("stream", "temperature", "max_tokens", "max_completion_tokens", "max_output_tokens")


class _TextRequest(ModelRequest):
    """A call that is no conversation. With a file among its inputs, its content is unknown."""

    def __init__(self, operation: str, body: Arguments) -> None:
        self.operation = operation
        self._body = body

    def content(self) -> Content | None:
        parts: list[Any] = []
        if not self._body or not _add_texts(self._body, parts):
            return None
        messages = [{"role": "user", "parts": parts}]
        return Content(system_instructions=[], input_messages=messages, tool_definitions=[])

    def set_model(self, name: str) -> None:
        pass


def _add_texts(container: Any, parts: list[Any]) -> bool:
    for key in container if isinstance(container, dict) else range(len(container)):
        value = container[key]
        if isinstance(value, str):
            parts.append(text_part(item_of(container, key)))
        elif isinstance(value, list) and set(map(type, value)) == {int}:
            parts.append({"type": "token_ids", "count": len(value)})
        elif isinstance(value, dict | list):
            if not _add_texts(value, parts):
                return False
        elif not isinstance(value, int | float | None):
            return False
    return True


@dataclass(frozen=True)
class _Shape:
    codec: Callable[[Arguments], ModelRequest]
    # The arguments that the codec is shown.
    members: tuple[str, ...]


def _conversation(codec: Callable[[Arguments], ModelRequest], members: str) -> _Shape:
    return _Shape(codec, (*members.split(), "tools", *_SETTINGS))


def _texts(operation: str, members: str = "") -> _Shape:
    return _Shape(lambda body: _TextRequest(operation, body), tuple(members.split()))


_SHAPES = {
    "chat": _conversation(ChatRequest, "messages functions response_format prediction"),
    "responses": _conversation(ResponsesRequest, "input instructions prompt text previous_response_id"),
    "messages": _conversation(AnthropicRequest, "messages system output_format"),
    "generate_content": _Shape(
        GeminiRequest, ("contents", "tools", "systemInstruction", "system_instruction", "generationConfig")
    ),
    "embeddings": _texts("embeddings", "input"),
    "image_generation": _texts("image_generation", "prompt negative_prompt image mask"),
    "video_generation": _texts("video_generation", "prompt input_reference"),
    "speech": _texts("speech", "input instructions"),
    "moderation": _texts("moderation", "input"),
    "rerank": _texts("rerank", "query documents instruction"),
    "transcription": _texts("transcription"),
    "ocr": _texts("ocr"),
    "questions": _texts("chat"),
}
_GEMINI_CONFIGS = ("config", "generationConfig", "generation_config")


class ArgumentsRequest(ModelRequest):
    def __init__(self, shape: str, arguments: Arguments, destination: Destination) -> None:
        self._arguments, self._destination = arguments, destination
        self._new_model: str | None = None
        self._extra = dict(arguments.get("extra_body") or {})
        members = _SHAPES[shape].members
        # Providers differ on whether `extra_body` wins, so neither value can be vouched for.
        if clash := sorted(self._extra.keys() & {"model", *members}):
            raise Unreadable(f"extra_body sets {', '.join(clash)}. Pass it as an argument of its own")
        self._argument_for = {name: name for name in members}
        if shape == "generate_content":
            given = next((name for name in _GEMINI_CONFIGS if arguments.get(name)), "config")
            self._argument_for["generationConfig"] = given
        self._given = {
            member: _described(arguments[name])
            for member, name in self._argument_for.items()
            if arguments.get(name) is not None
        }
        if shape == "generate_content" and isinstance(self._given.get("contents"), str):
            self._given["contents"] = [{"role": "user", "parts": [{"text": self._given["contents"]}]}]
        self._given |= self._extra if members else {}
        self.body: Arguments = document_of(self._given)
        self.codec = _SHAPES[shape].codec(self.body)
        self.operation, self.model = self.codec.operation, destination.model
        self.max_tokens, self.temperature = self.codec.max_tokens, self.codec.temperature
        self.stream = self.codec.stream

    def content(self) -> Content | None:
        return self.codec.content()

    def set_model(self, name: str) -> None:
        if self._destination.provider is None or self._arguments.get("deployment_id"):
            raise CannotApply("the model of this call cannot be changed")
        self._new_model = name

    def set_max_tokens(self, limit: int) -> None:
        self._check_not_dropped("max_tokens", "max_completion_tokens", "max_output_tokens")
        self.codec.set_max_tokens(limit)

    def set_temperature(self, temperature: float) -> None:
        self._check_not_dropped("temperature")
        self.codec.set_temperature(temperature)

    def edited_arguments(self) -> Arguments:
        arguments = dict(self._arguments)
        for member, value in self.body.items():
            if member in self._extra:
                arguments["extra_body"] = {**arguments["extra_body"], member: value}
            elif value != self._given.get(member):
                name = self._argument_for.get(member, member)
                if isinstance(arguments.get(name), type):
                    raise CannotApply("an output type's schema cannot be edited")
                arguments[name] = value
        if self._new_model is not None:
            # With the prefix, a name that holds a slash cannot pick another provider.
            provider = self._destination.provider
            arguments |= {"model": f"{provider}/{self._new_model}", "custom_llm_provider": provider}
        return arguments

    def _check_not_dropped(self, *names: str) -> None:
        """LiteLLM can be told to leave a parameter out without a word."""
        dropped = any(name in (self._arguments.get("additional_drop_params") or ()) for name in names)
        if not dropped and (litellm.drop_params or self._arguments.get("drop_params")):
            supported = litellm.get_supported_openai_params(self.model or "", self._destination.provider)
            dropped = supported is not None and names[0] not in supported
        if dropped:
            raise CannotApply(f"LiteLLM would drop {names[0]} from this call")


def _described(value: Any) -> Any:
    if isinstance(value, type) and issubclass(value, BaseModel):
        schema: Mapping[str, Any] = {"name": value.__name__, "schema": value.model_json_schema()}
        return {"type": "json_schema", "json_schema": schema}
    return document_of(value)
