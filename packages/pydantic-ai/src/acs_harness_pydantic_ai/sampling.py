"""Brings an MCP server's sampling request into the Run whose tool call it serves."""

from __future__ import annotations

from contextlib import nullcontext
from functools import partial
from typing import Any

from acs_harness.adapter import Function, Library, Sampling, current_run
from acs_harness_pydantic_ai.invocation import guarded_context
from acs_harness_pydantic_ai.patches import PATCHES

_WHY = "Replaces the session's `_sampling_callback`, so that a server's model call is judged"


class _Sampler(Sampling):
    """Stands in for a session's sampling callback."""

    def __init__(self, callback: Function) -> None:
        super().__init__()
        self._callback = callback

    async def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return await self.sample(partial(self._callback, *args, **kwargs))


@PATCHES.wrap("pydantic_ai.mcp:MCPToolset.get_tools(ctx)", why=_WHY, when="optional")
def _list_tools(get_tools: Function, toolset: Any, ctx: Any) -> Any:
    _sampler_of(toolset, ctx)
    return get_tools(toolset, ctx)


@PATCHES.wrap("pydantic_ai.mcp:MCPToolset.call_tool(name, tool_args, ctx, tool)", why=_WHY, when="optional")
async def _call_tool(call: Function, toolset: Any, name: str, tool_args: Any, ctx: Any, tool: Any) -> Any:
    sampler = _sampler_of(toolset, ctx)
    with nullcontext() if sampler is None else sampler.calling_tool():
        return await call(toolset, name, tool_args, ctx, tool)


def _sampler_of(toolset: Any, ctx: Any) -> _Sampler | None:
    if current_run() is None or not toolset.client.is_connected():
        return None
    if not hasattr(session := toolset.client.session, "_sampling_callback"):
        raise Library("mcp", "<3").changed("ClientSession._sampling_callback is gone")
    # A client announces that it samples by having any other callback than the default.
    if getattr(sampler := session._sampling_callback, "__name__", "") == "_default_sampling_callback":
        return None
    if not isinstance(sampler, _Sampler):
        sampler = session._sampling_callback = _Sampler(sampler)
    if guarded := guarded_context(ctx):
        sampler.add_guards(guarded.guards)
    return sampler
