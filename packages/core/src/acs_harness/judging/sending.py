"""Sends one step to the Guardian, and keeps what its reply says of the session."""

from __future__ import annotations

import logging

from acs_harness.emitter.emitter import Message
from acs_harness.judging.callbacks import notice_from
from acs_harness.judging.refusing import own_failure
from acs_harness.judging.sender import Sender
from acs_harness.judging.step import Step
from acs_harness.protocol import failures
from acs_harness.protocol.decisions import ALLOW, DENY, MODIFY, Decision
from acs_harness.protocol.envelope import Json, new_id
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.protocol.handshake import Terms
from acs_harness.runtime.flow import Flow

logger = logging.getLogger("acs_harness")


class StaleSession(Exception):
    """The Guardian has lost the session, or has closed it. Raised only for a restartable step."""

    def __init__(self, *, closed: bool, successor: int = 0) -> None:
        self.closed, self.successor = closed, successor


def send_step(sender: Sender, terms: Terms, step: Step, payload: Json) -> Flow[Decision]:
    message = message_for(sender, step, payload)
    count_step(sender)
    step.may_be_allowed = True
    try:
        decision = yield from sender.harness.emitter.send(sender.session, terms, message)
    except DecisionFailure as failure:
        sender.renew_queueing({})
        if has_lost_the_session(sender, failure) and step.restartable:
            raise StaleSession(closed=False) from None
        raise
    except Exception as error:
        raise own_failure(error) from None
    sender.renew_queueing(decision.policy_data)
    step.may_be_allowed = decision.kind in (ALLOW, MODIFY)
    if message.normalized:
        logger.info("envelope_normalized: %s held values that canonical JSON cannot encode.", step.method)
        step.facts["normalized"] = True
    if step.restartable and decision.kind == DENY and failures.SESSION_CLOSED in decision.reason_codes:
        raise StaleSession(closed=True)
    pass_on_notice(sender, decision)
    return decision


def message_for(sender: Sender, step: Step, payload: Json) -> Message:
    step.request_id = step.fixed_id or new_id()
    return Message(step.method, payload, sender.metadata_for(step.method), sender.tenant, step.request_id)


def count_step(sender: Sender) -> None:
    sender.session.step_count += 1
    sender.steps_sent += 1


def has_lost_the_session(sender: Sender, failure: DecisionFailure) -> bool:
    """A run under way is then refused, since the Guardian has forgotten what it did. The next starts anew."""
    if lost := failure.error_code == failures.NOT_NEGOTIATED_CODE:
        sender.session.started = False
    return lost


def pass_on_notice(sender: Sender, decision: Decision) -> None:
    if decision.notice is not None:
        sender.outbox.add(sender.on_notice, notice_from(decision.notice))
