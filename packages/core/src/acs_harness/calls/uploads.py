"""Finds the Guards that are to judge an upload. Most policies, and every older Guardian, let uploads pass."""

from __future__ import annotations

from collections.abc import Iterable

from acs_harness.errors import Denied
from acs_harness.runs.turn import Turn
from acs_harness.runtime.flow import Flow


def judges_of_uploads(turns: Iterable[Turn]) -> Flow[list[Turn]]:
    """Only the handshake tells, so this opens each turn."""
    judges = []
    for turn in turns:
        if turn.harness.settings.wire and (yield from _judges_uploads(turn)):
            judges.append(turn)
    return judges


def _judges_uploads(turn: Turn) -> Flow[bool]:
    refused = False
    try:
        yield from turn.open()
    except Denied:
        refused = True
    # A Guardian that could not be reached may have a policy for uploads. Its turn refuses the call again.
    return refused if turn.terms is None else turn.terms.additions.get("uploads") is True
