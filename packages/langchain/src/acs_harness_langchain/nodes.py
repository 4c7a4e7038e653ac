"""Judges a response that middleware made or changed, before it reaches a stream or a checkpoint."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from functools import partial, wraps
from typing import Any
from weakref import WeakSet

from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.messages import AIMessage, BaseMessage, RemoveMessage, ToolMessage, convert_to_messages
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolNode
from langgraph.types import Command

from acs_harness.adapter import Flow, Invoke, Run, run_async, run_sync, with_purpose
from acs_harness_langchain.responses import (
    judge_response,
    judge_structured_response,
)
from acs_harness_langchain.updates import messages_in, with_messages

_GUARDED = "_acs_harness_guarded"
_lock = threading.Lock()
# The Runs in which a node has called `interrupt`.
PAUSED: WeakSet[Run] = WeakSet()


def guard_nodes(nodes: Mapping[str, Any], find_run: Callable[[], Run | None]) -> None:
    """Wraps an agent's nodes, once. A node of our own would come too late, and would show in streams."""
    with _lock:
        for name, node in nodes.items():
            runnable = node.bound
            if hasattr(runnable, "afunc") and not hasattr(runnable, _GUARDED):
                _Node(name, runnable, find_run).attach()
                setattr(runnable, _GUARDED, True)


class _Node:
    def __init__(self, name: str, runnable: Any, find_run: Callable[[], Run | None]) -> None:
        self._hook = name.rpartition(".")[2]
        self._runnable = runnable
        self._find_run = find_run
        owner = getattr(runnable.func or runnable.afunc, "__self__", None)
        self._compacts = isinstance(owner, SummarizationMiddleware)

    def attach(self) -> None:
        function, afunction = self._runnable.func, self._runnable.afunc or self._runnable.func

        def call(*args: Any, **kwargs: Any) -> Any:
            return run_sync(self._call(function, args, kwargs))

        async def acall(*args: Any, **kwargs: Any) -> Any:
            return await run_async(self._call(afunction, args, kwargs))

        if function is not None:
            self._runnable.func = wraps(function)(call)
        self._runnable.afunc = wraps(afunction)(acall)

    def _call(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Flow[Any]:
        run = self._find_run()
        try:
            with with_purpose("compaction") if self._compacts else nullcontext():
                output = yield Invoke(partial(function, *args, **kwargs))
        except GraphInterrupt:
            # A top-level graph swallows its interrupt, and most stream modes never show it.
            PAUSED.update(filter(None, [run]))
            raise
        if run is None:
            return output
        # An error hook may have made an ordinary answer of a refusal.
        run.raise_if_refused()
        updates = list(output) if isinstance(output, list) else [output]
        structured = [
            value for update in updates if (value := _value(update, "structured_response")) is not None
        ]
        for value in structured if self._hook != "model" else ():
            yield from judge_structured_response(run, value)
        for index in reversed(range(len(updates))):
            written = convert_to_messages(messages_in(updates[index]) or [])
            kept = [place for place, message in enumerate(written) if not isinstance(message, RemoveMessage)]
            if not kept:
                continue
            last = written[kept[-1]]
            if self._is_response(last, updates):
                written[kept[-1]] = yield from judge_response(run, last, frozen=bool(structured))
                if written[kept[-1]] is not last:
                    updates[index] = with_messages(updates[index], written)
                    return updates if isinstance(output, list) else updates[0]
            return output
        if self._hook.startswith("after_") and (held := messages_in(args[0])):
            # A hook can also edit the state's own message, and return nothing.
            last = held[-1]
            if self._is_response(last, updates):
                last.content = (yield from judge_response(run, last)).content
        return output

    def _is_response(self, message: BaseMessage, updates: list[Any]) -> bool:
        if isinstance(self._runnable, ToolNode) and isinstance(message, ToolMessage):
            tool = self._runnable.tools_by_name.get(message.name or "")
            return tool is not None and tool.return_direct
        if not isinstance(message, AIMessage) or message.tool_calls:
            return False
        return not self._hook.startswith("before_") or any(map(_leaves, updates))


def _leaves(update: Any) -> bool:
    return _value(update, "jump_to") == "end" or (isinstance(update, Command) and bool(update.goto))


def _value(update: Any, name: str) -> Any:
    values = update.update if isinstance(update, Command) else update
    return values.get(name) if isinstance(values, Mapping) else None
