"""A random key that is made once, and shared by every Guardian on one state."""

from __future__ import annotations

import os
import time

from acs_harness_guardian.state.effects import Conflict, Expect, Put
from acs_harness_guardian.state.records import DAY, MINUTE, Address, Kind
from acs_harness_guardian.state.store import Store

_LIFE = 400 * DAY


class SharedSecret:
    def __init__(self, store: Store, name: str) -> None:
        self._store = store
        self._address = Address(Kind.SECRET, name)
        self._record = {"key": os.urandom(32).hex()}
        self._next_check = 0.0

    def get(self) -> bytes:
        """Once a minute this renews the stored key's life, and puts it back if the store has lost it."""
        if time.monotonic() >= self._next_check:
            stored = self._store.read([self._address]).get(self._address)
            record = stored or self._record
            try:
                self._store.commit([Expect(self._address, stored), Put(self._address, record, _LIFE)])
            except Conflict as conflict:
                record = conflict.found or record
            self._record, self._next_check = record, time.monotonic() + MINUTE
        return bytes.fromhex(self._record["key"])
