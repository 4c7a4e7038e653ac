"""Keeps a store's embeddings in the Run.

The async Postgres and SQLite stores queue their work for one background task, which belongs to no Run and
mixes all callers. Inside a Run, work that may be embedded goes to the store's `abatch` directly.
"""

from __future__ import annotations

from typing import Any

from langgraph.store.base import BaseStore

from acs_harness.adapter import Function, current_run
from acs_harness_langchain.patches import PATCHES

_STORE = "langgraph.store.base.batch:AsyncBatchedBaseStore"


@PATCHES.wrap(f"{_STORE}.asearch(query)", why="Embeds the query in the Run, not in the store's own task")
def _search(queued: Function, /, *args: Any, **kwargs: Any) -> Any:
    return (BaseStore.asearch if kwargs.get("query") and current_run() else queued)(*args, **kwargs)


@PATCHES.wrap(f"{_STORE}.aput(index)", why="Embeds the item in the Run, not in the store's own task")
def _put(queued: Function, /, *args: Any, **kwargs: Any) -> Any:
    return (BaseStore.aput if kwargs.get("index") is not False and current_run() else queued)(*args, **kwargs)
