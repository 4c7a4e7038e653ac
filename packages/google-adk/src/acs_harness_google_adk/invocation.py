"""What the adapter keeps for each guarded call of a runner."""

from __future__ import annotations

from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from acs_harness import Guard
from acs_harness.adapter import Run, current_run

PLUGIN_NAME = "acs_harness"


@dataclass(repr=False)
class Invocation:
    guard: Guard
    # Each text that has had its verdict as a response, and what was released for it.
    released: dict[str, str] = field(default_factory=dict)
    # The pieces of text that main calls have streamed, which the model call's verdicts cover.
    streamed: set[str] = field(default_factory=set)


INVOCATIONS: WeakKeyDictionary[Run, Invocation] = WeakKeyDictionary()


def current_invocation() -> Invocation | None:
    """Of the innermost guarded runner around this code."""
    run = current_run()
    while run is not None and not (run.live and run in INVOCATIONS):
        run = run.outer
    return None if run is None else INVOCATIONS[run]


def agents_run() -> Run | None:
    """The Run that judges this code, if a guarded runner is around it."""
    return current_run() if current_invocation() else None
