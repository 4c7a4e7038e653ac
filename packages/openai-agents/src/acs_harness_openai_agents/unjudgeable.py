"""Refuses, inside a Run, the modes in which a model works with no call that could be judged."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from functools import partial
from typing import Any

from acs_harness.adapter import (
    ModelAnswer,
    ModelRequest,
    SeamCall,
    Unreadable,
    call_model,
    current_run,
    run_async,
    when_imported,
)
from acs_harness_openai_agents import hooks
from acs_harness_openai_agents.errors import OpenAIAgentsDenied


class _Unjudgeable(SeamCall[None]):
    """The core refuses a call that cannot be described. In watch mode it records it and lets it go."""

    purpose = None
    denied = OpenAIAgentsDenied

    def __init__(self, what: str) -> None:
        self._what = what

    def describe(self) -> ModelRequest:
        raise Unreadable(f"the model calls of {self._what} cannot be judged one by one")

    def send(self, edited: Any) -> None:
        pass

    def read(self, result: None) -> ModelAnswer:
        return ModelAnswer()

    def rebuild(self, result: None, answer: Any) -> None:
        pass


def _refuse(hook: Any, what: str) -> None:
    async def check() -> None:
        if current_run() is not None:
            await run_async(call_model(_Unjudgeable(what)))

    def refusing(original: Callable[..., Any]) -> Callable[..., Any]:
        async def call(*args: Any, **kwargs: Any) -> Any:
            await check()
            return await original(*args, **kwargs)

        async def stream(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
            await check()
            async with aclosing(original(*args, **kwargs)) as items:
                async for item in items:
                    yield item

        return stream if inspect.isasyncgenfunction(original) else call

    hook.wrap(refusing)


def install() -> None:
    for hook, what in hooks.UNJUDGEABLE.items():
        when_imported(hooks.module_of(hook), partial(_refuse, hook, what))
