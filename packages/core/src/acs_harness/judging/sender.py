"""All that judging knows of who sends a step."""

from __future__ import annotations

from dataclasses import dataclass

from acs_harness.emitter.sessions import Session
from acs_harness.errors import Denied
from acs_harness.formats.json_body import as_text
from acs_harness.judging.callbacks import Callback, Outbox
from acs_harness.judging.harness import Harness
from acs_harness.protocol import batches, methods
from acs_harness.protocol.envelope import Json
from acs_harness.protocol.handshake import Terms

_OUTSIDE_TURNS = (methods.HELLO, methods.SESSION_START, methods.SESSION_END)


@dataclass(slots=True, repr=False, kw_only=True)
class Sender:
    """One Guard's session with its Guardian, and the caller that it speaks for."""

    harness: Harness
    session: Session
    user: str | None
    tenant: str | None
    # What each envelope says of the caller.
    metadata: Json
    approver: Callback | None
    on_notice: Callback
    outbox: Outbox
    traced: bool
    # None before the handshake, and after it if the posture let the session start with no Guardian.
    terms: Terms | None = None
    turn_id: str | None = None
    steps_sent: int = 0
    # False outside a turn, where no later step or ending would send what was queued.
    queues: bool = True
    # The methods that no rule can act on, by the Guardian's last word.
    may_queue: frozenset[str] = frozenset()
    # What stopped a step that had already gone ahead, since it was queued.
    late_refusal: Denied | None = None

    def agree(self, terms: Terms | None) -> None:
        """Takes on the terms of the session's handshake."""
        self.terms, harness = terms, self.harness
        if terms is None:
            return
        if terms.additions.get("mode") == "enforce":
            harness.enforce()
        if isinstance(caller := terms.additions.get("caller"), dict):
            # A gateway's records name the caller of the call that it continues.
            self.user, self.tenant = (as_text(caller.get(name)) or None for name in ("user", "tenant"))
        marks = dict(self.metadata.get("x_harness", ()))
        if not harness.watching:
            marks.pop("mode", None)
        if terms.additions.get("records") and (harness.audit or harness.on_verdict):
            marks["records"] = True
        if marks or "x_harness" in self.metadata:
            self.metadata = {**self.metadata, "x_harness": marks}

    def renew_queueing(self, told: Json) -> None:
        """`told` is the additions of a Guardian's hello, or the `policy_data` of a verdict."""
        if self.queues and self.terms is not None and batches.MEMBER in self.terms.additions:
            self.may_queue = batches.may_queue(told)

    def take_late_refusal(self) -> Denied | None:
        """A verdict ends the turn. A failure stops one step, so that a long scope outlasts an outage."""
        refusal = self.late_refusal
        if refusal is not None and refusal.failure is not None:
            self.late_refusal = None
        return refusal

    def turn_id_for(self, method: str) -> str | None:
        return None if method in _OUTSIDE_TURNS else self.turn_id

    def metadata_for(self, method: str) -> Json:
        turn_id = self.turn_id_for(method)
        return self.metadata if turn_id is None else {"turn_id": turn_id, **self.metadata}
