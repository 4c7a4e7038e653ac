"""A ruling with the effects that carry it out, and the verdict once they are committed."""

from __future__ import annotations

from collections.abc import Sequence

from acs_harness.protocol.questions import APPROVAL, WAITING
from acs_harness_guardian.engine.family import FIELDS, LABELS, WATCHED_LABELS, Touched
from acs_harness_guardian.engine.queueing import queueing_advice
from acs_harness_guardian.engine.received import ReceivedStep
from acs_harness_guardian.engine.recording import own_variables
from acs_harness_guardian.policy.model import Policy
from acs_harness_guardian.rpc import Json
from acs_harness_guardian.rules import budget
from acs_harness_guardian.rules.mask import MASK
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.state.effects import Effect, Put, Reserve


class Plan:
    """Budgets are judged in the store, so whether the step goes ahead is known only after the commit."""

    def __init__(self, policy: Policy, step: ReceivedStep) -> None:
        self.policy, self.step = policy, step
        self.ruling = Ruling()
        # A refusal that comes from no rule: its reason and its code.
        self.refusal: tuple[str, str] | None = None
        self.always: list[Effect] = []
        self.unless_over_budget: list[Effect] = []
        # The record of a call that goes ahead, which is to wait for its result.
        self.call: Put | None = None
        self._touched: list[Touched] = []
        self._touched_if_it_goes: list[Touched] = []

    @property
    def goes_ahead(self) -> bool:
        return self.refusal is None and self.ruling.lets_go(self.step)

    def touch(self, touched: Touched) -> None:
        self._touched.append(touched)
        self.always += self.step.family.note(touched)

    def touch_if_it_goes(self, touched: Touched) -> None:
        if self.goes_ahead:
            self._touched_if_it_goes.append(touched)
            self.unless_over_budget += self.step.family.note(touched)

    def effects(self) -> list[Effect]:
        if self.ruling.claims:
            claims = [claim for _, claim in self.ruling.claims]
            return [
                *self.always,
                Reserve(claims, self.ruling.output_limit, self.call, self.unless_over_budget),
            ]
        return [*self.always, *([self.call] if self.call else []), *self.unless_over_budget]

    def verdict(self, left: Sequence[int]) -> Json:
        """`left` is what the commit returned."""
        if self.refusal:
            denial: Json = {
                "decision": "deny",
                "reasoning": self.refusal[0],
                "reason_codes": [self.refusal[1]],
            }
            if APPROVAL in self.ruling.data:
                denial["policy_data"] = {APPROVAL: self.ruling.data[APPROVAL]}
            return denial
        if self.step.request.marks.get("records"):
            self.ruling.data["record"] = {"policy": self.policy.digest, "variables": own_variables(self.step)}
        if self.ruling.claims:
            budget.conclude(self.ruling, left)
        if self.ruling.decision == "deny" and self.ruling.data.get(APPROVAL, {}).get("state") == WAITING:
            # A budget has refused the call, so its question was not stored.
            del self.ruling.data[APPROVAL]
        if self.step.session.get("remembers") and (news := self._news_for_harness()):
            self.ruling.data["known"] = news
        self.ruling.data |= queueing_advice(self.policy, self.step)
        verdict = self.ruling.verdict(self.policy.name, self.policy.digest)
        if self.ruling.mask and verdict["decision"] in ("allow", "modify") and not self.step.harness_watches:
            verdict.setdefault("policy_data", {})["mask"] = MASK.for_harness(self.policy.rules, self.ruling)
        return verdict

    def _news_for_harness(self) -> Json:
        """The labels and tools that the harness's copy lacks. Tools are sent only if a rule reads them."""
        family = self.step.family
        added = self._touched
        if self._touched_if_it_goes and self.goes_ahead:
            added = added + self._touched_if_it_goes
        news = {}
        for field in FIELDS if self.policy.reads_session_tools else (LABELS, WATCHED_LABELS):
            names = family.names(field)
            for touched in added:
                names += touched.get(field, ())
            if names and (lacking := set(names).difference(family.harness_knows.get(field, ()))):
                news[field] = [name for name in dict.fromkeys(names) if name in lacking]
        return news
