"""Finds the Run that judges the calls of the current code."""

from __future__ import annotations

from acs_harness.runs.harness import Harness
from acs_harness.runs.identity import Identity
from acs_harness.runs.run import Detached, Frame, Run
from acs_harness.runs.turn import Turn
from acs_harness.runtime.context import FRAME, IN_CALLBACK, Place

_installed: Harness | None = None


def install(harness: Harness) -> None:
    global _installed
    _installed = harness


def uninstall(harness: Harness) -> None:
    global _installed
    if _installed is harness:
        _installed = None


def is_guarded() -> bool:
    """A cheap test, for traffic that is probably not a model call."""
    return _installed is not None or FRAME.get() is not None


def current_frame() -> Frame | None:
    """Where the current code is. Its `run` is live. None if no Guard is to judge its calls."""
    return resolve(FRAME.get())


def resolve(place: Place | None) -> Frame | None:
    if isinstance(place, Frame) and place.run.live:
        return place
    # Work that outlives its Run falls to the nearest one still live, and is detached under the other Guards.
    survivor = place.run if isinstance(place, Frame) else None
    while survivor is not None and not survivor.live:
        survivor = survivor.outer
    turns = [turn for turn in survivor.turns if not turn.is_standing] if survivor else []
    left = None if place is None else place.for_new_thread()
    for harness in left.guards if isinstance(left, Detached) else ():
        if not any(turn.harness is harness for turn in turns):
            turns.append(Turn.standing(harness, harness.process_session(detached=True), detached=True))
    if not turns:
        if _installed is None:
            return None
        session = _installed.process_session(detached=False)
        turns.append(Turn.standing(_installed, session, quiet=place is IN_CALLBACK))
    if survivor is not None and list(survivor.turns) == turns:
        return Frame(survivor, "helper" if survivor.framework else None)
    run = Run(turns[0].harness, Identity(), responds=False)
    run.turns, run.outer, run._live, run._made_in = tuple(turns), survivor, True, None
    return Frame(run)
