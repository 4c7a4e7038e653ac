"""The ClientHello, and the terms that a ServerHello sets."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from acs_harness.protocol import failures
from acs_harness.protocol.decisions import VERSION_PATTERN, is_count
from acs_harness.protocol.envelope import Json
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.protocol.methods import ACS_VERSION


@dataclass(frozen=True)
class Terms:
    evaluated: frozenset[str]
    default_ms: int
    per_method_ms: dict[str, int]
    # The Guardian may tighten the harness's posture, never loosen it.
    denies_on_failure: bool
    # The hello's `x_harness`: what this Guardian can do beyond the standard. Empty for a stock one.
    additions: Json = field(default_factory=dict)

    def seconds_for(self, method: str) -> float:
        return self.per_method_ms.get(method, self.default_ms) / 1000


def client_hello(methods: Iterable[str], transport: str, additions: Json) -> Json:
    return {
        "acs_versions_supported": [ACS_VERSION],
        "methods_implemented": list(methods),
        "transports_supported": [transport],
        "provenance_producer": "none",
        "wrapped_protocols": [],
        "profiles_supported": [],
        "x_harness": additions,
    }


def read_server_hello(result: Json, hello: Json) -> Terms:
    if problem := _problem(result, hello):
        raise DecisionFailure(
            failures.MALFORMED_RESPONSE,
            f"The Guardian's hello has an unusable {problem}.",
            follows_posture=True,
        )
    timeouts, additions = result["timeout_config"], result.get("x_harness")
    return Terms(
        evaluated=frozenset(
            name for name in hello["methods_implemented"] if name in result["methods_evaluated"]
        ),
        default_ms=timeouts["default_ms"],
        per_method_ms=timeouts.get("per_method_ms", {}),
        denies_on_failure=result.get("on_decision_failure") == "deny",
        additions=additions if isinstance(additions, dict) else {},
    )


def _problem(result: Json, hello: Json) -> str | None:
    if not VERSION_PATTERN.fullmatch(str(result.get("negotiated_version"))):
        return "negotiated_version"
    if not isinstance(result.get("methods_evaluated"), list):
        return "methods_evaluated"
    if result.get("selected_transport") not in hello["transports_supported"]:
        return "selected_transport"
    if result.get("profiles_accepted"):
        return "profiles_accepted"
    if result.get("on_decision_failure", "proceed") not in ("proceed", "deny"):
        return "on_decision_failure"
    timeouts = result.get("timeout_config")
    if not isinstance(timeouts, dict) or not isinstance(timeouts.get("per_method_ms", {}), dict):
        return "timeout_config"
    waits = (timeouts.get("default_ms"), *timeouts.get("per_method_ms", {}).values())
    return None if all(is_count(wait, least=1) for wait in waits) else "timeout_config"
