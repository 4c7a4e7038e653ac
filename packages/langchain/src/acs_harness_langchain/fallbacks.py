"""Retries and fallbacks: a refused call is not repeated, and the next model gets its own verdict."""

from __future__ import annotations

from functools import partial
from typing import Any

from acs_harness import Denied
from acs_harness.adapter import Flow, Function, Invoke, is_async, run_async, run_sync
from acs_harness_langchain.errors import LangChainDenied
from acs_harness_langchain.patches import PATCHES


@PATCHES.wrap(
    "langchain_core.runnables.retry:RunnableRetry._{sync,async}_retrying",
    why="`with_retry` takes any exception for a fault, and would pay for a refused answer again",
)
def _never_retry_refusals(make_retrying: Function, /, *args: Any, **kwargs: Any) -> Any:
    retrying = make_retrying(*args, **kwargs)
    wanted = retrying.retry
    retrying.retry = lambda state: not isinstance(state.outcome.exception(), Denied) and wanted(state)
    return retrying


@PATCHES.wrap_flow(
    "langchain.agents.middleware:ModelFallbackMiddleware.{,a}wrap_model_call(request, handler)",
    why="Lets it try the next model after a refused request",
)
def _try_next_model(hook: Function, middleware: Any, request: Any, handler: Function) -> Flow[Any]:
    """The middleware passes a `LangChainDenied` on at once, so a refused request goes by as a plain one."""
    drive = run_async if is_async(hook) else run_sync

    def attempt(request: Any) -> Flow[Any]:
        try:
            return (yield Invoke(partial(handler, request)))
        except LangChainDenied as refusal:
            if refusal.method != "steps/modelCallRequest":
                raise
            raise refusal.as_type(Denied) from None

    try:
        return (yield Invoke(partial(hook, middleware, request, lambda request: drive(attempt(request)))))
    except Denied as refusal:
        if type(refusal) is not Denied:
            raise
        raise refusal.as_type(LangChainDenied) from None
