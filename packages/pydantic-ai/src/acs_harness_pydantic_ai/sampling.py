"""MCP sampling. A server's request arrives in the connection's task, which can be older than any Run."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from contextvars import Context, copy_context
from typing import Any

from acs_harness import Guard
from acs_harness.adapter import Run, current_run, when_imported
from acs_harness_pydantic_ai import hooks
from acs_harness_pydantic_ai.invocation import guarded_context


def install() -> None:
    when_imported(hooks.MCP_MODULE, _wrap_toolset)


def _wrap_toolset() -> None:
    hooks.MCP_TOOLS.wrap(_listing)
    hooks.MCP_CALL.wrap(_calling)


class _Sampler:
    """Stands in for a session's sampling callback, and calls it where a Guard will judge it."""

    def __init__(self, callback: Callable[..., Any]) -> None:
        self._callback = callback
        self.guards: list[Guard] = []
        self._calls: dict[Run, list[Context]] = {}

    @contextmanager
    def serving(self, run: Run) -> Iterator[None]:
        self._calls.setdefault(run, []).append(copy_context())
        try:
            yield
        finally:
            self._calls[run].pop()
            if not self._calls[run]:
                del self._calls[run]

    async def __call__(self, *args: Any, **kwargs: Any) -> Any:
        # A request does not say which call it serves. Where that is in doubt, it gets a session of its own.
        if len(self._calls) == 1 or (self._calls and not self.guards):
            contexts = next(iter(self._calls.values()))
            return await asyncio.create_task(self._sample([], args, kwargs), context=contexts[0].copy())
        return await asyncio.create_task(self._sample(self.guards, args, kwargs), context=Context())

    async def _sample(self, guards: list[Guard], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        async with AsyncExitStack() as stack:
            for guard in guards:
                await stack.enter_async_context(guard.scope())
            return await self._callback(*args, **kwargs)


def _sampler_of(toolset: Any, ctx: Any) -> _Sampler | None:
    if current_run() is None or not toolset.client.is_connected():
        return None
    sampler = hooks.sampling_callback(toolset.client.session)
    # A client announces that it samples by having any other callback than the default.
    if getattr(sampler, "__name__", "") == "_default_sampling_callback":
        return None
    guarded = guarded_context(ctx)
    if not isinstance(sampler, _Sampler):
        sampler = toolset.client.session._sampling_callback = _Sampler(sampler)
    sampler.guards += [guard for guard in (guarded.guards if guarded else ()) if guard not in sampler.guards]
    return sampler


def _listing(get_tools: Callable[..., Any]) -> Callable[..., Any]:
    async def wrapper(toolset: Any, ctx: Any) -> Any:
        _sampler_of(toolset, ctx)
        return await get_tools(toolset, ctx)

    return wrapper


def _calling(call_tool: Callable[..., Any]) -> Callable[..., Any]:
    async def wrapper(toolset: Any, name: str, tool_args: Any, ctx: Any, tool: Any) -> Any:
        sampler, run = _sampler_of(toolset, ctx), current_run()
        if sampler is None or run is None:
            return await call_tool(toolset, name, tool_args, ctx, tool)
        with sampler.serving(run):
            return await call_tool(toolset, name, tool_args, ctx, tool)

    return wrapper
