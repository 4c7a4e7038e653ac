"""One step, on its way to a verdict."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from acs_harness.protocol.envelope import Json
from acs_harness.protocol.modifications import Modifications


@dataclass(slots=True, repr=False)
class Step:
    method: str
    payload: Json
    # Fields of the step's `Verdict`.
    facts: Json = field(default_factory=dict)
    # Applies a modify in full, or raises `CannotApply`. None at a hook that takes only allow and deny.
    apply: Callable[[Modifications], None] | None = None
    # False where there is nothing left to stop: the verdict or failure is only recorded.
    can_block: bool = True
    # Whether the sender can start over if the Guardian has lost or closed the session.
    restartable: bool = False
    # Of the last time it was sent.
    request_id: str | None = None
