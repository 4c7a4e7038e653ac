"""The arguments and the fields of a LangChain model as a request for the seam gate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableBinding, RunnableWithFallbacks
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import BaseModel

from acs_harness.adapter import (
    LIMITS,
    CannotApply,
    Editable,
    Part,
    SeamRequest,
    Settings,
    plain_copy,
    setting_of,
    text_part,
    to_json,
    with_edits,
)
from acs_harness_langchain.content import MessageView

_MODEL_NAMES = ("model", "model_name", "model_id")
# The settings in which providers take a system prompt apart from the messages.
_INSTRUCTIONS = ("instructions", "system", "preamble")


def model_name_of(model: Any) -> str | None:
    """Of a model, or of the first that a wrapper would try."""
    bound: dict[str, Any] = {}
    while isinstance(model, RunnableBinding | RunnableWithFallbacks):
        if isinstance(model, RunnableBinding):
            model, bound = model.bound, {**model.kwargs, **bound}
        else:
            model = model.runnable
    return next((layer[name] for layer, name in _name_slots(bound, getattr(model, "__dict__", {}))), None)


class Parameters:
    """Copies of a call's keyword arguments and its model's fields. Only a remote model can be renamed."""

    def __init__(self, model: Any, kwargs: Mapping[str, Any], *, remote: bool) -> None:
        self._model, self.kwargs = model, dict(kwargs)
        self._fields = fields = dict(getattr(model, "__dict__", {}))
        layers = [self.kwargs, fields]
        if isinstance(fields.get("model_kwargs"), Mapping):
            layers.insert(1, dict(fields["model_kwargs"]))
            fields["model_kwargs"] = layers[1]
        self.instructions = [
            setting_of(layer, key)
            for layer in layers
            for key in _INSTRUCTIONS
            if layer.get(key) and isinstance(layer[key], str)
        ]
        slots = _name_slots(*layers)
        name = next((layer[key] for layer, key in slots), None)
        # Azure serves the deployment in the path, whatever the model's name.
        if remote and slots and not fields.get("deployment_name"):
            name = Editable(name, lambda new: [layer.update({key: new}) for layer, key in slots])
        self.settings = Settings(
            *layers, model=name, max_tokens=self._field(LIMITS), temperature=self._field(["temperature"])
        )

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments to send with, and under "self" the model: a copy, if a field was changed."""
        given = getattr(self._model, "__dict__", {})
        changed = {
            n: new for n, new in self._fields.items() if new is not given[n] and new != plain_copy(given[n])
        }
        if changed and not isinstance(self._model, BaseModel):
            raise CannotApply(f"the settings of a {type(self._model).__name__} cannot be changed")
        return {**self.kwargs, "self": self._model.model_copy(update=changed) if changed else self._model}

    def _field(self, names: Sequence[str]) -> Editable | None:
        """The field in which this class keeps a setting. One that is set is preferred."""
        present = sorted(self._fields.keys() & names, key=lambda n: (self._fields[n] is None, names.index(n)))
        return setting_of(self._fields, present[0]) if present else None


class MessagesRequest(SeamRequest):
    def __init__(self, parameters: Parameters, messages: Sequence[BaseMessage], *, stream: bool) -> None:
        super().__init__(parameters.settings, stream=stream)
        self._parameters = parameters
        self._views = [MessageView(message) for message in messages]
        self._tools = [(tool, _definition(tool)) for tool in parameters.kwargs.get("tools") or ()]

    def messages(self) -> list[Part]:
        instructions = {"role": "system", "parts": list(map(text_part, self._parameters.instructions))}
        return [instructions, *({"role": view.role, "parts": view.parts()} for view in self._views)]

    def tools(self) -> list[dict[str, Any]]:
        return [definition for _, definition in self._tools]

    def arguments(self) -> dict[str, Any]:
        arguments = self._parameters.arguments()
        if any(definition != _definition(tool) for tool, definition in self._tools):
            arguments["tools"] = [_redefined(tool, definition) for tool, definition in self._tools]
        return {**arguments, "messages": [view.result() for view in self._views]}


def _name_slots(*layers: Any) -> list[tuple[Any, str]]:
    return [(layer, name) for layer in layers for name in _MODEL_NAMES if isinstance(layer.get(name), str)]


def _definition(tool: Any) -> dict[str, Any]:
    given = to_json(convert_to_openai_tool(tool) if isinstance(tool, BaseTool) or callable(tool) else tool)
    return given if isinstance(given, dict) else {"type": "other", "name": type(tool).__name__}


def _redefined(tool: Any, definition: dict[str, Any]) -> Any:
    if isinstance(tool, BaseTool) or callable(tool):
        return tool if definition == _definition(tool) else definition
    return with_edits(
        tool, definition, lambda old, new: type(old)(**new) if isinstance(old, BaseModel) else new
    )
