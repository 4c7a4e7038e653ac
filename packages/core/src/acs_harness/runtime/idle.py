"""Keeps open connections between uses, safely across threads, event loops and forks."""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import AsyncGenerator
from typing import TYPE_CHECKING, Generic, Protocol, TypeVar

from acs_harness.runtime.forks import watch_forks

if TYPE_CHECKING:
    import asyncio

_MAX_IDLE = 64


class _Closable(Protocol):
    def close(self) -> None: ...


class _AsyncClosable(Protocol):
    async def aclose(self) -> None: ...


Sync = TypeVar("Sync", bound=_Closable)
Async = TypeVar("Async", bound=_AsyncClosable)
Connection = TypeVar("Connection")


class IdleConnections(Generic[Sync, Async]):
    """Stacks of connections that nobody is using: one for all threads, and one for each event loop.

    A connection that is taken belongs to its taker alone, so there is no lock and no queue to wait in.
    """

    def __init__(self) -> None:
        self._sync: deque[Sync] = deque()
        self._loops: dict[asyncio.AbstractEventLoop, tuple[deque[Async], AsyncGenerator[None, None]]] = {}
        weakref.finalize(self, _close_all, self._sync)
        watch_forks(self)

    def take(self) -> Sync | None:
        return _pop(self._sync)

    def keep(self, connection: Sync) -> None:
        if len(self._sync) < _MAX_IDLE:
            self._sync.append(connection)
        else:
            connection.close()

    async def atake(self) -> Async | None:
        return _pop(await self._on_this_loop())

    async def akeep(self, connection: Async) -> None:
        idle = await self._on_this_loop()
        if len(idle) < _MAX_IDLE:
            idle.append(connection)
        else:
            await connection.aclose()

    def close(self) -> None:
        _close_all(self._sync)
        # Each loop finalizes its own closer once nothing refers to it.
        self._loops.clear()

    async def aclose(self) -> None:
        if (kept := self._loops.get(_running_loop())) is not None:
            await kept[1].aclose()
        self.close()

    def after_fork(self) -> None:
        # Closing an async connection would touch the parent's event loop, so they are only set aside.
        _inherited.append(self._loops)
        self._loops = {}
        _close_all(self._sync)

    async def _on_this_loop(self) -> deque[Async]:
        loop = _running_loop()
        if (kept := self._loops.get(loop)) is None:
            for other in list(self._loops):
                if other.is_closed():
                    self._loops.pop(other, None)
            idle: deque[Async] = deque()
            kept = self._loops[loop] = (idle, _close_with_loop(idle))
            await anext(kept[1])
        return kept[0]


_inherited: list[object] = []


async def _close_with_loop(idle: deque[Async]) -> AsyncGenerator[None, None]:
    """An event loop closes its async generators as it shuts down. It has no other hook for that."""
    try:
        yield
    finally:
        while idle:
            await idle.pop().aclose()


def _pop(idle: deque[Connection]) -> Connection | None:
    try:
        return idle.pop()
    except IndexError:
        return None


def _close_all(idle: deque[Sync]) -> None:
    while (connection := _pop(idle)) is not None:
        connection.close()


def _running_loop() -> asyncio.AbstractEventLoop:
    # Importing asyncio loads `ssl`, which importing this package must not.
    import asyncio

    return asyncio.get_running_loop()
