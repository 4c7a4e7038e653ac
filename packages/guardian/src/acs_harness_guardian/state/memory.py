"""State in this process, with a bound on each kind of record."""

from __future__ import annotations

import logging
import time
from collections import OrderedDict
from collections.abc import Sequence

from acs_harness_guardian.state.effects import Draft, Effect
from acs_harness_guardian.state.forks import ForkSafe
from acs_harness_guardian.state.records import Address, Kind, Record, StoreError
from acs_harness_guardian.state.store import Found, Link, read_with

logger = logging.getLogger("acs_harness.guardian")

# Forgetting one of these would reset a budget or let a replay in, so a full table is an error instead.
NEVER_EVICTED = {Kind.BUDGET: 1_000_000, Kind.SEEN: 4_000_000}


class MemoryStore(ForkSafe):
    durable = False

    def __init__(self, sessions: int) -> None:
        super().__init__()
        self._capacity = dict.fromkeys(Kind, sessions) | {Kind.CLOSED: sessions // 5} | NEVER_EVICTED
        # Each table holds (expiry, record), least recently written first.
        self._tables: dict[Kind, OrderedDict[str, tuple[float, Record]]] = {
            kind: OrderedDict() for kind in Kind
        }
        self._next_sweep = 0.0
        self._warned = False

    def read(self, addresses: Sequence[Address], links: Sequence[Link] = ()) -> Found:
        with self.lock:
            return read_with(self._read, addresses, links)

    def commit(self, effects: Sequence[Effect]) -> list[int]:
        draft = Draft(self._read)
        with self.lock:
            draft.apply(effects)
            self._write(draft)
        return draft.left

    def scan(self, kind: Kind) -> Found:
        with self.lock:
            return self.read([Address(kind, key) for key in self._tables[kind]])

    def warnings(self) -> list[str]:
        return []

    def close(self) -> None:
        pass

    def _read(self, address: Address) -> Record | None:
        entry = self._tables[address.kind].get(address.key)
        return entry[1] if entry and entry[0] > time.time() else None

    def _write(self, draft: Draft) -> None:
        now = time.time()
        for kind, key in draft.writes:
            table = self._tables[kind]
            if kind in NEVER_EVICTED and len(table) >= self._capacity[kind] and key not in table:
                self._make_room(kind, now)
        for (kind, key), (record, seconds) in draft.writes.items():
            table = self._tables[kind]
            known = table.pop(key, None)
            if record is not None:
                table[key] = now + seconds, record
                if not known:
                    self._trim(kind, now)

    def _trim(self, kind: Kind, now: float) -> None:
        table = self._tables[kind]
        # Two for each new record: the table shrinks after a burst, and no step pays for all of it.
        for _ in range(2):
            if not table or table[next(iter(table))][0] > now:
                break
            table.popitem(last=False)
        if len(table) > self._capacity[kind] and kind not in NEVER_EVICTED:
            table.popitem(last=False)
            if kind is Kind.FAMILY and not self._warned:
                self._warned = True
                logger.warning(
                    "Over %d sessions are open, so the oldest lose their per-session budgets, and only "
                    "their harness still knows what they touched. "
                    "End sessions, or keep state in SQLite or Redis.",
                    self._capacity[kind],
                )

    def _make_room(self, kind: Kind, now: float) -> None:
        table = self._tables[kind]
        if now >= self._next_sweep:
            self._next_sweep = now + 10
            for key in [key for key, (expiry, _) in table.items() if expiry <= now]:
                del table[key]
        if len(table) >= self._capacity[kind]:
            raise StoreError(f"memory holds {len(table):,} {kind} records; keep state in SQLite or Redis")
