"""What a server adds for requests that crossed a network: refusing replays, and the hash chain."""

from __future__ import annotations

import hashlib
import random
import threading
import time
import weakref
from collections.abc import Sequence

from acs_harness.protocol import methods
from acs_harness.protocol.canonical import canonical_json
from acs_harness_guardian import rpc
from acs_harness_guardian.engine import addresses
from acs_harness_guardian.engine.sessions import CLOSED_SECONDS, SKEW_WINDOW_MS
from acs_harness_guardian.engine.stored import Stored
from acs_harness_guardian.rpc import Json, Request, RpcError
from acs_harness_guardian.state.effects import Conflict, Effect, Expect, Put, Update
from acs_harness_guardian.state.records import SESSION_SECONDS, Address, Kind, Record, StoreError
from acs_harness_guardian.state.store import Store
from acs_harness_guardian.state.waiting import Line

# A timestamp at the window's far edge stays acceptable for two windows.
REPLAY_SECONDS = 2 * SKEW_WINDOW_MS // 1000 + 1
_SEEN: Record = {}
_RACE_SECONDS = 4.0

# A chain's length and head, or None before its first step.
Head = Sequence[int | str] | None


def refuse_replay(request: Request, stored: Stored) -> list[Effect]:
    marks = addresses.replay_marks(request)
    if any(stored.get(mark) is not None for mark in marks):
        raise RpcError(rpc.REPLAY_DETECTED, "This request_id or nonce was used before")
    return take_marks(marks)


def take_marks(marks: list[Address]) -> list[Effect]:
    return [effect for mark in marks for effect in (Expect(mark, None), Put(mark, _SEEN, REPLAY_SECONDS))]


class Chain:
    """One session's chain, shared by its steps while they are under way in this process.

    Redis has no SHA-256, so a link is made here and committed if the head has not moved. The steps of this
    process take turns and hand the head on, so that only those of other processes can move it.
    """

    def __init__(self) -> None:
        self._line = Line(threading.Lock())
        self._head: Head = None

    def commit(
        self, store: Store, request: Request, request_hash: str, stored: Stored, effects: list[Effect]
    ) -> tuple[list[int], str]:
        """Commits the effects with the step's link. Gives what the commit gives, and the new head."""
        is_open = stored.session(request.session_id) is not None
        source = Address(Kind.SESSION if is_open else Kind.CLOSED, request.session_id)
        stays_open = is_open and request.method != methods.SESSION_END
        target, seconds = (
            (source, SESSION_SECONDS) if stays_open else (source._replace(kind=Kind.CLOSED), CLOSED_SECONDS)
        )

        def append() -> tuple[list[int], str]:
            head = max(
                (stored.get(source) or {}).get("chain"), self._head, key=lambda head: head[0] if head else 0
            )
            deadline = time.monotonic() + _RACE_SECONDS
            while time.monotonic() < deadline:
                extended = _extended(head, request, request_hash)
                link = Update(target, {"chain": extended}, seconds)
                try:
                    left = store.commit([Expect(source, head, "chain"), *effects, link])
                except Conflict as conflict:
                    if conflict.address != source or conflict.found is None:
                        raise
                    head = conflict.found.get("chain")
                    time.sleep(random.uniform(0, 0.001))
                else:
                    self._head = extended
                    return left, str(extended[1])
            raise StoreError("too many servers are taking steps of one session")

        return self._line.run(append)


class Chains:
    def __init__(self) -> None:
        self._in_use: weakref.WeakValueDictionary[str, Chain] = weakref.WeakValueDictionary()
        self._lock = threading.Lock()

    def of(self, session_id: str) -> Chain:
        with self._lock:
            return self._in_use.setdefault(session_id, Chain())


def _extended(chain: Head, request: Request, request_hash: str) -> list[int | str]:
    """Only the chain's length and head are kept."""
    length, head = (int(chain[0]), str(chain[1])) if chain else (0, None)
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
    return [length + 1, entry_hash(entry, head)]


def entry_hash(entry: Json, previous_hash: str | None) -> str:
    return hashlib.sha256(canonical_json(entry) + bytes.fromhex(previous_hash or "")).hexdigest()
