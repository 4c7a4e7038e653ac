"""A stand-in for a stream, which reads it inside its bracket.

LiteLLM and its users test a stream's class and use its attributes, so the stand-in has both of the real one.
"""

from __future__ import annotations

import inspect
import threading
import weakref
from collections import deque
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any

from acs_harness.adapter import Flow, Invoke, run_async, run_sync

if TYPE_CHECKING:
    from acs_harness_litellm.brackets import Bracket

_END: Any = object()


def is_stream(result: object) -> bool:
    return any(hasattr(type(result), name) for name in ("__next__", "__anext__", "__aiter__"))


def follow(stream: object, bracket: Bracket) -> Any:
    kind: Any = stream.__class__
    return _stand_in_for(kind)(_Reader(stream, bracket))


class _Reader:
    def __init__(self, stream: Any, bracket: Bracket) -> None:
        self.stream = stream
        self._bracket = bracket
        self._ready: deque[Any] = deque()
        self._iterators: dict[object, Any] = {}
        self._error: Exception | None = None
        # Alive until the bracket is closed.
        self._unclosed = weakref.finalize(self, _abandon, bracket)

    def next_item(self, make_iterator: Callable[[Any], Any], advance: Callable[..., Any]) -> Flow[Any]:
        def pull() -> Any:
            if make_iterator not in self._iterators:
                self._iterators[make_iterator] = make_iterator(self.stream)
            return advance(self._iterators[make_iterator], _END)

        if self._error is not None:
            # To stop quietly now would make a broken or refused answer look whole.
            raise self._error
        while not self._ready and self._unclosed.alive:
            yield from self._or_fail(self._receive(pull))
        return self._ready.popleft() if self._ready else _END

    def call(self, method: str, *args: Any) -> Flow[Any]:
        return self._or_fail(self._inside(partial(getattr(self.stream, method), *args)))

    def close(self, method: str, *args: Any) -> Flow[Any]:
        self._ready.clear()
        result = yield from self.call(method, *args)
        if self._unclosed.detach():
            yield from self._bracket.failed(GeneratorExit())
        return result

    def _receive(self, pull: Callable[[], Any]) -> Flow[None]:
        item = yield from self._inside(pull)
        if item is not _END:
            self._ready += self._bracket.take(item)
        elif self._unclosed.detach():
            self._ready += yield from self._bracket.ended()

    def _inside(self, function: Callable[[], Any]) -> Flow[Any]:
        with self._bracket.active():
            return (yield Invoke(function))

    def _or_fail(self, flow: Flow[Any]) -> Flow[Any]:
        try:
            try:
                return (yield from flow)
            except GeneratorExit:
                raise
            except BaseException as error:
                self._unclosed.detach()
                yield from self._bracket.failed(error)
                raise
        except Exception as error:
            self._error = error
            raise


def _abandon(bracket: Bracket) -> None:
    closing = partial(run_sync, bracket.failed(GeneratorExit()))
    if threading.main_thread().is_alive():
        # The collector may have interrupted an event loop, or an exchange with the Guardian.
        threading.Thread(target=closing, name="acs-harness").start()
    else:
        closing()


class _StandIn:
    __slots__ = ("__weakref__", "_acs_reader")
    _acs_reader: _Reader

    def __init__(self, reader: _Reader) -> None:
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
    if (item := run_sync(self._acs_reader.next_item(iter, next))) is _END:
        raise StopIteration
    return item


async def _anext(self: _StandIn, _sent: object = None) -> Any:
    if (item := await run_async(self._acs_reader.next_item(aiter, anext))) is _END:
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
def _stand_in_for(kind: type) -> type[_StandIn]:
    """With only the methods that the stream has, since callers probe for them."""
    reading = {"__enter__": _itself, "__aenter__": _itself_async, "send": _next, "asend": _anext}
    methods: dict[str, Any] = {name: method for name, method in reading.items() if hasattr(kind, name)}
    if hasattr(kind, "__iter__") or hasattr(kind, "__next__"):
        methods |= {"__iter__": _itself, "__next__": _next}
    if hasattr(kind, "__aiter__") or hasattr(kind, "__anext__"):
        methods |= {"__aiter__": _itself, "__anext__": _anext}
    for step, names in (
        (_Reader.call, ("fetch_stream", "fetch_sync_stream")),
        (_Reader.close, ("close", "aclose", "__exit__", "__aexit__")),
    ):
        methods |= {name: _passed_to(step, kind, name) for name in names if hasattr(kind, name)}
    return type(kind.__name__, (_StandIn,), {"__slots__": (), **methods})
