"""Passes every call of a `Model` through the seam gate, which leaves stock models to the wire gate."""

from __future__ import annotations

import functools
import inspect
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from agents import Model, ModelResponse
from agents.retry import ModelRetryAdvice, ModelRetryNormalizedError

from acs_harness import Denied
from acs_harness.adapter import (
    ModelAnswer,
    SeamCall,
    astream_model,
    call_model,
    current_run,
    for_every_subclass,
    run_async,
)
from acs_harness_openai_agents import hooks
from acs_harness_openai_agents.destinations import destination_of
from acs_harness_openai_agents.errors import OpenAIAgentsDenied
from acs_harness_openai_agents.invocation import current_invocation
from acs_harness_openai_agents.model_answers import (
    read_events,
    read_response,
    rebuilt_events,
    rebuilt_response,
)
from acs_harness_openai_agents.model_requests import SeamRequest

# Each method that we put on a class, and the one that it stands for.
_ORIGINALS: WeakKeyDictionary[Callable[..., Any], Callable[..., Any]] = WeakKeyDictionary()


class _ModelCall(SeamCall[Any]):
    denied = OpenAIAgentsDenied

    def __init__(
        self,
        model: Any,
        method: Callable[..., Any],
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        *,
        stream: bool,
        purpose: str | None = None,
    ) -> None:
        self.purpose = purpose
        self._model, self._method, self._stream = model, method, stream
        self._args, self._kwargs = args, kwargs
        self._given = {**dict(zip(hooks.MODEL_PARAMETERS, args, strict=False)), **kwargs}
        self.reaches_wire, self.server, self.provider = destination_of(
            model, self._given.get("model_settings")
        )

    def describe(self) -> SeamRequest:
        return SeamRequest(self._model, self._given, stream=self._stream)

    def send(self, edited: SeamRequest | None) -> Any:
        if edited is None:
            return self._method(*self._args, **self._kwargs)
        # Each argument goes as it came, since models name their parameters as they like.
        changes = edited.arguments()
        args = list(self._args)
        for position, name in enumerate(hooks.MODEL_PARAMETERS[: len(args)]):
            args[position] = changes.get(name, args[position])
        return self._method(*args, **{name: changes.get(name, value) for name, value in self._kwargs.items()})

    def read(self, result: Any) -> ModelAnswer:
        return (read_events if self._stream else read_response)(self._model, result)

    def rebuild(self, result: Any, answer: Any) -> Any:
        return (rebuilt_events if self._stream else rebuilt_response)(result, answer)

    def timed_out(self) -> bool:
        try:
            return hooks.MODEL_TIMEOUT.check()() is not None
        except RuntimeError:  # in a thread with no event loop
            return False


class _MainModel:
    """Stands in for an agent's model in the SDK's loop, which is how its calls are known as the main ones."""

    def __init__(self, model: Any) -> None:
        self._acs_model = model

    def __getattr__(self, name: str) -> Any:
        return getattr(self._acs_model, name)

    async def get_response(self, *args: Any, **kwargs: Any) -> ModelResponse:
        response: ModelResponse = await run_async(call_model(self._call("get_response", args, kwargs)))
        return response

    def stream_response(self, *args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        return astream_model(self._call("stream_response", args, kwargs))

    def get_retry_advice(self, request: Any) -> Any:
        if isinstance(request.error, Denied):
            return ModelRetryAdvice(suggested=False, normalized=ModelRetryNormalizedError(is_abort=True))
        return self._acs_model.get_retry_advice(request)

    def _call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _ModelCall:
        model = self._acs_model
        method = getattr(model, name)
        if inspect.ismethod(method) and method.__self__ is model and method.__func__ in _ORIGINALS:
            method = partial(_ORIGINALS[method.__func__], model)
        return _ModelCall(model, method, args, kwargs, stream=name == "stream_response", purpose="main")


def _marking_the_main_model(original: Callable[..., Any]) -> Callable[..., Any]:
    def get_model(*args: Any, **kwargs: Any) -> Any:
        model = original(*args, **kwargs)
        return _MainModel(model) if current_invocation() else model

    return get_model


def _gated_response(original: Callable[..., Any]) -> Callable[..., Any]:
    async def get_response(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if current_run() is None:
            return await original(self, *args, **kwargs)
        return await run_async(
            call_model(_ModelCall(self, partial(original, self), args, kwargs, stream=False))
        )

    return get_response


def _gated_stream(original: Callable[..., Any]) -> Callable[..., Any]:
    def stream_response(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if current_run() is None:
            return original(self, *args, **kwargs)
        return astream_model(_ModelCall(self, partial(original, self), args, kwargs, stream=True))

    return stream_response


def _gate_class(kind: type) -> None:
    """For the calls that the loop does not make: a tool's own, or those of a model that wraps others."""
    for name, gated in (("get_response", _gated_response), ("stream_response", _gated_stream)):
        method = inspect.getattr_static(kind, name)
        if inspect.isfunction(method) and method not in _ORIGINALS and method is not vars(Model)[name]:
            wrapper = functools.wraps(method)(gated(method))
            _ORIGINALS[wrapper] = method
            setattr(kind, name, wrapper)


def install() -> None:
    hooks.MAIN_MODEL.wrap(_marking_the_main_model)
    for_every_subclass(Model, _gate_class)
