"""Puts the seam gate on the sending methods of every model class, present or yet to be defined.

They lie below fallbacks, retries and wrappers, so each attempt is seen as it is made, whoever makes it.
Outside a Run they do what they did before.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from types import MethodType
from typing import Any

from pydantic_ai.embeddings import EmbeddingModel
from pydantic_ai.images import ImageGenerationModel
from pydantic_ai.models import Model

from acs_harness.adapter import call_model, current_run, for_every_subclass, run_async, setting, with_purpose
from acs_harness_pydantic_ai import hooks, model_calls
from acs_harness_pydantic_ai.destinations import FORWARDING_MODULES, members
from acs_harness_pydantic_ai.invocation import guarded_context
from acs_harness_pydantic_ai.model_calls import PLACE, LeafCall, Place
from acs_harness_pydantic_ai.model_streams import gated_stream

_SENDING: dict[type, dict[str, type[LeafCall]]] = {
    Model: {
        "request": model_calls.ChatCall,
        "request_stream": model_calls.ChatCall,
        "count_tokens": model_calls.CountCall,
        "compact_messages": model_calls.CompactionCall,
        "batch_create": model_calls.BatchCall,
        "batch_results": model_calls.BatchCall,
        "decide": model_calls.DecisionCall,
    },
    EmbeddingModel: {"embed": model_calls.EmbeddingCall},
    ImageGenerationModel: {"generate": model_calls.ImageCall},
}
_GATE = "_acs_harness_gate"


def install() -> None:
    for base in _SENDING:
        for_every_subclass(base, _gate_class)
    hooks.MAIN_REQUEST.wrap(_marking_request)
    hooks.MAIN_STREAM.wrap(_marking_stream)
    hooks.COMPACTION.wrap(_marking_compaction)


def _gate_class(kind: type) -> None:
    """Also covers a method that comes from a mixin, or that was assigned since the last time."""
    for base, methods in _SENDING.items():
        for name, call_type in methods.items() if base in kind.__mro__ else ():
            method = inspect.getattr_static(kind, name, None)
            if _needs_gate(method) and (name != "decide" or hasattr(kind, "_decide")):
                setattr(kind, name, _gated(method, name, call_type))


def _gate_instance(model: Any) -> None:
    _gate_class(type(model))
    for name, call_type in _SENDING[Model].items():
        method = vars(model).get(name)
        if callable(method) and _needs_gate(getattr(method, "__func__", method)):
            setattr(model, name, MethodType(_gated(staticmethod(method), name, call_type), model))


def _needs_gate(method: Any) -> bool:
    return not (
        method is None
        or getattr(method, "__isabstractmethod__", False) is True
        or getattr(method, "__module__", None) in FORWARDING_MODULES
        # `wraps` copies attributes, so a mere flag would also be on a decorator around our gate.
        or getattr(method, _GATE, None) is method
    )


def _gated(definition: Any, name: str, call_type: type[LeafCall]) -> Callable[..., Any]:
    def method(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        bind = getattr(type(definition), "__get__", None)
        return (bind(definition, model, type(model)) if bind else definition)(*args, **kwargs)

    def call_of(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> LeafCall | None:
        if PLACE.get().sending is model or current_run() is None:
            return None
        return call_type(model, name, method, args, kwargs)

    async def answer(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        call = call_of(model, args, kwargs)
        return await (method(model, *args, **kwargs) if call is None else run_async(call_model(call)))

    def stream(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        return _DecidedOnEntry(lambda: _stream_of(model, args, kwargs))

    def _stream_of(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call = call_of(model, args, kwargs)
        return method(model, *args, **kwargs) if call is None else gated_stream(call)

    gate = wraps(definition)(stream if name == "request_stream" else answer)
    setattr(gate, _GATE, gate)
    return gate


class _DecidedOnEntry:
    """A stream is sent when it is entered, which can be in a Run that it was not made in."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make

    async def __aenter__(self) -> Any:
        self._manager = self._make()
        return await self._manager.__aenter__()

    async def __aexit__(self, *failure: Any) -> Any:
        return await self._manager.__aexit__(*failure)


@contextmanager
def _request_of(model: Any, run_context: Any) -> Iterator[None]:
    """An agent's own request. It is a main call only if that agent carries the capability."""
    candidates = tuple(members(model)) if current_run() is not None else ()
    for candidate in candidates:
        _gate_instance(candidate)
    with setting(PLACE, Place(main=candidates if guarded_context(run_context) else ())):
        yield


def _marking_request(request: Callable[..., Any]) -> Callable[..., Any]:
    async def wrapper(model: Any, **options: Any) -> Any:
        with _request_of(model, options["run_context"]):
            return await request(model, **options)

    return wrapper


def _marking_stream(opening: Callable[..., Any]) -> Callable[..., Any]:
    @contextmanager
    def wrapper(stream: Any) -> Iterator[None]:
        with _request_of(stream.model, stream.run_context), opening(stream):
            yield

    return wrapper


def _marking_compaction(compact: Callable[..., Any]) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        with with_purpose("compaction"):
            return await compact(*args, **kwargs)

    return wrapper
