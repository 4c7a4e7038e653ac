"""Turns each outcome into a `Verdict`, for the audit file, the log, tracing and `on_verdict`."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING, Any

from acs_harness.emitter.tracing import trace_step
from acs_harness.emitter.verdict import Verdict
from acs_harness.errors import Denied
from acs_harness.judging.step import Step
from acs_harness.protocol import failures
from acs_harness.protocol.decisions import Decision
from acs_harness.protocol.envelope import Json, timestamp

if TYPE_CHECKING:
    from acs_harness.runs.turn import Turn

logger = logging.getLogger("acs_harness")


def record(turn: Turn, step: Step, source: Decision | None, **outcome: Any) -> None:
    """Raises `Denied` if the step would go ahead with no line in the audit file."""
    harness = turn.harness
    if outcome.get("failure"):
        logger.warning(
            "%s: %s at %s. %s", outcome["event"], outcome["failure"], step.method, outcome["reasoning"]
        )
    traced = turn.traced and (source is not None or outcome.get("failure") is not None)
    if harness.audit is None and harness.on_verdict is None and not traced:
        return
    fields = {**(_fields_of(source) if source else {}), **step.facts, **outcome}
    unwritten = None
    if harness.audit is not None:
        try:
            harness.audit.append(_verdict(turn, step, fields))
        except OSError as error:
            unwritten = (
                f"The audit file {harness.audit.path} cannot be written: {error.strerror}. "
                "Free space or correct its permissions."
            )
            logger.error("%s", unwritten)
    refusal = None
    if unwritten and step.can_block and not harness.watching and not fields.get("blocked"):
        facts: Json = {"reasoning": unwritten, "reason_codes": ["audit_unwritable"]}
        refusal = Denied(method=step.method, failure=failures.OBSERVED_AGENT_ERROR, **facts)
        fields |= facts | {"decision": "deny", "blocked": True, "failure": refusal.failure, "sent": None}
    if traced:
        trace_step(_verdict(turn, step, fields), step.payload, source)
    if harness.on_verdict is not None:
        turn.call_later(harness.on_verdict, _verdict(turn, step, fields))
    if refusal is not None:
        raise refusal


def record_own_refusal(turn: Turn, step: Step, refusal: Denied) -> None:
    """The harness stops, or in watch mode would stop, something that no verdict has."""
    facts: Json = {
        "reasoning": refusal.reasoning,
        "reason_codes": refusal.reason_codes,
        "failure": refusal.failure,
    }
    step.can_block = False
    record(
        turn, step, None, event="harness_refusal", decision="deny", blocked=not turn.harness.watching, **facts
    )


def _verdict(turn: Turn, step: Step, fields: Json) -> Verdict:
    if fields.get("blocked") and step.facts.get("exit_status") is None:
        fields["sent"] = None
    return Verdict(
        time=timestamp(),
        method=step.method,
        mode=turn.harness.settings.mode,
        agent=turn.session.agent,
        tenant=turn.identity.tenant,
        user=turn.identity.user,
        session=turn.session.id,
        turn=turn.id_for(step.method),
        request_id=step.request_id,
        **fields,
    )


def _fields_of(decision: Decision) -> Json:
    references = decision.result.get("policy_references", ())
    watched = decision.policy_data.get("watched")
    return {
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
        "chain_hash": decision.result.get("chain_hash"),
    }
