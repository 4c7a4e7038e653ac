"""Finds the Run that judges the calls of the current code."""

from __future__ import annotations

from acs_harness.judging.harness import Harness
from acs_harness.runs.identity import Identity
from acs_harness.runs.run import Detached, Frame, Run
from acs_harness.runs.turn import StandInTurn, Turn
from acs_harness.runtime.context import FRAME, IN_CALLBACK, Place

_installed: Harness | None = None


class _StandInRun(Run):
    """Takes a Run's place for one call made under `guard.install()`, or by work that has left its Run."""

    def __init__(self, turns: list[Turn], outer: Run | None) -> None:
        super().__init__(turns[0].harness, Identity(), responds=False)
        self.outer = outer
        self._go_live(tuple(turns))

    def attach(self) -> None:
        """It is made in its place."""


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
    return frame_at(FRAME.get())


def run_under(harness: Harness) -> Run:
    """The Run of the current code, if this Guard is around it. If not, the code counts as detached."""
    frame = current_frame()
    turns = list(frame.run.turns) if frame else []
    if frame is not None and any(turn.harness is harness for turn in turns):
        return frame.run
    detached = StandInTurn(harness, harness.process_session(detached=True), detached=True)
    return _StandInRun([detached, *turns], frame.run if frame else None)


def frame_at(place: Place | None) -> Frame | None:
    if isinstance(place, Frame) and place.run.live:
        return place
    # Work that outlives its Run falls to the nearest one still live, and is detached under the other Guards.
    survivor = place.run if isinstance(place, Frame) else None
    while survivor is not None and not survivor.live:
        survivor = survivor.outer
    turns = [turn for turn in survivor.turns if not turn.is_stand_in] if survivor else []
    left = None if place is None else place.for_new_thread()
    for harness in left.guards if isinstance(left, Detached) else ():
        if not any(turn.harness is harness for turn in turns):
            turns.append(StandInTurn(harness, harness.process_session(detached=True), detached=True))
    if not turns:
        if _installed is None:
            return None
        session = _installed.process_session(detached=False)
        turns.append(StandInTurn(_installed, session, in_callback=place is IN_CALLBACK))
    if survivor is not None and list(survivor.turns) == turns:
        return Frame(survivor, "helper" if survivor.framework else None)
    return Frame(_StandInRun(turns, survivor))
