"""Stands in for a stream. LiteLLM and its users test a stream's class and use its attributes."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from acs_harness.adapter import Flow, Invoke, run_async, run_sync
from acs_harness_litellm.brackets import END, Bracket, StreamReader


def within(bracket: Bracket, send: Callable[[], Any], *, begun: bool = False) -> Flow[Any]:
    """Calls `send` inside the bracket. A stream comes back as a stand-in, which is read inside it too."""
    try:
        if not begun:
            yield from bracket.begin()
        with bracket.active():
            result = yield Invoke(send)
        if inspect.iscoroutine(result):
            # LiteLLM's own flags can make a sync function async. It has sent nothing yet.
            return run_async(within(bracket, lambda: result, begun=True))
        if any(hasattr(type(result), name) for name in ("__next__", "__anext__", "__aiter__")):
            bracket.streaming(result)
            return _class_for(result.__class__)(StreamReader(result, bracket))
        return (yield from bracket.answered(result))
    except GeneratorExit:
        raise
    except BaseException as error:
        yield from bracket.failed(error)
        raise


class _StandIn:
    __slots__ = ("__weakref__", "_acs_reader")
    _acs_reader: StreamReader

    def __init__(self, reader: StreamReader) -> None:
        object.__setattr__(self, "_acs_reader", reader)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return self._acs_reader.stream.__class__

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_acs_reader").stream, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._acs_reader.stream, name, value)

    def __delattr__(self, name: str) -> None:
        delattr(self._acs_reader.stream, name)


def _itself(self: _StandIn) -> _StandIn:
    return self


async def _itself_async(self: _StandIn) -> _StandIn:
    return self


def _next(self: _StandIn, _sent: object = None) -> Any:
    if (item := run_sync(self._acs_reader.next_item(iter, next))) is END:
        raise StopIteration
    return item


async def _anext(self: _StandIn, _sent: object = None) -> Any:
    if (item := await run_async(self._acs_reader.next_item(aiter, anext))) is END:
        raise StopAsyncIteration
    return item


def _passed_to(step: Callable[..., Flow[Any]], kind: type, name: str) -> Callable[..., Any]:
    def method(self: _StandIn, *args: Any) -> Any:
        return run_sync(step(self._acs_reader, name, *args))

    async def async_method(self: _StandIn, *args: Any) -> Any:
        return await run_async(step(self._acs_reader, name, *args))

    # An async generator's own `aclose` is a built-in, which `inspect` does not call a coroutine function.
    return async_method if name == "aclose" or inspect.iscoroutinefunction(getattr(kind, name)) else method


@cache
def _class_for(kind: type) -> type[_StandIn]:
    """With only the methods that the stream has, since callers probe for them."""
    reading = {"__enter__": _itself, "__aenter__": _itself_async, "send": _next, "asend": _anext}
    methods: dict[str, Any] = {name: method for name, method in reading.items() if hasattr(kind, name)}
    if hasattr(kind, "__iter__") or hasattr(kind, "__next__"):
        methods |= {"__iter__": _itself, "__next__": _next}
    if hasattr(kind, "__aiter__") or hasattr(kind, "__anext__"):
        methods |= {"__aiter__": _itself, "__anext__": _anext}
    for step, names in (
        (StreamReader.call, ("fetch_stream", "fetch_sync_stream")),
        (StreamReader.close, ("close", "aclose", "__exit__", "__aexit__")),
    ):
        methods |= {name: _passed_to(step, kind, name) for name in names if hasattr(kind, name)}
    return type(kind.__name__, (_StandIn,), {"__slots__": (), **methods})
