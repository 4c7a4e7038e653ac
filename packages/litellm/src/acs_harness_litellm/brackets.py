"""A bracket keeps a Run or a seam gate open around a call, and around each read of its stream."""

from __future__ import annotations

import threading
import weakref
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any

from acs_harness.adapter import Flow, Invoke, run_sync

END: Any = object()


class Bracket(ABC):
    """After `begin`, one of `answered`, `ended` and `failed` closes it. If one raises, `failed` follows."""

    @abstractmethod
    def begin(self) -> Flow[None]: ...

    @abstractmethod
    def active(self) -> AbstractContextManager[object]: ...

    @abstractmethod
    def answered(self, result: Any) -> Flow[Any]: ...

    @abstractmethod
    def failed(self, error: BaseException) -> Flow[None]: ...

    def streaming(self, stream: Any) -> None:  # noqa: B027
        """The call has returned this stream, which is still unread."""

    def take(self, item: Any) -> list[Any]:
        """The items that the caller may have, now that this one has come."""
        return [item]

    @abstractmethod
    def ended(self, error: Exception | None) -> Flow[list[Any]]:
        """The items that were held back. The caller gets them before the error that cut the stream short."""


class StreamReader:
    def __init__(self, stream: Any, bracket: Bracket) -> None:
        self.stream, self._bracket = stream, bracket
        self._ready: deque[Any] = deque()
        self._iterators: dict[object, Any] = {}
        self._error: Exception | None = None
        # This finalizer is alive until the bracket is closed.
        self._unclosed = weakref.finalize(self, _abandon, bracket)

    def next_item(self, make_iterator: Callable[[Any], Any], advance: Callable[..., Any]) -> Flow[Any]:
        def pull() -> Any:
            if make_iterator not in self._iterators:
                self._iterators[make_iterator] = make_iterator(self.stream)
            return advance(self._iterators[make_iterator], END)

        while not self._ready and self._unclosed.alive:
            yield from self._or_fail(self._receive(pull))
        if self._error is not None and not self._ready:
            # Every later read raises too, or a broken or refused answer would look whole.
            raise self._error
        return self._ready.popleft() if self._ready else END

    def call(self, method: str, *args: Any) -> Flow[Any]:
        return self._or_fail(self._inside(partial(getattr(self.stream, method), *args)))

    def close(self, method: str, *args: Any) -> Flow[Any]:
        self._ready.clear()
        result = yield from self.call(method, *args)
        if self._unclosed.detach():
            yield from self._bracket.failed(GeneratorExit())
        return result

    def _receive(self, pull: Callable[[], Any]) -> Flow[None]:
        try:
            item = yield from self._inside(pull)
        except Exception as error:
            item, self._error = END, error
        if item is not END:
            self._ready += self._bracket.take(item)
        elif self._unclosed.detach():
            self._ready += yield from self._bracket.ended(self._error)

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
