"""An application's call and its gateway's request are one call.

The application's hop is judged, charges nothing, and gets a link. A session that shows the link speaks as
the application's caller, in its family, and its model calls are judged and charged where they really go.
"""

from __future__ import annotations

import hashlib
import hmac
import secrets

import orjson

from acs_harness.protocol import methods
from acs_harness.protocol.links import CallLink, read_link
from acs_harness_guardian import rpc
from acs_harness_guardian.engine import addresses
from acs_harness_guardian.engine.family import FIELDS, LABELS, TOOLS, WATCHED_LABELS
from acs_harness_guardian.engine.plan import Plan
from acs_harness_guardian.engine.stored import Stored
from acs_harness_guardian.rpc import Json, Request, RpcError
from acs_harness_guardian.rules.ask import ASK
from acs_harness_guardian.rules.hooks import CLOSING_METHODS
from acs_harness_guardian.state.effects import Effect, Put, Update
from acs_harness_guardian.state.records import (
    CALL_SECONDS,
    SESSION_SECONDS,
    Address,
    Continued,
    Kind,
    LinkRecord,
    Record,
)

LINK_INVALID = "link_invalid"
LAPSED = "The link to the application's call is made up, or that call is over."


def open_link(plan: Plan) -> Record:
    """What the record of a call to a gateway must hold. The verdict gets the link."""
    step, ruling, request = plan.step, plan.ruling, plan.step.request
    if not (plan.goes_ahead and ruling.goes_to_gateway(step)):
        return {}
    link = CallLink(request.session_id, request.request_id, secrets.token_hex(16))
    ruling.data["link"] = str(link)
    in_turn = bool(request.metadata.get("turn_id")) and not step.detached
    touched = {field: step.family.names(field) for field in FIELDS}
    if in_turn:
        touched[TOOLS] += step.tools_in_history
        touched[LABELS] += ruling.labels.values()
        touched[WATCHED_LABELS] += ruling.watched_labels.values()
    asking = [rule.id for rule, _ in ASK.among(plan.policy.rules) if rule.id in ruling.held]
    continued = Continued(
        agent=request.agent,
        key=step.value_of("key"),
        tenant=request.tenant,
        tenant_bound=step.tenant_bound,
        user_context=rpc.optional(request.metadata, "user_context", dict),
        context=rpc.optional(request.marks, "context", dict),
        detached=step.detached,
        in_turn=in_turn,
        family=step.family.pointer(),
        touched=touched,
        of_call={name: step.value_of(name) for name in ("purpose", "tool_text_in_instructions")},
        approved=[] if step.harness_watches else asking,
    )
    return {"link": LinkRecord(digest=_digest(link), continued=orjson.dumps(continued).decode())}


def take_over(request: Request, stored: Stored) -> None:
    """Gives a request that shows a link the application's caller. Raises `RpcError` for a bad one."""
    if "link" not in request.marks or request.continues is not None:
        return
    # The session keeps the link's record, since a result can come after the application has hung up.
    holder = _linked_call(request, stored) if request.method == methods.HELLO else None
    record = (holder or stored.session(request.session_id) or {}).get("link")
    if record is None and request.method != methods.HELLO and stored.session(request.session_id) is None:
        return
    link = read_link(request.marks["link"])
    if link is None or record is None or not hmac.compare_digest(record["digest"], _digest(link)):
        raise RpcError(rpc.SESSION_REFUSED, LAPSED, reason=LAPSED)
    continued: Continued = orjson.loads(record["continued"])
    rights = request.rights
    if not rights.covers_agent(request.agent):
        # The usual check of rights words this refusal.
        return
    if not rights.covers_tenant(continued["tenant"]):
        reason = f"The key `{rights.key_id}` does not cover the tenant of the call that it continues."
        raise RpcError(rpc.SESSION_REFUSED, reason, reason=f"{reason} Add it to the key's `tenants`.")
    _speak_as(request, continued, is_open=_linked_call(request, stored) is not None)


def is_links_session(request: Request, stored: Stored) -> bool:
    """Whether the request's session was opened with the link that the request shows."""
    record, link = (stored.session(request.session_id) or {}).get("link"), read_link(request.marks["link"])
    return record is not None and link is not None and hmac.compare_digest(record["digest"], _digest(link))


def join(hello: Request, stored: Stored) -> list[Effect]:
    """Follows the effects that open the session."""
    if hello.continues is None or (call := _linked_call(hello, stored)) is None:
        return []
    return [
        Update(Address(Kind.SESSION, hello.session_id), {"link": call["link"]}, SESSION_SECONDS),
        Put(Address(Kind.FAMILY, hello.session_id), dict(hello.continues["family"]), SESSION_SECONDS),
    ]


def has_lapsed(plan: Plan) -> bool:
    step = plan.step
    if step.request.continues is None or _linked_call(step.request, step.stored) is not None:
        return False
    plan.refusal = LAPSED, LINK_INVALID
    return True


def note_refusal(plan: Plan, verdict: Json) -> list[Effect]:
    """Leaves a gateway's refusal with the application's call. A budget's is known only after the commit."""
    step = plan.step
    if verdict["decision"] != "deny" or step.harness_watches or step.method in CLOSING_METHODS:
        return []
    if step.request.continues is None or (address := addresses.linked_call(step.request)) is None:
        return []
    data = {"refused_at": step.method}
    if notice := verdict.get("policy_data", {}).get("notice"):
        data["notice"] = notice
    refusal = {name: verdict[name] for name in ("decision", "reasoning", "reason_codes")}
    return [Update(address, {"refusal": refusal | {"policy_data": data}}, CALL_SECONDS)]


def noted_refusal(plan: Plan) -> Json | None:
    """The verdict for an application's call that failed because its gateway was refused."""
    step = plan.step
    if step.method != methods.MODEL_CALL_RESULT or step.payload.get("exit_status") == "success":
        return None
    # Any other status is the answer to a later attempt. An error in a stream may have none.
    error_type = rpc.optional(step.payload, "error_type", str)
    return (step.call or {}).get("refusal") if error_type == "403" or not error_type.isdigit() else None


def _linked_call(request: Request, stored: Stored) -> Record | None:
    address = addresses.linked_call(request)
    call = stored.get(address) if address else None
    return call if call and "link" in call else None


def _speak_as(request: Request, continued: Continued, *, is_open: bool) -> None:
    """Changes copies, since the embedded Guardian shares the envelope with the harness."""
    # Only an open call may bring back what the session touched. Later, the session may have ended.
    known = continued["touched"] if is_open else {}
    marks = request.marks | {
        "context": continued["context"],
        "detached": continued["detached"],
        "known": known,
    }
    request.metadata = request.metadata | {"user_context": continued["user_context"], "x_harness": marks}
    if not continued["in_turn"]:
        request.metadata.pop("turn_id", None)
    if request.method == methods.MODEL_CALL_REQUEST:
        request.payload = request.payload | {"x_harness": request.extra | continued["of_call"]}
    request.params = request.params | {"tenant_id": continued["tenant"] or None}
    request.agent, request.continues = continued["agent"], continued


def _digest(link: CallLink) -> str:
    return hashlib.sha256(str(link).encode()).hexdigest()
