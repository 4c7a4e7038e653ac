"""A call's model, output limit and temperature, wherever they are given, and the one policy on `extra_body`.

An SDK lays `extra_body` over the request that it builds. Its settings count and are changed like any other,
its text is shown and can be redacted, and only a member that would replace the prompt is refused.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from operator import setitem
from typing import Any

from acs_harness.adapter.values import plain_copy
from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats.billing import tier_of
from acs_harness.formats.content import Editable, Part, editables_in, plain
from acs_harness.formats.json_body import as_count, as_number, as_text, objects_at
from acs_harness.formats.openai.base import SETTINGS
from acs_harness.formats.openai.parts import setting_parts, tool_definitions

Layer = dict[str, Any]

# The names of an output limit at the top of a request body, and those that model classes also use.
BODY_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
LIMITS = (*BODY_LIMITS, "max_new_tokens", "num_predict")
# Members in which Gemini, Bedrock and Ollama keep their settings, and the names of the limit there.
_GROUPS = {
    "generationConfig": ("maxOutputTokens", "max_output_tokens"),
    "generation_config": ("max_output_tokens", "maxOutputTokens"),
    "inferenceConfig": ("maxTokens",),
    "options": ("num_predict",),
}
_PROMPT = frozenset(
    {"messages", "input", "prompt", "contents"}
    | {"instructions", "system", "systemInstruction", "system_instruction"}
)
# Settings that put text before the model. From the second line on they hold an output schema.
_TEXTS = (
    *("documents", "prediction", "functions"),
    *("response_format", "text", "output_format", "output_config", "format"),
    *("response_schema", "response_json_schema"),
)


def setting_of(layer: Layer, name: str) -> Editable:
    """A setting that the framework takes under this name, whether or not it is given."""
    return Editable(layer.get(name), partial(setitem, layer, name))


def check_prompt_kept(members: Iterable[str], where: str = "extra_body") -> None:
    """Raises `Unreadable` if one of these members of a request body would replace the messages."""
    if names := sorted(_PROMPT.intersection(members)):
        raise Unreadable(
            f"{where} replaces the prompt (it sets {', '.join(names)}), which only the wire gate can follow. "
            "Pass the prompt as messages, or use a stock client with the wire gate on"
        )


class Settings:
    """The settings of one call. It edits the dicts that it is given, so give it shallow copies.

    `model`, `max_tokens` and `temperature` are the framework's own settings. One that is an `Editable` can
    be changed. A modify of any other is a deny, so no change can be recorded as applied and then be dropped.

    `layers` are other dicts of settings, and `bodies` are deep copies of what is merged into the request's
    body. Both come strongest first. A layer's `extra_body` is a body.
    """

    def __init__(
        self,
        *layers: Layer,
        bodies: Iterable[Layer] = (),
        model: Editable | str | None = None,
        max_tokens: Editable | int | None = None,
        temperature: Editable | float | None = None,
        # The names under which the server takes a limit from a body, if the adapter knows its API.
        body_limits: Collection[str] = BODY_LIMITS,
        # The SDK rejects a setting that a body gives as well.
        only_once: bool = False,
        # The SDK merges a body's groups, such as `generationConfig`, into its own, member by member.
        merges_groups: bool = False,
        # A body's `model` wins with some providers and is ignored by others.
        body_model_is_unsure: bool = False,
    ) -> None:
        self._own: dict[str, Any] = {"model": model, "max_tokens": max_tokens, "temperature": temperature}
        self._only_once, self._merges_groups = only_once, merges_groups
        self._body_model_is_unsure = body_model_is_unsure
        self._layers = layers
        self._bodies = [body for given in bodies for body in (*_extra_body_of(given), given)]
        self._bodies += [body for layer in layers for body in _extra_body_of(layer)]
        self._all = [*self._bodies, *layers]
        self._groups = [
            (_copied(layer, name), limits)
            for layer in self._all
            for name, limits in _GROUPS.items()
            if isinstance(layer.get(name), Mapping)
        ]
        self._limits = [(body, name) for body in self._bodies for name in body_limits if name in body]
        self._limits += [(layer, name) for layer in layers for name in LIMITS if layer.get(name) is not None]

    @property
    def model(self) -> str | None:
        return next(filter(None, map(as_text, self._values("model", self._all))), None)

    @property
    def max_tokens(self) -> int | None:
        """The highest limit that is given, since servers differ on which one wins. None if there is none."""
        limits = [layer[name] for layer, name in self._limits]
        if (own := plain(self._own["max_tokens"])) is not None:
            limits.append(own)
        # A server may ignore another provider's group, so a limit there is no proof of a limit.
        if not limits and not self._merges_groups:
            return None
        for group, names in self._groups:
            given = [group[name] for name in names if name in group]
            limits += given if given or self._merges_groups else [None]
        counts = [as_count(limit) or 0 for limit in limits]
        return max(counts) if counts and all(counts) else None

    @property
    def temperature(self) -> float | None:
        return as_number(next(self._values("temperature", self._with_groups()), None))

    @property
    def tier(self) -> dict[str, str]:
        return tier_of(
            **{name: next(self._values(name, self._all), None) for name in ("service_tier", "speed")}
        )

    def set_model(self, name: str) -> None:
        if not isinstance(self._own["model"], Editable):
            raise CannotApply("this kind of model cannot be told to run another")
        self._own["model"].write(name)
        for layer in self._all:
            if as_text(layer.get("model")):
                layer["model"] = name

    def set_max_tokens(self, limit: int) -> None:
        def lowered(old: Any) -> int:
            return min(as_count(old) or limit, limit)

        self._set_own("max_tokens", lowered(plain(self._own["max_tokens"])), given=bool(self._limits))
        for layer, name in self._limits:
            layer[name] = lowered(layer[name])
        for group, names in self._groups:
            for name in [name for name in names if name in group] or names[: not self._merges_groups]:
                group[name] = lowered(group.get(name))

    def set_temperature(self, temperature: float) -> None:
        holders = [layer for layer in self._with_groups() if layer.get("temperature") is not None]
        self._set_own("temperature", temperature, given=bool(holders))
        # A group may replace the framework's own, and with it the temperature there.
        for layer in (*holders, *(group for group, _ in self._groups)):
            layer["temperature"] = temperature

    def describe(self) -> tuple[list[Part], list[Any]]:
        """The tool definitions and the other text that the settings add to the request."""
        if self._body_model_is_unsure and len(set(map(str, self._values("model", self._bodies)))) > 1:
            raise Unreadable("extra_body names another model, which only the wire gate can follow")
        tools: list[Part] = []
        texts: list[Any] = []
        for body in self._bodies:
            check_prompt_kept(body)
            texts += setting_parts(body, {*SETTINGS, "tools", "extra_body"})
            tools += tool_definitions(objects_at(body, "tools"), texts)
        for layer in self._layers:
            shown = [name for name in _TEXTS if type(layer.get(name)) in (dict, list)]
            texts += setting_parts({name: _copied(layer, name) for name in shown}, ())
            for name in _TEXTS:
                if hasattr(layer.get(name), "model_json_schema"):
                    texts += _class_parts(layer[name].model_json_schema())
        return tools, texts

    def _set_own(self, name: str, value: float, *, given: bool) -> None:
        """`given` says that a layer or a body has the setting, and so can carry the change."""
        own = self._own[name]
        if not isinstance(own, Editable):
            if own is not None or not given:
                raise CannotApply(f"this model has no {name} setting that can be changed")
        elif not (given and self._only_once and own.value is None):
            own.write(value)
            own.value = value

    def _with_groups(self) -> list[Layer]:
        return [*(group for group, _ in self._groups), *self._all]

    def _values(self, name: str, layers: list[Layer]) -> Iterator[Any]:
        values = (*(layer.get(name) for layer in layers), plain(self._own.get(name)))
        return (value for value in values if value is not None)


def _class_parts(schema: Layer) -> list[Any]:
    """The text of an output class. The model's own code reads the class, so no edit could reach it."""

    def refuse(_: object) -> None:
        raise CannotApply("the schema of an output class cannot be redacted. Give the schema as a dict")

    parts = setting_parts({"response_format": schema}, ())
    for text in editables_in(parts):
        text.write = refuse
    return parts


def _extra_body_of(layer: Layer) -> list[Layer]:
    if not layer.get("extra_body"):
        return []
    if not isinstance(layer["extra_body"], Mapping):
        raise Unreadable("the extra_body setting is not a mapping")
    return [_copied(layer, "extra_body")]


def _copied(layer: Layer, name: str) -> Any:
    """Puts a copy in the member's place, so that an edit cannot reach the caller's own."""
    layer[name] = plain_copy(layer[name])
    return layer[name]
