"""What happened at one step. It never holds message text, tool arguments or keys."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Verdict:
    """One verdict or failure, as `on_verdict` gets it and the audit file stores it."""

    time: str
    # "verdict", or the standard's name for a failure or a bypass, such as "decision_failure_fail_closed".
    event: str = "verdict"
    method: str
    # allow, deny, modify, ask or defer. After a failure, what enforcing does: deny, or allow if it proceeds.
    decision: str
    # Whether the step was stopped. Never true in watch mode.
    blocked: bool = False
    mode: str = "enforce"
    reasoning: str = ""
    reason_codes: Sequence[str] = ()
    rule_ids: Sequence[str] = ()
    # What rules marked `watch` would have done: {"rule_id", "decision"}.
    watched: Sequence[Mapping[str, str]] = ()
    # How many values of each kind the rules found in the step's text.
    found: Mapping[str, int] | None = None
    # A kept question: its "id" and "state", and once it is answered "by" and "at".
    approval: Mapping[str, str] | None = None
    failure: str | None = None
    error_code: int | None = None
    elapsed_ms: float | None = None
    chain_hash: str | None = None
    # The digest of the policy that decided.
    policy: str | None = None
    # Values that canonical JSON cannot encode were substituted in the envelope.
    normalized: bool | None = None

    agent: str
    tenant: str | None = None
    user: str | None = None
    session: str
    session_name: str | None = None
    turn: str | None = None
    request_id: str | None = None
    request_id_ref: str | None = None

    # Model calls. `asked` and `sent` hold "model", "provider", "address" and "port", as far as known.
    operation: str | None = None
    purpose: str | None = None
    gate: str | None = None
    detached: bool | None = None
    supersedes: str | None = None
    asked: Mapping[str, Any] | None = None
    sent: Mapping[str, Any] | None = None
    # What a modify changed: "server", "model", "max_tokens", "temperature", "content".
    changes: Sequence[str] = ()
    # The rules for which a streamed answer was held.
    held_by: Sequence[str] = ()
    answering_model: str | None = None
    usage: Mapping[str, int] | None = None
    # What else bears on the price, such as the service tier.
    billing: Mapping[str, Any] | None = None

    tool: str | None = None
    # How a model call or a tool call ended.
    exit_status: str | None = None
    error_type: str | None = None
    # How a turn, a subagent or a session ended.
    outcome: str | None = None

    # What else a condition can read of the step, such as "user.roles" and "session.tools".
    variables: Mapping[str, Any] | None = None
