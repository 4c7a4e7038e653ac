"""The arguments of a `Model` call as a Responses request, and back again after a modify."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

from agents import AgentOutputSchemaBase, FunctionTool, Handoff, OpenAIResponsesModel
from openai import AsyncAzureOpenAI

from acs_harness.adapter import (
    Content,
    Editable,
    MethodCall,
    SeamRequest,
    Settings,
    attribute_of,
    function_tool,
    plain_copy,
)
from acs_harness.adapter.codecs import ResponsesRequest
from acs_harness_openai_agents.content import with_labels, without_labels
from acs_harness_openai_agents.destinations import OPENAI_MODELS
from acs_harness_openai_agents.invocation import name_of_model

# The `extra_args` that say something to the model. The others may be credentials or clients.
_SHOWN_ARGUMENTS = frozenset(
    {"input", "messages", "instructions", "system", "prompt", "prediction", "tools", "functions", "text"}
    | {"response_format", "metadata", "extra_body", "model", "temperature"}
    | {"max_tokens", "max_output_tokens", "max_completion_tokens"}
)


class Request(SeamRequest):
    def __init__(self, given: MethodCall) -> None:
        self._given, self._is_responses = given, isinstance(given.instance, OpenAIResponsesModel)
        self._model_settings = settings = copy.copy(given["model_settings"])
        self._tools = [*(given["tools"] or ()), *(given["handoffs"] or ())]
        self._extra_body = plain_copy(settings.extra_body or {})
        self._extra_args = plain_copy(
            {name: value for name, value in (settings.extra_args or {}).items() if name in _SHOWN_ARGUMENTS}
        )
        self._body: dict[str, Any] = {
            "instructions": given["system_instructions"],
            "input": without_labels(plain_copy(given["input"])),
            "tools": [_definition_of(tool) for tool in self._tools],
            "text": {"format": {"schema": _schema_of(given["output_schema"])}},
            "prompt": plain_copy(given["prompt"]),
            "metadata": plain_copy(settings.metadata),
        }
        limits = ("max_output_tokens",) if self._is_responses else ("max_tokens", "max_completion_tokens")
        all_settings = Settings(
            bodies=[self._extra_body, self._extra_args],
            model=self._name_of(given.instance),
            max_tokens=attribute_of(settings, "max_tokens"),
            temperature=attribute_of(settings, "temperature"),
            body_limits=limits,
            only_once=True,
        )
        super().__init__(all_settings, stream=given.name == "stream_response")

    def prompt(self) -> Content:
        return ResponsesRequest(self._body).content()

    def set_max_tokens(self, limit: int) -> None:
        if self._is_responses:
            # The codec refuses a limit that this API would reject.
            ResponsesRequest({}).set_max_tokens(limit)
        super().set_max_tokens(limit)

    def arguments(self) -> dict[str, Any]:
        body, settings, given = self._body, self._model_settings, self._given
        settings.metadata = body["metadata"]
        settings.extra_args = settings.extra_args and {**settings.extra_args, **self._extra_args}
        settings.extra_body = self._extra_body or settings.extra_body
        tools = [_redefined(tool, shown) for tool, shown in zip(self._tools, body["tools"], strict=True)]
        count = len(given["tools"] or ())
        output, schema = given["output_schema"], body["text"]["format"]["schema"]
        return {
            "system_instructions": body["instructions"],
            "input": with_labels(body["input"]),
            "model_settings": settings,
            "tools": tools[:count],
            "handoffs": tools[count:],
            "output_schema": output if schema == _schema_of(output) else _RedactedSchema(output, schema),
            "prompt": body["prompt"],
        }

    def _name_of(self, model: Any) -> Editable | str | None:
        # A stored prompt can choose the model, out of our sight.
        is_unnamed = self._is_responses and model._prompt_owns_model(self._given["prompt"])
        name = None if is_unnamed else name_of_model(model)
        # Azure takes the model from the path, which `extra_body` does not reach.
        if not isinstance(model, OPENAI_MODELS) or isinstance(
            getattr(model, "_client", None), AsyncAzureOpenAI
        ):
            return name
        return Editable(name, lambda new: self._extra_body.update(model=new))


def _definition_of(tool: Any) -> Any:
    if isinstance(tool, FunctionTool):
        return function_tool(tool.name, tool.description, plain_copy(tool.params_json_schema))
    if isinstance(tool, Handoff):
        return function_tool(tool.tool_name, tool.tool_description, plain_copy(tool.input_json_schema))
    config = getattr(tool, "tool_config", None)
    return plain_copy(config) if isinstance(config, Mapping) else {"type": tool.name}


def _redefined(tool: Any, definition: dict[str, Any]) -> Any:
    if definition == _definition_of(tool):
        return tool
    tool = copy.copy(tool)
    if isinstance(tool, FunctionTool):
        tool.description, tool.params_json_schema = definition["description"], definition["parameters"]
    elif isinstance(tool, Handoff):
        tool.tool_description, tool.input_json_schema = definition["description"], definition["parameters"]
    else:
        tool.tool_config = definition
        if hasattr(tool, "description"):
            tool.description = definition.get("description")
    return tool


def _schema_of(output: Any) -> Any:
    return None if output is None or output.is_plain_text() else plain_copy(output.json_schema())


class _RedactedSchema(AgentOutputSchemaBase):
    def __init__(self, original: Any, schema: dict[str, Any]) -> None:
        self._original, self._schema = original, schema

    def is_plain_text(self) -> bool:
        return False

    def name(self) -> str:
        return str(self._original.name())

    def json_schema(self) -> dict[str, Any]:
        return self._schema

    def is_strict_json_schema(self) -> bool:
        return bool(self._original.is_strict_json_schema())

    def validate_json(self, json_str: str) -> Any:
        return self._original.validate_json(json_str)
