"""The tool hooks for an agent or a `ToolNode` without the line that runs inside a guarded agent."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from acs_harness.adapter import Run, run_async, run_sync, run_within
from acs_harness_langchain.runs import FRAMEWORK
from acs_harness_langchain.tools import is_approved, judge_tool


def judging_every_tool(execute: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(node: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        def handler(approved: Any) -> Any:
            return execute(node, approved, *args, **kwargs)

        run = _run_to_ask(request)
        return run_sync(judge_tool(request, handler, False, run, inner=True)) if run else handler(request)

    return wrapper


def ajudging_every_tool(execute: Callable[..., Any]) -> Callable[..., Any]:
    async def wrapper(node: Any, request: Any, *args: Any, **kwargs: Any) -> Any:
        def handler(approved: Any) -> Any:
            return execute(node, approved, *args, **kwargs)

        run = _run_to_ask(request)
        return await (
            run_async(judge_tool(request, handler, True, run, inner=True)) if run else handler(request)
        )

    return wrapper


def _run_to_ask(request: Any) -> Run | None:
    return None if is_approved(request) else run_within(FRAMEWORK)
