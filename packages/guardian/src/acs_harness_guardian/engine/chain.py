"""What a server adds for requests that crossed a network: refusing replays, and the hash chain."""

from __future__ import annotations

import hashlib

from acs_harness.protocol.canonical import canonical_json
from acs_harness_guardian import rpc
from acs_harness_guardian.engine.sessions import SKEW_WINDOW_MS
from acs_harness_guardian.rpc import Json, Request, RpcError
from acs_harness_guardian.state.records import Kind, Record, Records

# A timestamp at the window's far edge stays acceptable for two windows.
_SEEN_SECONDS = 2 * SKEW_WINDOW_MS // 1000 + 1
_SEEN: Record = {}


def refuse_replay(request: Request, records: Records) -> None:
    marks = [request.request_id]
    if nonce := rpc.optional(request.params, "nonce", str):
        marks.append(hashlib.sha256(nonce.encode()).hexdigest()[:32])
    for mark in marks:
        key = f"{request.session_id}:{mark}"
        if records.get(Kind.SEEN, key) is not None:
            raise RpcError(rpc.REPLAY_DETECTED, "This request_id or nonce was used before")
        records.put(Kind.SEEN, key, _SEEN, _SEEN_SECONDS)


def extend_chain(session: Record, request: Request, request_hash: str) -> Record:
    """The session's record with this step added. Only the chain's length and head are kept."""
    length, head = session.get("chain", (0, None))
    claimed = rpc.optional(rpc.optional(request.metadata, "session_state", dict), "chain_hash", str)
    if claimed and claimed != head:
        raise RpcError(rpc.CHAIN_MISMATCH, "`session_state.chain_hash` is not the head of the chain")
    entry = {
        "entry_id": str(length + 1),
        "step_id": request.request_id,
        "step_type": request.method,
        "timestamp": request.params["timestamp"],
        "request_hash": request_hash,
    }
    return session | {"chain": [length + 1, entry_hash(entry, head)]}


def entry_hash(entry: Json, previous_hash: str | None) -> str:
    return hashlib.sha256(canonical_json(entry) + bytes.fromhex(previous_hash or "")).hexdigest()
