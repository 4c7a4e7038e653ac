"""Lets an object drop the locks, sockets and sessions that a child process must not share with its parent."""

from __future__ import annotations

import os
import weakref
from typing import Protocol


class ForkAware(Protocol):
    def after_fork(self) -> None: ...


_watching: weakref.WeakSet[ForkAware] = weakref.WeakSet()
# How many forks lie between the first process and this one.
generation = 0


def watch_forks(owner: ForkAware) -> None:
    _watching.add(owner)


def _in_child() -> None:
    global generation
    generation += 1
    for owner in list(_watching):
        owner.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
