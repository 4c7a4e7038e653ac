"""The handshake, and the life of a session's own record."""

from __future__ import annotations

from functools import lru_cache

from acs_harness.protocol import batches, methods, questions
from acs_harness.protocol.signing import ALGORITHM
from acs_harness_guardian import rpc
from acs_harness_guardian.conditions.variables import CALLER, TEXT
from acs_harness_guardian.engine import addresses
from acs_harness_guardian.engine.decide import may_hold_later
from acs_harness_guardian.engine.queueing import queueing_advice
from acs_harness_guardian.engine.received import ReceivedStep
from acs_harness_guardian.engine.stored import Stored
from acs_harness_guardian.policy.model import Policy
from acs_harness_guardian.rpc import Json, Request, RpcError
from acs_harness_guardian.rules.hooks import STEP_METHODS, hook_name
from acs_harness_guardian.rules.rule import Rule
from acs_harness_guardian.state.effects import Delete, Effect, Expect, Put, Update
from acs_harness_guardian.state.records import DAY, SESSION_SECONDS, Address, Kind, SessionRecord

CLOSED_SECONDS = DAY
SKEW_WINDOW_MS = 300_000
DECISION_TIMEOUT_MS = 5_000
SESSION_CLOSED = "session_closed"


def shake_hands(request: Request, stored: Stored, policy: Policy) -> tuple[Json, list[Effect]]:
    """The ServerHello, and the effects that open the session."""
    hello = request.payload
    if not any(version.startswith("0.1.") for version in rpc.strings(hello, "acs_versions_supported")):
        raise unsupported_version()
    transports = rpc.strings(hello, "transports_supported")
    transport = next((name for name in ("https", "http", "stdio") if name in transports), None)
    if transport is None:
        raise RpcError(rpc.INVALID_PARAMS, "`transports_supported` must name http or https")
    session = _offered_in(request, policy)
    # Only our own server takes batches. A program may put the embedded Guardian behind one of its own.
    session["may_queue"] = stored.signed and rpc.optional(request.extra, batches.MEMBER, bool)
    if "agent" not in (stored.session(request.session_id) or ()):
        session |= {"agent": request.agent, "tenant": request.tenant}
    successor = successor_of(session, stored)
    if successor or stored.session(request.session_id, Kind.CLOSED) is not None:
        hint = {"generation": successor} if successor else {}
        raise RpcError(rpc.SESSION_REFUSED, "The session has ended", reason=SESSION_CLOSED, **hint)
    step = ReceivedStep(request, stored, session, policy.prices)
    if reason := unmet_need(policy, step):
        raise RpcError(rpc.SESSION_REFUSED, "The policy refuses the session", reason=reason)
    effects = [
        Expect(Address(Kind.CLOSED, request.session_id), None),
        Update(Address(Kind.SESSION, request.session_id), dict(session), SESSION_SECONDS, create=True),
        *_name_in_use(session, session.get("generation", 0)),
        *step.family.join(request.session_id),
        *step.family.note(step.family.harness_knows),
    ]
    additions = {"remembers": True, "late_results": True, "links": True} | (
        {"uploads": True} if policy.version > 1 else {}
    )
    additions |= {"records": True, "mask": True, questions.MEMBER: True}
    return {
        "negotiated_version": methods.ACS_VERSION,
        "methods_evaluated": list(session["methods"]),
        "selected_transport": transport,
        "signature_algorithms_supported": [ALGORITHM],
        "timeout_config": {"default_ms": DECISION_TIMEOUT_MS + round(1000 * policy.longest_wait)},
        "skew_window_ms": SKEW_WINDOW_MS,
        # This loosens nothing. It leaves the posture to the harness, where "deny" would overrule it.
        "on_decision_failure": "proceed",
        "approver_types_supported": ["human"],
        "policy_requires_provenance": False,
        "profiles_accepted": [],
        "x_harness": additions | queueing_advice(policy, step),
    }, effects


def unsupported_version() -> RpcError:
    message = f"This Guardian speaks ACS {methods.ACS_VERSION}"
    return RpcError(rpc.UNSUPPORTED_VERSION, message, supported_versions=[methods.ACS_VERSION])


