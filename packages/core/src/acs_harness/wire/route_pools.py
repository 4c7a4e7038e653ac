"""The connections that each route keeps open between calls."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING, TypeAlias

from acs_harness.routes import ModelRoute
from acs_harness.runtime.idle import IdleConnections

if TYPE_CHECKING:
    import httpx

# Each transport holds one connection, and knows how to reach it through the route's proxy.
Pool: TypeAlias = "IdleConnections[httpx.HTTPTransport, httpx.AsyncHTTPTransport]"

_pools: weakref.WeakKeyDictionary[ModelRoute, Pool] = weakref.WeakKeyDictionary()


def pool_of(route: ModelRoute) -> Pool:
    return _pools.get(route) or _pools.setdefault(route, IdleConnections())
