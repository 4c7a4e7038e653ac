"""Turns a deny, or a failure to get a verdict, into a record and a `Denied`."""

from __future__ import annotations

from typing import NoReturn, Unpack

from acs_harness.errors import Denied, Unreadable
from acs_harness.judging.records import Outcome, record
from acs_harness.judging.sender import Sender
from acs_harness.judging.step import Step
from acs_harness.protocol import failures
from acs_harness.protocol.decisions import ALLOW, DENY, Decision
from acs_harness.protocol.envelope import new_id
from acs_harness.protocol.failures import DecisionFailure


def refuse(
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
