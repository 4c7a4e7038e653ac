"""A lock that no child process inherits in the middle of a transaction."""

from __future__ import annotations

import os
import threading
import weakref

_registry_lock = threading.RLock()
_stores: weakref.WeakSet[ForkSafe] = weakref.WeakSet()
_held: list[ForkSafe] = []


class ForkSafe:
    def __init__(self) -> None:
        # Re-entrant, since the garbage collector can finish an abandoned call on any thread at any time.
        self.lock = threading.RLock()
        with _registry_lock:
            _stores.add(self)

    def before_fork(self) -> None:
        """Runs with the lock held."""


def _hold_all() -> None:
    _registry_lock.acquire()
    for store in list(_stores):
        store.lock.acquire()
        _held.append(store)
        store.before_fork()


def _release_all() -> None:
    while _held:
        _held.pop().lock.release()
    _registry_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_hold_all, after_in_parent=_release_all, after_in_child=_release_all)
