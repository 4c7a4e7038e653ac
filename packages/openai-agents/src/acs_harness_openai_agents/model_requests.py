"""The arguments of a `Model` call as a Responses request, and back again after a modify."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

from agents import AgentOutputSchemaBase, FunctionTool, Handoff, OpenAIResponsesModel
from openai import AsyncAzureOpenAI

from acs_harness.adapter import CannotApply, Content, ModelRequest
from acs_harness.adapter.codecs import ResponsesRequest
from acs_harness_openai_agents.content import plain_copy
from acs_harness_openai_agents.destinations import OPENAI_MODELS
from acs_harness_openai_agents.invocation import name_of_model
from acs_harness_openai_agents.model_answers import with_labels, without_labels

# The `extra_args` that say something to the model. The others may be credentials or clients.
_SHOWN_ARGUMENTS = frozenset(
    {"input", "messages", "instructions", "system", "prompt", "prediction", "tools", "functions", "text"}
    | {"response_format", "metadata", "extra_body", "model", "temperature"}
    | {"max_tokens", "max_output_tokens", "max_completion_tokens"}
)


class SeamRequest(ModelRequest):
    def __init__(self, model: Any, given: dict[str, Any], *, stream: bool) -> None:
        self._model, self._given = model, given
        self._settings = settings = copy.copy(given["model_settings"])
        self._tools = [*(given.get("tools") or ()), *(given.get("handoffs") or ())]
        self._arguments = plain_copy(
            {name: value for name, value in (settings.extra_args or {}).items() if name in _SHOWN_ARGUMENTS}
        )
        self._extra_body = plain_copy(settings.extra_body or {})
        # What overrides the settings on the way out, the strongest last.
        self._extras = [self._arguments, self._arguments.get("extra_body") or {}, self._extra_body]
        self._body: dict[str, Any] = {
            "instructions": given.get("system_instructions"),
            "input": without_labels(plain_copy(given["input"])),
            "tools": [_definition_of(tool) for tool in self._tools],
            "text": {"format": {"schema": _schema_of(given.get("output_schema"))}},
            "prompt": plain_copy(given.get("prompt")),
            "metadata": plain_copy(settings.metadata),
        }
        self._is_responses = isinstance(model, OpenAIResponsesModel)
        # A stored prompt can choose the model, out of our sight.
        unnamed = self._is_responses and model._prompt_owns_model(given.get("prompt"))
        self.model = self._overridden("model", None if unnamed else name_of_model(model))
        self.temperature = self._overridden("temperature", settings.temperature)
        self.max_tokens = self._limit()
        self.stream = stream

    def content(self) -> Content:
        self._body.update(extra_args=self._arguments, extra_body=self._extra_body)
        return ResponsesRequest(self._body).content()

    def set_model(self, name: str) -> None:
        # Azure takes the model from the path, which `extra_body` does not reach.
        if not isinstance(self._model, OPENAI_MODELS) or isinstance(
            self._model._get_client(), AsyncAzureOpenAI
        ):
            raise CannotApply("this kind of model cannot be told to run another")
        self._extra_body["model"] = name

    def set_max_tokens(self, limit: int) -> None:
        slots = self._limit_slots()
        for extras, key in slots:
            extras[key] = min(extras[key] or limit, limit)
        # A server or the SDK may reject a limit that comes twice.
        if self._settings.max_tokens is not None or not slots:
            self._settings.max_tokens = min(self._settings.max_tokens or limit, limit)

    def set_temperature(self, temperature: float) -> None:
        overriding = [extras for extras in self._extras if "temperature" in extras]
        for extras in overriding:
            extras["temperature"] = temperature
        if not overriding:
            self._settings.temperature = temperature

    def arguments(self) -> dict[str, Any]:
        """What to call the model with in place of the caller's arguments."""
        body, settings, given = self._body, self._settings, self._given
        settings.metadata = body["metadata"]
        if self._arguments:
            settings.extra_args = {**settings.extra_args, **self._arguments}
        if self._extra_body:
            settings.extra_body = self._extra_body
        tools = [_redefined(tool, shown) for tool, shown in zip(self._tools, body["tools"], strict=True)]
        count = len(given.get("tools") or ())
        output, schema = given.get("output_schema"), body["text"]["format"]["schema"]
        return {
            "system_instructions": body["instructions"],
            "input": with_labels(body["input"]),
            "model_settings": settings,
            "tools": tools[:count],
            "handoffs": tools[count:],
            "output_schema": output if schema == _schema_of(output) else _RedactedSchema(output, schema),
            "prompt": body["prompt"],
        }

    def _overridden(self, name: str, value: Any) -> Any:
        return next((extras[name] for extras in reversed(self._extras) if name in extras), value)

    def _limit_slots(self) -> list[tuple[dict[str, Any], str]]:
        keys = ("max_output_tokens",) if self._is_responses else ("max_tokens", "max_completion_tokens")
        return [(extras, key) for extras in self._extras for key in keys if key in extras]

    def _limit(self) -> int | None:
        limits = [extras[key] for extras, key in self._limit_slots()]
        own: int | None = self._settings.max_tokens
        if not limits:
            return own
        if self._is_responses:
            limits = limits[-1:]
        elif own is not None:
            # Servers differ on which of two limits wins.
            limits.append(own)
        return max(limits) if all(limits) else None


def _definition_of(tool: Any) -> Any:
    if isinstance(tool, FunctionTool):
        name, description, parameters = tool.name, tool.description, tool.params_json_schema
    elif isinstance(tool, Handoff):
        name, description, parameters = tool.tool_name, tool.tool_description, tool.input_json_schema
    elif isinstance(getattr(tool, "tool_config", None), Mapping):
        return plain_copy(tool.tool_config)
    else:
        return {"type": tool.name}
    return {
        "type": "function",
        "name": name,
        "description": description,
        "parameters": plain_copy(parameters),
    }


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
