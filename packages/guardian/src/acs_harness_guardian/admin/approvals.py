"""Shows and answers the questions that the Guardian keeps."""

from __future__ import annotations

import heapq
import time
from datetime import UTC, datetime
from typing import cast

import orjson

from acs_harness.protocol.envelope import timestamp
from acs_harness.protocol.questions import ANSWER_EVENT, LONGEST_NAME, WAITING
from acs_harness_guardian import rpc
from acs_harness_guardian.admin.request import AdminRequest
from acs_harness_guardian.display import printable
from acs_harness_guardian.engine.questions import keep_outcome, state_of
from acs_harness_guardian.rpc import Json, RpcError
from acs_harness_guardian.state.effects import Conflict, Expect
from acs_harness_guardian.state.records import Address, ApprovalRecord, Kind, Record

PAGE_SIZE = 500
# A harness reads a reply whole, and arguments can be long.
PAGE_BYTES = 2**19
_NOT_WAITING = {
    "approved": "has already been approved",
    "rejected": "has already been rejected",
    "used": "has already been used",
    "expired": "has expired",
}


def list_questions(request: AdminRequest) -> Json:
    """One page, in the order of the ids. `next` is the `after` of the following page."""
    after, now = rpc.optional(request.payload, "after", str), time.time()
    waiting = {
        key: record
        for (_, key), record in request.store.scan(Kind.QUESTION).items()
        if key > after
        and record["expires"] > now
        and request.rights.covers(record["agent"], record["tenant"])
    }
    page: list[Json] = []
    size = 0
    for key in heapq.nsmallest(PAGE_SIZE, waiting):
        size += len(orjson.dumps(shown := _shown(key, waiting[key])))
        if page and size > PAGE_BYTES:
            break
        page.append(shown)
    return {"questions": page, "next": page[-1]["id"] if len(page) < len(waiting) else None}


def answer_question(request: AdminRequest) -> Json:
    """Gives the fields of the line that records the answer."""
    key, by = rpc.required(request.payload, "id", str), rpc.required(request.payload, "by", str).strip()
    approve = rpc.required(request.payload, "approve", bool)
    if not 0 < len(by) <= LONGEST_NAME:
        raise RpcError(rpc.INVALID_PARAMS, f"`by` must name who answers, in up to {LONGEST_NAME} characters")
    address, asked, now = Address(Kind.APPROVAL, key), Address(Kind.QUESTION, key), time.time()
    found = request.store.read([address, asked])
    approval = _waiting(request, key, found.get(address), now)
    answered = approval.copy()
    answered["state"], answered["by"], answered["at"] = "approved" if approve else "rejected", by, timestamp()
    question = found.get(asked, {})
    line = {
        "event": ANSWER_EVENT,
        "decision": "allow" if approve else "deny",
        "reasoning": f"{printable(by)} {answered['state']} the question {key}.",
        "rule_ids": approval["rules"],
        "agent": approval["agent"],
        "tenant": approval["tenant"] or None,
        "user": question.get("user") or None,
        "tool": question.get("tool"),
        "approval": {"id": key, "state": answered["state"], "by": by, "at": answered["at"]},
    }
    request.record(line)
    try:
        request.store.commit([Expect(address, approval), *keep_outcome(key, answered, now)])
    except Conflict:
        why = f"The question {key} was answered or closed at the same moment, so this answer changed nothing"
        request.record(line | {"event": "approval_answer_lost", "reasoning": f"{why}."})
        raise RpcError(rpc.INVALID_PARAMS, why) from None
    return line


def _waiting(request: AdminRequest, key: str, record: Record | None, now: float) -> ApprovalRecord:
    if record is None or not request.rights.covers(record["agent"], record["tenant"]):
        raise RpcError(
            rpc.INVALID_PARAMS, "No question has that id. `acs-harness approvals` lists those that wait"
        )
    approval = cast("ApprovalRecord", record)
    if (state := state_of(approval, now)) != WAITING:
        raise RpcError(
            rpc.INVALID_PARAMS, f"The question {key} {_NOT_WAITING[state]}, so nothing was changed"
        )
    return approval


def _shown(key: str, question: Record) -> Json:
    return {
        "id": key,
        **question,
        **{name: question[name] or None for name in ("tenant", "user")},
        "expires": datetime.fromtimestamp(question["expires"], UTC).isoformat(),
    }
