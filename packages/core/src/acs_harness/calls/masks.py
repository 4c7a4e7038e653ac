"""Says whose masked values a model call shares."""

from __future__ import annotations

from collections.abc import Iterable

from acs_harness.masking.answers import Restorer
from acs_harness.masking.memory import MEMORIES, MaskMemory
from acs_harness.runs.turn import Turn


def memory_of(turn: Turn) -> MaskMemory:
    return MEMORIES.setdefault(_conversation_of(turn), MaskMemory())


def restorer_for(turns: Iterable[Turn]) -> Restorer | None:
    """None unless a `mask` rule has held in the conversation of one of these turns."""
    if not MEMORIES:
        return None
    found = (MEMORIES.get(_conversation_of(turn)) for turn in turns)
    memories = [memory for memory in found if memory is not None]
    return Restorer(memories) if memories else None


def _conversation_of(turn: Turn) -> object:
    """A session together with its subagents, as long as they serve the same person."""
    while turn.parent is not None and _person_of(turn.parent) == _person_of(turn):
        turn = turn.parent
    # The session of a stand-in is shared by the whole process, but the stand-in lasts for one call.
    return turn if turn.is_stand_in else turn.session


def _person_of(turn: Turn) -> tuple[str | None, str | None]:
    return turn.identity.tenant, turn.identity.user
