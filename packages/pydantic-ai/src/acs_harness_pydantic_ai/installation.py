"""The one line."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

from pydantic_ai import RunContext

from acs_harness import Guard
from acs_harness.adapter import guard_or_default
from acs_harness_pydantic_ai import deferred, entries, live_sessions, models, runs, sampling, tools  # noqa: F401
from acs_harness_pydantic_ai.patches import PATCHES


@dataclass(init=False, repr=False)
class ACSCapability(runs.Guarding):
    """Puts each model call, tool call and message of an agent before the Guardian.

    It may stand at any place in the list. Once one exists, Pydantic AI's in-process models are also judged
    in `guard.scope` and under `guard.install()`.
    """

    def __init__(self, guard: Guard | None = None) -> None:
        self.guard = guard_or_default(guard)
        PATCHES.install()

    def __repr__(self) -> str:
        return "ACSCapability()"

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        # Only here does a capability show itself that a function made.
        if live_sessions.is_realtime(ctx.model):
            live_sessions.refuse_for([self.guard])
        else:
            runs.require_begun(self.guard, ctx)
        return self