def successor_of(session: SessionRecord, stored: Stored) -> int | None:
    """The generation that now has this session's name, if that is a later one."""
    name = stored.get(Address(Kind.NAME, session["name_key"])) if "name_key" in session else None
    return int(name["generation"]) if name and name["generation"] > session["generation"] else None


def keep_alive(step: ReceivedStep) -> list[Effect]:
    own = Update(Address(Kind.SESSION, step.request.session_id), {}, SESSION_SECONDS)
    return [own, *step.family.keep_alive(), *_name_in_use(step.session, step.session.get("generation", 0))]


def end(step: ReceivedStep) -> list[Effect]:
    session_id, session = step.request.session_id, step.session
    owner = {name: value for name, value in session.items() if name in ("agent", "tenant")}
    effects = [
        Delete(Address(Kind.SESSION, session_id)),
        Put(Address(Kind.CLOSED, session_id), owner, CLOSED_SECONDS),
    ]
    if not successor_of(session, step.stored):
        effects += _name_in_use(session, session.get("generation", 0) + 1)
    return step.family.leave() + effects


def unmet_need(policy: Policy, step: ReceivedStep) -> str | None:
    """Why this caller cannot be judged in this session. A rule that is not for the caller refuses no one."""
    for rule, reason in _unserved_rules(policy, tuple(step.session["methods"]), step.session["content"]):
        if may_hold_later(rule, step):
            return reason
    return None


def serves_every_rule(policy: Policy, session: SessionRecord) -> bool:
    return not _unserved_rules(policy, tuple(session["methods"]), session["content"])


@lru_cache(maxsize=32)
def _unserved_rules(policy: Policy, sent: tuple[str, ...], content: bool | None) -> list[tuple[Rule, str]]:
    unserved = []
    for rule in policy.rules:
        if rule.watch:
            continue
        if missing := rule.needed_methods.difference(sent):
            hooks = ", ".join(hook_name(method) for method in STEP_METHODS if method in missing)
            fix = 'Set hooks="all" (ACS_HARNESS_HOOKS=all).'
            if missing == {methods.KNOWLEDGE_RETRIEVAL} and methods.TOOL_CALL_RESULT in sent:
                fix = "Upgrade acs-harness."
            unserved.append(
                (rule, f"Rule `{rule.id}` needs {hooks}, which this harness does not send. {fix}")
            )
        # A rule that is only for some calls denies those calls instead.
        elif (
            rule.needs_content
            and content is False
            and (CALLER | TEXT).issuperset(rule.when.reads if rule.when else ())
        ):
            reason = (
                f"Rule `{rule.id}` needs the text of model calls, which this harness does not send. "
                "Set send_content=True (ACS_HARNESS_SEND_CONTENT=1)."
            )
            unserved.append((rule, reason))
    return unserved


def _offered_in(hello: Request, policy: Policy) -> SessionRecord:
    offered, extra = rpc.strings(hello.payload, "methods_implemented"), hello.extra
    servers = rpc.optional(extra, "route_servers", dict)
    session = SessionRecord(
        methods=[method for method in methods.HOOK_SETS["all"] if method in offered],
        content=rpc.required(extra, "content", bool) if "content" in extra else None,
        routes=rpc.strings(extra, "routes") if "routes" in extra else None,
        route_servers=[_route_server(name, rpc.required(servers, name, dict)) for name in servers],
        policy=policy.digest,
        stream_filter=rpc.optional(extra, "stream_filter", bool),
        mask=rpc.optional(extra, "mask", bool),
        remembers=rpc.optional(extra, "remembers", bool),
    )
    if keys := addresses.of_name(hello):
        named = extra["session"]
        session["name"], session["generation"] = named["name"], rpc.count(named, "generation") or 0
        session["name_key"], session["conversation"] = keys.name.key, keys.conversation.key
    return session


def _route_server(name: str, server: Json) -> tuple[str, str, int]:
    return name, rpc.required(server, "address", str), rpc.count(server, "port") or 0


def _name_in_use(session: SessionRecord, generation: int) -> list[Effect]:
    """Records which generation has the name, so that no process goes back to one that has ended."""
    if not generation or "name_key" not in session:
        return []
    return [Put(Address(Kind.NAME, session["name_key"]), {"generation": generation}, SESSION_SECONDS)]
