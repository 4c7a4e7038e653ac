"""Opens a Run around each invocation of a graph that holds our middleware."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import aclosing, closing
from functools import partial
from typing import Any

from langgraph.errors import GraphBubbleUp, GraphDrained, GraphInterrupt

from acs_harness import ConfigError, Denied, Guard
from acs_harness.adapter import (
    Flow,
    Function,
    Run,
    agent_run,
    aread_under,
    astream_run,
    enclosing_agent_run,
    read_under,
    run_async,
    run_sync,
    setting,
    stream_run,
)
from acs_harness_langchain.caller import caller_of
from acs_harness_langchain.errors import LangChainDenied
from acs_harness_langchain.model_calls import MAIN_CALL
from acs_harness_langchain.model_requests import model_name_of
from acs_harness_langchain.nodes import PAUSED, guard_nodes
from acs_harness_langchain.patches import MODEL_WRAPPER, PATCHES
from acs_harness_langchain.user_messages import judged_input

FRAMEWORK = "langchain"
_GUARD = "_acs_harness_guard"
_WHY = "No middleware hook brackets a run, or runs after an error"
# An agent can itself stand in for another agent's model, and its helpers are not that main call.
_outside_main_call = partial(setting, MAIN_CALL, None)


class Guarding:
    """What this module needs of `ACSMiddleware`."""

    guard: Guard


def finish(run: Run, error: BaseException) -> Flow[None]:
    """An interrupt or a handoff reaches an outer graph as an exception, but is no error."""
    if isinstance(error, GraphBubbleUp) and not isinstance(error, Denied):
        yield from run.finish(paused=isinstance(error, GraphInterrupt | GraphDrained))
    else:
        yield from run.finish(error)


def run_of(guard: Guard) -> Run | None:
    run = enclosing_agent_run(guard)
    return run if run is not None and run.framework == FRAMEWORK else None


@PATCHES.wrap(
    "langchain.agents.factory:_chain_{,async_}{model_call_handlers,tool_call_wrappers}",
    why="Puts our hooks innermost, where they see the model and the tool arguments that are really used",
)
def _chain_ours_last(chain: Function, handlers: Sequence[Any]) -> Any:
    ours = [handler for handler in handlers if isinstance(_owner(handler), Guarding)]
    if not ours:
        return chain(handlers)
    if len(ours) > 1:
        raise ConfigError("An agent takes one ACSMiddleware. For a second Guard, use its guard.scope().")
    composed = chain([*(handler for handler in handlers if handler is not ours[0]), *ours])
    if composed is ours[0]:
        composed = _LoneToolHook(composed)
    setattr(composed, _GUARD, _owner(ours[0]).guard)
    return composed


class _LoneToolHook(partial[Any]):
    """A hook that tests as false. For any other, `create_agent` gives a toolless agent a tool node."""

    def __bool__(self) -> bool:
        return False


@PATCHES.wrap("langgraph.pregel:Pregel.stream(input, config, context)", why=_WHY)
def _stream(stream: Function, graph: Any, input: Any, config: Any = None, **options: Any) -> Any:
    if (run := _new_run(graph, config, options)) is None:
        return stream(graph, input, config, **options)

    def items() -> Iterator[Any]:
        judged = run_sync(judged_input(run, input))
        try:
            with closing(stream(graph, judged, config, **options)) as parts:
                yield from parts
        except GraphBubbleUp as signal:
            run_sync(finish(run, signal))
            raise
        run_sync(run.finish(paused=_has_paused(run, graph, options)))

    return stream_run(run, lambda: read_under(_outside_main_call, items))


@PATCHES.wrap("langgraph.pregel:Pregel.astream(input, config, context)", why=_WHY)
def _astream(astream: Function, graph: Any, input: Any, config: Any = None, **options: Any) -> Any:
    if (run := _new_run(graph, config, options)) is None:
        return astream(graph, input, config, **options)

    async def items() -> AsyncIterator[Any]:
        judged = await run_async(judged_input(run, input))
        try:
            async with aclosing(astream(graph, judged, config, **options)) as parts:
                async for part in parts:
                    yield part
        except GraphBubbleUp as signal:
            await run_async(finish(run, signal))
            raise
        await run_async(run.finish(paused=_has_paused(run, graph, options)))

    return astream_run(run, lambda: aread_under(_outside_main_call, items))


def _new_run(graph: Any, config: Any, options: dict[str, Any]) -> Run | None:
    """None for a graph that does not hold our middleware."""
    tool_node = getattr(graph.nodes.get("tools"), "bound", None)
    handler = (
        getattr(tool_node, "_wrap_tool_call", None) if tool_node else _in_model_node(graph, MODEL_WRAPPER)
    )
    guard = getattr(handler, _GUARD, None)
    if guard is None:
        return None
    guard_nodes(graph.nodes, lambda: run_of(guard))
    return agent_run(
        guard,
        framework=FRAMEWORK,
        denied=LangChainDenied,
        agent=((graph.config or {}).get("metadata") or {}).get("lc_agent_name"),
        model=model_name_of(_in_model_node(graph, "model")),
        **caller_of(graph.config, config, options.get("context")),
    )


def _has_paused(run: Run, graph: Any, options: dict[str, Any]) -> bool:
    """A static breakpoint raises nothing in a node. It shows as a run that ends with no response."""
    breakpoints = (
        options.get(f"interrupt_{side}") or getattr(graph, f"interrupt_{side}_nodes")
        for side in ("before", "after")
    )
    return run in PAUSED or (run.response is None and any(breakpoints))


def _owner(handler: Any) -> Any:
    return getattr(inspect.unwrap(handler, stop=inspect.ismethod), "__self__", None)


def _in_model_node(graph: Any, name: str) -> Any:
    """`create_agent` keeps the model and its middleware only in that node's closure."""
    function: Any = getattr(getattr(graph.nodes.get("model"), "bound", None), "func", None)
    node = inspect.unwrap(function)
    if not inspect.isfunction(node):
        return None
    cells = dict(zip(node.__code__.co_freevars, node.__closure__ or (), strict=True))
    return cells[name].cell_contents if name in cells else None
