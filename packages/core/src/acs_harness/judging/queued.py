"""Steps that go ahead before their verdicts, since the Guardian has said that no rule can act on them."""

from __future__ import annotations

import contextvars

from acs_harness.errors import Denied
from acs_harness.judging.records import Outcome, record
from acs_harness.judging.refusing import refuse, settle_failure
from acs_harness.judging.sender import Sender
from acs_harness.judging.sending import (
    count_step,
    has_lost_the_session,
    message_for,
    pass_on_notice,
)
from acs_harness.judging.step import Step
from acs_harness.protocol import methods
from acs_harness.protocol.decisions import ALLOW, DENY, Decision
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.protocol.handshake import Terms
from acs_harness.protocol.links import GATEWAY_PROVIDER


def queue_step(sender: Sender, terms: Terms, step: Step) -> bool:
    """False if the step must wait for its verdict after all."""
    # A gateway's link to a call must lapse as soon as the call ends.
    if (step.facts.get("sent") or {}).get("provider") == GATEWAY_PROVIDER:
        return False
    # The step's span belongs under the span that is open now.
    context = contextvars.copy_context()

    def settle(outcome: Decision | DecisionFailure) -> None:
        context.run(_settle_queued, sender, step, outcome)

    message = message_for(sender, step, step.payload)
    if queued := sender.harness.emitter.queue(sender.session, terms, message, settle):
        count_step(sender)
    return queued


def stop_after_late_refusal(sender: Sender, step: Step, failure: DecisionFailure | None = None) -> None:
    """Raises the refusal of a queued step, in place of this later step's verdict or `failure`."""
    if not step.can_block or (refusal := sender.take_late_refusal()) is None:
        return
    if refusal.failure and failure and not sender.harness.emitter.proceeds_after(failure, sender.terms):
        # The same outage stops this step anyway.
        return
    reasoning = f"An earlier step, {refusal.method}, was refused. {refusal.reasoning}"
    outcome = Outcome(event="harness_refusal", decision=DENY, blocked=True, reasoning=reasoning)
    outcome["reason_codes"] = ["earlier_step_refused"]
    record(sender, step, None, **outcome)
    raise refusal.as_type(Denied)


def _settle_queued(sender: Sender, step: Step, outcome: Decision | DecisionFailure) -> None:
    """The step has gone ahead already, so anything but an allow stops what follows it."""
    try:
        if isinstance(outcome, DecisionFailure):
            sender.renew_queueing({})
            has_lost_the_session(sender, outcome)
            settle_failure(sender, step, outcome)
            return
        pass_on_notice(sender, outcome)
        if outcome.kind == ALLOW or not step.can_block or sender.harness.watching:
            record(sender, step, outcome)
        elif outcome.kind == DENY:
            refuse(sender, step, outcome)
        else:
            refuse(sender, step, outcome, (f"{outcome.kind}_unsupported", "The step had already gone ahead."))
    except Denied as refusal:
        if step.method == methods.SESSION_START:
            sender.session.started = False
        if sender.late_refusal is None or (sender.late_refusal.failure and not refusal.failure):
            sender.late_refusal = refusal.with_traceback(None)
