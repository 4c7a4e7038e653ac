"""Keeps a store's embeddings in the Run.

The async Postgres and SQLite stores queue their work for one background task, which belongs to no Run and
mixes all callers. Inside a Run, work that may be embedded goes to the store's `abatch` directly.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from langgraph.store.base import BaseStore

from acs_harness.adapter import current_run


def searching_in_run(queued: Callable[..., Any]) -> Callable[..., Any]:
    async def wrapper(store: Any, /, *args: Any, **kwargs: Any) -> Any:
        direct = kwargs.get("query") and current_run() is not None
        return await (BaseStore.asearch if direct else queued)(store, *args, **kwargs)

    return wrapper


def putting_in_run(queued: Callable[..., Any]) -> Callable[..., Any]:
    async def wrapper(store: Any, /, *args: Any, **kwargs: Any) -> Any:
        direct = kwargs.get("index") is not False and current_run() is not None
        return await (BaseStore.aput if direct else queued)(store, *args, **kwargs)

    return wrapper
