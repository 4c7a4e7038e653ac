"""A Guardian's decision on one step."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Any

from acs_harness.protocol import failures, questions
from acs_harness.protocol.envelope import Json
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.protocol.replies import unbound

ALLOW, DENY, MODIFY, ASK, DEFER = "allow", "deny", "modify", "ask", "defer"

VERSION_PATTERN = re.compile(r"0\.\d+\.\d+")
_OPTIONAL_MEMBERS = {
    "reasoning": str,
    "reason_codes": list,
    "policy_references": list,
    "policy_data": dict,
    "chain_hash": str,
    "metadata": dict,
}


@dataclass(slots=True, repr=False)
class Decision:
    kind: str
    # The verified `result`, whose optional members have the right types.
    result: Json
    policy_data: Json = field(init=False)

    def __post_init__(self) -> None:
        self.policy_data = self.result.get("policy_data", {})

    @property
    def reasoning(self) -> str:
        return str(self.result.get("reasoning", ""))

    @property
    def reason_codes(self) -> list[str]:
        return [str(code) for code in self.result.get("reason_codes", ())]

    @property
    def approval(self) -> dict[str, str]:
        """What the Guardian says of the question that it keeps for this step. Empty if it keeps none."""
        told = self.policy_data.get(questions.APPROVAL)
        if not (isinstance(told, dict) and isinstance(told.get("id"), str)):
            return {}
        return {name: told[name] for name in ("id", "state", "by", "at") if isinstance(told.get(name), str)}

    @property
    def notice(self) -> str | None:
        for name in ("notice", "systemMessage"):
            text = self.policy_data.get(name)
            if text and isinstance(text, str):
                return text
        return None


def read_decision(result: Json, request_id: str) -> Decision:
    if result.get("request_id") != request_id:
        raise unbound()
    kind = result.get("decision")
    if problem := _schema_problem(kind, result):
        raise DecisionFailure(
            failures.MALFORMED_RESPONSE,
            f"The Guardian's decision has no valid {problem}.",
            # A signed reply that tried to stop or change the step never lets it go as it is.
            follows_posture=kind not in (DENY, MODIFY, ASK, DEFER),
        )
    return Decision(str(kind), result)


def _schema_problem(kind: Any, result: Json) -> str | None:
    if kind not in (ALLOW, DENY, MODIFY, ASK, DEFER):
        return "decision"
    if result.get("type") != "final":
        return "type"
    if not VERSION_PATTERN.fullmatch(str(result.get("acs_version"))):
        return "acs_version"
    for name, expected in _OPTIONAL_MEMBERS.items():
        if name in result and not isinstance(result[name], expected):
            return name
    if kind != ALLOW and "reasoning" not in result:
        return "reasoning"
    if kind == ASK and not _valid_ask(result.get("ask_details")):
        return "ask_details"
    if kind == DEFER and not _valid_defer(result.get("defer_details")):
        return "defer_details"
    return None


def _valid_ask(details: Any) -> bool:
    return (
        isinstance(details, dict)
        and isinstance(details.get("question"), str)
        and is_count(details.get("timeout_seconds"), least=1)
        and isinstance(details.get("approver"), dict)
        and all(isinstance(details["approver"].get(name), str) for name in ("type", "id"))
    )


def _valid_defer(details: Any) -> bool:
    return isinstance(details, dict) and is_count(details.get("resolution_timeout_ms"), least=0)


def is_count(value: Any, *, least: int) -> bool:
    return type(value) is int and value >= least
