"""State in Redis, shared by many machines.

A transaction reads freely, then commits through a script that writes only if nothing it read has changed.
"""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from acs_harness.errors import ConfigError
from acs_harness_guardian.state.forks import ForkSafe
from acs_harness_guardian.state.records import Kind, Record, Records, StoreError, T, decode, encode

_SOCKET_SECONDS = 2.0
_CONTENTION_SECONDS = 4.0
# ARGV: the number of keys read, what each held, then a value and a life for each key to write.
_COMMIT = """
local reads = tonumber(ARGV[1])
for i = 1, reads do
  if (redis.call('GET', KEYS[i]) or '') ~= ARGV[i + 1] then return 0 end
end
for i = reads + 1, #KEYS do
  local at = 2 * i - reads
  if ARGV[at] == '' then redis.call('DEL', KEYS[i])
  else redis.call('SET', KEYS[i], ARGV[at], 'EX', ARGV[at + 1]) end
end
return 1
"""


class _Conflict(Exception):
    pass


class RedisStore(ForkSafe):
    durable = True

    def __init__(self, url: str, setting: str) -> None:
        super().__init__()
        try:
            parts = urlsplit(url)
            if parts.scheme != "unix" and not (parts.hostname and (parts.path.strip("/") or "0").isdigit()):
                raise ValueError
            self._client = redis.Redis.from_url(
                url,
                socket_timeout=_SOCKET_SECONDS,
                socket_connect_timeout=_SOCKET_SECONDS,
                # A commit whose reply was lost must not be sent twice.
                retry=Retry(NoBackoff(), 0),
            )
            # Opens nothing, but meets any option in the URL that the client does not know.
            pool = self._client.connection_pool
            pool.connection_class(**pool.connection_kwargs)
        except (ValueError, TypeError, redis.RedisError):
            raise ConfigError(
                f"{setting} is not a Redis URL. Write redis://[:PASSWORD@]HOST:PORT/0."
            ) from None
        self._commit = self._client.register_script(_COMMIT)

    def transact(self, work: Callable[[Records], T]) -> T:
        try:
            try:
                return self._attempt(work)
            except _Conflict:
                return self._retry(work)
        except redis.RedisError as error:
            raise StoreError(f"Redis failed with {type(error).__name__}") from None

    def check(self) -> None:
        self.transact(lambda records: records.put(Kind.SEEN, "ready", {}, 1))

    def close(self) -> None:
        self._client.close()

    def _retry(self, work: Callable[[Records], T]) -> T:
        deadline = time.monotonic() + _CONTENTION_SECONDS
        # This process's losers queue up, so that they race other processes and not each other.
        if self.lock.acquire(timeout=_CONTENTION_SECONDS):
            try:
                while time.monotonic() < deadline:
                    try:
                        return self._attempt(work)
                    except _Conflict:
                        time.sleep(random.uniform(0, 0.002))
            finally:
                self.lock.release()
        raise StoreError("too many steps are changing the same record in Redis")

    def _attempt(self, work: Callable[[Records], T]) -> T:
        seen: dict[str, bytes] = {}

        def read(kind: Kind, key: str) -> Record | None:
            name = _name(kind, key)
            if name not in seen:
                stored = self._client.get(name)
                seen[name] = stored if isinstance(stored, bytes) else str(stored or "").encode()
            return decode(seen[name]) if seen[name] else None

        records = Records(read)
        outcome = work(records)
        if records.writes:
            arguments: list[bytes | int] = [len(seen), *seen.values()]
            for record, seconds in records.writes.values():
                arguments += b"" if record is None else encode(record), seconds
            if not self._commit([*seen, *(_name(*address) for address in records.writes)], arguments):
                raise _Conflict
        return outcome


def _name(kind: Kind, key: str) -> str:
    return f"acs-harness:{kind}:{key}"
