"""Pairs each request that a Guard allows with exactly one result, under any number of Guards."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from acs_harness.judging.step import Facts, Step
from acs_harness.runs.turn import Turn
from acs_harness.runtime.flow import Flow


class Permit(NamedTuple):
    """One Guard's leave for a model call or a tool call. It holds the turn open until it is given back."""

    turn: Turn
    # The id and the facts of the request that was allowed.
    request_id: str | None
    facts: Facts


def obtain_permit(turn: Turn, asking: Flow[Step]) -> Flow[Permit]:
    """`asking` puts the request to the turn's Guardian, and returns the step if it was allowed."""
    # The turn is held before asking, or a Run that ends during an approval would close it under the request.
    turn.hold()
    try:
        yield from turn.open()
        step = yield from asking
    except GeneratorExit:
        raise
    except BaseException:
        yield from turn.release()
        raise
    return Permit(turn, step.request_id, step.facts)


def give_back(permits: Iterable[Permit]) -> Flow[None]:
    """Call this once each permit's result has been sent."""
    for permit in permits:
        yield from permit.turn.release()
