"""A chat or embedding request, as the seam gate sees it."""

from __future__ import annotations

import copy
from typing import Any

from agent_framework import Content, FunctionTool, Message, normalize_tools

from acs_harness.adapter import (
    Editable,
    MethodCall,
    Part,
    SeamRequest,
    Settings,
    TextsRequest,
    Unreadable,
    check_prompt_kept,
    function_tool,
    item_of,
    plain_copy,
    setting_of,
    text_part,
)
from acs_harness.adapter.codecs import ChatRequest
from acs_harness_agent_framework.content import Draft


class Parameters:
    """Copies of a call's options and of the keyword arguments that its client gets."""

    def __init__(self, method: MethodCall) -> None:
        self._is_nested = method.name == "get_response"
        named = {name: value for name, value in method.kwargs.items() if name not in method.parameters}
        self.options = options = dict(method["options"] or {})
        self._kwargs = kwargs = dict(method["client_kwargs"] or {} if self._is_nested else named)
        # Clients copy both into the request's body. Only some read the keyword arguments.
        check_prompt_kept({*options, *kwargs} - {"instructions", "prompt"}, "an option")
        model = options.get("model") or kwargs.get("model") or getattr(method.instance, "model", None)
        if kwargs.get("model") not in (None, model):
            raise Unreadable("`options` and `client_kwargs` name different models: name the model once")
        self.settings = Settings(
            options,
            kwargs,
            model=Editable(model, setting_of(options, "model").write),
            max_tokens=setting_of(options, "max_tokens"),
            temperature=setting_of(options, "temperature"),
        )

    def arguments(self) -> dict[str, Any]:
        return {
            "options": self.options,
            **({"client_kwargs": self._kwargs} if self._is_nested else self._kwargs),
        }


class MessagesRequest(SeamRequest):
    def __init__(self, method: MethodCall) -> None:
        self._parameters, self._draft = Parameters(method), Draft(method["messages"])
        super().__init__(self._parameters.settings, stream=bool(method["stream"]))
        self._options = self._parameters.options
        self._tools = [(tool, _definition(tool)) for tool in normalize_tools(self._options.get("tools"))]

    def messages(self) -> list[Part]:
        messages = [{"role": each.role, "parts": self._draft.parts(each)} for each in self._draft.messages]
        return [{"role": "system", "parts": self._instructions()}, *messages]

    def tools(self) -> list[dict[str, Any]]:
        return [definition for _, definition in self._tools]

    def arguments(self) -> dict[str, Any]:
        if any(definition != _definition(tool) for tool, definition in self._tools):
            self._options["tools"] = [_redefined(*pair) for pair in self._tools]
        return {**self._parameters.arguments(), "messages": self._draft.messages}

    def _instructions(self) -> list[Any]:
        if not (given := self._options.get("instructions")) or isinstance(given, str):
            return [text_part(item_of(self._options, "instructions"))] if given else []
        # Several texts, or a provider's own blocks.
        blocks = self._options["instructions"] = copy.deepcopy(given)
        return (
            ChatRequest({"messages": [{"role": "system", "content": blocks}]})
            .content()
            .tree["system_instructions"]
        )


class EmbeddingRequest(TextsRequest):
    def __init__(self, method: MethodCall) -> None:
        given = Parameters(method)
        super().__init__(
            given.settings, "values", method["values"], operation="embeddings", others=given.arguments
        )

    def parts_at(self, index: int) -> list[Any]:
        if not isinstance(self.inputs[index], Content):
            return super().parts_at(index)
        draft = Draft([Message("user", [self.inputs[index]])])
        self.inputs[index] = draft.messages[0].contents[0]
        return draft.parts(draft.messages[0])


def _definition(tool: Any) -> Any:
    if isinstance(tool, FunctionTool):
        return function_tool(tool.name, tool.description, plain_copy(tool.parameters()))
    # A dict is a hosted tool, in its provider's format.
    return copy.deepcopy(tool) if isinstance(tool, dict) else {"type": "hosted", "name": type(tool).__name__}


def _redefined(tool: Any, definition: dict[str, Any]) -> Any:
    if not isinstance(tool, FunctionTool):
        return definition if isinstance(tool, dict) else tool
    changed: Any = copy.copy(tool)
    changed.description, changed.parameters = definition["description"], lambda: definition["parameters"]
    return changed
