"""A model's name, limit and temperature: where LangChain's classes keep them, and how to change them."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from langchain_core.runnables import RunnableBinding, RunnableWithFallbacks
from pydantic import BaseModel

from acs_harness.adapter import CannotApply, Unreadable

MODEL_NAMES = ("model", "model_name", "model_id")
LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens", "num_predict")
# In `extra_body`, these would replace what the Guardian is shown.
_CONTENT = frozenset({"messages", "input", "prompt", "instructions", "system", "tools", "contents"})


def model_name_of(model: Any) -> str | None:
    """Of a model, or of the first that a wrapper would try."""
    bound: dict[str, Any] = {}
    while isinstance(model, RunnableBinding | RunnableWithFallbacks):
        if isinstance(model, RunnableBinding):
            model, bound = model.bound, {**model.kwargs, **bound}
        else:
            model = model.runnable
    return Parameters(model, bound).model_name


class Parameters:
    """The settings of one call. `model` and `kwargs` are what to send with: copies, after a change."""

    def __init__(self, model: Any, kwargs: Mapping[str, Any]) -> None:
        self.model = model
        self.kwargs = dict(kwargs)

    @property
    def model_name(self) -> str | None:
        names = (layer.get(name) for layer in self._layers() for name in MODEL_NAMES)
        return next((name for name in names if isinstance(name, str)), None)

    @property
    def limit(self) -> int | None:
        """None where settings disagree, since each provider has its own idea of which wins."""
        values = (layer.get(name) for layer in self._layers() for name in LIMITS)
        limits = {value for value in values if type(value) is int}
        return limits.pop() if len(limits) == 1 else None

    @property
    def temperature(self) -> float | None:
        value = self._find("temperature")
        return value if type(value) in (int, float) else None

    def check_readable(self) -> None:
        if names := sorted(_CONTENT & self._extra_body().keys()):
            raise Unreadable(f"extra_body sets {', '.join(names)}, which only the wire gate can follow")

    def change(self, names: tuple[str, ...], value: Any) -> None:
        """Set it wherever it is given, or else in the model's field. A limit is never raised."""

        def changed(values: Mapping[str, Any]) -> dict[str, Any]:
            return {
                name: old if names is LIMITS and type(old) is int and 0 < old < value else value
                for name in names
                if (old := values.get(name)) is not None
            }

        fields = self._fields()
        in_call, in_model = changed(self.kwargs), changed(fields)
        for values, update in ((self.kwargs, in_call), (fields, in_model)):
            for name in ("extra_body", "model_kwargs"):
                if isinstance(nested := values.get(name), Mapping) and (inner := changed(nested)):
                    update[name] = {**nested, **inner}
        if not fields.keys() & in_model.keys() & set(names):
            in_model.update(dict.fromkeys([name for name in names if name in fields][:1], value))
        if not in_call and not in_model:
            raise CannotApply(f"{type(self.model).__name__} has no {names[0]} setting")
        self.kwargs.update(in_call)
        if in_model:
            self.model = self.model.model_copy(update=in_model)

    def _fields(self) -> Mapping[str, Any]:
        return vars(self.model) if isinstance(self.model, BaseModel) else {}

    def _extra_body(self) -> Mapping[str, Any]:
        found = (layer.get("extra_body") for layer in self._own_layers())
        return next((body for body in found if isinstance(body, Mapping)), {})

    def _own_layers(self) -> list[Mapping[str, Any]]:
        fields = getattr(self.model, "__dict__", {})
        nested = fields.get("model_kwargs")
        return [self.kwargs, nested if isinstance(nested, Mapping) else {}, fields]

    def _layers(self) -> list[Mapping[str, Any]]:
        """The first wins."""
        return [self._extra_body(), *self._own_layers()]

    def _find(self, name: str) -> Any:
        return next((layer[name] for layer in self._layers() if layer.get(name) is not None), None)
