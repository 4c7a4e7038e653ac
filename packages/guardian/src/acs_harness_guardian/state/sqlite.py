"""State in a SQLite file, shared by the processes of one machine."""

from __future__ import annotations

import os
import sqlite3
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

from acs_harness.errors import ConfigError
from acs_harness_guardian.state.forks import ForkSafe
from acs_harness_guardian.state.records import (
    FORMAT_VERSION,
    Kind,
    Record,
    Records,
    StoreError,
    T,
    decode,
    encode,
)

_APPLICATION_ID = int.from_bytes(b"ACSG")
# Twice this stays under the five seconds for which a harness waits.
_WAIT_SECONDS = 2.0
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

    def transact(self, work: Callable[[Records], T]) -> T:
        if not self.lock.acquire(timeout=_WAIT_SECONDS):
            raise StoreError("SQLite is busy")
        try:
            connection = self._connection = self._connection or self._connect()
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                records = Records(partial(_read, connection))
                outcome = work(records)
                self._write(connection, records)
            return outcome
        except sqlite3.Error as error:
            raise StoreError(f"SQLite failed: {error}") from None
        finally:
            self.lock.release()

    def check(self) -> None:
        self.transact(lambda records: records.get(Kind.SESSION, ""))

    def close(self) -> None:
        with self.lock:
            if self._connection:
                self._connection.close()
                self._connection = None

    def before_fork(self) -> None:
        # An open connection that crosses a fork can corrupt the file. Each side opens its own again.
        self.close()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, _WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        # With a write-ahead log, this loses nothing when the process is killed.
        connection.execute("PRAGMA synchronous = NORMAL")
        return connection

    def _write(self, connection: sqlite3.Connection, records: Records) -> None:
        now = time.time()
        for (kind, key), (record, seconds) in records.writes.items():
            if record is None:
                connection.execute("DELETE FROM records WHERE kind = ? AND key = ?", (kind.value, key))
            else:
                row = kind.value, key, encode(record), now + seconds
                connection.execute("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?)", row)
        if records.writes and now >= self._next_sweep:
            swept = connection.execute(
                "DELETE FROM records WHERE rowid IN (SELECT rowid FROM records WHERE expires <= ? LIMIT ?)",
                (now, _SWEEP_ROWS),
            )
            self._next_sweep = now if swept.rowcount == _SWEEP_ROWS else now + 1


def _read(connection: sqlite3.Connection, kind: Kind, key: str) -> Record | None:
    query = "SELECT value FROM records WHERE kind = ? AND key = ? AND expires > ?"
    row = connection.execute(query, (kind.value, key, time.time())).fetchone()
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
