"""Turns each outcome into a `Verdict`, for the audit file, the log, tracing and `on_verdict`."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from typing import Any, Unpack

from acs_harness.emitter.tracing import trace_step
from acs_harness.emitter.verdict import Verdict
from acs_harness.errors import Denied
from acs_harness.formats.json_body import as_object, as_text
from acs_harness.judging.sender import Sender
from acs_harness.judging.step import Facts, Step
from acs_harness.protocol import failures
from acs_harness.protocol.decisions import DENY, Decision
from acs_harness.protocol.envelope import new_id, timestamp
from acs_harness.protocol.variables import recorded_variables

logger = logging.getLogger("acs_harness")


class Outcome(Facts, total=False):
    """The fields of a `Verdict` that say what came of the step."""

    event: str
    decision: str
    blocked: bool
    reasoning: str
    reason_codes: Sequence[str]
    rule_ids: Sequence[str]
    watched: Sequence[Mapping[str, str]]
    found: Mapping[str, int] | None
    approval: Mapping[str, str] | None
    failure: str | None
    error_code: int | None
    elapsed_ms: float
    chain_hash: str | None
    policy: str | None
    variables: Mapping[str, Any] | None


def record(sender: Sender, step: Step, source: Decision | None, **outcome: Unpack[Outcome]) -> None:
    """Raises `Denied` if the step would go ahead with no line in the audit file."""
    harness = sender.harness
    if outcome.get("failure"):
        logger.warning(
            "%s: %s at %s. %s", outcome["event"], outcome["failure"], step.method, outcome["reasoning"]
        )
    traced = sender.traced and (source is not None or outcome.get("failure") is not None)
    if harness.audit is None and harness.on_verdict is None and not traced:
        return
    fields: Outcome = {**(_outcome_of(source) if source else Outcome()), **step.facts, **outcome}
    if step.payload or source is not None:
        own = recorded_variables(step.method, step.payload, sender.metadata)
        fields["variables"] = {**(fields.get("variables") or {}), **own}
    unwritten = None
    if harness.audit is not None:
        try:
            harness.audit.append(_verdict(sender, step, fields))
        except OSError as error:
            unwritten = (
                f"The audit file {harness.audit.path} cannot be written: {error.strerror}. "
                "Free space or correct its permissions."
            )
            logger.error("%s", unwritten)
    refusal = None
    if unwritten and step.can_block and not harness.watching and not fields.get("blocked"):
        refusal = Denied(
            method=step.method,
            reasoning=unwritten,
            reason_codes=["audit_unwritable"],
            failure=failures.OBSERVED_AGENT_ERROR,
            request_id=step.request_id,
        )
        fields = {**fields, **_outcome_of_refusal(refusal), "blocked": True, "sent": None}
    if traced:
        trace_step(_verdict(sender, step, fields), step.payload, source)
    if harness.on_verdict is not None:
        sender.outbox.add(harness.on_verdict, _verdict(sender, step, fields))
    if refusal is not None:
        raise refusal


def record_own_refusal(
    sender: Sender, refusal: Denied, request_id: str | None = None, facts: Facts | None = None
) -> None:
    """Records that the harness stops, or in watch mode would stop, something that no verdict has.

    `request_id` and `facts` are those of the step that a verdict let go, if there is one.
    """
    refusal.request_id = refusal.request_id or request_id or new_id()
    step = Step(refusal.method, {}, facts or {}, can_block=False, request_id=request_id or refusal.request_id)
    outcome = _outcome_of_refusal(refusal)
    outcome["event"], outcome["blocked"] = "harness_refusal", not sender.harness.watching
    record(sender, step, None, **outcome)


def _verdict(sender: Sender, step: Step, fields: Outcome) -> Verdict:
    # A request that was stopped went nowhere. A result that was stopped belongs to one that did.
    if fields.get("blocked") and step.facts.get("exit_status") is None:
        fields["sent"] = None
    return Verdict(
        time=timestamp(),
        method=step.method,
        mode="watch" if sender.harness.watching else "enforce",
        agent=sender.session.agent,
        tenant=sender.tenant,
        user=sender.user,
        session=sender.session.id,
        session_name=sender.session.name and sender.session.name.name,
        turn=sender.turn_id_for(step.method),
        request_id=step.request_id,
        **fields,
    )


def _outcome_of_refusal(refusal: Denied) -> Outcome:
    return {
        "decision": DENY,
        "reasoning": refusal.reasoning,
        "reason_codes": refusal.reason_codes,
        "failure": refusal.failure,
    }


def _outcome_of(decision: Decision) -> Outcome:
    references = decision.result.get("policy_references", ())
    watched = decision.policy_data.get("watched")
    found = as_object(decision.policy_data.get("found")) or {}
    # Only the Guardian knows these, and it tells them to a harness that keeps records.
    told = as_object(decision.policy_data.get("record"))
    return {
        "policy": as_text(told.get("policy")),
        "variables": as_object(told.get("variables")),
        "decision": decision.kind,
        "reasoning": decision.reasoning,
        "reason_codes": decision.reason_codes,
        "rule_ids": [
            str(entry["rule_id"]) for entry in references if isinstance(entry, dict) and "rule_id" in entry
        ],
        "watched": [
            {"rule_id": str(entry.get("rule_id")), "decision": str(entry.get("decision"))}
            for entry in (watched if isinstance(watched, list) else ())
            if isinstance(entry, dict)
        ],
        "found": {kind: count for kind, count in found.items() if type(count) is int} or None,
        "approval": decision.approval or None,
        "chain_hash": decision.result.get("chain_hash"),
    }
