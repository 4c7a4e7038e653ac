"""Takes one step to its verdict. This is the only place that says what a decision or a failure means."""

from __future__ import annotations

import logging
import time
from dataclasses import replace
from typing import NoReturn, Unpack

from acs_harness.emitter.emitter import Message
from acs_harness.errors import CannotApply, Denied, Unreadable
from acs_harness.judging.approvals import ApprovalRequest, refusal_of
from acs_harness.judging.callbacks import notice_from
from acs_harness.judging.records import Outcome, record
from acs_harness.judging.sender import Sender
from acs_harness.judging.step import Step
from acs_harness.limits import MAX_DEFERRALS
from acs_harness.protocol import failures, methods
from acs_harness.protocol.decisions import ALLOW, ASK, DEFER, DENY, MODIFY, Decision
from acs_harness.protocol.envelope import Json, new_id
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.protocol.handshake import Terms
from acs_harness.protocol.modifications import Modifications, read_modifications
from acs_harness.protocol.placeholders import read_masking
from acs_harness.protocol.projection import to_json
from acs_harness.runtime.flow import Flow, Sleep

logger = logging.getLogger("acs_harness")

_LONGEST_PAUSE_SECONDS = 24 * 3600
# What a defer that ends in an ask allows the approver, since it names no time of its own.
_DEFERRED_ASK = {"approver": {"type": "human", "id": "unspecified"}, "timeout_seconds": 300}


class StaleSession(Exception):
    """The Guardian has lost the session, or has closed it. Raised only for a restartable step."""

    def __init__(self, *, closed: bool, successor: int = 0) -> None:
        self.closed, self.successor = closed, successor


def judge(sender: Sender, step: Step) -> Flow[Decision | None]:
    """Raises `Denied`, or returns the decision that lets the step go: None if it goes without one."""
    terms = sender.terms
    if terms is None:
        return None
    if step.method not in terms.evaluated:
        _report_unevaluated(sender, step)
        return None
    payload, deferrals, approved = step.payload, 0, False
    while True:
        started = time.perf_counter()
        try:
            decision = yield from send_step(sender, terms, step, payload)
        except DecisionFailure as failure:
            if deferrals or approved:
                # The Guardian has paused this step, and only its next verdict releases it.
                failure.follows_posture = False
            settle_failure(sender, step, failure)
            return None
        elapsed_ms = round((time.perf_counter() - started) * 1000, 3)

        masks = _masks(terms, step, decision)
        if (decision.kind == ALLOW and not masks) or not step.can_block or sender.harness.watching:
            record(sender, step, decision, elapsed_ms=elapsed_ms)
            return decision
        if decision.kind == DENY:
            _refuse(sender, step, decision, elapsed_ms=elapsed_ms)
        if decision.kind in (ALLOW, MODIFY):
            _apply(sender, step, decision, masks=masks)
            record(sender, step, decision, elapsed_ms=elapsed_ms)
            return decision
        if step.apply is None:
            _refuse(sender, step, decision, (f"{decision.kind}_unsupported", "This hook cannot be paused."))

        record(sender, step, decision, elapsed_ms=elapsed_ms, sent=None)
        yield from sender.outbox.deliver()
        if decision.kind == DEFER and deferrals < MAX_DEFERRALS:
            deferrals += 1
            seconds = decision.result["defer_details"]["resolution_timeout_ms"] / 1000
            yield Sleep(min(seconds, _LONGEST_PAUSE_SECONDS) / MAX_DEFERRALS)
            continue
        if approved:
            _refuse(sender, step, decision, ("asked_again", "The Guardian did not accept the approval."))
        payload = yield from _with_approval(sender, step, decision)
        approved = True


def tell(sender: Sender, method: str, payload: Json, outcome: str) -> Flow[None]:
    """Sends a step that says how something ended, and that no verdict can stop."""
    yield from judge(sender, Step(method, payload, {"outcome": outcome}, can_block=False))
    yield from sender.outbox.deliver()


def settle_failure(sender: Sender, step: Step, failure: DecisionFailure) -> None:
    """Raises `Denied` unless the step may go on without a verdict."""
    # There are no terms yet if the handshake is what failed.
    terms = sender.terms
    sender.session.failures[failure.failure] += 1
    if failure.must_enforce:
        sender.harness.enforce()
    proceeds = sender.harness.emitter.proceeds_after(failure, terms)
    blocked = step.can_block and not proceeds and not sender.harness.watching
    if terms is None:
        event = "session_refused" if blocked else "unguarded_session_bypass"
    elif not step.can_block:
        event = "decision_failure"
    else:
        event = "decision_failure_fail_closed" if blocked else "fail_open_bypass"
    codes = [failure.reason] if failure.failure == failures.HANDSHAKE_FAILURE and failure.reason else []
    # A step that was never sent has no id yet, and its refusal needs one to be found by.
    if blocked and step.request_id is None:
        step.request_id = new_id()
    record(
        sender,
        step,
        None,
        event=event,
        decision=DENY if step.can_block and not proceeds else ALLOW,
        blocked=blocked,
        reasoning=failure.detail,
        reason_codes=codes,
        failure=failure.failure,
        error_code=failure.error_code,
    )
    if blocked:
        raise Denied(
            method=step.method,
            reasoning=failure.detail,
            reason_codes=codes,
            failure=failure.failure,
            request_id=step.request_id,
        ) from None


