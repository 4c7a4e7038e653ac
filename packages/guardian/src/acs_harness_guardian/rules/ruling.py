"""What the rules made of one step, and the verdict that says so."""

from __future__ import annotations

from collections.abc import Container, Sequence

from acs_harness.text.spans import Span
from acs_harness_guardian.conditions.expressions import ConditionFailed, NotGiven
from acs_harness_guardian.rpc import Json
from acs_harness_guardian.rules.rule import Rule
from acs_harness_guardian.rules.step import Destination, Step
from acs_harness_guardian.state.effects import Claim
from acs_harness_guardian.text.passages import Path

ASK_SECONDS = 300
UNEVALUATED = "unevaluated"
_STRENGTH = {"allow": 0, "modify": 1, "ask": 2, "deny": 3}


class Ruling:
    def __init__(self) -> None:
        # (rule id, decision, reason) for each rule that acted.
        self.findings: list[tuple[str, str, str]] = []
        # What each watched rule would have decided.
        self.watched: dict[str, str] = {}
        # Why each rule, watched or not, could not be evaluated.
        self.unevaluated: dict[str, str] = {}
        # Those of them that only lacked a variable. A replay leaves them open.
        self.not_given: set[str] = set()
        # The ids of the rules whose condition held, whether or not they then acted.
        self.held: list[str] = []
        # For each rule whose question the Guardian keeps, the seconds that it may wait.
        self.waits: dict[str, int] = {}
        self.notices: dict[str, str] = {}
        self.codes: list[str] = []
        self.overrides: Json = {}
        # For each passage: its redactions, masks included, and what `redact` rules match in it.
        self.redactions: dict[Path, list[Json]] = {}
        self.redacted: dict[Path, Sequence[Span]] = {}
        # The masked values, for the harness alone. No record may hold them.
        self.mask: Json = {}
        # How many values of each kind the rules found.
        self.found: dict[str, int] = {}
        # Further members of the verdict's `policy_data`.
        self.data: Json = {}
        # The new label from each rule. Those of watched rules are seen only by watched rules.
        self.labels: dict[str, str] = {}
        self.watched_labels: dict[str, str] = {}
        # The rules whose labels come from the history, and so are kept whatever becomes of this step.
        self.earned: set[str] = set()
        # Where a reroute sends the call, and where it would if watched rules counted too.
        self.destination: Destination | None = None
        self.watched_destination: Destination | None = None
        # What the call asks of budgets, at this output limit. `budget.conclude` adds their findings.
        self.claims: list[tuple[Rule, Claim]] = []
        self.output_limit = 0

    @property
    def decision(self) -> str:
        if not self.findings:
            return "allow"
        return max((decision for _, decision, _ in self.findings), key=_STRENGTH.__getitem__)

    def decision_of(self, rule_id: str) -> str:
        """A rule with several actions has a finding for each."""
        return max((made for acted, made, _ in self.findings if acted == rule_id), key=_STRENGTH.__getitem__)

    def add(self, rule: Rule, decision: str, reason: str, *, notify: bool = True) -> None:
        """A watched rule is only reported. Pass `notify=False` when the rule itself is what went wrong."""
        if rule.watch:
            self.watched[rule.id] = max(
                decision, self.watched.get(rule.id, "allow"), key=_STRENGTH.__getitem__
            )
            return
        self.findings.append((rule.id, decision, reason))
        if notify and (notice := rule.actions.get("notice")):
            self.notices[rule.id] = notice

    def cannot_evaluate(self, rule: Rule, failure: ConditionFailed) -> None:
        self.unevaluated[rule.id] = reason = f"Rule `{rule.id}` cannot be evaluated: {failure}."
        if isinstance(failure, NotGiven):
            self.not_given.add(rule.id)
        if not rule.watch:
            self.add(rule, "deny", reason, notify=False)

    def lower(self, rule: Rule, parameter: str, ceiling: float) -> None:
        self.add(rule, "modify", f"Rule `{rule.id}` caps {parameter} at {ceiling}.")
        if not rule.watch:
            self.overrides[parameter] = min(ceiling, self.overrides.get(parameter, ceiling))

    def label(self, rule: Rule, label: str) -> None:
        self.add(rule, "allow", "")
        (self.watched_labels if rule.watch else self.labels)[rule.id] = label

    def lets_go(self, step: Step) -> bool:
        return step.harness_watches or self.decision in ("allow", "modify")

    def sent_to(self, step: Step) -> Destination:
        """Where a model call will really go."""
        return self.destination if self.destination and not step.harness_watches else step.destination()

    def goes_to_gateway(self, step: Step) -> bool:
        return bool(step.gateways) and self.sent_to(step).provider in step.gateways

    def asking_rules(self) -> list[str]:
        return [rule_id for rule_id, decision, _ in self.findings if decision == "ask"]

    def answer_asks(self, decision: str, reason: str, only: Container[str] | None = None) -> None:
        self.findings = [
            (rule_id, decision, reason)
            if made == "ask" and (only is None or rule_id in only)
            else (rule_id, made, why)
            for rule_id, made, why in self.findings
        ]

    def verdict(self, policy_name: str, policy_digest: str) -> Json:
        decision = self.decision
        verdict: Json = {"decision": decision}
        data = self.data | ({"found": self.found} if self.found else {})
        if self.findings:
            self._explain(verdict, data, {"policy_id": policy_name, "policy_version": policy_digest})
        if decision == "modify":
            redactions = [each for of_passage in self.redactions.values() for each in of_passage]
            changes = {"parameter_overrides": self.overrides, "redactions": redactions}
            verdict["modifications"] = {name: change for name, change in changes.items() if change}
        elif decision == "ask":
            verdict["ask_details"] = {
                "approver": {"type": "human", "id": "approver"},
                "question": verdict["reasoning"],
                "timeout_seconds": min(self.waits.values(), default=ASK_SECONDS),
                "timeout_disposition": "deny",
            }
        if self.watched or self.unevaluated:
            self._report_watched(data)
        if data:
            verdict["policy_data"] = data
        return verdict

    def _report_watched(self, data: Json) -> None:
        enforced = {rule_id for rule_id, _, _ in self.findings}
        entries = [{"rule_id": rule_id, "decision": would} for rule_id, would in self.watched.items()]
        entries += [
            {"rule_id": rule_id, "decision": UNEVALUATED, "reason": reason}
            for rule_id, reason in self.unevaluated.items()
            if rule_id not in enforced
        ]
        if entries:
            data["watched"] = entries

    def _explain(self, verdict: Json, data: Json, policy: Json) -> None:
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
        verdict["policy_references"] = [policy | {"rule_id": rule_id} for rule_id in rule_ids]
        # A label is not kept if the step does not go ahead, so it is named but not announced.
        silent = {
            rule_id for rule_id, made, _ in standing if overruled and made == "allow"
        } & self.labels.keys()
        announced = [rule_id for rule_id in rule_ids if rule_id in self.notices and rule_id not in silent]
        if notices := dict.fromkeys(self.notices[rule_id] for rule_id in announced):
            data["notice"] = "\n".join(notices)
