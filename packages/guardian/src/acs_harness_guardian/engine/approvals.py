"""Binds an approval to the one step that was asked about."""

from __future__ import annotations

import hashlib

from acs_harness.protocol.canonical import canonical_json
from acs_harness_guardian import rpc
from acs_harness_guardian.engine import addresses
from acs_harness_guardian.engine.plan import Plan
from acs_harness_guardian.engine.received import ReceivedStep
from acs_harness_guardian.rules.ruling import ASK_SECONDS
from acs_harness_guardian.state.effects import Delete, Expect, Put
from acs_harness_guardian.state.records import MINUTE


def take_answer(plan: Plan) -> None:
    """Uses up the answer that the step carries. One for another step leaves the question open."""
    step, ruling = plan.step, plan.ruling
    if (continued := step.request.continues) and set(ruling.asking_rules()) <= set(continued["approved"]):
        ruling.answer_asks("allow", "The application's approver said yes.")
    if not (answer := step.member(addresses.ANSWER)):
        return
    address = addresses.question(step.request, rpc.uuid(answer, "ask_request_id"))
    if asked := step.stored.get(address):
        plan.always += [Expect(address, asked), Delete(address)]
    if answer.get("answer") != "approve":
        ruling.answer_asks("deny", "The approver said no.")
    elif asked and asked["step"] == _fingerprint(step) and set(asked["rules"]) >= set(ruling.asking_rules()):
        for rule_id in ruling.asking_rules():
            # These came with the question.
            ruling.notices.pop(rule_id, None)
        ruling.answer_asks("allow", "The approver said yes.")


def remember_question(plan: Plan) -> None:
    request = plan.step.request
    question = {"step": _fingerprint(plan.step), "rules": plan.ruling.asking_rules()}
    address = addresses.question(request, request.request_id)
    plan.unless_over_budget.append(Put(address, question, ASK_SECONDS + MINUTE))


def _fingerprint(step: ReceivedStep) -> str:
    payload = {name: value for name, value in step.payload.items() if name != addresses.ANSWER}
    caller = [step.value_of(name) for name in ("agent", "tenant", "user.id", "user.roles", "context")]
    turn = step.request.metadata.get("turn_id")
    return hashlib.sha256(canonical_json([step.method, turn, caller, payload])).hexdigest()
