"""The handshake, and what the Guardian remembers of a session."""

from __future__ import annotations

from acs_harness.protocol import methods
from acs_harness.protocol.signing import ALGORITHM
from acs_harness_guardian import rpc
from acs_harness_guardian.policy.model import STEP_METHODS, Policy, hook_name
from acs_harness_guardian.rpc import Json, Request, RpcError
from acs_harness_guardian.state.records import DAY, Kind, Record, Records

SESSION_SECONDS = 30 * DAY
CLOSED_SECONDS = DAY
SKEW_WINDOW_MS = 300_000
DECISION_TIMEOUT_MS = 5_000
SESSION_CLOSED = "session_closed"


def shake_hands(request: Request, policy: Policy, records: Records) -> Json:
    hello = request.payload
    if not any(version.startswith("0.1.") for version in rpc.strings(hello, "acs_versions_supported")):
        raise unsupported_version()
    transports = rpc.strings(hello, "transports_supported")
    transport = next((name for name in ("https", "http", "stdio") if name in transports), None)
    if transport is None:
        raise RpcError(rpc.INVALID_PARAMS, "`transports_supported` must name http or https")
    offered = rpc.strings(hello, "methods_implemented")
    evaluated = [method for method in methods.HOOK_SETS["all"] if method in offered]
    extra: Json = rpc.optional(hello, "x_harness", dict)
    session = {
        "methods": evaluated,
        # None where the client does not say.
        "content": rpc.required(extra, "content", bool) if "content" in extra else None,
        "routes": rpc.strings(extra, "routes") if "routes" in extra else None,
        "policy": policy.digest,
    }
    if records.get(Kind.CLOSED, request.session_id) is not None:
        raise RpcError(rpc.SESSION_REFUSED, "The session has ended", reason=SESSION_CLOSED)
    if reason := unmet_need(policy, session):
        raise RpcError(rpc.SESSION_REFUSED, "The policy refuses the session", reason=reason)
    known = records.get(Kind.SESSION, request.session_id) or {}
    records.put(Kind.SESSION, request.session_id, known | session, SESSION_SECONDS)
    return {
        "negotiated_version": methods.ACS_VERSION,
        "methods_evaluated": list(evaluated),
        "selected_transport": transport,
        "signature_algorithms_supported": [ALGORITHM],
        "timeout_config": {"default_ms": DECISION_TIMEOUT_MS},
        "skew_window_ms": SKEW_WINDOW_MS,
        # This loosens nothing. It leaves the posture to the harness, where "deny" would overrule it.
        "on_decision_failure": "proceed",
        "approver_types_supported": ["human"],
        "policy_requires_provenance": False,
        "profiles_accepted": [],
    }


def unsupported_version() -> RpcError:
    message = f"This Guardian speaks ACS {methods.ACS_VERSION}"
    return RpcError(rpc.UNSUPPORTED_VERSION, message, supported_versions=[methods.ACS_VERSION])


def unmet_need(policy: Policy, session: Record) -> str | None:
    """Why the session cannot be judged. A watched rule does nothing, so it refuses no one."""
    for rule in policy.rules:
        if rule.watch:
            continue
        if missing := rule.needed_methods.difference(session["methods"]):
            hooks = ", ".join(hook_name(method) for method in STEP_METHODS if method in missing)
            return (
                f"Rule `{rule.id}` needs {hooks}, which this harness does not send. "
                'Set hooks="all" (ACS_HARNESS_HOOKS=all).'
            )
        if rule.needs_content and session["content"] is False:
            return (
                f"Rule `{rule.id}` needs the text of model calls, which this harness does not send. "
                "Set send_content=True (ACS_HARNESS_SEND_CONTENT=1)."
            )
    return None


class Family:
    """A session with its subagents. They share the tools that have started and per-session budgets.

    The record lies under the first session's id, and a subagent's id holds a pointer to it. It is apart
    from the session's own record, so that shaking hands again loses nothing.
    """

    def __init__(self, records: Records, session_id: str) -> None:
        self._records = records
        self.id: str = (records.get(Kind.FAMILY, session_id) or {}).get("root", session_id)

    def read(self) -> Record:
        return self._records.get(Kind.FAMILY, self.id) or {}

    def update(self, **changes: object) -> None:
        self._records.put(Kind.FAMILY, self.id, self.read() | changes, SESSION_SECONDS)

    def tools(self) -> list[str]:
        return list(self.read().get("tools", ()))

    def add_tools(self, names: list[str]) -> None:
        tools = self.tools()
        if not set(tools).issuperset(names):
            self.update(tools=list(dict.fromkeys(tools + names)))

    def keep_alive(self) -> None:
        if self.read():
            self.update()

    def adopt(self, child_id: str) -> None:
        child = Family(self._records, child_id)
        if child.id != self.id:
            # A named subagent may have run before, and what it saw then comes with it.
            self.add_tools(child.tools())
            self._records.put(Kind.FAMILY, child_id, {"root": self.id}, SESSION_SECONDS)
        self.update(members=list(dict.fromkeys([*self._members(), child_id])))

    def leave(self, session_id: str) -> None:
        """The record goes with the last member: a subagent can outlive its parent."""
        if session_id != self.id:
            self._records.take(Kind.FAMILY, session_id)
        if members := [member for member in self._members() if member != session_id]:
            self.update(members=members)
        else:
            self._records.take(Kind.FAMILY, self.id)

    def _members(self) -> list[str]:
        return list(self.read().get("members", [self.id]))
