"""The arguments of a model's sending method as a request for the seam gate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic_ai import messages as m
from pydantic_ai.models import ModelRequestParameters

from acs_harness.adapter import (
    Editable,
    Part,
    SeamRequest,
    Settings,
    TextsRequest,
    attribute_of,
    function_tool,
    setting_of,
    text_part,
    to_json,
)
from acs_harness_pydantic_ai import content
from acs_harness_pydantic_ai.destinations import can_be_renamed
from acs_harness_pydantic_ai.patches import PATCHES

_instructions_of = PATCHES.read(
    "pydantic_ai.models:_instruction_parts_of(messages, model_request_parameters)",
    why="Gives the instructions that a model will send",
)


def merged_settings(model: Any, given: Mapping[str, Any] | None) -> dict[str, Any]:
    """A model's own settings are merged below the gate."""
    return {**(model.settings or {}), **(given or {})}


def _settings(name: Editable | str, merged: dict[str, Any], *more: dict[str, Any]) -> Settings:
    own = {key: setting_of(merged, key) for key in ("max_tokens", "temperature")}
    return Settings(merged, *more, model=name, **own)  # type: ignore[arg-type]


class ChatRequest(SeamRequest):
    """`focus` is what a compaction is told to keep. `sender` is the model, or a copy with another name."""

    def __init__(
        self,
        model: Any,
        messages: Sequence[m.ModelMessage],
        settings: Mapping[str, Any] | None,
        parameters: ModelRequestParameters,
        *,
        focus: str | None = None,
        **facts: Any,
    ) -> None:
        self.focus, self._merged, self._parameters = (
            focus,
            merged_settings(model, settings),
            replace(parameters),
        )
        self._messages = [content.editable_copy(message) for message in messages]
        self._tools = [
            function_tool(tool.name, tool.description, to_json(tool.parameters_json_schema))
            for tool in (*parameters.function_tools, *parameters.output_tools)
        ]
        output = parameters.output_object
        shown = output and {"description": output.description, "json_schema": output.json_schema}
        self._output: dict[str, Any] = {"response_format": shown}
        self.sender, name = model, model.model_name
        if can_be_renamed(model, self._merged):
            name = Editable(name, self._rename)
        super().__init__(_settings(name, self._merged, self._output), **facts)

    def messages(self) -> list[Part]:
        instructions = list(_instructions_of(self._messages, self._parameters) or ())
        texts = [
            Editable(part.content, partial(self._instruct, instructions, index))
            for index, part in enumerate(instructions)
        ]
        texts += [attribute_of(self, "focus")] if self.focus else []
        return [
            *content.input_messages(self._messages),
            {"role": "system", "parts": [*map(text_part, texts)]},
        ]

    def tools(self) -> list[dict[str, Any]]:
        return [*self._tools, *({"type": tool.kind} for tool in self._parameters.native_tools)]

    def arguments(self) -> dict[str, Any]:
        given, count = self._parameters, len(self._parameters.function_tools)
        tools = [
            replace(tool, description=shown["description"], parameters_json_schema=shown["parameters"])
            for tool, shown in zip((*given.function_tools, *given.output_tools), self._tools, strict=True)
        ]
        output = given.output_object and replace(given.output_object, **self._output["response_format"])
        parameters = replace(
            given, function_tools=tools[:count], output_tools=tools[count:], output_object=output
        )
        return {
            "self": self.sender,
            "messages": self._messages,
            "model_settings": self._merged,
            "model_request_parameters": parameters,
        }

    def _rename(self, name: str) -> None:
        self.sender = copy(self.sender)
        self.sender._model_name = name

    def _instruct(self, instructions: list[m.InstructionPart], index: int, text: str) -> None:
        instructions[index] = replace(instructions[index], content=text)
        self._parameters.instruction_parts = instructions
        # Each request has a copy, which a model class is free to read instead.
        for message in self._messages:
            if isinstance(message, m.ModelRequest) and message.instructions is not None:
                message.instructions = m.InstructionPart.join(instructions)


class InputsRequest(TextsRequest):
    """Of an embedding or an image: the texts and files in the argument `name`, and any other files."""

    def __init__(self, method: Any, name: str, operation: str, files: Sequence[Any] = ()) -> None:
        self._files, merged = list(files), merged_settings(method.instance, method["settings"])
        settings = _settings(method.instance.model_name, merged)
        super().__init__(
            settings, name, method[name], operation=operation, others=lambda: {"settings": merged}
        )

    def messages(self) -> list[Part]:
        return [
            {"role": "user", "parts": [*content.user_parts(self.inputs), *content.user_parts(self._files)]}
        ]
