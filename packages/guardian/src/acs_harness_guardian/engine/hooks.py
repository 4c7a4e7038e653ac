"""Judges a step of each kind, and notes what later steps need to know of it."""

from __future__ import annotations

import hashlib
from collections.abc import Callable

from acs_harness.protocol import methods
from acs_harness_guardian import rpc
from acs_harness_guardian.engine import approvals
from acs_harness_guardian.engine.sessions import CLOSED_SECONDS, SESSION_SECONDS
from acs_harness_guardian.rpc import Json
from acs_harness_guardian.rules import budget
from acs_harness_guardian.rules.evaluation import apply_rules
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.rules.step import Step, describe_model_call
from acs_harness_guardian.state.records import DAY, Kind, Record

CALL_SECONDS = DAY


def judge(step: Step) -> Json:
    ruling = Ruling()
    _HOOKS.get(step.method, apply_rules)(step, ruling)
    if ruling.decision == "ask" and not step.harness_watches:
        approvals.remember_question(step, ruling)
    verdict = ruling.verdict(step.policy)
    if step.method == methods.MODEL_CALL_REQUEST and not step.policy.judges_answers:
        verdict.setdefault("policy_data", {})["stream"] = "live"
    return verdict


def close_call(step: Step) -> None:
    """Settles the call that a result answers. A second result for it finds nothing."""
    step.call = step.records.take(
        Kind.CALL, _call_key(step, rpc.optional(step.payload, "request_id_ref", str))
    )
    if step.call and step.method == methods.MODEL_CALL_RESULT and (payer := _payer(step, step.call)):
        budget.settle(step, payer)


def _payer(step: Step, call: Record) -> Record | None:
    """The call that this result settles, if any. A background call waits until its answer is fetched."""
    response_id = rpc.optional(step.payload, "response_id", str)
    is_finished = bool(step.payload.get("finish_reasons"))
    in_background = step.payload.get("exit_status") == "success" and not (is_finished or step.member("usage"))
    if not response_id or not (call.get("stored_answer") or (in_background and call.get("holds"))):
        return call
    key = "answer:" + hashlib.sha256(ascii((call["model.provider"], response_id)).encode()).hexdigest()[:32]
    if call.get("stored_answer"):
        return step.records.take(Kind.CALL, key) if is_finished else None
    step.records.put(Kind.CALL, key, call, CALL_SECONDS)
    return None


def _goes_ahead(step: Step, ruling: Ruling) -> bool:
    return step.harness_watches or ruling.decision in ("allow", "modify")


def _call_key(step: Step, request_id: str) -> str:
    family = "model" if step.method in methods.MODEL_HOOKS else "tool"
    return f"{family}:{step.request.session_id}:{request_id[:36]}"


def _open_call(step: Step, call: Record) -> None:
    step.records.put(Kind.CALL, _call_key(step, step.request.request_id), call, CALL_SECONDS)


def _model_request(step: Step, ruling: Ruling) -> None:
    call = step.call = describe_model_call(step)
    max_tokens = rpc.count(step.payload, "max_tokens")
    budget_rules = apply_rules(step, ruling)
    approvals.take_answer(step, ruling)
    if not step.harness_watches:
        call = _as_sent(call, ruling.overrides)
        max_tokens = ruling.overrides.get("max_tokens", max_tokens)
    _supersede(step, call)
    if budget_rules and (step.harness_watches or ruling.decision != "deny"):
        reservation = budget.Reservation(step, ruling, budget_rules, call, max_tokens)
        if _goes_ahead(step, ruling):
            call = call | reservation.commit()
    if _goes_ahead(step, ruling):
        _open_call(step, call)
    # Compaction can drop a tool's result and keep what it said. Calls outside a turn are no conversation.
    if call["tools_in_history"] and step.request.metadata.get("turn_id") and not step.detached:
        step.family.add_tools(call["tools_in_history"])


def _as_sent(call: Record, overrides: Json) -> Record:
    if not (model := overrides.get("model")):
        return call
    sent = call | {"model.provider": model["provider"], "model.name": model.get("name", call["model.name"])}
    if model["provider"] != call["model.provider"]:
        # Only the harness knows a route's address.
        sent |= {"server.address": "", "server.port": 0}
    return sent


def _supersede(step: Step, call: Record) -> None:
    """The earlier request stood for this same call. Its result will hold this call's answer."""
    if superseded := rpc.optional(step.extra, "supersedes", str):
        key = _call_key(step, superseded)
        if earlier := step.records.get(Kind.CALL, key):
            budget.release(step.records, earlier)
            step.records.put(Kind.CALL, key, call | {"superseded": True}, CALL_SECONDS)


def _model_result(step: Step, ruling: Ruling) -> None:
    rpc.required(step.payload, "request_id_ref", str)
    failed = rpc.required(step.payload, "exit_status", str) != "success"
    close_call(step)
    # A deny would end the run, where the SDK would have retried a call that brought no answer.
    if not failed or any(step.payload.get(name) for name in ("content", "model", "usage")):
        apply_rules(step, ruling)


def _tool_request(step: Step, ruling: Ruling) -> None:
    name = step.tool_name()
    rpc.required(step.payload, "arguments", dict)
    apply_rules(step, ruling)
    approvals.take_answer(step, ruling)
    if _goes_ahead(step, ruling):
        step.family.add_tools([name])
        if step.policy.keeps_tool_arguments:
            _open_call(step, {"tool.args": step.value_of("tool.args")})


def _tool_result(step: Step, ruling: Ruling) -> None:
    name = step.tool_name()
    if step.policy.keeps_tool_arguments:
        close_call(step)
    if step.payload.get("exit_status") != "blocked":
        # Its request may have gone ahead while this Guardian could not be reached.
        step.family.add_tools([name])
    apply_rules(step, ruling)


def _turn_start(step: Step, ruling: Ruling) -> None:
    apply_rules(step, ruling)
    step.family.keep_alive()
    step.records.put(Kind.SESSION, step.request.session_id, step.session, SESSION_SECONDS)


def _subagent_start(step: Step, ruling: Ruling) -> None:
    child = rpc.uuid(step.payload, "subagent_session_id")
    apply_rules(step, ruling)
    if _goes_ahead(step, ruling):
        step.family.adopt(child)


def _session_end(step: Step, ruling: Ruling) -> None:
    apply_rules(step, ruling)
    session_id = step.request.session_id
    step.family.leave(session_id)
    step.records.take(Kind.SESSION, session_id)
    chain = {"chain": step.session["chain"]} if "chain" in step.session else {}
    step.records.put(Kind.CLOSED, session_id, chain, CLOSED_SECONDS)


_HOOKS: dict[str, Callable[[Step, Ruling], object]] = {
    methods.MODEL_CALL_REQUEST: _model_request,
    methods.MODEL_CALL_RESULT: _model_result,
    methods.TOOL_CALL_REQUEST: _tool_request,
    methods.TOOL_CALL_RESULT: _tool_result,
    methods.TURN_START: _turn_start,
    methods.SUBAGENT_START: _subagent_start,
    methods.SESSION_END: _session_end,
}
