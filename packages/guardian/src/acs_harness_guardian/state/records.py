"""What every store offers: expiring JSON records, changed together or not at all."""

from __future__ import annotations

from collections.abc import Callable
from enum import StrEnum
from typing import Any, Protocol, TypeVar

import orjson

FORMAT_VERSION = 1
MINUTE, HOUR, DAY = 60, 3600, 86400

Record = dict[str, Any]
T = TypeVar("T")


class Kind(StrEnum):
    SESSION = "session"
    CLOSED = "closed"
    # What a session shares with its subagents.
    FAMILY = "family"
    # A model or tool call that waits for its result.
    CALL = "call"
    ASK = "ask"
    BUDGET = "budget"
    SEEN = "seen"


class StoreError(Exception):
    """The store cannot be used just now. The message holds no URL, since one may hold a password."""


class Records:
    """One transaction's view. A record that was read is never changed in place: put a new one."""

    __slots__ = ("_read", "writes")

    def __init__(self, read: Callable[[Kind, str], Record | None]) -> None:
        self._read = read
        # Each new record with its life in seconds. None deletes.
        self.writes: dict[tuple[Kind, str], tuple[Record | None, int]] = {}

    def get(self, kind: Kind, key: str) -> Record | None:
        written = self.writes.get((kind, key))
        return written[0] if written else self._read(kind, key)

    def put(self, kind: Kind, key: str, record: Record, seconds: int) -> None:
        self.writes[kind, key] = record, seconds

    def take(self, kind: Kind, key: str) -> Record | None:
        record = self.get(kind, key)
        if record is not None:
            self.writes[kind, key] = None, 0
        return record


class Store(Protocol):
    # It outlives the process, and so does I/O.
    durable: bool

    def transact(self, work: Callable[[Records], T]) -> T:
        """Runs `work` as if nothing else ran, maybe more than once. If it raises, nothing is written."""

    def check(self) -> None:
        """Raises `StoreError` unless the store answers."""

    def close(self) -> None: ...


def encode(record: Record) -> bytes:
    return orjson.dumps({"format": FORMAT_VERSION, "record": record})


def decode(stored: bytes) -> Record:
    """A record that cannot be read is an error: taking it as missing would reset a budget."""
    try:
        wrapper = orjson.loads(stored)
        version, record = wrapper["format"], wrapper["record"]
    except (orjson.JSONDecodeError, KeyError, TypeError):
        raise StoreError("a stored record is damaged") from None
    if version != FORMAT_VERSION or type(record) is not dict:
        raise StoreError(f"a stored record is not in format {FORMAT_VERSION}; upgrade acs-harness-guardian")
    return record
