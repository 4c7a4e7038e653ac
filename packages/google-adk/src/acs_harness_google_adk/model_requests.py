"""An `LlmRequest` for the seam gate, read and edited as a Gemini request body."""

from __future__ import annotations

from typing import Any

from google.adk.models.llm_request import LlmRequest
from google.genai import types
from pydantic import BaseModel, TypeAdapter

from acs_harness.adapter import (
    CannotApply,
    Content,
    Editable,
    SeamRequest,
    Settings,
    Unreadable,
    plain_copy,
    to_json,
)
from acs_harness.adapter.codecs import GeminiRequest
from acs_harness_google_adk.content import Json, dumped, dumped_content, edited_content, loaded
from acs_harness_google_adk.destinations import Backend


class Request(SeamRequest):
    def __init__(self, llm: Any, request: LlmRequest, backend: Backend, *, stream: bool) -> None:
        destination, defaults, is_gemini = backend
        if destination.falls_back:
            raise Unreadable(
                "LiteLLM's own fallbacks would reach other models under one verdict. Use ADK's FallbackModel"
            )
        self._llm, self._request = llm, request.model_copy()
        self._config = config = (request.config or types.GenerateContentConfig()).model_copy()
        given: Any = config.system_instruction
        self._instructions = (
            given
            if isinstance(given, types.Content)
            else types.UserContent(given)
            if given
            else types.Content()
        )
        self._body = self._dumped()
        self._contents = dict(zip(map(id, self._body["contents"]), request.contents, strict=True))
        # The request's `extra_body` takes the place of the model's.
        self._options = config.http_options or types.HttpOptions()
        self._extra = (
            defaults.get("extra_body") if self._options.extra_body is None else self._options.extra_body
        )
        self._layer = {"extra_body": self._extra}
        self._more = {
            n: plain_copy(v)
            for n, v in _request_args(llm).items()
            if n not in ("extra_headers", "extra_query")
        }
        prefix, limit = destination.model_prefix, config.max_output_tokens or defaults["max_tokens"]
        settings = Settings(
            self._layer,
            bodies=[self._more],
            model=destination.model
            if prefix is None
            else Editable(destination.model, lambda name: setattr(self._request, "model", prefix + name)),
            max_tokens=Editable(limit, lambda new: setattr(config, "max_output_tokens", new)),
            temperature=Editable(
                defaults.get("temperature") if config.temperature is None else config.temperature,
                lambda new: setattr(config, "temperature", new),
            ),
            merges_groups=is_gemini,
            body_model_is_unsure=True,
        )
        super().__init__(settings, operation="generate_content", stream=stream)

    def prompt(self) -> Content:
        return GeminiRequest(self._body).content()

    def arguments(self) -> dict[str, Any]:
        """A new request. The session's events, which the old one shares parts with, stay as they are."""
        config, before, after = self._config, self._dumped(), self._body
        if after["system_instruction"] != before["system_instruction"]:
            edited: Any = edited_content(self._instructions, after["system_instruction"])
            config.system_instruction = (
                edited.parts[0].text if isinstance(config.system_instruction, str) else edited
            )
        if after["tools"] != before["tools"]:
            config.tools = list(map(_edited_tool, config.tools or (), after["tools"]))
        for name, schema in after["generation_config"].items():
            if schema != before["generation_config"][name]:
                setattr(config, name, schema)
        if self._layer["extra_body"] != self._extra:
            config.http_options = self._options.model_copy(update=self._layer)
        contents = [edited_content(self._contents[id(data)], data) for data in after["contents"]]
        llm, more = self._llm, _request_args(self._llm) | self._more
        return {
            "self": llm
            if more == _request_args(llm)
            else llm.model_copy(update={"extra_request_args": more}),
            "llm_request": self._request.model_copy(update={"contents": contents, "config": config}),
        }

    def _dumped(self) -> Json:
        config = self._config
        return {
            "system_instruction": dumped_content(self._instructions),
            "contents": [dumped_content(content) for content in self._request.contents],
            "tools": [_dumped_tool(tool) for tool in config.tools or ()],
            "generation_config": {
                "response_schema": _dumped_schema(config.response_schema),
                "response_json_schema": to_json(config.response_json_schema),
            },
        }


def _request_args(llm: Any) -> Json:
    """What `OpenAIResponsesLlm` lays over the arguments that it builds."""
    return getattr(llm, "extra_request_args", None) or {}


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
        raise CannotApply("the docstring of a function in the request's config cannot be edited")
    return loaded(types.Tool, data)


def _dumped_schema(schema: Any) -> Any:
    if schema is None or isinstance(schema, dict):
        return to_json(schema)
    return dumped(schema) if isinstance(schema, BaseModel) else TypeAdapter(schema).json_schema()
