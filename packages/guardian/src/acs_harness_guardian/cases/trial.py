"""Runs one case through the real `decide`, and compares what came with what was expected."""

from __future__ import annotations

import json
import time
from dataclasses import dataclass
from typing import Any

from acs_harness.protocol import methods
from acs_harness.protocol.pointer import format_pointer
from acs_harness_guardian.cases.file import Case
from acs_harness_guardian.conditions.expressions import for_cel
from acs_harness_guardian.conditions.variables import TEXT, VARIABLES
from acs_harness_guardian.engine.decide import decide
from acs_harness_guardian.engine.detection import ask_outside_detectors
from acs_harness_guardian.policy import Policy
from acs_harness_guardian.prices.model_names import same_model
from acs_harness_guardian.prices.pricing import NANO
from acs_harness_guardian.rpc import Json
from acs_harness_guardian.rules import budget
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.rules.step import Step
from acs_harness_guardian.syntax.document import suggest
from acs_harness_guardian.text.passages import Passage, joined, passages

_USUAL = {"operation": "chat", "purpose": "main", "server.port": 443}
# Until a rule moves a call, each pair says the same.
_TWINS = {"model.name": "asked.model", "model.provider": "asked.provider", "server.address": "asked.address"}


@dataclass(frozen=True)
class Trial:
    # One sentence for each expectation that failed.
    failures: list[str]
    # What the Guardian would say.
    reasoning: str
    # The ids of the rules whose condition held.
    reached: set[str]


def try_case(policy: Policy, case: Case) -> Trial:
    step = _CaseStep(policy, case)
    if "detected" not in case.given:
        ask_outside_detectors(policy, step)
    ruling = decide(policy, step)
    spent = case.given.get("spent", {})
    if ruling.decision == "deny":
        ruling.claims.clear()
    left = [
        max(claim.limit - int(spent.get(rule.id, 0) * (NANO if claim.hold["unit"] == "usd" else 1)), 0)
        for rule, claim in ruling.claims
    ]
    budget.conclude(ruling, left)
    verdict = ruling.verdict(policy.name, policy.digest)
    acted = [reference["rule_id"] for reference in verdict.get("policy_references", ())] + list(
        ruling.watched
    )
    failures = _unknown_rules(policy, case) or _compare(case.expect, step, ruling, verdict, acted)
    return Trial(failures, verdict.get("reasoning", ""), {*ruling.held, *ruling.earned})


class _CaseStep(Step):
    """A variable that the case does not give is empty, as it is for a caller who says nothing."""

    def __init__(self, policy: Policy, case: Case) -> None:
        given = dict(case.given)
        for one, other in _TWINS.items():
            given[one] = given.get(one, given.get(other, ""))
            given.setdefault(other, given[one])
        names = [policy.prices.resolve(given.get(name, "")) for name in ("model.name", "answer.model")]
        given.setdefault("answer.other_model", bool(names[1]) and not same_model(*names))
        history = given.get("tools_in_history", [])
        given["session.tools"] = list(dict.fromkeys([*given.get("session.tools", ()), *history]))
        empty = {name: variable.empty for name, variable in VARIABLES.items() if name not in TEXT}
        self.payload = _payload(case.method, given)
        super().__init__(
            case.method,
            for_cel(empty | _USUAL | {name: value for name, value in given.items() if name in VARIABLES}),
            policy.prices,
            now=time.time(),
            secret=bytes(32),
            max_tokens=given.get("max_tokens"),
            temperature=given.get("temperature"),
            tools_in_history=history,
        )

    def _work_out(self, variable: str) -> Any:
        return for_cel(joined(self.passages())) if variable == "text" else super()._work_out(variable)

    def _find_passages(self) -> list[Passage]:
        return passages(self.method, self.payload)


def _payload(method: str, given: dict[str, Any]) -> Json:
    """The text, in the place where a harness sends it."""
    text = given.get("text", "")
    if method in methods.MODEL_HOOKS:
        is_request = method == methods.MODEL_CALL_REQUEST
        member, role = ("input_messages", "user") if is_request else ("output_messages", "assistant")
        return {"content": {member: [{"role": role, "parts": [{"type": "text", "content": text}]}]}}
    if method == methods.TOOL_CALL_REQUEST:
        arguments = {name: {"value": value} for name, value in given.get("tool.args", {}).items()}
        return {"arguments": arguments} | ({"raw_command": text} if text else {})
    return {member: [{"type": "text", "value": text}] for member in ("content", "outputs", "results")}


def _unknown_rules(policy: Policy, case: Case) -> list[str]:
    named = (
        ("rule", case.expect.get("rules", ()), [rule.id for rule in policy.rules]),
        ("budget", case.given.get("spent", ()), [rule.id for rule, _ in policy.budgets]),
    )
    return [
        f"The policy has no {kind} `{name}`. {suggest(name, known) if known else 'It has none.'}"
        for kind, names, known in named
        for name in names
        if name not in known
    ]


def _compare(expect: Json, step: _CaseStep, ruling: Ruling, verdict: Json, acted: list[str]) -> list[str]:
    goes = ruling.lets_go(step)
    kept = [label for rule_id, label in ruling.labels.items() if goes or rule_id in ruling.earned]
    came: Json = {
        "decision": verdict["decision"],
        "rules": acted,
        "route": ruling.destination.provider if ruling.destination and goes else None,
        "labels": sorted({*step.labels, *kept}),
    }
    failures = []
    for name, wanted in expect.items():
        if name == "text_lacks":
            # Nothing leaves with a step that is denied.
            left = "" if verdict["decision"] == "deny" else _text_after(step, verdict)
            failures += [
                f"text_lacks: {_shown(text)} is still in the text." for text in wanted if text in left
            ]
        elif not (
            set(wanted) <= set(came[name]) if wanted and type(wanted) is list else wanted == came[name]
        ):
            failures.append(f"{name}: expected {_shown(wanted)}, and got {_shown(came[name])}.")
    return failures


def _text_after(step: _CaseStep, verdict: Json) -> str:
    redactions = verdict.get("modifications", {}).get("redactions", ())
    replacements = {redaction["path"]: redaction["replacement"] for redaction in redactions}

    def texts(value: Any, path: tuple[str | int, ...]) -> list[str]:
        value = replacements.get(format_pointer(path), value)
        if isinstance(value, dict):
            return [text for key, item in value.items() for text in (key, *texts(item, (*path, key)))]
        if isinstance(value, list):
            return [text for index, item in enumerate(value) for text in texts(item, (*path, index))]
        return [value if isinstance(value, str) else json.dumps(value)]

    return "\n".join(text for passage in step.passages() for text in texts(passage.value, passage.path))


def _shown(value: str | list[str] | None) -> str:
    return f"[{', '.join(value)}]" if isinstance(value, list) else "none" if value is None else f"`{value}`"
