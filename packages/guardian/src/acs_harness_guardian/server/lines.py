"""Words a request and its outcome as a line of the audit file's format."""

from __future__ import annotations

from typing import Any

from acs_harness.formats.json_body import as_object
from acs_harness.protocol import failures, methods
from acs_harness.protocol.envelope import known, timestamp
from acs_harness.protocol.variables import recorded_variables
from acs_harness_guardian import rpc
from acs_harness_guardian.engine.pipeline import Judgement
from acs_harness_guardian.engine.plan import Plan
from acs_harness_guardian.engine.recording import own_variables
from acs_harness_guardian.prices.bill import Bill, read_tier
from acs_harness_guardian.rpc import Json, Request, RpcError
from acs_harness_guardian.rules.hooks import CLOSING_METHODS
from acs_harness_guardian.state.records import Record

# A line is read whole, so no caller may make one too long to read.
_LONGEST_NAME = 1024


def caller_of(request: Request) -> Json:
    """The fields that every line has. A member of the wrong type is left out, since it may be the error."""
    metadata = request.metadata
    return {
        "time": timestamp(),
        "event": "verdict",
        "method": _name(request.method),
        "decision": "allow",
        "blocked": False,
        "mode": "watch" if as_object(metadata.get("x_harness")).get("mode") == "watch" else "enforce",
        "key": request.rights.key_id,
        "agent": _name(request.agent),
        "tenant": _name(request.params.get("tenant_id")),
        "user": _name(as_object(metadata.get("user_context")).get("user_id")),
        "session": request.session_id,
        "turn": _name(metadata.get("turn_id")),
        "request_id": request.request_id,
    }


def line_of_error(request: Request, error: RpcError, event: str | None = None) -> Json:
    is_hello = request.method == methods.HELLO
    line = caller_of(request)
    return line | {
        "event": event or ("session_refused" if is_hello else "guardian_error"),
        "decision": "deny",
        # A session that is refused is one to look into, even if its harness only watches and goes on.
        "blocked": line["mode"] != "watch" or error.code == rpc.SESSION_REFUSED,
        "reasoning": error.data.get("reason") or str(error),
        "failure": failures.GUARDIAN_ERROR,
        "error_code": error.code,
    }


def line_of_verdict(request: Request, judgement: Judgement) -> Json:
    result, plan = judgement
    line, decision = caller_of(request), result["decision"]
    data = result.get("policy_data", {})
    line |= {
        "decision": decision,
        "blocked": decision == "deny" and line["mode"] != "watch" and request.method not in CLOSING_METHODS,
        "found": data.get("found"),
        "approval": data.get("approval"),
        "chain_hash": result.get("chain_hash"),
    }
    if "reason_codes" in result:
        line["reasoning"], line["reason_codes"] = result.get("reasoning"), result["reason_codes"]
        line["rule_ids"] = [reference["rule_id"] for reference in result.get("policy_references", ())]
    if "watched" in data:
        line["watched"] = [
            {"rule_id": each["rule_id"], "decision": each["decision"]} for each in data["watched"]
        ]
    payload = request.payload
    if request.method in methods.TOOL_HOOKS:
        line["tool"] = _name(as_object(payload.get("tool")).get("name"))
    for name in ("request_id_ref", "exit_status", "error_type", "outcome"):
        if name in payload:
            line[name] = _name(payload[name])
    if plan is not None:
        step = plan.step
        line["policy"], line["session_name"] = plan.policy.digest, _name(step.session.get("name"))
        line["detached"] = step.detached or None
        line["variables"] = own_variables(step) | recorded_variables(step.method, payload, request.metadata)
        if request.method in methods.MODEL_HOOKS:
            line |= _of_model_call(plan, result)
    return line


def _of_model_call(plan: Plan, result: Json) -> Json:
    step, call = plan.step, plan.step.call or {}
    extra = step.request.extra
    changed = {} if step.harness_watches else result.get("modifications", {})
    fields = {
        "operation": _name(call.get("operation")),
        "purpose": _name(call.get("purpose")),
        "changes": _changes(changed, call),
    }
    if step.method == methods.MODEL_CALL_REQUEST:
        tier, asked = read_tier(step.tier), _destination(call)
        sent = _destination(plan.ruling.sent_to(step).variables()) if plan.ruling.destination else asked
        return fields | {
            "gate": _name(extra.get("gate")),
            "supersedes": _name(extra.get("supersedes")),
            "asked": asked,
            "sent": sent if plan.goes_ahead else None,
            "billing": {"asked_tier": tier} if tier else None,
        }
    bill, sent = Bill.of_result(step.payload), _destination(call)
    asked = sent
    if (call.get("asked.model"), call.get("asked.provider")) != (
        call.get("model.name"),
        call.get("model.provider"),
    ):
        asked = known(**{name: _name(call.get(f"asked.{name}")) for name in ("model", "provider", "address")})
    return fields | {
        "asked": asked,
        "sent": sent,
        "answering_model": _name(bill.model),
        "usage": bill.usage or None,
        "billing": as_object(extra.get("billing")) or None,
    }


def _changes(modifications: Json, call: Record) -> list[str]:
    if not modifications:
        return []
    overrides = modifications.get("parameter_overrides", {})
    moved = overrides.get("model", {})
    changed = {
        "server": "server" in overrides or moved.get("provider") not in (None, call.get("model.provider")),
        "model": moved.get("name") not in (None, call.get("model.name")),
        "max_tokens": "max_tokens" in overrides,
        "temperature": "temperature" in overrides,
        "content": "redactions" in modifications,
    }
    return [name for name, was in changed.items() if was]


def _destination(variables: Record) -> Json | None:
    if "model.name" not in variables:
        return None
    return known(
        model=_name(variables["model.name"]),
        provider=_name(variables["model.provider"]),
        address=_name(variables.get("server.address")),
        port=variables.get("server.port") or None,
    )


def _name(value: Any) -> str | None:
    return value[:_LONGEST_NAME] if value and type(value) is str else None
