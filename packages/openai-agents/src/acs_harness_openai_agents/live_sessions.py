"""Refuses, inside a Run, the modes in which a model works with no call that could be judged."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing
from functools import partial
from typing import Any

from acs_harness.adapter import (
    Hook,
    current_run,
    when_imported,
)
from acs_harness_openai_agents import hooks


def _refuse(hook: Hook, what: str) -> None:
    def check() -> None:
        if run := current_run():
            run.refuse_unjudgeable(f"The model calls of {what} cannot be judged one by one.")

    def refusing(original: Callable[..., Any]) -> Callable[..., Any]:
        async def call(*args: Any, **kwargs: Any) -> Any:
            check()
            return await original(*args, **kwargs)

        async def stream(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
            check()
            async with aclosing(original(*args, **kwargs)) as items:
                async for item in items:
                    yield item

        return stream if inspect.isasyncgenfunction(original) else call

    hook.wrap(refusing)


def install() -> None:
    for hook, what in hooks.UNJUDGEABLE.items():
        when_imported(hooks.module_of(hook), partial(_refuse, hook, what))
