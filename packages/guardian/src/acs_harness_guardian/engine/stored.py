"""Reads all that a request needs from the store, in one round trip."""

from __future__ import annotations

from typing import cast

from acs_harness.protocol import methods
from acs_harness_guardian import rpc
from acs_harness_guardian.engine import addresses
from acs_harness_guardian.policy.model import Policy
from acs_harness_guardian.rpc import Request
from acs_harness_guardian.state.records import Address, CallRecord, FamilyRecord, Kind, Record, SessionRecord
from acs_harness_guardian.state.store import Link, Store


class Stored:
    """The records as they were read. They are never changed: a step changes the state by its effects."""

    def __init__(self, store: Store, request: Request, policy: Policy, *, signed: bool) -> None:
        self.signed = signed
        self.durable = store.durable
        session, family = Address(Kind.SESSION, request.session_id), Address(Kind.FAMILY, request.session_id)
        wanted = [session, family, Address(Kind.CLOSED, request.session_id), *_of_hook(request, policy)]
        if request.method in (methods.HELLO, methods.MODEL_CALL_REQUEST) and (
            linked := addresses.linked_call(request)
        ):
            wanted.append(linked)
        if signed:
            wanted += addresses.replay_marks(request)
        links = [
            Link(family, "root", Kind.FAMILY),
            Link(session, "conversation", Kind.CONVERSATION),
            Link(family, "conversation", Kind.CONVERSATION),
        ]
        if request.method == methods.TURN_START:
            links.append(Link(session, "name_key", Kind.NAME))
        elif request.method == methods.SUBAGENT_START:
            child = addresses.subagent(request)
            wanted += [Address(kind, child) for kind in (Kind.FAMILY, Kind.SESSION, Kind.CLOSED)]
            links.append(Link(Address(Kind.FAMILY, child), "root", Kind.FAMILY))
        if request.rights.is_limited:
            # The key must also cover the first session of each family that the step touches.
            links += [link._replace(kind=Kind.SESSION) for link in links if link.field == "root"]
        # None where no kept question can bear on the step.
        self.tool_call: addresses.OfToolCall | None = None
        if _may_have_question(request, policy):
            self.tool_call = addresses.of_tool_call(request, request.session_id)
            wanted += self.tool_call
            links.append(Link(self.tool_call.pause, "approval", Kind.APPROVAL))
        self._found = store.read(wanted, links)
        if self.tool_call and (root := self.family(request.session_id).get("root")):
            # A subagent's tool call reads twice, since its own record leads to its family's questions.
            self.tool_call = addresses.of_tool_call(request, root)
            self._found |= store.read(self.tool_call, [Link(self.tool_call.pause, "approval", Kind.APPROVAL)])
        if request.method == methods.MODEL_CALL_RESULT:
            # The fetch of a background answer reads twice, since its call's record leads to the payer.
            call = self.get(addresses.answered_call(request))
            if call and call.get("stored_answer") and (payer := addresses.background_call(request, call)):
                self._found |= store.read([payer])

    def get(self, address: Address) -> Record | None:
        return self._found.get(address)

    def session(self, session_id: str, kind: Kind = Kind.SESSION) -> SessionRecord | None:
        return cast("SessionRecord | None", self._found.get(Address(kind, session_id)))

    def family(self, session_id: str) -> FamilyRecord:
        return cast("FamilyRecord", self._found.get(Address(Kind.FAMILY, session_id)) or {})

    def call(self, address: Address) -> CallRecord | None:
        return cast("CallRecord | None", self.get(address))


def _may_have_question(request: Request, policy: Policy) -> bool:
    """A resumed call can have a question from a rule that the policy has since lost."""
    if request.method != methods.TOOL_CALL_REQUEST or not rpc.optional(request.extra, "call_id", str):
        return False
    return bool(policy.rules_that_wait or request.extra.get("resume"))


def _of_hook(request: Request, policy: Policy) -> list[Address]:
    method = request.method
    if method == methods.HELLO:
        return list(addresses.of_name(request) or ())
    if method in (methods.MODEL_CALL_RESULT, methods.TOOL_CALL_RESULT):
        return [addresses.answered_call(request)]
    if method not in (methods.MODEL_CALL_REQUEST, methods.TOOL_CALL_REQUEST):
        return []
    wanted = [addresses.call(request, request.request_id)] if method in policy.hooks_with_budgets else []
    if superseded := addresses.superseded_call(request):
        wanted.append(superseded)
    if answer := rpc.optional(request.payload, addresses.ANSWER, dict):
        wanted.append(addresses.question(request, rpc.uuid(answer, "ask_request_id")))
    return wanted
