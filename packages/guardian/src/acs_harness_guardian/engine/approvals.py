"""Binds an approval to the one step that was asked about."""

from __future__ import annotations

import hashlib

from acs_harness.protocol.canonical import canonical_json
from acs_harness_guardian import rpc
from acs_harness_guardian.rpc import Json
from acs_harness_guardian.rules.ruling import ASK_SECONDS, Ruling
from acs_harness_guardian.rules.step import Step
from acs_harness_guardian.state.records import MINUTE, Kind

_ANSWER = "x_acs_lab_ask_answer"


def take_answer(step: Step, ruling: Ruling) -> None:
    """Uses up the answer that the step carries. One for another step leaves the question open."""
    answer: Json = step.member(_ANSWER)
    if not answer:
        return
    asked = step.records.take(Kind.ASK, _key(step, rpc.uuid(answer, "ask_request_id")))
    if answer.get("answer") != "approve":
        ruling.answer_asks("deny", "The approver said no.")
    elif asked and asked["step"] == _fingerprint(step) and set(asked["rules"]) >= set(ruling.asking_rules()):
        for rule_id in ruling.asking_rules():
            # These came with the question.
            ruling.notices.pop(rule_id, None)
        ruling.answer_asks("allow", "The approver said yes.")


def remember_question(step: Step, ruling: Ruling) -> None:
    question = {"step": _fingerprint(step), "rules": ruling.asking_rules()}
    step.records.put(Kind.ASK, _key(step, step.request.request_id), question, ASK_SECONDS + MINUTE)


def _key(step: Step, request_id: str) -> str:
    return f"{step.request.session_id}:{request_id}"


def _fingerprint(step: Step) -> str:
    payload = {name: value for name, value in step.payload.items() if name != _ANSWER}
    caller = [step.value_of(name) for name in ("agent", "tenant", "user.id", "user.roles", "context")]
    turn = step.request.metadata.get("turn_id")
    return hashlib.sha256(canonical_json([step.method, turn, caller, payload])).hexdigest()
