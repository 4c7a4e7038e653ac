"""What the rules made of one step, and the verdict that says so."""

from __future__ import annotations

from acs_harness_guardian.policy.model import Policy, Rule
from acs_harness_guardian.rpc import Json

ASK_SECONDS = 300
_STRENGTH = {"allow": 0, "modify": 1, "ask": 2, "deny": 3}


class Ruling:
    __slots__ = ("codes", "findings", "notices", "overrides", "redactions", "watched")

    def __init__(self) -> None:
        # (rule id, decision, reason) for each rule that acted.
        self.findings: list[tuple[str, str, str]] = []
        self.watched: dict[str, str] = {}
        self.notices: dict[str, str] = {}
        self.codes: list[str] = []
        self.overrides: Json = {}
        self.redactions: list[Json] = []

    @property
    def decision(self) -> str:
        if not self.findings:
            return "allow"
        return max((decision for _, decision, _ in self.findings), key=_STRENGTH.__getitem__)

    def add(self, rule: Rule, decision: str, reason: str, *, notify: bool = True) -> None:
        """A watched rule is only reported. Pass `notify=False` when the rule itself is what went wrong."""
        if rule.watch:
            self.watched[rule.id] = max(
                decision, self.watched.get(rule.id, "allow"), key=_STRENGTH.__getitem__
            )
            return
        self.findings.append((rule.id, decision, reason))
        if notify and rule.notice:
            self.notices[rule.id] = rule.notice

    def asking_rules(self) -> list[str]:
        return [rule_id for rule_id, decision, _ in self.findings if decision == "ask"]

    def answer_asks(self, decision: str, reason: str) -> None:
        self.findings = [
            (finding[0], decision, reason) if finding[1] == "ask" else finding for finding in self.findings
        ]

    def verdict(self, policy: Policy) -> Json:
        decision = self.decision
        verdict: Json = {"decision": decision}
        data: Json = {}
        if self.findings:
            self._explain(verdict, data, policy)
        if decision == "modify":
            changes = {"parameter_overrides": self.overrides, "redactions": self.redactions}
            verdict["modifications"] = {name: change for name, change in changes.items() if change}
        elif decision == "ask":
            verdict["ask_details"] = {
                "approver": {"type": "human", "id": "approver"},
                "question": verdict["reasoning"],
                "timeout_seconds": ASK_SECONDS,
                "timeout_disposition": "deny",
            }
        if self.watched:
            data["watched"] = [{"rule_id": rule, "decision": would} for rule, would in self.watched.items()]
        if data:
            verdict["policy_data"] = data
        return verdict

    def _explain(self, verdict: Json, data: Json, policy: Policy) -> None:
        decision = verdict["decision"]
        # A change that a deny or an ask overruled did not happen, so it is neither named nor announced.
        overruled = ("modify", "ask") if decision == "deny" else ("modify",) if decision == "ask" else ()
        standing = [finding for finding in self.findings if finding[1] not in overruled]
        standing.sort(key=lambda finding: -_STRENGTH[finding[1]])
        rule_ids = list(dict.fromkeys(rule_id for rule_id, _, _ in standing))
        reasons = dict.fromkeys(reason for _, made, reason in standing if made == decision and reason)
        if reasons:
            verdict["reasoning"] = " ".join(reasons)
        verdict["reason_codes"] = list(dict.fromkeys(rule_ids + self.codes))
        verdict["policy_references"] = [
            {"policy_id": policy.name, "policy_version": policy.digest, "rule_id": rule_id}
            for rule_id in rule_ids
        ]
        if notices := dict.fromkeys(self.notices[rule_id] for rule_id in rule_ids if rule_id in self.notices):
            data["notice"] = "\n".join(notices)
