"""MCP sampling: a server asks for a model call, which runs in the connection's task, outside the Run."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

from agent_framework import AgentContext

from acs_harness import Guard
from acs_harness.adapter import Function, Sampling
from acs_harness_agent_framework.models import gate_client
from acs_harness_agent_framework.patches import PATCHES

_connections: WeakKeyDictionary[Any, Sampling] = WeakKeyDictionary()


def guard_tools_of(context: AgentContext, guards: Sequence[Guard]) -> None:
    """From now on these Guards judge what the agent's MCP servers ask for between its calls too."""
    for_this_run = context.tools or (context.options or {}).get("tools") or ()
    listed = for_this_run if isinstance(for_this_run, list | tuple) else [for_this_run]
    for tool in (*getattr(context.agent, "mcp_tools", ()), *listed):
        if hasattr(tool, "sampling_callback"):
            _connections.setdefault(tool, Sampling()).add_guards(guards)


@PATCHES.wrap("agent_framework._mcp:MCPTool.call_tool", why="Notes the Run that a sampling request serves")
async def _call_tool(call_tool: Function, tool: Any, /, *args: Any, **kwargs: Any) -> Any:
    with _connections.setdefault(tool, Sampling()).calling_tool():
        return await call_tool(tool, *args, **kwargs)


@PATCHES.wrap(
    "agent_framework._mcp:MCPTool.sampling_callback",
    why="Brings sampling into the Run. A connection keeps this callback, and can be older than the one line",
    when="import",
)
async def _sample(callback: Function, tool: Any, /, *args: Any, **kwargs: Any) -> Any:
    sampling, answer = _connections.get(tool), partial(callback, tool, *args, **kwargs)
    if sampling is None or tool.client is None or not sampling.is_guarded:
        return await answer()
    gate_client(tool.client)
    return await sampling.sample(answer)
