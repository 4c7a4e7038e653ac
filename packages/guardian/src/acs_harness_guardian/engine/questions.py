"""Keeps the question of `ask: {question, wait}` for one tool call, and lets a yes release that call once."""

from __future__ import annotations

import math
from typing import cast

from acs_harness.protocol.envelope import known, timestamp
from acs_harness.protocol.questions import APPROVAL, WAITING, Resume
from acs_harness_guardian import rpc
from acs_harness_guardian.engine.plan import Plan
from acs_harness_guardian.state.effects import Delete, Effect, Expect, Put
from acs_harness_guardian.state.records import (
    OUTCOME_SECONDS,
    Address,
    ApprovalRecord,
    Kind,
    QuestionRecord,
    Record,
)

_OPEN = (WAITING, "approved")
_WHY_CLOSED = {
    "rejected": "The call was rejected.",
    "used": "The approval has been used. It releases its call once.",
    "expired": "The time for an approval has run out.",
}


def state_of(approval: ApprovalRecord, now: float) -> str:
    return "expired" if approval["state"] in _OPEN and approval["expires"] <= now else approval["state"]


def keep_outcome(key: str, approval: ApprovalRecord, now: float) -> list[Effect]:
    """Stores a state other than waiting, and forgets the arguments."""
    seconds = max(math.ceil(approval["expires"] - now), 0) + OUTCOME_SECONDS
    return [Put(Address(Kind.APPROVAL, key), dict(approval), seconds), Delete(Address(Kind.QUESTION, key))]


def was_dropped(plan: Plan) -> bool:
    """Closes the question of a call that its framework has given up. No rule is tried on such a call."""
    stored = plan.step.stored
    if plan.step.request.extra.get("resume") != Resume.DROP:
        return False
    # The harness may no longer know the arguments as they were judged, so the call's id finds the question.
    if stored.tool_call and (pause := stored.get(stored.tool_call.pause)):
        question = Question(plan, Address(Kind.APPROVAL, pause["approval"]))
        question.close_as_rejected()
        question.report()
    plan.refusal = _WHY_CLOSED["rejected"], "approval_rejected"
    return True


def settle(plan: Plan) -> Question | None:
    """Turns the asks of rules that wait into what the record says. Gives the question, if it is open."""
    step, ruling = plan.step, plan.ruling
    if step.harness_watches:
        return None
    if ruling.waits and (lack := _lack(plan)):
        ruling.answer_asks("deny", f"It needs an approval that can wait, and {lack}.", ruling.waits)
        ruling.codes.append("approval_unavailable")
        return None
    if step.stored.tool_call is None:
        return None
    question = Question(plan, step.stored.tool_call.approval)
    if question.approval is None and not ruling.waits:
        return None
    if step.request.extra.get("resume") == Resume.REJECT:
        question.close_as_rejected()
    if question.state not in _OPEN:
        question.deny()
        return None
    if question.is_approved:
        for rule_id in ruling.waits:
            # These came with the question.
            ruling.notices.pop(rule_id, None)
        ruling.answer_asks("allow", "The call was approved.", ruling.waits)
        ruling.waits.clear()
    elif ruling.waits and ruling.decision == "ask":
        question.ask(step.stored.tool_call.pause)
    return question


def _lack(plan: Plan) -> str | None:
    step = plan.step
    if not step.stored.durable:
        return (
            "the Guardian's state is in memory. "
            "Set ACS_HARNESS_STATE or --state to a SQLite file or a Redis URL"
        )
    if step.stored.tool_call is None:
        return "the tool call has no id by which to resume it, or acs-harness is too old to send one"
    if not step.family.is_named:
        return "the session has no name. Give the framework's thread or session id, or guard.scope(session=)"
    return None


