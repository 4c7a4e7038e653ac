"""Tells the steps that no rule judges and that leave nothing in the state. Most of a run's steps are such."""

from __future__ import annotations

from typing import cast

from acs_harness.protocol import methods
from acs_harness_guardian.engine import hooks, sessions
from acs_harness_guardian.engine.received import check_payload
from acs_harness_guardian.policy.model import Policy
from acs_harness_guardian.rpc import Request
from acs_harness_guardian.state.records import Address, Kind, SessionRecord
from acs_harness_guardian.state.store import Store

# With one of these marks a step brings something to keep, asks for its variables or speaks for another.
_BUSY_MARKS = frozenset({"known", "records", "link"})


def is_quiet(request: Request, policy: Policy, store: Store) -> bool:
    """Whether an unsigned step is sure of a plain allow. Its session's news waits for a later verdict."""
    method = request.method
    if method == methods.HELLO or policy.rules_at[method] or hooks.changes_state(method, policy):
        return False
    if request.params.get("acs_version") != methods.ACS_VERSION or not _BUSY_MARKS.isdisjoint(request.marks):
        return False
    check_payload(request)
    address = Address(Kind.SESSION, request.session_id)
    session = cast("SessionRecord | None", store.read([address]).get(address))
    return (
        session is not None
        and method in session["methods"]
        and not session.get("may_queue")
        and sessions.serves_every_rule(policy, session)
    )
