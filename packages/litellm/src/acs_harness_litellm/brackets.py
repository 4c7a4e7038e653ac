"""Keeps a Run or a seam gate around a function that gives an answer, a coroutine or a stream."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from acs_harness.adapter import Flow, Invoke, run_async
from acs_harness_litellm.model_streams import follow, is_stream


class Bracket(ABC):
    """After `begin`, one of `answered`, `ended` and `failed` closes it. If one raises, `failed` follows."""

    @abstractmethod
    def begin(self) -> Flow[None]: ...

    @abstractmethod
    def active(self) -> AbstractContextManager[object]:
        """Set around the call and around each read of its stream."""

    @abstractmethod
    def answered(self, result: Any) -> Flow[Any]: ...

    @abstractmethod
    def failed(self, error: BaseException) -> Flow[None]: ...

    def streaming(self, stream: Any) -> None:  # noqa: B027
        """The call has returned this stream, which is still unread."""

    def take(self, item: Any) -> list[Any]:
        """The items that the reader may have, now that this one has come."""
        return [item]

    @abstractmethod
    def ended(self) -> Flow[list[Any]]:
        """The items that were held back."""


def within(bracket: Bracket, send: Callable[[], Any], *, begun: bool = False) -> Flow[Any]:
    try:
        if not begun:
            yield from bracket.begin()
        with bracket.active():
            result = yield Invoke(send)
        if inspect.iscoroutine(result):
            # A sync function that LiteLLM's own flags made async. It has sent nothing yet.
            return run_async(within(bracket, lambda: result, begun=True))
        if is_stream(result):
            bracket.streaming(result)
            return follow(result, bracket)
        return (yield from bracket.answered(result))
    except GeneratorExit:
        raise
    except BaseException as error:
        yield from bracket.failed(error)
        raise
