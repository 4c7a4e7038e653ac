"""One step on its way to a verdict, and the facts that its record will hold."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

from acs_harness.protocol.envelope import Json
from acs_harness.protocol.modifications import Modifications


class Facts(TypedDict, total=False):
    """The fields of a `Verdict` that describe the step itself."""

    operation: str
    purpose: str | None
    gate: str
    detached: bool | None
    supersedes: str | None
    asked: Mapping[str, Any]
    sent: Mapping[str, Any] | None
    changes: Sequence[str]
    held_by: Sequence[str]
    answering_model: str | None
    usage: Mapping[str, int] | None
    billing: Mapping[str, Any] | None
    tool: str
    request_id_ref: str | None
    exit_status: str
    error_type: str | None
    outcome: str
    normalized: bool


@dataclass(slots=True, repr=False)
class Step:
    method: str
    payload: Json
    facts: Facts = field(default_factory=Facts)
    # Applies a modify in full, or raises `CannotApply`. None at a hook that takes only allow and deny.
    apply: Callable[[Modifications], None] | None = None
    # False where there is nothing left to stop: the verdict or failure is only recorded.
    can_block: bool = True
    # Whether the sender can start over if the Guardian has lost or closed the session.
    restartable: bool = False
    # The step was paused before, so only a verdict releases it, whatever the posture.
    was_paused: bool = False
    # What the last verdict said of a question that the Guardian keeps for the step.
    approval: Mapping[str, str] | None = None
    # The id to send the step under, where the standard fixes it. Other steps get a new id each time.
    fixed_id: str | None = None
    # The questions that a person has approved for this call, here or at the seam gate above.
    approved: set[str] = field(default_factory=set)
    # The id under which the step was last sent, or its refusal was recorded.
    request_id: str | None = None
    # Whether the Guardian let the step go when it was last sent, or may have without our hearing it.
    may_be_allowed: bool = False
