"""Reads a stream with a context set around each read, and never around the reader's own code."""

from __future__ import annotations

import inspect
from collections.abc import AsyncGenerator, AsyncIterable, Awaitable, Callable, Generator, Iterable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

T = TypeVar("T")
Enter = Callable[[], AbstractContextManager[object]]

_END: Any = object()


def read_under(enter: Enter, make_stream: Callable[[], Iterable[T]]) -> Generator[T, None, None]:
    with enter():
        items = iter(make_stream())
    try:
        while True:
            with enter():
                item = next(items, _END)
            if item is _END:
                return
            yield item
    finally:
        if close := getattr(items, "close", None):
            with enter():
                close()


async def aread_under(
    enter: Enter, make_stream: Callable[[], AsyncIterable[T] | Awaitable[AsyncIterable[T]]]
) -> AsyncGenerator[T, None]:
    with enter():
        stream: Any = make_stream()
        items = aiter(await stream if inspect.iscoroutine(stream) else stream)
    try:
        while True:
            with enter():
                item = await anext(items, _END)
            if item is _END:
                return
            yield item
    finally:
        if close := getattr(items, "aclose", None):
            with enter():
                await close()
