"""State in Redis, shared by many machines. A read is one script, and so is a commit."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import fields, is_dataclass
from importlib.resources import files
from typing import Any, TypeVar

import orjson
import redis

from acs_harness.runtime.forks import watch_forks
from acs_harness_guardian.state.effects import Conflict, Effect
from acs_harness_guardian.state.records import Address, Kind, StoreError, decode
from acs_harness_guardian.state.redis_url import connect
from acs_harness_guardian.state.store import Found, Link
from acs_harness_guardian.state.waiting import Line, Stalled

T = TypeVar("T")

_PREFIX = "acs-harness:"


class RedisStore:
    durable = True

    def __init__(self, url: str, setting: str) -> None:
        self._client, self._connections = connect(url, setting)
        self._read, self._commit = (
            self._client.register_script(files(__package__).joinpath(name).read_text("utf-8"))
            for name in ("read.lua", "commit.lua")
        )
        self.after_fork()
        watch_forks(self)

    def after_fork(self) -> None:
        # The client's own waiting pool would not follow a Sentinel, so the waiting is done here.
        self._line = Line(threading.Semaphore(self._connections))

    def read(self, addresses: Sequence[Address], links: Sequence[Link] = ()) -> Found:
        names = [_name(address) for address in addresses]
        words = [
            word for source, field, kind in links for word in (_name(source), field, f"{_PREFIX}{kind}:")
        ]
        answer = self._run(lambda: self._read(names, words), repeatable=True)
        return {_address(name): decode(value) for name, value in zip(answer[::2], answer[1::2], strict=True)}

    def commit(self, effects: Sequence[Effect]) -> list[int]:
        script_input = orjson.dumps(effects, default=_for_script, option=orjson.OPT_PASSTHROUGH_DATACLASS)
        done, *answer = self._run(lambda: self._commit([], [script_input]), repeatable=False)
        if not done:
            name, value = answer
            raise Conflict(_address(name), decode(value) if value else None)
        return [int(left) for left in answer]

    def scan(self, kind: Kind) -> Found:
        pattern = f"{_PREFIX}{kind}:*"
        names = self._run(lambda: list(self._client.scan_iter(pattern, count=1000)), repeatable=True)
        found: Found = {}
        for start in range(0, len(names), 1000):
            found |= self.read([_address(name) for name in names[start : start + 1000]])
        return found

    def warnings(self) -> list[str]:
        # Hosted services often turn CONFIG off, and leave INFO on.
        memory: Any = self._run(lambda: self._client.info("memory"), repeatable=True)
        if (eviction := memory.get("maxmemory_policy", "noeviction")) == "noeviction":
            return []
        return [
            f"Redis evicts keys when it is full (maxmemory-policy {eviction}), which resets budgets and "
            "can lose what sessions have touched. Set maxmemory-policy to noeviction."
        ]

    def close(self) -> None:
        self._client.close()

    def _run(self, command: Callable[[], T], *, repeatable: bool) -> T:
        return self._line.run(lambda: self._with_reconnection(command, repeatable))

    def _with_reconnection(self, command: Callable[[], T], repeatable: bool) -> T:
        try:
            try:
                return command()
            except (redis.ReadOnlyError, redis.ConnectionError) as error:
                # A replica has written nothing. Any other commit may have run, and must not be sent twice.
                if not (repeatable or _met_replica(error)):
                    raise
            self._drop_idle_connections()
            return command()
        except redis.RedisError as error:
            if isinstance(error, redis.ReadOnlyError):
                self._drop_idle_connections()
            failure = Stalled if isinstance(error, redis.TimeoutError) else StoreError
            raise failure(f"Redis failed with {type(error).__name__}") from None

    def _drop_idle_connections(self) -> None:
        """After a failover they lead to the demoted server. A new one looks the address up again."""
        self._client.connection_pool.disconnect(inuse_connections=False)


def _met_replica(error: Exception) -> bool:
    """A Sentinel's connection reports it as a lost connection."""
    return isinstance(error, redis.ReadOnlyError) or isinstance(error.__context__, redis.ReadOnlyError)


def _name(address: Address) -> str:
    return f"{_PREFIX}{address.kind}:{address.key}"


def _address(name: bytes) -> Address:
    _, kind, key = name.decode().split(":", 2)
    return Address(Kind(kind), key)


def _for_script(value: Any) -> Any:
    """An effect as commit.lua takes it. A whole record goes as text, which the script stores untouched."""
    if isinstance(value, Address):
        return _name(value)
    assert is_dataclass(value)
    members = {field.name: getattr(value, field.name) for field in fields(value)}
    if "record" in members:
        members["record"] = orjson.dumps(members["record"]).decode()
    return {"effect": type(value).__name__, **members}
