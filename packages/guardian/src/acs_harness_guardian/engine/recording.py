"""What only the Guardian knows of a step, for the line that records it."""

from __future__ import annotations

from acs_harness_guardian.engine.family import TOOLS
from acs_harness_guardian.engine.received import ReceivedStep
from acs_harness_guardian.rpc import Json


def own_variables(step: ReceivedStep) -> Json:
    """The variables as they were before the step. `protocol/variables.py` lists those in the request."""
    found: Json = {"session.tools": step.family.names(TOOLS), "session.labels": list(step.labels)}
    # It chooses the `per: user` account of a call that has no user.
    found["tenant_bound"] = step.tenant_bound and not step.request.user
    # `key` is there even if empty: it tells these lines from those of a Guardian that says nothing.
    return {"key": step.value_of("key")} | {name: value for name, value in found.items() if value}
