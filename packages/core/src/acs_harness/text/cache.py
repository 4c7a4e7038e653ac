"""Remembers what was found in a text, so that a conversation's old messages are not searched again."""

from __future__ import annotations

import hashlib
import os
import threading
import weakref
from collections import OrderedDict
from collections.abc import Hashable

from acs_harness.text.spans import Span

_caches: weakref.WeakSet[SpanCache] = weakref.WeakSet()


def digest(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="surrogatepass")).digest()


class SpanCache:
    """Holds digests and places, never text. An entry takes one unit of room, and one for each span."""

    def __init__(self, room: int = 100_000) -> None:
        self._room = room
        self.clear()
        _caches.add(self)

    def clear(self) -> None:
        self._entries: OrderedDict[Hashable, tuple[Span, ...]] = OrderedDict()
        self._used = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> tuple[Span, ...] | None:
        with self._lock:
            spans = self._entries.get(key)
            if spans is not None:
                self._entries.move_to_end(key)
            return spans

    def put(self, key: Hashable, spans: tuple[Span, ...]) -> None:
        with self._lock:
            if key in self._entries or len(spans) >= self._room:
                return
            self._entries[key] = spans
            self._used += 1 + len(spans)
            while self._used > self._room:
                self._used -= 1 + len(self._entries.popitem(last=False)[1])


def _clear_all() -> None:
    """A thread that the child does not inherit may have held a lock, in the middle of a change."""
    for cache in _caches:
        cache.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_clear_all)
