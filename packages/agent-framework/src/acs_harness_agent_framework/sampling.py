"""MCP sampling: a server asks for a model call, which runs in the connection's task, outside the Run."""

from __future__ import annotations

import asyncio
import contextvars
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from agent_framework import AgentContext

from acs_harness import Guard
from acs_harness.adapter import Run, current_run
from acs_harness_agent_framework import hooks
from acs_harness_agent_framework.models import gate_client


@dataclass
class _Users:
    """The guarded agents' use of one MCP connection."""

    guards: Sequence[Guard] = ()
    calls: list[tuple[Run, contextvars.Context]] = field(default_factory=list)


_users: WeakKeyDictionary[Any, _Users] = WeakKeyDictionary()


def install() -> None:
    hooks.CALL_MCP_TOOL.wrap(_noting_the_run)
    hooks.SAMPLE.wrap(_sampling_in_the_run)


def guard_tools_of(context: AgentContext, guards: Sequence[Guard]) -> None:
    """From now on these Guards judge what the agent's MCP servers ask for between its calls too."""
    for_this_run = context.tools or (context.options or {}).get("tools") or ()
    listed = for_this_run if isinstance(for_this_run, list | tuple) else [for_this_run]
    for tool in (*getattr(context.agent, "mcp_tools", ()), *listed):
        if hasattr(tool, "sampling_callback"):
            _users.setdefault(tool, _Users()).guards = guards


def _noting_the_run(original: Callable[..., Awaitable[Any]]) -> Callable[..., Any]:
    async def call_tool(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if (run := current_run()) is None:
            return await original(self, *args, **kwargs)
        users, call = _users.setdefault(self, _Users()), (run, contextvars.copy_context())
        users.calls.append(call)
        try:
            return await original(self, *args, **kwargs)
        finally:
            users.calls = [other for other in users.calls if other is not call]

    return call_tool


def _sampling_in_the_run(original: Callable[..., Awaitable[Any]]) -> Callable[..., Any]:
    async def sampling_callback(self: Any, /, *args: Any, **kwargs: Any) -> Any:
        users = _users.get(self)
        if users is None or self.client is None or not (users.calls or users.guards):
            return await original(self, *args, **kwargs)
        gate_client(self.client)
        # A request does not say which call it serves. If that is in doubt, it gets a turn of its own.
        guards: Sequence[Guard]
        if len({run for run, _ in users.calls}) == 1 or not users.guards:
            guards, context = (), users.calls[0][1].copy()
        else:
            guards, context = users.guards, contextvars.Context()

        async def sample() -> Any:
            async with AsyncExitStack() as scopes:
                for guard in guards:
                    await scopes.enter_async_context(guard.scope())
                return await original(self, *args, **kwargs)

        return await asyncio.create_task(sample(), context=context)

    return sampling_callback
