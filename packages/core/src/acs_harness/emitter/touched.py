"""The harness's copy of what a session has touched: its tools and its labels.

A Guardian reports each addition in a verdict, and the copy goes back with each step. So a Guardian that has
lost the session, or has never seen it, learns what it touched before it decides.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable
from functools import lru_cache

from acs_harness.protocol.envelope import Json
from acs_harness.runtime.forks import watch_forks

# Pairs of a field, such as "labels", and a name in it.
Entries = tuple[tuple[str, str], ...]


class _Lock:
    """One lock serves every session, since additions are rare."""

    def __init__(self) -> None:
        self.after_fork()
        watch_forks(self)

    def after_fork(self) -> None:
        self.held = threading.RLock()


_LOCK = _Lock()


class Touched:
    """A session shares one with its subagents. It only grows."""

    __slots__ = ("entries", "on_change")

    def __init__(self) -> None:
        self.entries: Entries = ()
        self.on_change: Callable[[Entries], None] | None = None

    def add(self, entries: Iterable[tuple[str, str]]) -> None:
        with _LOCK.held:
            before = self.entries
            self.entries = _shared(tuple(dict.fromkeys([*before, *entries])))
        if self.on_change is not None and self.entries != before:
            self.on_change(self.entries)

    def learn(self, policy_data: Json) -> None:
        news = policy_data.get("known")
        for field, names in news.items() if isinstance(news, dict) else ():
            if isinstance(names, list):
                self.add((field, name) for name in names if isinstance(name, str))

    def added_to(self, metadata: Json) -> Json:
        if not self.entries:
            return metadata
        known: dict[str, list[str]] = {}
        for field, name in self.entries:
            known.setdefault(field, []).append(name)
        return {**metadata, "x_harness": {**metadata.get("x_harness", {}), "known": known}}


@lru_cache(maxsize=1024)
def _shared(entries: Entries) -> Entries:
    """Most sessions touch the same few things, and can hold one object for them."""
    return entries
