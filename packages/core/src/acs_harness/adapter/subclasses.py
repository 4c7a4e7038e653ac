"""Reaches the classes that implement a framework's interface, whoever defines them and whenever."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


def for_every_subclass(base: Any, visit: Callable[[type], None]) -> None:
    """Calls `visit` for `base` and each subclass, now and as more are defined. Call it once per visitor."""
    earlier = vars(base).get("__init_subclass__")

    def on_new_class(kind: Any, /, **keywords: Any) -> None:
        (earlier.__get__(None, kind) if earlier else super(base, kind).__init_subclass__)(**keywords)
        visit(kind)

    base.__init_subclass__ = classmethod(on_new_class)
    unvisited = [base]
    while unvisited:
        visit(kind := unvisited.pop())
        unvisited += type.__subclasses__(kind)
