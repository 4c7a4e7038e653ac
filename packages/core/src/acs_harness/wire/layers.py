"""Keeps one attempt from being judged twice where one HTTP library sits on another."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from urllib.parse import unquote

from acs_harness.routes import server_of
from acs_harness.runtime.context import accounted_for
from acs_harness.wire.exchange import Edit, Exchange


@dataclass(repr=False)
class _Clearance:
    exchange: Exchange | None
    edit: Edit | None
    used_by: set[str] = field(default_factory=set)


_CLEARANCE: ContextVar[_Clearance | None] = ContextVar("acs_harness_clearance", default=None)


@contextmanager
def cleared(exchange: Exchange, edit: Edit | None) -> Iterator[None]:
    clearance = _Clearance(exchange, edit)
    token = _CLEARANCE.set(clearance)
    try:
        with accounted_for():
            yield
    finally:
        # A task started meanwhile has a copy of the context.
        clearance.exchange = clearance.edit = None
        with suppress(ValueError):
            _CLEARANCE.reset(token)


def is_cleared(exchange: Exchange) -> bool:
    """True once per library, for the very request that has its verdict.

    Anything else that a transport sends, such as a retry or a call to another address, needs its own.
    """
    clearance = _CLEARANCE.get()
    if clearance is None or (above := clearance.exchange) is None or exchange.stack in clearance.used_by:
        return False
    target, body = clearance.edit[:2] if clearance.edit else (above.target, above.body)
    same = (
        (exchange.method, exchange.body) == (above.method, body)
        and unquote(exchange.target.partition("?")[0]) == unquote(target.partition("?")[0])
        and server_of(exchange.origin) == server_of(above.origin)
    )
    if same:
        clearance.used_by.add(exchange.stack)
    return same
