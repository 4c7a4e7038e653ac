"""Holds a request to the rights of the key that signed it."""

from __future__ import annotations

from acs_harness.emitter.sessions import SessionName, named_id
from acs_harness.protocol import methods
from acs_harness_guardian import rpc
from acs_harness_guardian.engine import addresses, gateways
from acs_harness_guardian.engine.stored import Stored
from acs_harness_guardian.keys.rights import Rights
from acs_harness_guardian.rpc import Request, RpcError
from acs_harness_guardian.state.effects import Delete, Effect, Expect, Update
from acs_harness_guardian.state.records import SESSION_SECONDS, Address, Kind

KEY_NOT_ALLOWED = "key_not_allowed"
MUST_ENFORCE = {"mode": "enforce"}
# The records under a session's id that can say whose it is. A family's does for a subagent not yet begun.
_OWNED = (Kind.SESSION, Kind.CLOSED, Kind.FAMILY)


def check_mode(request: Request) -> None:
    """Raises `RpcError` for watch mode under a key with `enforce`, unless the handshake can switch it off."""
    if not request.rights.enforce:
        return
    reason = f"The key `{request.rights.key_id}` may not be used in watch mode."
    if request.method != methods.HELLO:
        if request.marks.get("mode") == "watch":
            raise RpcError(rpc.SESSION_REFUSED, reason, reason=reason, x_harness=MUST_ENFORCE)
    elif request.extra.get("mode") == "watch" and not request.extra.get("can_enforce"):
        raise RpcError(rpc.SESSION_REFUSED, reason, reason=f"{reason} Enforce, or upgrade acs-harness.")


def trespass(request: Request, stored: Stored) -> str | None:
    """Why the key may not make this request. It never says whose a session is."""
    rights = request.rights
    if not rights.is_limited:
        return None
    key = f"The key `{rights.key_id}`"
    # A gateway speaks as the application's agent. Its own agent was checked when it showed the link.
    if request.continues is None and not rights.covers_agent(request.agent):
        return f"{key} may not speak as this agent. Change the agent's name, or the key's `agents`."
    if not rights.covers_tenant(request.tenant):
        if request.tenant:
            return f"{key} may not act for this tenant. Change the tenant, or the key's `tenants`."
        return (
            f"{key} has `tenants`, and this step names no tenant. Give guard.scope() one, or doctor --tenant."
        )
    if not _may_step_in(request, stored):
        return f"{key} may not step in this session."
    # A session of an older release has no owner until its next handshake.
    session = stored.session(request.session_id)
    if session is not None and "agent" not in session and request.method != methods.HELLO:
        return f"{key} may not step in this session before a handshake."
    if request.method == methods.SUBAGENT_START:
        if not rights.covers_agent(_subagent_name(request)):
            return f"{key} may not start this subagent. Add its name to the key's `agents`."
        if not _covers_family(rights, stored, addresses.subagent(request)):
            return f"{key} may not take this session as a subagent."
    return None


def claim(request: Request, stored: Stored) -> list[Effect]:
    """Stops the commit if a session that the check found free has been taken since."""
    if not request.rights.is_limited or request.method not in (methods.HELLO, methods.SUBAGENT_START):
        return []
    session_id = request.session_id if request.method == methods.HELLO else addresses.subagent(request)
    places = [Address(kind, session_id) for kind in _OWNED]
    return [] if _owner(stored, session_id) else [Expect(place, None, "agent") for place in places]


def mark_subagent(request: Request) -> list[Effect]:
    """A subagent's session is its starter's from now on, though it has had no handshake."""
    if not request.rights.is_limited or request.method != methods.SUBAGENT_START:
        return []
    owner = {"agent": _subagent_name(request), "tenant": request.tenant}
    return [Update(Address(Kind.FAMILY, addresses.subagent(request)), owner, SESSION_SECONDS)]


def evict_squatter(hello: Request, stored: Stored) -> list[Effect]:
    """Anyone can work out a named session's id and take it first, but only its owner's name gives that id."""
    owner = _owner(stored, hello.session_id)
    if owner in (None, (hello.agent, hello.tenant)) or not hello.rights.covers(hello.agent, hello.tenant):
        return []
    named = rpc.optional(hello.extra, "session", dict)
    name = SessionName(
        hello.agent, hello.tenant or None, hello.user or None, rpc.optional(named, "name", str)
    )
    if hello.session_id != named_id(name, rpc.count(named, "generation") or 0):
        return []
    places = [Address(kind, hello.session_id) for kind in _OWNED]
    return [Expect(place, (stored.get(place) or {}).get("agent"), "agent") for place in places] + [
        Delete(place) for place in places
    ]


def _may_step_in(request: Request, stored: Stored) -> bool:
    """Any key can get a link to a call of its own, so a link opens no session that is another's."""
    if request.continues is None:
        return _covers_family(request.rights, stored, request.session_id)
    owner = _owner(stored, request.session_id)
    return owner is None or request.rights.covers(*owner) or gateways.is_links_session(request, stored)


def _covers_family(rights: Rights, stored: Stored, session_id: str) -> bool:
    """A subagent shares its labels and budgets with the family's first session."""
    members = (session_id, stored.family(session_id).get("root", session_id))
    return all(rights.covers(*owner) for member in members if (owner := _owner(stored, member)))


def _owner(stored: Stored, session_id: str) -> tuple[str, str] | None:
    """The agent and the tenant."""
    for kind in _OWNED:
        if (record := stored.get(Address(kind, session_id))) and "agent" in record:
            return record["agent"], record["tenant"]
    return None


def _subagent_name(request: Request) -> str:
    descriptor = rpc.optional(request.payload, "subagent_descriptor", dict)
    return rpc.optional(descriptor, "agent_id", str) or request.agent
