"""Reaches the Guardian as a run would, and tries the model-call hooks on it."""

from __future__ import annotations

import time
from collections.abc import Iterable, Iterator

from acs_harness.emitter.emitter import Message
from acs_harness.errors import ConfigError
from acs_harness.protocol import failures, methods
from acs_harness.protocol.decisions import ALLOW, DENY, MODIFY, Decision
from acs_harness.protocol.envelope import Json
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.protocol.handshake import Terms
from acs_harness.protocol.replies import unbound
from acs_harness.settings import Settings
from acs_harness_guardian.display import printable
from acs_harness_guardian.doctor.findings import Finding
from acs_harness_guardian.doctor.signatures import REJECTED_SIGNATURE, explain_signature
from acs_harness_guardian.doctor.visit import AGENT, Visit

_WAYS_OUT = (
    "Use `acs-harness serve`, or set ACS_HARNESS_HOOKS=standard to judge only messages and tools with "
    "this Guardian."
)
# Counting tokens is free, so no budget is touched even for a moment.
_TRIAL_CALL = {
    "operation": "count_tokens",
    "model": {"name": AGENT, "provider": "unknown"},
    "x_harness": {"tools_in_history": [], "tool_text_in_instructions": []},
}


def check_guardian(settings: Settings, tenant: str | None = None) -> Iterator[Finding]:
    try:
        visit = Visit(settings, tenant)
    except ConfigError as error:
        yield Finding("problem", str(error))
        return
    with visit:
        started = time.perf_counter()
        if settings.remote is None:
            yield Finding("ok", "The policy loads.")
        elif visit.ping():
            yield Finding("ok", f"It answers a ping in {(time.perf_counter() - started) * 1000:.0f} ms.")
        else:
            yield Finding("warning", "It does not answer a ping.")
        try:
            terms = visit.shake_hands()
        except DecisionFailure as failure:
            yield _failed_handshake(settings, visit, failure)
            return
        yield Finding("ok", "The signed handshake verifies." if settings.remote else "It accepts a session.")
        yield from _check_terms(visit, terms)
        try:
            yield from _try_steps(visit, terms)
        except DecisionFailure as failure:
            yield Finding("problem", f"A trial step failed after the handshake. {printable(failure.detail)}")


def _failed_handshake(settings: Settings, visit: Visit, failure: DecisionFailure) -> Finding:
    about_signature = (
        failure.failure == failures.SIGNATURE_INVALID or failure.error_code == REJECTED_SIGNATURE
    )
    if settings.remote and about_signature and failure.detail != unbound().detail:
        return explain_signature(settings, settings.remote, visit.reply)
    return Finding("problem", printable(failure.detail))


def _check_terms(visit: Visit, terms: Terms) -> Iterator[Finding]:
    settings = visit.emitter.settings
    offered = [method for method in visit.emitter.offered if method != methods.PING]
    yield Finding("ok", f"It evaluates: {_hooks(name for name in offered if name in terms.evaluated)}.")
    dropped = [method for method in offered if method not in terms.evaluated]
    if methods.MODEL_CALL_REQUEST in settings.require.intersection(dropped):
        yield Finding(
            "problem",
            "It drops the model-call hooks from the handshake, as the Go reference Guardian does, so the "
            f"harness refuses every run. They are not part of ACS 0.1. {_WAYS_OUT}",
        )
    else:
        try:
            visit.emitter.check_terms(terms)
        except DecisionFailure as failure:
            yield Finding("problem", failure.detail)
    if dropped:
        yield Finding("warning", f"It does not evaluate: {_hooks(dropped)}.")
    for warning in terms.additions.get("warnings") or ():
        yield Finding("warning", printable(str(warning)))
    if terms.denies_on_failure and settings.on_failure == "proceed":
        yield Finding("warning", 'It overrides on_failure="proceed": a failure blocks the step.')


def _try_steps(visit: Visit, terms: Terms) -> Iterator[Finding]:
    if methods.SESSION_START in terms.evaluated:
        start = visit.send(Message(methods.SESSION_START, {}))
        if start.kind == DENY:
            yield Finding("warning", f"It denies a session with no user, so no call was tried.{_why(start)}")
            return
    if methods.MODEL_CALL_REQUEST not in terms.evaluated:
        return
    content: Json = {"content": {"input_messages": []}} if visit.emitter.sends_content else {}
    request = Message(methods.MODEL_CALL_REQUEST, _TRIAL_CALL | content)
    decisions = [visit.send(request)]
    if decisions[0].kind in (ALLOW, MODIFY) and methods.MODEL_CALL_RESULT in terms.evaluated:
        result = {"request_id_ref": request.request_id, "exit_status": "failure", "error_type": "not_sent"}
        decisions.append(visit.send(Message(methods.MODEL_CALL_RESULT, result)))
    if any(decision.kind == DENY and "unknown_method" in decision.reason_codes for decision in decisions):
        yield Finding(
            "problem",
            "It lists the model-call hooks but denies them as unknown_method, as the Python reference "
            f"Guardian does, so every model call is blocked. {_WAYS_OUT}",
        )
    else:
        yield Finding("ok", f"It judges a trial model call: {decisions[0].kind}.{_why(decisions[0])}")


def _hooks(names: Iterable[str]) -> str:
    return ", ".join(name.removeprefix("steps/") for name in names) or "nothing"


def _why(decision: Decision) -> str:
    return f' Its reason: "{printable(decision.reasoning[:300])}"' if decision.reasoning else ""
