"""Where the records lie that a request refers to. Changing a key would cut users off from their state."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from acs_harness.protocol import methods
from acs_harness.protocol.canonical import canonical_json
from acs_harness.protocol.links import read_link
from acs_harness_guardian import rpc
from acs_harness_guardian.rpc import Request
from acs_harness_guardian.state.records import Address, Kind, digest_key

# The member of a payload that carries an approver's answer.
ANSWER = "x_acs_lab_ask_answer"


class OfName(NamedTuple):
    name: Address
    conversation: Address


def of_name(hello: Request) -> OfName | None:
    """None for a session with no name."""
    if not (name := rpc.optional(rpc.optional(hello.extra, "session", dict), "name", str)):
        return None
    shared = hello.tenant, hello.user, name
    return OfName(
        Address(Kind.NAME, digest_key(hello.agent, *shared)), Address(Kind.CONVERSATION, digest_key(*shared))
    )


def call(request: Request, request_id: str) -> Address:
    sort = "model" if request.method in methods.MODEL_HOOKS else "tool"
    return Address(Kind.CALL, f"{sort}:{request.session_id}:{request_id[:36]}")


def answered_call(result: Request) -> Address:
    return call(result, rpc.optional(result.payload, "request_id_ref", str))


def superseded_call(request: Request) -> Address | None:
    superseded = rpc.optional(request.extra, "supersedes", str)
    return call(request, superseded) if superseded else None


def linked_call(request: Request) -> Address | None:
    """The application's call that a gateway's request says it continues."""
    link = read_link(request.marks.get("link"))
    return Address(Kind.CALL, f"model:{link.session_id}:{link.request_id}") if link else None


def background_call(result: Request, answered: Mapping[str, Any]) -> Address | None:
    """Where a call waits until its answer is fetched, maybe by another session."""
    if not (response_id := rpc.optional(result.payload, "response_id", str)):
        return None
    # A limited key must neither settle nor replace another caller's call by naming its answer.
    caller = (result.agent, result.tenant) if result.rights.is_limited else ()
    answer = (answered["model.provider"], response_id, *caller)
    return Address(Kind.CALL, "answer:" + _short_hash(ascii(answer)))


def question(request: Request, request_id: str) -> Address:
    return Address(Kind.ASK, f"{request.session_id}:{request_id}")


class OfToolCall(NamedTuple):
    pause: Address
    approval: Address


def of_tool_call(request: Request, family_id: str) -> OfToolCall:
    """A subagent gets a new session each time that it starts, so its questions belong to its family."""
    call_id = rpc.required(request.extra, "call_id", str)
    call = digest_key(family_id, request.agent, request.tenant, request.user, call_id)
    asked = canonical_json([request.payload.get("tool"), request.payload.get("arguments")]).decode()
    return OfToolCall(Address(Kind.PAUSE, call), Address(Kind.APPROVAL, digest_key(call, asked)))


def subagent(request: Request) -> str:
    return rpc.uuid(request.payload, "subagent_session_id")


def replay_marks(request: Request) -> list[Address]:
    marks = [request.request_id]
    if nonce := rpc.optional(request.params, "nonce", str):
        marks.append(_short_hash(nonce))
    return [Address(Kind.SEEN, f"{request.session_id}:{mark}") for mark in marks]


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]
