"""An `LlmRequest` for the seam gate, read and edited as a Gemini request body."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from google.adk.models.llm_request import LlmRequest
from google.genai import types
from pydantic import BaseModel, TypeAdapter

from acs_harness.adapter import CannotApply, Content, Unreadable, to_json
from acs_harness.adapter.codecs import GeminiRequest
from acs_harness_google_adk.content import Json, dumped, dumped_content, edited_content, loaded
from acs_harness_google_adk.destinations import Backend
from acs_harness_google_adk.errors import ADKDenied

# Members of `extra_body`, in any spelling, that would overrule what the Guardian was told or what it set.
_OVERRULING = frozenset(
    {"model", "models", "contents", "messages", "input", "prompt", "tools", "cachedcontent"}
    | {"system", "systeminstruction", "instructions", "temperature"}
    | {"maxtokens", "maxoutputtokens", "maxcompletiontokens"}
)


class Request(GeminiRequest):
    def __init__(self, request: LlmRequest, backend: Backend, *, stream: bool) -> None:
        self._request, self._backend = request, backend
        self._config = config = request.config or types.GenerateContentConfig()
        self._instructions = _as_content(config.system_instruction)
        super().__init__(self._describe())
        self.model, self.stream = backend.model, stream
        self.max_tokens = config.max_output_tokens or backend.max_tokens
        self.temperature = backend.temperature if config.temperature is None else config.temperature
        self._new_model: str | None = None
        self._settings: Json = {}

    def content(self) -> Content:
        if self._backend.unjudgeable:
            raise Unreadable(self._backend.unjudgeable)
        if names := sorted(_OVERRULING.intersection(_names_in(self.body["extra_body"]))):
            raise Unreadable(f"extra_body sets {', '.join(names)}, which only the wire gate can follow")
        return super().content()

    def set_model(self, name: str) -> None:
        if self._backend.model_prefix is None:
            raise CannotApply("this model class is not known to obey the request's model name")
        self._new_model = self._backend.model_prefix + name

    def set_max_tokens(self, limit: int) -> None:
        self._settings["max_output_tokens"] = limit

    def set_temperature(self, temperature: float) -> None:
        self._settings["temperature"] = temperature

    def rebuilt(self) -> LlmRequest:
        """A new request. The session's events, which the old one shares parts with, stay as they are."""
        try:
            contents = list(map(edited_content, self._request.contents, self.body["contents"]))
            config = self._config.model_copy(update=self._settings | self._edited_config())
        except (CannotApply, ValueError):
            # Not chained, since pydantic's errors quote their input.
            raise ADKDenied(
                method="steps/modelCallRequest",
                reasoning="A redaction points at a setting that cannot be edited, or leaves a part invalid.",
                reason_codes=["modify_unsupported"],
            ) from None
        model = self._new_model or self._request.model
        return self._request.model_copy(update={"contents": contents, "config": config, "model": model})

    def _describe(self) -> Json:
        config = self._config
        return {
            "system_instruction": dumped_content(self._instructions),
            "contents": [dumped_content(content) for content in self._request.contents],
            "tools": [_dumped_tool(tool) for tool in config.tools or ()],
            "generation_config": {
                "response_schema": _dumped_schema(config.response_schema),
                "response_json_schema": to_json(config.response_json_schema),
            },
            "extra_body": to_json([extra for extra in self._backend.extras if extra]),
        }

    def _edited_config(self) -> Json:
        config, before, after = self._config, self._describe(), self.body
        if after["extra_body"] != before["extra_body"]:
            raise CannotApply
        changes: Json = {}
        if after["system_instruction"] != before["system_instruction"]:
            edited = edited_content(self._instructions, after["system_instruction"])
            is_text = isinstance(config.system_instruction, str)
            changes["system_instruction"] = (
                after["system_instruction"]["parts"][0]["text"] if is_text else edited
            )
        if after["tools"] != before["tools"]:
            changes["tools"] = list(map(_edited_tool, config.tools or (), after["tools"]))
        for name, schema in after["generation_config"].items():
            if schema != before["generation_config"][name]:
                changes[name] = schema
        return changes


def _as_content(instructions: Any) -> types.Content:
    if isinstance(instructions, types.Content):
        return instructions
    return types.UserContent(instructions) if instructions else types.Content()


def _dumped_tool(tool: Any) -> Json:
    if isinstance(tool, types.Tool):
        return dumped(tool)
    if not callable(tool):
        raise Unreadable(f"a tool in the request's config is a {type(tool).__name__}")
    return {"function_declarations": [{"name": tool.__name__, "description": tool.__doc__ or ""}]}


def _edited_tool(tool: Any, data: Json) -> Any:
    if data == _dumped_tool(tool):
        return tool
    if not isinstance(tool, types.Tool):
        raise CannotApply
    return loaded(types.Tool, data)


def _dumped_schema(schema: Any) -> Any:
    if schema is None or isinstance(schema, dict):
        return to_json(schema)
    return dumped(schema) if isinstance(schema, BaseModel) else TypeAdapter(schema).json_schema()


def _names_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from (name.replace("_", "").lower() for name in value)
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _names_in(item)