class Question:
    """One tool call's question, as one step finds and changes it. One that is not stored yet is waiting."""

    def __init__(self, plan: Plan, address: Address) -> None:
        self._plan, self._address = plan, address
        self._as_read = plan.step.stored.get(address)
        self.approval = cast("ApprovalRecord | None", self._as_read)
        self._attempt = rpc.optional(plan.step.request.extra, "attempt", str)[:36]

    @property
    def state(self) -> str:
        if self._is_shared:
            return "approved"
        return state_of(self.approval, self._plan.step.now) if self.approval else WAITING

    @property
    def is_approved(self) -> bool:
        return self.state == "approved" and self._covers_rules

    @property
    def _is_shared(self) -> bool:
        """Whether another Guard around this very attempt has just used the yes."""
        approval = self.approval
        if approval is None or approval["state"] != "used":
            return False
        return approval.get("attempt") == self._attempt and self._covers_rules

    @property
    def _covers_rules(self) -> bool:
        """A rule that has come to hold since the question was put makes it a new question."""
        return self.approval is not None and self._plan.ruling.waits.keys() <= set(self.approval["rules"])

    def ask(self, pause: Address) -> None:
        plan, step = self._plan, self._plan.step
        if not self._covers_rules:
            self.approval = self._new_approval()
            asked = (
                why
                for rule_id, made, why in plan.ruling.findings
                if made == "ask" and rule_id in plan.ruling.waits
            )
            question = QuestionRecord(
                question=" ".join(dict.fromkeys(asked)),
                tool=step.tool_name(),
                arguments=step.value_of("tool.args"),
                agent=step.request.agent,
                tenant=step.request.tenant,
                user=step.request.user,
                expires=self.approval["expires"],
            )
            wait = min(plan.ruling.waits.values())
            plan.always.append(Expect(self._address, self._as_read))
            plan.unless_over_budget += [
                Put(self._address, dict(self.approval), wait + OUTCOME_SECONDS),
                Put(self._address._replace(kind=Kind.QUESTION), dict(question), wait + 1),
                Put(pause, {"approval": self._address.key}, wait + 1),
            ]
        self.report()

    def deny(self) -> None:
        ruling, why = self._plan.ruling, _WHY_CLOSED[self.state]
        if ruling.waits:
            ruling.answer_asks("deny", why, ruling.waits)
            ruling.codes.append(f"approval_{self.state}")
            for rule_id in ruling.waits:
                ruling.notices.pop(rule_id, None)
        else:
            self._plan.refusal = why, f"approval_{self.state}"
        self.report()

    def close_as_rejected(self) -> None:
        """A no cannot be for a question that has not been put yet, and changes none that is closed."""
        if self.approval is None or self.state not in _OPEN:
            return
        self.approval = self.approval.copy()
        self.approval.pop("by", None)
        self.approval["state"], self.approval["at"] = "rejected", timestamp()
        outcome = keep_outcome(self._address.key, self.approval, self._plan.step.now)
        self._plan.always += [Expect(self._address, self._as_read), *outcome]

    def use(self) -> Record:
        """Takes the yes, if the call goes ahead. Gives what the call's record needs to give it back."""
        if self.approval is None or not self._plan.goes_ahead:
            return {}
        self.report()
        if self._is_shared:
            return {}
        self._plan.always.append(Expect(self._address, self._as_read))
        used = self.approval.copy()
        used.pop("attempt", None)
        if self._attempt and self.state == "approved":
            used["attempt"] = self._attempt
        used["state"] = "used"
        self._plan.unless_over_budget += keep_outcome(self._address.key, used, self._plan.step.now)
        # A call can also go ahead because no rule asks any longer, and then there is no yes to give back.
        return {"approval": self._address.key} if self.state == "approved" else {}

    def _new_approval(self) -> ApprovalRecord:
        step, waits = self._plan.step, self._plan.ruling.waits
        return ApprovalRecord(
            state="waiting",
            expires=math.ceil(step.now) + min(waits.values()),
            rules=list(waits),
            agent=step.request.agent,
            tenant=step.request.tenant,
        )

    def report(self) -> None:
        answer = cast("rpc.Json", self.approval or {})
        self._plan.ruling.data[APPROVAL] = known(
            id=self._address.key, state=self.state, by=answer.get("by"), at=answer.get("at")
        )
