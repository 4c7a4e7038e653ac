"""What a step's OpenTelemetry span holds. The model-call spans are ours; the rest are the standard's."""

from __future__ import annotations

from typing import Any, NamedTuple

from acs_harness.emitter.verdict import Verdict
from acs_harness.protocol import methods
from acs_harness.protocol.decisions import Decision
from acs_harness.protocol.envelope import Json, known

# For each method, the span's name and the payload member behind each attribute. None of them holds text.
_SPANS: dict[str, tuple[str, dict[str, str]]] = {
    methods.HELLO: ("acs.handshake", {}),
    methods.SESSION_START: ("acs.session", {"acs.user.id": "user_identity.user_id"}),
    methods.SESSION_END: ("acs.session.end", {"acs.session.reason": "reason"}),
    methods.TURN_START: (
        "acs.turn",
        {
            "acs.turn.id": "turn_id",
            "acs.turn.triggered_by": "triggered_by",
            "acs.turn.parent_id": "parent_turn_id",
        },
    ),
    methods.TURN_END: (
        "acs.turn.end",
        {"acs.turn.id": "turn_id", "acs.turn.outcome": "outcome", "acs.turn.step_count": "step_count"},
    ),
    methods.USER_MESSAGE: ("acs.message.user", {}),
    methods.AGENT_RESPONSE: ("acs.message.agent", {}),
    methods.TOOL_CALL_REQUEST: ("gen_ai.tool.call", {"gen_ai.tool.name": "tool.name"}),
    methods.TOOL_CALL_RESULT: (
        "gen_ai.tool.result",
        {"gen_ai.tool.name": "tool.name", "acs.duration_ms": "duration_ms"},
    ),
    methods.SUBAGENT_START: (
        "acs.subagent",
        {
            "acs.subagent.session_id": "subagent_session_id",
            "acs.subagent.parent_session_id": "parent_session_id",
            "acs.subagent.intent_derivation": "intent_derivation",
        },
    ),
    methods.SUBAGENT_STOP: (
        "acs.subagent.end",
        {"acs.subagent.session_id": "subagent_session_id", "acs.subagent.outcome": "outcome"},
    ),
    methods.MODEL_CALL_REQUEST: (
        "acs.model.request",
        {"gen_ai.request.max_tokens": "max_tokens", "gen_ai.request.temperature": "temperature"},
    ),
    methods.MODEL_CALL_RESULT: (
        "acs.model.result",
        {
            "gen_ai.response.model": "model.name",
            "gen_ai.response.id": "response_id",
            "gen_ai.response.finish_reasons": "finish_reasons",
            "gen_ai.usage.input_tokens": "usage.input_tokens",
            "gen_ai.usage.output_tokens": "usage.output_tokens",
            "gen_ai.usage.cache_read.input_tokens": "usage.cache_read_input_tokens",
            "gen_ai.usage.cache_creation.input_tokens": "usage.cache_write_input_tokens",
            "gen_ai.usage.reasoning.output_tokens": "usage.reasoning_output_tokens",
        },
    ),
}


class StepSpan(NamedTuple):
    name: str
    attributes: Json
    event: str
    event_attributes: Json


def span_of(verdict: Verdict, payload: Json, decision: Decision | None) -> StepSpan:
    name, members = _SPANS[verdict.method]
    destination = verdict.sent or verdict.asked or {}
    attributes = {attribute: _member(payload, path) for attribute, path in members.items()} | {
        "acs.request_id": verdict.request_id,
        "acs.session.id": verdict.session,
        "acs.agent.id": verdict.agent,
        "acs.tenant_id": verdict.tenant,
        "acs.request_id_ref": verdict.request_id_ref,
        "acs.exit_status": verdict.exit_status,
        "acs.model.purpose": verdict.purpose,
        "error.type": verdict.error_type,
        "gen_ai.operation.name": verdict.operation,
        "gen_ai.provider.name": destination.get("provider"),
        "gen_ai.request.model": destination.get("model"),
        "server.address": destination.get("address"),
        "server.port": destination.get("port"),
    }
    if verdict.method == methods.USER_MESSAGE:
        attributes["acs.content.types"] = sorted({part["type"] for part in payload.get("content", ())})
    if decision is None:
        return StepSpan(name, known(**attributes), "acs.decision.failure", known(**_failure_event(verdict)))
    return StepSpan(
        name, known(**attributes), "acs.decision", known(**_decision_event(verdict, decision.result))
    )


def _member(document: Any, path: str) -> Any:
    for name in path.split("."):
        document = document.get(name) if isinstance(document, dict) else None
    return document


def _failure_event(verdict: Verdict) -> Json:
    return {
        "acs.failure.class": verdict.failure,
        "acs.failure.posture": "fail_closed" if verdict.blocked else "fail_open",
        "acs.failure.reported_by": "observed_agent",
        "acs.failure.error_code": verdict.error_code,
        "acs.failure.elapsed_ms": verdict.elapsed_ms,
        "acs.failure.detail": verdict.reasoning,
    }


def _decision_event(verdict: Verdict, result: Json) -> Json:
    references = [entry for entry in result.get("policy_references", ()) if isinstance(entry, dict)]
    metadata = {
        f"acs.{name}": _member(result, f"metadata.{name}")
        for name in ("evaluator", "evaluator_version", "model_id", "confidence")
    }
    policies = {
        f"acs.policy.{plural}": [str(entry.get(name, "")) for entry in references] or None
        for plural, name in (("ids", "policy_id"), ("versions", "policy_version"), ("rule_ids", "rule_id"))
    }
    return {
        "acs.decision": verdict.decision,
        "acs.reasoning": verdict.reasoning or None,
        "acs.reason_codes": list(verdict.reason_codes) or None,
        "acs.chain_hash": verdict.chain_hash,
        "acs.cited_provenance_ids": result.get("cited_provenance_ids"),
        **metadata,
        **policies,
    }
