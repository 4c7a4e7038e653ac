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
from langchain_core.outputs import ChatGeneration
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
    current_run,
    run_async,
    run_sync,
    setting,
)
from acs_harness_langchain.errors import LangChainDenied
from acs_harness_langchain.model_calls import PLACE, ChatCall, Place
from acs_harness_langchain.model_requests import Answer, MessagesRequest
from acs_harness_langchain.models import gate_class
from acs_harness_langchain.parameters import Parameters
from acs_harness_langchain.responses import judge_response, judge_structured_response

# The way from the agent to a model's sending methods. A class that overrides one may never get there.
_WAY_DOWN = (
    "invoke",
    "ainvoke",
    "generate_prompt",
    "agenerate_prompt",
    "generate",
    "agenerate",
    "_generate_with_cache",
    "_agenerate_with_cache",
)


def call_main(request: ModelRequest[Any], handler: Callable[..., Any], run: Run) -> Flow[ModelResponse[Any]]:
    output_tools = _output_tools(request.response_format)
    response: ModelResponse[Any]
    with setting(PLACE, Place(main=output_tools)):
        if _has_own_gate(request.model):
            response = yield Invoke(partial(handler, request))
        else:
            response = yield from call_model(_OpaqueCall(request, handler, output_tools))
    run.raise_if_refused()
    return response


def judging_cache_hits(replay: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(model: Any, generations: list[Any], **kwargs: Any) -> Any:
        run_sync(_judge_cached(generations))
        return replay(model, generations, **kwargs)

    return wrapper


def ajudging_cache_hits(replay: Callable[..., Any]) -> Callable[..., Any]:
    async def wrapper(model: Any, generations: list[Any], **kwargs: Any) -> Any:
        await run_async(_judge_cached(generations))
        return await replay(model, generations, **kwargs)

    return wrapper


def _judge_cached(generations: list[Any]) -> Flow[None]:
    """A cached answer is no model call, but it can be the final response. The list is the caller's result."""
    output_tools = PLACE.get().main
    if output_tools is None or not generations or (run := current_run()) is None:
        return
    cached = generations[0].message
    calls = getattr(cached, "tool_calls", ())
    if not calls and (message := (yield from judge_response(run, cached))) is not cached:
        generations[0] = ChatGeneration(message=message)
    for call in calls:
        if call["name"] in output_tools:
            yield from judge_structured_response(run, call["args"])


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
        gate_class(kind := type(model))
        return vars(model).keys().isdisjoint((*_WAY_DOWN, *ChatCall.methods)) and all(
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
        parameters = Parameters(request.model, {**request.model_settings, "tools": request.tools})
        described = MessagesRequest(parameters, operation="chat", stream=False, remote=False)
        described.read([*filter(None, [request.system_message]), *request.messages])
        return described

    def send(self, edited: MessagesRequest | None) -> Any:
        request = self._request
        if edited is not None:
            messages: list[Any] = edited.input()
            request = request.override(
                model=edited.parameters.model,
                model_settings={name: edited.parameters.kwargs[name] for name in request.model_settings},
                system_message=messages.pop(0) if request.system_message else None,
                messages=messages,
            )
        return self._handler(request)

    def read(self, result: ModelResponse[Any]) -> Answer:
        return Answer([message for message in result.result if isinstance(message, AIMessage)])

    def rebuild(self, result: ModelResponse[Any], answer: Answer) -> ModelResponse[Any]:
        if result.structured_response is not None or any(isinstance(m, ToolMessage) for m in result.result):
            raise CannotApply("the structured response was already made from it")
        return replace(result, result=[view.result() for view in answer.views])
