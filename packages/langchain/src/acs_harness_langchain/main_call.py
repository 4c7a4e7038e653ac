"""The agent's own model call, at the innermost `wrap_model_call`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from langchain.agents.middleware import ModelRequest, ModelResponse
from langchain.agents.structured_output import AutoStrategy, ProviderStrategy, ToolStrategy
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableBinding, RunnableWithFallbacks
from langchain_core.runnables.configurable import DynamicRunnable
from langchain_core.runnables.retry import RunnableRetry

from acs_harness.adapter import (
    CannotApply,
    Flow,
    Invoke,
    Run,
    SeamCall,
    call_model,
    setting,
)
from acs_harness_langchain.errors import LangChainDenied
from acs_harness_langchain.model_answers import Answer
from acs_harness_langchain.model_calls import MAIN_CALL, ChatCall
from acs_harness_langchain.model_requests import MessagesRequest, Parameters
from acs_harness_langchain.models import chat_gate

# The way from the agent to a model's sending methods. A class that overrides one may never get there.
_WAY_DOWN = (
    *("invoke", "generate_prompt", "generate", "_generate_with_cache"),
    *("ainvoke", "agenerate_prompt", "agenerate", "_agenerate_with_cache"),
)


def call_main(request: ModelRequest[Any], handler: Callable[..., Any], run: Run) -> Flow[ModelResponse[Any]]:
    output_tools = _output_tools(request.response_format)
    response: ModelResponse[Any]
    with setting(MAIN_CALL, output_tools):
        if _has_own_gate(request.model):
            response = yield Invoke(partial(handler, request))
        else:
            response = yield from call_model(_OpaqueCall(request, handler, output_tools))
    run.raise_if_refused()
    return response


def _output_tools(response_format: Any) -> frozenset[str]:
    if response_format is None or isinstance(response_format, ProviderStrategy):
        return frozenset()
    if not isinstance(response_format, ToolStrategy):
        is_auto = isinstance(response_format, AutoStrategy)
        response_format = ToolStrategy(response_format.schema if is_auto else response_format)
    return frozenset(spec.name for spec in response_format.schema_specs)


def _has_own_gate(model: Any) -> bool:
    """Whether every way through this model or wrapper ends in a gated sending method."""
    if isinstance(model, BaseChatModel):
        chat_gate.cover_class(kind := type(model))
        return vars(model).keys().isdisjoint((*_WAY_DOWN, *ChatCall.senders)) and all(
            getattr(kind, name) is getattr(BaseChatModel, name) for name in _WAY_DOWN
        )
    if isinstance(model, RunnableBinding | RunnableRetry):
        return _has_own_gate(model.bound)
    if isinstance(model, RunnableWithFallbacks):
        return all(map(_has_own_gate, model.runnables))
    if isinstance(model, DynamicRunnable):
        others = vars(model).get("alternatives", {}).values()
        return all(map(_has_own_gate, (model.default, *others)))
    # What `init_chat_model` gives for a configurable model builds a chat model at each call.
    return type(model).__module__ == "langchain.chat_models.base"


class _OpaqueCall(SeamCall[ModelResponse[Any]]):
    """For a model that may answer without a sending method. A gate that it does reach judges it again."""

    denied = LangChainDenied

    def __init__(
        self, request: ModelRequest[Any], handler: Callable[..., Any], output_tools: frozenset[str]
    ) -> None:
        self._request = request
        self._handler = handler
        self.output_tools = output_tools

    def describe(self) -> MessagesRequest:
        request = self._request
        parameters = Parameters(
            request.model, {**request.model_settings, "tools": request.tools}, remote=False
        )
        return MessagesRequest(
            parameters, [*filter(None, [request.system_message]), *request.messages], stream=False
        )

    def prepare(self, edited: MessagesRequest) -> ModelRequest[Any]:
        request, arguments = self._request, edited.arguments()
        return request.override(
            model=arguments["self"],
            model_settings={name: arguments[name] for name in request.model_settings},
            tools=arguments["tools"],
            system_message=arguments["messages"].pop(0) if request.system_message else None,
            messages=arguments["messages"],
        )

    def send(self, edited: ModelRequest[Any] | None) -> Any:
        return self._handler(edited or self._request)

    def read(self, result: ModelResponse[Any]) -> Answer:
        return Answer([message for message in result.result if isinstance(message, AIMessage)])

    def rebuild(self, result: ModelResponse[Any], answer: Answer) -> ModelResponse[Any]:
        if result.structured_response is not None or any(isinstance(m, ToolMessage) for m in result.result):
            raise CannotApply("the structured response was already made from it")
        return replace(result, result=[view.result() for view in answer.views])
