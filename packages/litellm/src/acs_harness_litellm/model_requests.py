"""A call's arguments as a request for the seam gate, and the arguments to send after a modify."""

from __future__ import annotations

from typing import Any

import litellm
from pydantic import BaseModel

from acs_harness.adapter import (
    CannotApply,
    Content,
    Destination,
    Editable,
    ModelRequest,
    SeamRequest,
    Settings,
    item_of,
    text_part,
)
from acs_harness.adapter.codecs import (
    AnthropicRequest,
    ChatRequest,
    CompletionRequest,
    GeminiRequest,
    ResponsesRequest,
)
from acs_harness_litellm.content import document_of
from acs_harness_litellm.diverting import Arguments

_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_COMMON = " ".join(("tools", "stream", "temperature", *_LIMITS))
# For each shape of call: its codec, or else its operation, and the arguments that are shown.
_SHAPES: dict[str, tuple[Any, str]] = {
    "chat": (
        ChatRequest,
        f"messages documents functions response_format prediction reasoning_effort {_COMMON}",
    ),
    "text_completion": (CompletionRequest, f"prompt suffix {_COMMON}"),
    "responses": (
        ResponsesRequest,
        f"input instructions prompt text text_format previous_response_id {_COMMON}",
    ),
    "messages": (AnthropicRequest, f"messages system output_format thinking {_COMMON}"),
    "generate_content": (GeminiRequest, "contents tools systemInstruction system_instruction"),
    "embeddings": ("embeddings", "input"),
    "image_generation": ("image_generation", "prompt negative_prompt image mask"),
    "video_generation": ("video_generation", "prompt input_reference"),
    "speech": ("speech", "input instructions"),
    "moderation": ("moderation", "input"),
    "rerank": ("rerank", "query documents instruction"),
    "transcription": ("transcription", ""),
    "ocr": ("ocr", ""),
    "questions": ("chat", ""),
}


class Request(SeamRequest):
    def __init__(self, shape: str, arguments: Arguments, destination: Destination) -> None:
        self._arguments, self._destination = dict(arguments), destination
        self._provider = (destination.model_prefix or "").removesuffix("/")
        kind, members = _SHAPES[shape]
        self._argument_for = {name: name for name in members.split()}
        if shape == "generate_content":
            given = (
                name for name in ("config", "generationConfig", "generation_config") if arguments.get(name)
            )
            self._argument_for["generationConfig"] = next(given, "config")
        self._given = {
            member: _described(member, arguments[name])
            for member, name in self._argument_for.items()
            if arguments.get(name) is not None
        }
        self._body: Arguments = document_of(self._given)
        self._codec = codec = _Texts(kind, self._body) if isinstance(kind, str) else kind(self._body)
        self._layer = {name: arguments.get(name) for name in ("extra_body", "service_tier", "speed")}
        can_rename = self._provider and not arguments.get("deployment_id")
        settings = Settings(
            self._layer,
            model=Editable(destination.model, self._rename) if can_rename else destination.model,
            max_tokens=Editable(codec.max_tokens, lambda new: self._set(codec.set_max_tokens, new, *_LIMITS)),
            temperature=Editable(
                codec.temperature, lambda new: self._set(codec.set_temperature, new, "temperature")
            ),
            body_model_is_unsure=True,
        )
        super().__init__(settings, operation=codec.operation, stream=codec.stream)

    def prompt(self) -> Content | None:
        return self._codec.content()

    def takes_temperature(self, model: str | None) -> bool:
        return self._codec.takes_temperature(model)

    def text_changed(self, model: str | None) -> None:
        self._codec.text_changed(model)

    def arguments(self) -> Arguments:
        arguments = self._arguments
        for member in self._body.keys() | self._given.keys():
            if (value := self._body.get(member)) != self._given.get(member):
                name = self._argument_for.get(member, member)
                if isinstance(arguments.get(name), type):
                    raise CannotApply("an output type's schema cannot be edited")
                arguments[name] = value
        return arguments | {name: value for name, value in self._layer.items() if value}

    def _rename(self, model: str) -> None:
        # With the prefix, a name that holds a slash cannot pick another provider.
        self._arguments |= {"model": f"{self._provider}/{model}", "custom_llm_provider": self._provider}

    def _set(self, setter: Any, value: float, *names: str) -> None:
        """LiteLLM can be told to leave a parameter out without a word."""
        dropped = any(name in (self._arguments.get("additional_drop_params") or ()) for name in names)
        if not dropped and (litellm.drop_params or self._arguments.get("drop_params")):
            supported = litellm.get_supported_openai_params(
                self._destination.model or "", self._provider or None
            )
            dropped = supported is not None and names[0] not in supported
        if dropped:
            raise CannotApply(f"LiteLLM would drop {names[0]} from this call")
        setter(value)


class _Texts(ModelRequest):
    """A call that is no conversation. With a file among its inputs, its content is unknown."""

    def __init__(self, operation: str, body: Arguments) -> None:
        self.operation, self._body = operation, body

    def content(self) -> Content | None:
        parts: list[Any] = []
        is_known = self._body and add_texts(self._body, parts)
        return Content(input_messages=[{"role": "user", "parts": parts}]) if is_known else None


def add_texts(container: Any, parts: list[Any]) -> bool:
    """Adds a part for each string. False if the container holds something that is not JSON."""
    for key in container if isinstance(container, dict) else range(len(container)):
        value = container[key]
        if isinstance(value, str):
            parts.append(text_part(item_of(container, key)))
        elif isinstance(value, list) and set(map(type, value)) == {int}:
            parts.append({"type": "token_ids", "count": len(value)})
        elif not (
            add_texts(value, parts)
            if isinstance(value, dict | list)
            else isinstance(value, int | float | None)
        ):
            return False
    return True


def _described(member: str, value: Any) -> Any:
    if member == "contents" and isinstance(value, str):
        return [{"role": "user", "parts": [{"text": value}]}]
    if isinstance(value, type) and issubclass(value, BaseModel):
        return {
            "type": "json_schema",
            "json_schema": {"name": value.__name__, "schema": value.model_json_schema()},
        }
    return document_of(value)
