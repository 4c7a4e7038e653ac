"""Requests and answers of LangChain's models, in the core's terms."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any, cast

from langchain_core.messages import BaseMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from acs_harness.adapter import (
    CannotApply,
    Content,
    ModelAnswer,
    ModelRequest,
    Usage,
    item_of,
    text_part,
    to_json,
)
from acs_harness_langchain.content import MessageView
from acs_harness_langchain.parameters import LIMITS, MODEL_NAMES, Parameters


class Request(ModelRequest):
    def __init__(self, parameters: Parameters, *, operation: str, stream: bool, remote: bool) -> None:
        self.parameters = parameters
        self.operation = operation
        self.stream = stream
        self.model = parameters.model_name
        self.max_tokens = parameters.limit
        self.temperature = parameters.temperature
        self._remote = remote

    def set_model(self, name: str) -> None:
        if not self._remote:
            raise CannotApply("another name would not make an in-process model another model")
        self.parameters.change(MODEL_NAMES, name)

    def set_max_tokens(self, limit: int) -> None:
        self.parameters.change(LIMITS, limit)

    def set_temperature(self, temperature: float) -> None:
        self.parameters.change(("temperature",), temperature)

    def check_movable(self) -> None:
        raise CannotApply("only the wire gate can move a call, and this one was judged before it")

    def read(self, given: Any) -> None:
        raise NotImplementedError

    def input(self) -> Any:
        """What `read` was given, with its redactions."""
        raise NotImplementedError


class MessagesRequest(Request):
    def read(self, given: Sequence[BaseMessage]) -> None:
        self._views = [MessageView(message) for message in given]

    def input(self) -> list[BaseMessage]:
        return [view.result() for view in self._views]

    def content(self) -> Content:
        self.parameters.check_readable()
        instructions: list[Any] = []
        messages = []
        for view in self._views:
            if view.role in ("system", "developer"):
                instructions += view.parts()
            else:
                messages.append({"role": view.role, "parts": view.parts()})
        tools = [_definition(tool) for tool in self.parameters.kwargs.get("tools") or ()]
        return Content(system_instructions=instructions, input_messages=messages, tool_definitions=tools)


class TextsRequest(Request):
    """One text, or several."""

    # The places of those that cannot be redacted.
    fixed: Collection[int] = ()

    def read(self, given: Any) -> None:
        self._single = isinstance(given, str)
        self._texts = [given] if self._single else list(given)

    def input(self) -> Any:
        return self._texts[0] if self._single else self._texts

    def content(self) -> Content:
        self.parameters.check_readable()
        texts = self._texts
        parts = (
            text_part(text if index in self.fixed else item_of(texts, index))
            for index, text in enumerate(texts)
        )
        return Content(input_messages=[{"role": "user", "parts": [part]} for part in parts])


class Answer(ModelAnswer):
    """`views` holds each candidate. One with none is an answer with no text, as embeddings are."""

    def __init__(
        self, messages: Sequence[BaseMessage], facts: Sequence[Mapping[str, Any] | None] = ()
    ) -> None:
        self.views = [MessageView(message) for message in messages]
        known = {name: value for layer in facts for name, value in (layer or {}).items()}
        each = [{**known, **message.response_metadata} for message in messages]
        self._reasons = [_text(values, "finish_reason", "stop_reason", "done_reason") for values in each]
        self.finish_reasons = [reason for reason in self._reasons if reason]
        first = each[0] if each else known
        self.model = _text(first, "model_name", "model")
        self.response_id = _text(first, "id")
        self.usage = usage_of(getattr(messages[0], "usage_metadata", None)) if messages else None

    def content(self) -> Content:
        return Content(
            output_messages=[
                {"role": "assistant", "parts": view.parts(), "finish_reason": reason or "unknown"}
                for view, reason in zip(self.views, self._reasons, strict=True)
            ]
        )


def usage_of(counts: Mapping[str, Any] | None) -> Usage | None:
    if not counts:
        return None
    inputs, outputs = counts.get("input_token_details") or {}, counts.get("output_token_details") or {}
    usage = {
        "input_tokens": counts.get("input_tokens", counts.get("prompt_tokens")),
        "output_tokens": counts.get("output_tokens", counts.get("completion_tokens")),
        "cache_read_input_tokens": inputs.get("cache_read"),
        "cache_write_input_tokens": inputs.get("cache_creation"),
        "reasoning_output_tokens": outputs.get("reasoning"),
    }
    return cast(Usage, {name: count for name, count in usage.items() if type(count) is int and count >= 0})


def _text(values: Mapping[str, Any], *names: str) -> str | None:
    return next((values[name] for name in names if values.get(name) and isinstance(values[name], str)), None)


def _definition(tool: Any) -> dict[str, Any]:
    if isinstance(tool, BaseTool) or callable(tool):
        tool = convert_to_openai_tool(tool)
    given = to_json(tool)
    if not isinstance(given, dict):
        return {"type": "other", "name": type(tool).__name__}
    values = {"type": "function", **given.get("function", given)}
    return {**values, "name": values.get("name") or values["type"]}
