"""The one line, and the wraps that it needs."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeVar

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest

from acs_harness import Guard
from acs_harness.adapter import (
    Flow,
    Run,
    agent_run,
    current_run,
    guard_or_default,
    run_async,
    run_sync,
    when_imported,
)
from acs_harness_langchain import (
    fallbacks,
    hooks,
    live_sessions,
    main_call,
    models,
    runs,
    stores,
    tool_nodes,
    tools,
)
from acs_harness_langchain.caller import caller_of
from acs_harness_langchain.errors import LangChainDenied, never_retrying_refusals

T = TypeVar("T")


class ACSMiddleware(AgentMiddleware[Any, Any, Any], runs.Guarding):
    """Puts each model call, tool call and message of an agent before the Guardian.

    It may stand at any place in the list. Once one exists, LangChain's in-process models are also judged in
    `guard.scope` and under `guard.install()`.
    """

    def __init__(self, guard: Guard | None = None) -> None:
        super().__init__()
        self.guard = guard_or_default(guard)
        hooks.check_hooks()
        _install()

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
        """A hook that is called by hand, as in a raw graph's `ToolNode`, has no Run of ours around it."""
        if (run := runs.run_of(self.guard)) is not None:
            return (yield from step(run))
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
                result = yield from step(run)
        except GeneratorExit:
            raise
        except BaseException as error:
            yield from runs.finish(run, error)
            raise
        yield from run.finish()
        return result


def _install() -> None:
    hooks.STREAM.wrap(runs.streaming_in_run)
    hooks.ASTREAM.wrap(runs.astreaming_in_run)
    hooks.LOOP_EXIT.wrap(runs.noting_pauses)
    hooks.RUN_TOOL.wrap(tool_nodes.judging_every_tool)
    hooks.ARUN_TOOL.wrap(tool_nodes.ajudging_every_tool)
    hooks.CACHE_HIT.wrap(main_call.judging_cache_hits)
    hooks.ACACHE_HIT.wrap(main_call.ajudging_cache_hits)
    hooks.FALL_BACK.wrap(fallbacks.falling_back)
    hooks.AFALL_BACK.wrap(fallbacks.afalling_back)
    hooks.STORE_SEARCH.wrap(stores.searching_in_run)
    hooks.STORE_PUT.wrap(stores.putting_in_run)
    for group, make_wrapper in (
        (hooks.CHAINS, runs.chaining_ours_last),
        (hooks.RETRIES, never_retrying_refusals),
        (hooks.TOOL_ENDS, tools.holding_end),
        (hooks.ATOOL_ENDS, tools.aholding_end),
    ):
        for hook in group:
            hook.wrap(make_wrapper)
    models.gate_all_models()
    when_imported(hooks.NOVA_SONIC_MODULE, live_sessions.refuse_nova_sonic_sessions)
