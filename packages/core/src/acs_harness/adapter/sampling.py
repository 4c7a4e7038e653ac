"""MCP sampling: a server asks for a model call, in its connection's task, which can be older than any Run."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import AsyncExitStack, contextmanager
from contextvars import Context, copy_context
from typing import TypeVar

from acs_harness.adapter.runs import current_run
from acs_harness.guard import Guard
from acs_harness.runs.run import Run

T = TypeVar("T")


class Sampling:
    """The guarded agents' use of one MCP connection."""

    def __init__(self) -> None:
        self._guards: list[Guard] = []
        self._tool_calls: list[tuple[Run, Context]] = []

    @property
    def is_guarded(self) -> bool:
        return bool(self._guards or self._tool_calls)

    def add_guards(self, guards: Iterable[Guard]) -> None:
        """From now on these Guards also judge what the server asks for between tool calls."""
        self._guards += [guard for guard in guards if guard not in self._guards]

    @contextmanager
    def calling_tool(self) -> Iterator[None]:
        """Around each call of one of the server's tools."""
        run = current_run()
        calls = [] if run is None else [(run, copy_context())]
        self._tool_calls += calls
        try:
            yield
        finally:
            self._tool_calls = [call for call in self._tool_calls if not any(call is own for own in calls)]

    async def sample(self, callback: Callable[[], Awaitable[T]]) -> T:
        """Answers the server's request in the Run whose tool call it serves."""
        import asyncio

        # A request does not say which call it serves. Where that is in doubt, it gets a turn of its own.
        runs = {run for run, _ in self._tool_calls}
        in_a_run = len(runs) == 1 or bool(runs and not self._guards)

        async def answer() -> T:
            async with AsyncExitStack() as scopes:
                for guard in () if in_a_run else self._guards:
                    await scopes.enter_async_context(guard.scope())
                return await callback()

        return await asyncio.create_task(
            answer(), context=self._tool_calls[0][1].copy() if in_a_run else Context()
        )
