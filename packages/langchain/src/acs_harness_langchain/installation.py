"""The one line."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
from langgraph.errors import GraphInterrupt

from acs_harness import Guard
from acs_harness.adapter import (
    Flow,
    Run,
    agent_run,
    current_run,
    guard_or_default,
    run_async,
    run_sync,
    with_approver_pauses,
)
from acs_harness_langchain import (  # noqa: F401
    caches,
    fallbacks,
    live_sessions,
    main_call,
    retrievers,
    runs,
    stores,
    tools,
)
from acs_harness_langchain.caller import caller_of
from acs_harness_langchain.errors import LangChainDenied
from acs_harness_langchain.patches import PATCHES

T = TypeVar("T")


class ACSMiddleware(AgentMiddleware[Any, Any, Any], runs.Guarding):
    """Puts each model call, tool call and message of an agent before the Guardian.

    It may stand at any place in the list. Once one exists, LangChain's in-process models are also judged in
    `guard.scope` and under `guard.install()`.
    """

    def __init__(self, guard: Guard | None = None) -> None:
        super().__init__()
        self.guard = guard_or_default(guard)
        PATCHES.install()

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return run_sync(self._in_run(partial(main_call.call_main, request, handler), responds=True))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        return await run_async(self._in_run(partial(main_call.call_main, request, handler), responds=True))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        return run_sync(self._in_run(partial(tools.judge_tool, request, handler, False), responds=False))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        return await run_async(
            self._in_run(partial(tools.judge_tool, request, handler, True), responds=False)
        )

    def _in_run(self, step: Callable[[Run], Flow[T]], *, responds: bool) -> Flow[T]:
        """Opens a Run for a hook that is called by hand, as a raw graph's `ToolNode` calls it."""
        if (run := runs.run_of(self.guard)) is not None:
            return (yield from with_approver_pauses(run, GraphInterrupt, step(run)))
        run = agent_run(
            self.guard,
            framework=runs.FRAMEWORK,
            denied=LangChainDenied,
            responds=responds,
            # Inside a scope, a session name of its own would split the turn in two.
            **({} if current_run() else caller_of(None, None, None)),
        )
        try:
            yield from run.start()
            with run.active():
                result = yield from with_approver_pauses(run, GraphInterrupt, step(run))
        except GeneratorExit:
            raise
        except BaseException as error:
            yield from runs.finish(run, error)
            raise
        yield from run.finish()
        return result
