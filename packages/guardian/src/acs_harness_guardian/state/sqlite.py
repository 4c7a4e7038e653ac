"""State in a SQLite file, shared by the processes of one machine."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import TypeVar

from acs_harness.errors import ConfigError
from acs_harness_guardian.state.effects import Draft, Effect
from acs_harness_guardian.state.forks import ForkSafe
from acs_harness_guardian.state.records import (
    FORMAT_VERSION,
    Address,
    Kind,
    Record,
    StoreError,
    decode,
    encode,
)
from acs_harness_guardian.state.store import Found, Link, read_with
from acs_harness_guardian.state.waiting import Line, Stalled

T = TypeVar("T")

_APPLICATION_ID = int.from_bytes(b"ACSG")
# For another process's write. It stays under the five seconds for which a harness waits.
_WAIT_SECONDS = 4.0
_OPEN_SECONDS = 10.0
_SWEEP_ROWS = 1000
_SCHEMA = (
    "CREATE TABLE records (kind TEXT NOT NULL, key TEXT NOT NULL, value BLOB NOT NULL,"
    " expires REAL NOT NULL, PRIMARY KEY (kind, key))",
    "CREATE INDEX records_by_expiry ON records (expires)",
    f"PRAGMA application_id = {_APPLICATION_ID}",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


class SqliteStore(ForkSafe):
    durable = True

    def __init__(self, path: str, setting: str) -> None:
        self._path = os.path.abspath(os.path.expanduser(path))
        self._connection: sqlite3.Connection | None = None
        self._next_sweep = 0.0
        super().__init__()
        self._line = Line(self.lock)
        try:
            with suppress(FileExistsError):
                os.close(os.open(self._path, os.O_CREAT | os.O_EXCL, 0o600))
            with self.lock, closing(self._connect()) as connection:
                _prepare(connection)
        except (OSError, sqlite3.Error, StoreError) as error:
            reason = error.strerror if isinstance(error, OSError) else error
            raise ConfigError(
                f"{setting} ({path}) cannot hold the Guardian's state: {reason}. "
                "Name a new file in a directory that this user can write to."
            ) from None

    def read(self, addresses: Sequence[Address], links: Sequence[Link] = ()) -> Found:
        return self._transact("BEGIN", lambda opened: read_with(partial(_read, opened), addresses, links))

    def commit(self, effects: Sequence[Effect]) -> list[int]:
        def apply(connection: sqlite3.Connection) -> list[int]:
            draft = Draft(partial(_read, connection))
            draft.apply(effects)
            self._write(connection, draft)
            return draft.left

        return self._transact("BEGIN IMMEDIATE", apply)

    def scan(self, kind: Kind) -> Found:
        query = "SELECT key, value FROM records WHERE kind = ? AND expires > ?"
        rows = self._transact(
            "BEGIN", lambda opened: opened.execute(query, (kind.value, time.time())).fetchall()
        )
        return {Address(kind, key): decode(value) for key, value in rows}

    def warnings(self) -> list[str]:
        return []

    def close(self) -> None:
        with self.lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def before_fork(self) -> None:
        # An open connection that crosses a fork can corrupt the file. Each side opens its own again.
        self.close()

    def _transact(self, begin: str, work: Callable[[sqlite3.Connection], T]) -> T:
        def transaction() -> T:
            try:
                connection = self._connection = self._connection or self._connect()
                connection.execute(begin)
                with connection:
                    return work(connection)
            except sqlite3.Error as error:
                is_busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
                raise (Stalled if is_busy else StoreError)(f"SQLite failed: {error}") from None

        return self._line.run(transaction)

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, _WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        # With a write-ahead log, this loses nothing when the process is killed.
        connection.execute("PRAGMA synchronous = NORMAL")
        return connection

    def _write(self, connection: sqlite3.Connection, draft: Draft) -> None:
        now = time.time()
        for (kind, key), (record, seconds) in draft.writes.items():
            if record is None:
                connection.execute("DELETE FROM records WHERE kind = ? AND key = ?", (kind.value, key))
            else:
                row = kind.value, key, encode(record), now + seconds
                connection.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)", row)
        if draft.writes and now >= self._next_sweep:
            swept = connection.execute(
                "DELETE FROM records WHERE rowid IN (SELECT rowid FROM records WHERE expires <= ? LIMIT ?)",
                (now, _SWEEP_ROWS),
            )
            self._next_sweep = now if swept.rowcount == _SWEEP_ROWS else now + 1


def _read(connection: sqlite3.Connection, address: Address) -> Record | None:
    query = "SELECT value FROM records WHERE kind = ? AND key = ? AND expires > ?"
    row = connection.execute(query, (address.kind.value, address.key, time.time())).fetchone()
    return decode(row[0]) if row else None


def _prepare(connection: sqlite3.Connection) -> None:
    deadline = time.monotonic() + _OPEN_SECONDS
    while True:
        try:
            _create_or_check(connection)
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            # Workers start together, and SQLite does not wait its turn to change the journal mode.
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.02)


def _create_or_check(connection: sqlite3.Connection) -> None:
    connection.execute("BEGIN IMMEDIATE")
    with connection:
        if not connection.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            for statement in _SCHEMA:
                connection.execute(statement)
        if connection.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION_ID:
            raise StoreError("it is another program's database")
        if (version := connection.execute("PRAGMA user_version").fetchone()[0]) != FORMAT_VERSION:
            raise StoreError(f"it is in format {version}, and this release reads format {FORMAT_VERSION}")
