"""Puts the seam gate on the sending methods of every model class, present or yet to be defined.

These methods are below wrappers, caches and token callbacks, so each attempt is seen as it is made, and a
held answer has reached no stream. Outside a Run they do what they did before.
"""

from __future__ import annotations

import inspect
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, closing
from functools import cache, wraps
from typing import Any

from langchain_core.decisions import BaseDecisionModel
from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel, BaseLLM

from acs_harness.adapter import (
    Flow,
    astream_model,
    call_model,
    current_run,
    for_every_subclass,
    run_async,
    run_sync,
    stream_model,
)
from acs_harness_langchain.model_calls import (
    PLACE,
    ChatCall,
    ChatEventsCall,
    CompletionCall,
    DecisionCall,
    EmbeddingCall,
    LeafCall,
)

_KINDS: dict[type, type[LeafCall]] = {
    BaseChatModel: ChatCall,
    BaseLLM: CompletionCall,
    Embeddings: EmbeddingCall,
    BaseDecisionModel: DecisionCall,
}
# `CacheBackedEmbeddings` only passes its misses on, to a model that has a gate of its own.
_EMBEDDINGS_CACHE = "langchain_classic.embeddings.cache"
_GATED = "_acs_harness_gate"
_lock = threading.RLock()


@cache
def gate_all_models() -> None:
    for base in _KINDS:
        for_every_subclass(base, gate_class)


def gate_class(kind: type) -> None:
    """Also covers a method that comes from a mixin, or that was assigned since the last time."""
    if kind.__module__ == _EMBEDDINGS_CACHE:
        return
    with _lock:
        for base, call_type in _KINDS.items():
            for name in call_type.methods if base in kind.__mro__ else ():
                method = inspect.getattr_static(kind, name, None)
                # LangChain tells that a model cannot stream by its having the base class's `_stream`.
                is_stub = name == "_stream" and method is vars(base)[name]
                if method is None or is_stub or getattr(method, "__isabstractmethod__", False):
                    continue
                # `wraps` copies attributes, so a mere flag would also be on a decorator around our gate.
                if getattr(method, _GATED, None) is not method:
                    setattr(kind, name, _gated(method, name, call_type))


def _gated(original: Any, name: str, call_type: type[LeafCall]) -> Callable[..., Any]:
    is_async, streams = name.lstrip("_").startswith("a"), "stream" in name
    shape = ("astream" if is_async else "stream") if streams else ("async" if is_async else "plain")
    if name.endswith("_events"):
        call_type = ChatEventsCall
    method = original if inspect.isfunction(original) else _as_method(original)

    def call_of(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> LeafCall | None:
        if PLACE.get().sending is model or current_run() is None:
            return None
        if not args:
            kwargs = dict(kwargs)
            args = (kwargs.pop(list(inspect.signature(method).parameters)[1]),)
        return call_type(method, shape, model, args, kwargs)

    def gate(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        call = call_of(model, args, kwargs)
        if call is None:
            return method(model, *args, **kwargs)
        if streams:
            return _astream(call) if is_async else _stream(call)
        return run_sync(_answer(call))

    async def agate(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        call = call_of(model, args, kwargs)
        return await (method(model, *args, **kwargs) if call is None else run_async(_answer(call)))

    wrapper = wraps(method)(agate if shape == "async" else gate)
    setattr(wrapper, _GATED, wrapper)
    return wrapper


def _as_method(descriptor: Any) -> Callable[..., Any]:
    """For a static method, a `partialmethod` or another callable in a method's place."""

    def method(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        bind = getattr(type(descriptor), "__get__", None)
        return (bind(descriptor, model, type(model)) if bind else descriptor)(*args, **kwargs)

    return method


def _answer(call: LeafCall) -> Flow[Any]:
    result = yield from call_model(call)
    yield from call.release_tokens()
    return result


def _stream(call: LeafCall) -> Iterator[Any]:
    with closing(stream_model(call)) as items:
        for item in items:
            run_sync(call.release_tokens())
            yield item


async def _astream(call: LeafCall) -> AsyncIterator[Any]:
    async with aclosing(astream_model(call)) as items:
        async for item in items:
            await run_async(call.release_tokens())
            yield item
