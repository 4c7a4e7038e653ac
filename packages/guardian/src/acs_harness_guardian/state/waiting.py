"""Steps wait their turn at a store for as long as it works."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TypeVar

from acs_harness_guardian.state.records import StoreError

T = TypeVar("T")


class Stalled(StoreError):
    """The store was waited for in vain."""


class Line:
    """Those who waited while the store stalled share that failure, so that their timeouts do not add up."""

    def __init__(self, turns: AbstractContextManager[object]) -> None:
        self._turns = turns
        self._stalls = 0
        # Why the last use stalled. A success since then clears it.
        self._reason = ""

    def run(self, work: Callable[[], T]) -> T:
        stalls = self._stalls
        with self._turns:
            if self._stalls != stalls and (reason := self._reason):
                raise StoreError(reason)
            try:
                outcome = work()
            except Stalled as stall:
                self._stalls += 1
                self._reason = str(stall)
                raise
            self._reason = ""
            return outcome
