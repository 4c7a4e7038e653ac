"""Opens a Run around each invocation of a graph that holds our middleware."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from contextlib import aclosing, closing, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

from langgraph.errors import GraphBubbleUp, GraphDrained, GraphInterrupt

from acs_harness import ConfigError, Denied, Guard
from acs_harness.adapter import (
    Flow,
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
from acs_harness_langchain.hooks import MODEL_WRAPPER, TOOL_WRAPPER
from acs_harness_langchain.model_calls import NOWHERE, PLACE
from acs_harness_langchain.nodes import guard_nodes
from acs_harness_langchain.parameters import model_name_of
from acs_harness_langchain.responses import judge_input

FRAMEWORK = "langchain"
_GUARD = "_acs_harness_guard"


class Guarding:
    """The middleware, as this module knows it."""

    guard: Guard


@dataclass
class _Invocation:
    run: Run
    paused: bool = False

    @contextmanager
    def entered(self) -> Iterator[None]:
        # An agent can itself stand in for another agent's model, and its helpers are not that main call.
        with setting(_INVOCATION, self), setting(PLACE, NOWHERE):
            yield


_INVOCATION: ContextVar[_Invocation | None] = ContextVar("acs_harness_langchain_invocation", default=None)


def finish(run: Run, error: BaseException) -> Flow[None]:
    """An interrupt or a handoff reaches an outer graph as an exception, but is no error."""
    if isinstance(error, GraphBubbleUp) and not isinstance(error, Denied):
        yield from run.finish(paused=isinstance(error, GraphInterrupt | GraphDrained))
    else:
        yield from run.finish(error)


def run_of(guard: Guard) -> Run | None:
    run = enclosing_agent_run(guard)
    return run if run is not None and run.framework == FRAMEWORK else None


def chaining_ours_last(chain: Callable[..., Any]) -> Callable[..., Any]:
    """Only the innermost handler sees the model that is called and the arguments that a tool gets."""

    def wrapper(handlers: Sequence[Any]) -> Any:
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

    return wrapper


class _LoneToolHook(partial[Any]):
    """False, or `create_agent` would give an agent with no tools a node that answers its caller's tools."""

    def __bool__(self) -> bool:
        return False


def streaming_in_run(stream: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(graph: Any, input: Any, config: Any = None, **options: Any) -> Any:
        invocation = _invocation_of(graph, config, options)
        if invocation is None:
            return stream(graph, input, config, **options)

        def items() -> Iterator[Any]:
            judged = run_sync(judge_input(invocation.run, input))
            try:
                with closing(stream(graph, judged, config, **options)) as parts:
                    yield from parts
            except GraphBubbleUp as signal:
                run_sync(finish(invocation.run, signal))
                raise
            run_sync(invocation.run.finish(paused=invocation.paused))

        return stream_run(invocation.run, lambda: read_under(invocation.entered, items))

    return wrapper


def astreaming_in_run(astream: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(graph: Any, input: Any, config: Any = None, **options: Any) -> Any:
        invocation = _invocation_of(graph, config, options)
        if invocation is None:
            return astream(graph, input, config, **options)

        async def items() -> AsyncIterator[Any]:
            judged = await run_async(judge_input(invocation.run, input))
            try:
                async with aclosing(astream(graph, judged, config, **options)) as parts:
                    async for part in parts:
                        yield part
            except GraphBubbleUp as signal:
                await run_async(finish(invocation.run, signal))
                raise
            await run_async(invocation.run.finish(paused=invocation.paused))

        return astream_run(invocation.run, lambda: aread_under(invocation.entered, items))

    return wrapper


def noting_pauses(on_exit: Callable[..., Any]) -> Callable[..., Any]:
    """A top-level graph swallows its interrupt here, and most stream modes never show it."""

    def wrapper(loop: Any, exc_type: Any, exc_value: Any, traceback: Any) -> Any:
        if isinstance(exc_value, GraphInterrupt) and (invocation := _INVOCATION.get()) is not None:
            invocation.paused = True
        return on_exit(loop, exc_type, exc_value, traceback)

    return wrapper


def _invocation_of(graph: Any, config: Any, options: dict[str, Any]) -> _Invocation | None:
    tool_node = getattr(graph.nodes.get("tools"), "bound", None)
    handler = getattr(tool_node, TOOL_WRAPPER, None) if tool_node else _in_model_node(graph, MODEL_WRAPPER)
    guard = getattr(handler, _GUARD, None)
    if guard is None:
        return None
    guard_nodes(graph.nodes, lambda: run_of(guard))
    run = agent_run(
        guard,
        framework=FRAMEWORK,
        denied=LangChainDenied,
        agent=((graph.config or {}).get("metadata") or {}).get("lc_agent_name"),
        model=model_name_of(_in_model_node(graph, "model")),
        **caller_of(graph.config, config, options.get("context")),
    )
    return _Invocation(run)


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
