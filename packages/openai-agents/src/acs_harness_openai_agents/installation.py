"""The one line."""

from __future__ import annotations

import inspect
from typing import Any, TypeVar, Unpack

from agents import Agent, Runner, RunResult, RunResultStreaming, RunState, TResponseInputItem
from agents.run import RunOptions

from acs_harness import Guard
from acs_harness.adapter import guard_or_default, run_async, run_sync
from acs_harness_openai_agents import handoffs, live_sessions, models, native_tools, runs, tools  # noqa: F401
from acs_harness_openai_agents.patches import PATCHES

TContext = TypeVar("TContext")


class ACSRunner:
    """`Runner`, with every step put before a Guardian. One instance serves any number of runs at once."""

    def __init__(self, guard: Guard | None = None) -> None:
        PATCHES.install()
        self._guard = guard_or_default(guard)

    async def run(
        self,
        starting_agent: Agent[TContext],
        input: str | list[TResponseInputItem] | RunState[TContext],
        **options: Unpack[RunOptions[TContext]],
    ) -> RunResult:
        """As `Runner.run`. Raises `OpenAIAgentsDenied` if a refusal ends the run."""
        return await run_async(runs.run_agent(self._guard, Runner.run, starting_agent, input, dict(options)))

    def run_sync(
        self,
        starting_agent: Agent[TContext],
        input: str | list[TResponseInputItem] | RunState[TContext],
        **options: Unpack[RunOptions[TContext]],
    ) -> RunResult:
        """As `Runner.run_sync`. Raises `OpenAIAgentsDenied` if a refusal ends the run."""
        return run_sync(runs.run_agent(self._guard, Runner.run_sync, starting_agent, input, dict(options)))

    def run_streamed(
        self,
        starting_agent: Agent[TContext],
        input: str | list[TResponseInputItem] | RunState[TContext],
        *args: Any,
        **options: Unpack[RunOptions[TContext]],
    ) -> RunResultStreaming:
        """As `Runner.run_streamed`. A refusal is raised by the result's `stream_events()`."""
        given = inspect.signature(Runner.run_streamed).bind(starting_agent, input, *args, **options)
        named = dict(list(given.arguments.items())[2:])
        return runs.stream_agent(self._guard, Runner.run_streamed, starting_agent, input, named)