def own_failure(error: Exception) -> DecisionFailure:
    """Something that we cannot read, or a bug of ours. Either blocks under any posture."""
    if isinstance(error, Unreadable):
        return DecisionFailure(
            failures.OBSERVED_AGENT_ERROR, f"It cannot be judged: {str(error).rstrip('.')}."
        )
    # The error's own text may quote the traffic, so only its type and place are given.
    place = error.__traceback__
    while place is not None and place.tb_next is not None:
        place = place.tb_next
    where = f" in {place.tb_frame.f_globals.get('__name__')}, line {place.tb_lineno}" if place else ""
    return DecisionFailure(failures.OBSERVED_AGENT_ERROR, f"acs-harness met {type(error).__name__}{where}.")


def send_step(sender: Sender, terms: Terms, step: Step, payload: Json) -> Flow[Decision]:
    session = sender.session
    step.request_id = step.fixed_id or new_id()
    message = Message(step.method, payload, sender.metadata_for(step.method), sender.tenant, step.request_id)
    session.step_count += 1
    sender.steps_sent += 1
    step.may_be_allowed = True
    try:
        decision = yield from sender.harness.emitter.send(session, terms, message)
    except DecisionFailure as failure:
        if failure.error_code == failures.NOT_NEGOTIATED_CODE:
            # A run under way is refused, since the Guardian has forgotten what it did. The next starts anew.
            session.started = False
            if step.restartable:
                raise StaleSession(closed=False) from None
        raise
    except Exception as error:
        raise own_failure(error) from None
    step.may_be_allowed = decision.kind in (ALLOW, MODIFY)
    if message.normalized:
        logger.info("envelope_normalized: %s held values that canonical JSON cannot encode.", step.method)
        step.facts["normalized"] = True
    if step.restartable and decision.kind == DENY and failures.SESSION_CLOSED in decision.reason_codes:
        raise StaleSession(closed=True)
    if decision.notice is not None:
        sender.outbox.add(sender.on_notice, notice_from(decision.notice))
    return decision


def _report_unevaluated(sender: Sender, step: Step) -> None:
    reported = sender.session.reported_unevaluated
    if step.method in sender.harness.emitter.offered and step.method not in reported:
        reported.add(step.method)
        record(
            sender, Step(step.method, {}, can_block=False), None, event="method_not_evaluated", decision=ALLOW
        )


def _masks(terms: Terms, step: Step, decision: Decision) -> bool:
    """An allow can mask too: the harness knows of values that the Guardian no longer finds."""
    return (
        "mask" in decision.policy_data
        and step.method == methods.MODEL_CALL_REQUEST
        and terms.additions.get("mask") is True
    )


def _apply(sender: Sender, step: Step, decision: Decision, *, masks: bool) -> None:
    try:
        if step.apply is None:
            raise CannotApply("this hook takes only allow and deny")
        change = Modifications()
        if decision.kind == MODIFY:
            change = read_modifications(decision.result.get("modifications"))
        step.apply(replace(change, masking=read_masking(decision.policy_data["mask"])) if masks else change)
        return
    except CannotApply as error:
        problem = str(error)
    except Exception as error:
        problem = own_failure(error).detail
    why = f"The modify cannot be applied: {problem.rstrip('.')}."
    _refuse(sender, step, decision, ("modify_unsupported", why), event="modify_unsupported", changes=())


def _with_approval(sender: Sender, step: Step, decision: Decision) -> Flow[Json]:
    """The payload to send again after a yes. It is the same step, so the approval covers nothing else."""
    if decision.kind == ASK:
        details = decision.result["ask_details"]
    elif decision.result["defer_details"].get("timeout_decision") == ASK:
        details = {**_DEFERRED_ASK, "question": decision.reasoning}
    else:
        _refuse(sender, step, decision, ("defer_expired", "The Guardian deferred it until time ran out."))
    payload = to_json(step.payload)
    arguments = payload.get("arguments")
    request = ApprovalRequest(
        method=step.method,
        question=details["question"],
        reasoning=decision.reasoning,
        timeout_seconds=min(details["timeout_seconds"], _LONGEST_PAUSE_SECONDS),
        agent=sender.session.agent,
        session=sender.session.id,
        user=sender.user,
        tenant=sender.tenant,
        tool=step.facts.get("tool"),
        arguments=None if arguments is None else {name: item["value"] for name, item in arguments.items()},
        payload=payload,
    )
    if refusal := (yield from refusal_of(sender.approver, request)):
        _refuse(sender, step, decision, refusal)
    answer = {
        "ask_request_id": step.request_id,
        "answer": "approve",
        "approver": {"type": details["approver"]["type"], "id": details["approver"]["id"]},
        "assurance": "declared",
    }
    return {**step.payload, "x_acs_lab_ask_answer": answer}


def _refuse(
    sender: Sender,
    step: Step,
    source: Decision,
    own_reason: tuple[str, str] | None = None,
    **outcome: Unpack[Outcome],
) -> NoReturn:
    """`own_reason` is a code and a sentence, where the harness turns another decision into a deny."""
    reasoning, codes = source.reasoning, source.reason_codes
    if own_reason is not None:
        code, why = own_reason
        reasoning, codes = f"{reasoning} {why}".strip(), [code]
    outcome.update({"decision": DENY, "blocked": True, "reasoning": reasoning, "reason_codes": codes})
    record(sender, step, source, **outcome)
    raise Denied(method=step.method, reasoning=reasoning, reason_codes=codes, request_id=step.request_id)
