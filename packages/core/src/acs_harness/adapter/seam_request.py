"""A model request at a framework's seam, in the sections that the wire gate would report."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import cached_property
from typing import Any

from acs_harness.adapter.settings import Settings
from acs_harness.adapter.values import as_text
from acs_harness.errors import CannotApply
from acs_harness.formats.content import Content, Part, item_of, text_part
from acs_harness.formats.model import GENERATIVE_OPERATIONS, ModelRequest
from acs_harness.formats.openai.parts import tool_definitions


class SeamRequest(ModelRequest):
    """An adapter gives the settings, and overrides `messages` and `tools`, or else `prompt`.

    What they return must be over copies, since a redaction edits it in place.
    """

    def __init__(self, settings: Settings, *, operation: str = "chat", stream: bool | None = None) -> None:
        self.settings, self.operation, self.stream = settings, operation, stream
        self.model, self.tier = settings.model, settings.tier
        self.max_tokens, self.temperature = settings.max_tokens, settings.temperature

    def messages(self) -> list[Part]:
        """Each has a `role` and `parts`. Instructions are messages with the role `system`."""
        return []

    def tools(self) -> list[dict[str, Any]]:
        """The tools that the model is offered, each as the JSON that OpenAI's APIs take."""
        return []

    def prompt(self) -> Content | None:
        """Override this where a codec can read the framework's request. None if it cannot be read."""
        messages = self.messages()
        other_text: list[Any] = []
        tools = tool_definitions(self.tools(), other_text)
        if other_text:
            messages.append({"role": "request", "parts": other_text})
        return Content(input_messages=messages, tool_definitions=tools)

    def arguments(self) -> dict[str, Any]:
        """After a modify: the method's arguments that carry the request, for `MethodCall.changed`."""
        raise CannotApply("this call cannot be changed")

    def content(self) -> Content | None:
        return self._content

    def set_model(self, name: str) -> None:
        self.settings.set_model(name)

    def set_max_tokens(self, limit: int) -> None:
        self._set_if_it_generates(self.settings.set_max_tokens, limit)

    def set_temperature(self, temperature: float) -> None:
        self._set_if_it_generates(self.settings.set_temperature, temperature)

    def _set_if_it_generates(self, setter: Callable[[Any], None], value: float) -> None:
        """As at the wire, a call that generates no text needs no limit and no temperature."""
        with nullcontext() if self.operation in GENERATIVE_OPERATIONS else suppress(CannotApply):
            setter(value)

    @cached_property
    def _content(self) -> Content | None:
        tools, other_text = self.settings.describe()
        if (prompt := self.prompt()) is None:
            return None
        instructions, messages = list(prompt.tree.get("system_instructions", ())), []
        for message in prompt.tree.get("input_messages", ()):
            if message["role"] in ("system", "developer"):
                instructions += message["parts"]
            elif message["role"] == "request":
                other_text += message["parts"]
            else:
                messages.append(message)
        if other_text:
            messages.append({"role": "request", "parts": other_text})
        tools = [*prompt.tree.get("tool_definitions", ()), *tools]
        return Content(system_instructions=instructions, input_messages=messages, tool_definitions=tools)


class TextsRequest(SeamRequest):
    """A call whose argument `name` is one input or several, with no conversation, as an embedding's is.

    An input that is not text is shown as JSON, and cannot be redacted.
    """

    def __init__(
        self,
        settings: Settings,
        name: str,
        given: Any,
        *,
        operation: str,
        stream: bool | None = None,
        # The other arguments, which carry the settings.
        others: Callable[[], dict[str, Any]] = dict,
    ) -> None:
        super().__init__(settings, operation=operation, stream=stream)
        self._name, self._others, self._single = name, others, isinstance(given, str)
        self.inputs = [given] if self._single else list(given)

    def messages(self) -> list[Part]:
        return [{"role": "user", "parts": self.parts_at(index)} for index in range(len(self.inputs))]

    def parts_at(self, index: int) -> list[Any]:
        value = self.inputs[index]
        return [text_part(item_of(self.inputs, index) if isinstance(value, str) else as_text(value))]

    def arguments(self) -> dict[str, Any]:
        return {**self._others(), self._name: self.inputs[0] if self._single else self.inputs}


class StoredRequest(ModelRequest):
    """A request that a cache has answered. Nothing is sent, so every change to it holds as it is."""

    stored_answer = True

    def __init__(self, request: ModelRequest) -> None:
        self._request = request
        self.operation, self.model, self.stream = request.operation, request.model, request.stream
        self.max_tokens, self.temperature = request.max_tokens, request.temperature

    def content(self) -> Content | None:
        return self._request.content()

    def _accept(self, *_: object) -> None:
        pass

    set_model = set_max_tokens = set_temperature = check_movable = _accept  # type: ignore[assignment]


def function_tool(name: str, description: str | None, parameters: Any) -> dict[str, Any]:
    """An entry for `SeamRequest.tools`. Read its `description` and `parameters` back after a modify."""
    return {"type": "function", "name": name, "description": description, "parameters": parameters}
