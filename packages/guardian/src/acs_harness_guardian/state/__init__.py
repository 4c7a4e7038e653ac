"""Where the Guardian keeps sessions, budgets and request ids: in memory, in SQLite or in Redis."""

from __future__ import annotations

from acs_harness.errors import ConfigError
from acs_harness_guardian.state.memory import MemoryStore
from acs_harness_guardian.state.records import Kind, StoreError
from acs_harness_guardian.state.store import Store

__all__ = ["STATE_VARIABLE", "Kind", "Store", "StoreError", "open_store"]

STATE_VARIABLE = "ACS_HARNESS_STATE"


def open_store(location: str | None, setting: str, *, sessions: int) -> Store:
    """`setting` is for messages, and `sessions` bounds a store in memory."""
    if not location:
        return MemoryStore(sessions)
    if location.startswith(("redis://", "rediss://", "unix://", "redis+sentinel://", "rediss+sentinel://")):
        try:
            from acs_harness_guardian.state.redis import RedisStore
        except ModuleNotFoundError as error:
            if error.name != "redis":
                raise
            raise ConfigError(
                f"{setting} names Redis, which needs its client. Run: pip install redis"
            ) from None
        return RedisStore(location, setting)
    if "://" in location or location == ":memory:":
        raise ConfigError(
            f"{setting} must be the path of a SQLite file, or a redis://, rediss:// or redis+sentinel:// URL."
        )
    from acs_harness_guardian.state.sqlite import SqliteStore

    return SqliteStore(location, setting)
