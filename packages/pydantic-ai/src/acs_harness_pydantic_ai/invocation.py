"""What the adapter keeps for one agent run, and how each wrapped method finds it."""

from __future__ import annotations

from contextlib import AbstractContextManager, nullcontext
from typing import Any

from pydantic_ai import RunContext

from acs_harness import Guard
from acs_harness.adapter import Flow, Run, current_run, guard_around

FRAMEWORK = "pydantic-ai"
_ATTRIBUTE = "_acs_harness_guarded"


class Guarded:
    """One Run for each Guard of the agent. Each lies inside the one before, so the last asks them all."""

    def __init__(self) -> None:
        self.guards: list[Guard] = []
        self.runs: list[Run] = []
        # Whether the agent's output type allows `DeferredToolRequests`.
        self.can_pause = False

    @property
    def run(self) -> Run:
        return self.runs[-1]

    def active(self) -> AbstractContextManager[None]:
        # Code that is in the Run already, as a tool is, keeps its purpose.
        return nullcontext() if not self.runs or current_run() is self.run else self.run.active()

    def finish(self, error: BaseException | None = None, *, paused: bool = False) -> Flow[None]:
        """Ends every Run. Raises the `Denied` that must take the place of `error`, or of an answer."""
        ending = error
        for run in reversed(self.runs):
            try:
                yield from run.finish(ending, paused=paused)
            except Exception as refusal:
                ending = refusal
        if ending is not None and ending is not error:
            raise ending

    def belongs_to(self, graph_deps: Any) -> None:
        self.can_pause = graph_deps.output_schema.allows_deferred_tools
        # The cancellation state is the one object that the graph and every RunContext of a run share.
        setattr(graph_deps.cancellation, _ATTRIBUTE, self)


def guarded_graph(graph_deps: Any) -> Guarded | None:
    """None for an agent that does not carry the capability."""
    return getattr(graph_deps.cancellation, _ATTRIBUTE, None)


def guarded_context(ctx: RunContext[Any] | None) -> Guarded | None:
    return getattr(ctx._cancellation, _ATTRIBUTE, None) if ctx is not None else None


def guarded_around() -> Guarded | None:
    """For an agent that does not carry the capability, but runs inside one that does."""
    if (run := current_run()) is None or guard_around(FRAMEWORK) is None:
        return None
    guarded = Guarded()
    guarded.runs.append(run)
    return guarded
