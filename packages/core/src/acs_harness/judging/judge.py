"""Takes one step to its verdict. This is the only place that says what a decision or a failure means."""

from __future__ import annotations

import time
from dataclasses import replace

from acs_harness.errors import CannotApply, Pending
from acs_harness.judging.approvals import ApprovalRequest, refusal_of
from acs_harness.judging.queued import queue_step, stop_after_late_refusal
from acs_harness.judging.records import record
from acs_harness.judging.refusing import own_failure, refuse, settle_failure
from acs_harness.judging.sender import Sender
from acs_harness.judging.sending import (
    send_step,
)
from acs_harness.judging.step import Step
from acs_harness.limits import MAX_DEFERRALS
from acs_harness.protocol import failures, methods, questions
from acs_harness.protocol.decisions import ALLOW, ASK, DEFER, DENY, MODIFY, Decision
from acs_harness.protocol.envelope import Json
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.protocol.handshake import Terms
from acs_harness.protocol.modifications import Modifications, read_modifications
from acs_harness.protocol.placeholders import read_masking
from acs_harness.protocol.projection import to_json
from acs_harness.runtime.flow import Flow, Sleep

_LONGEST_PAUSE_SECONDS = 24 * 3600
# What a defer that ends in an ask allows the approver, since it names no time of its own.
_DEFERRED_ASK = {"approver": {"type": "human", "id": "unspecified"}, "timeout_seconds": 300}


def judge(sender: Sender, step: Step) -> Flow[Decision | None]:
    """Raises `Denied`, or returns the decision that lets the step go: None if it goes without one."""
    terms = sender.terms
    if terms is None:
        if step.was_paused:
            detail = "The run was resumed with no Guardian, so no approval can be looked up."
            settle_failure(sender, step, DecisionFailure(failures.HANDSHAKE_FAILURE, detail))
        return None
    if step.method not in terms.evaluated:
        _report_unevaluated(sender, step)
        return None
    if step.method in sender.may_queue and sender.late_refusal is None and queue_step(sender, terms, step):
        return None
    payload, deferrals, approved = step.payload, 0, False
    while True:
        started = time.perf_counter()
        try:
            decision = yield from send_step(sender, terms, step, payload)
        except DecisionFailure as failure:
            if deferrals or approved or step.was_paused:
                # The Guardian has paused this step, and only its next verdict releases it.
                failure.follows_posture = False
            stop_after_late_refusal(sender, step, failure)
            settle_failure(sender, step, failure)
            return None
        if sender.late_refusal is not None:
            stop_after_late_refusal(sender, step)
        elapsed_ms = round((time.perf_counter() - started) * 1000, 3)

        step.approval = decision.approval
        masks = _masks(terms, step, decision)
        if (decision.kind == ALLOW and not masks) or not step.can_block or sender.harness.watching:
            record(sender, step, decision, elapsed_ms=elapsed_ms)
            return decision
        if decision.kind == DENY:
            refuse(sender, step, decision, elapsed_ms=elapsed_ms)
        if decision.kind in (ALLOW, MODIFY):
            _apply(sender, step, decision, masks=masks)
            record(sender, step, decision, elapsed_ms=elapsed_ms)
            return decision
        if step.apply is None:
            refuse(sender, step, decision, (f"{decision.kind}_unsupported", "This hook cannot be paused."))

        record(sender, step, decision, elapsed_ms=elapsed_ms, sent=None)
        yield from sender.outbox.deliver()
        if decision.kind == ASK and step.approval.get("state") == questions.WAITING:
            raise _pending(step, decision)
        if decision.kind == DEFER and deferrals < MAX_DEFERRALS:
            deferrals += 1
            seconds = decision.result["defer_details"]["resolution_timeout_ms"] / 1000
            yield Sleep(min(seconds, _LONGEST_PAUSE_SECONDS) / MAX_DEFERRALS)
            continue
        if approved:
            refuse(sender, step, decision, ("asked_again", "The Guardian did not accept the approval."))
        payload = yield from _with_approval(sender, step, decision)
        approved = True


def tell(sender: Sender, method: str, payload: Json, outcome: str) -> Flow[None]:
    """Sends a step that says how something ended, and that no verdict can stop."""
    yield from judge(sender, Step(method, payload, {"outcome": outcome}, can_block=False))
    yield from sender.outbox.deliver()


def _pending(step: Step, decision: Decision) -> Pending:
    approval_id = decision.approval["id"]
    return Pending(
        approval_id=approval_id,
        question=decision.result["ask_details"]["question"],
        method=step.method,
        reasoning=f"{decision.reasoning} It waits for an answer to the question {approval_id}.",
        reason_codes=decision.reason_codes,
        request_id=step.request_id,
    )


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
    refuse(sender, step, decision, ("modify_unsupported", why), event="modify_unsupported", changes=())


def _with_approval(sender: Sender, step: Step, decision: Decision) -> Flow[Json]:
    """The payload to send again after a yes. It is the same step, so the approval covers nothing else."""
    if decision.kind == ASK:
        details = decision.result["ask_details"]
    elif decision.result["defer_details"].get("timeout_decision") == ASK:
        details = {**_DEFERRED_ASK, "question": decision.reasoning}
    else:
        refuse(sender, step, decision, ("defer_expired", "The Guardian deferred it until time ran out."))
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
    is_new = request.question not in step.approved
    if is_new and (refusal := (yield from refusal_of(sender.approver, request))):
        refuse(sender, step, decision, refusal)
    step.approved.add(request.question)
    answer = {
        "ask_request_id": step.request_id,
        "answer": "approve",
        "approver": {"type": details["approver"]["type"], "id": details["approver"]["id"]},
        "assurance": "declared",
    }
    return {**step.payload, "x_acs_lab_ask_answer": answer}
