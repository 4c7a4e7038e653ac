"""Lets `ModelFallbackMiddleware` try its next model after a refused request.

It passes a `LangChainDenied` on at once, so such a refusal goes through it as a plain `Denied`. The next
model gets its own verdict, and a refused answer stays final.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from acs_harness import Denied
from acs_harness.adapter import Flow, Invoke, run_async, run_sync
from acs_harness_langchain.errors import LangChainDenied

_REQUEST = "steps/modelCallRequest"


def falling_back(hook: Callable[..., Any]) -> Callable[..., Any]:
    def wrapper(self: Any, request: Any, handler: Callable[[Any], Any]) -> Any:
        return run_sync(_try_models(partial(hook, self, request), handler, run_sync))

    return wrapper


def afalling_back(hook: Callable[..., Any]) -> Callable[..., Any]:
    async def wrapper(self: Any, request: Any, handler: Callable[[Any], Any]) -> Any:
        return await run_async(_try_models(partial(hook, self, request), handler, run_async))

    return wrapper


def _try_models(
    hook: Callable[..., Any], handler: Callable[[Any], Any], drive: Callable[..., Any]
) -> Flow[Any]:
    def attempt(request: Any) -> Flow[Any]:
        try:
            return (yield Invoke(partial(handler, request)))
        except LangChainDenied as refusal:
            if refusal.method != _REQUEST:
                raise
            raise refusal.as_type(Denied) from None

    try:
        return (yield Invoke(partial(hook, lambda request: drive(attempt(request)))))
    except Denied as refusal:
        if type(refusal) is not Denied:
            raise
        raise refusal.as_type(LangChainDenied) from None
