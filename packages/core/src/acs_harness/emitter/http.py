"""Posts to a Guardian from any thread or event loop, over kept-alive connections.

This uses httpcore, the transport under httpx. Its connections are out of reach of the wire gate and of
proxy variables, and a plain stack of idle ones avoids the async pool, whose cost grows with its queue.
"""

from __future__ import annotations

import asyncio
import time
import weakref
from collections.abc import AsyncGenerator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import httpcore

from acs_harness.emitter.backends import AsyncBackend, DeadlineBackend
from acs_harness.limits import MAX_GUARDIAN_REPLY_BYTES
from acs_harness.protocol import failures
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.runtime.flow import Effect
from acs_harness.runtime.forks import watch_forks
from acs_harness.tls import ssl_context

_MAX_IDLE = 64
# Under uvicorn's five seconds, so that we give a connection up before the server does.
_KEEPALIVE_SECONDS = 4.0
# What a kept connection raises if the server closed it just as we took it.
_STALE = (httpcore.RemoteProtocolError, httpcore.ReadError, httpcore.WriteError)

Reply = tuple[int, bytes]


class _Connection(httpcore.HTTPConnection):
    def __init__(self, **options: Any) -> None:
        self.backend = DeadlineBackend()
        super().__init__(network_backend=self.backend, **options)


@dataclass
class _LoopConnections:
    idle: list[httpcore.AsyncHTTPConnection]
    closer: AsyncGenerator[None, None]


class GuardianClient:
    def __init__(self, url: str, verify: object) -> None:
        parts = urlsplit(url)
        self._url = httpcore.URL(parts.geturl())
        self._headers = [(b"Host", parts.netloc.encode()), (b"Content-Type", b"application/json")]
        needs_tls = parts.scheme == "https" or verify is not None
        self._options: dict[str, Any] = {
            "origin": self._url.origin,
            "ssl_context": ssl_context(verify, "verify (ACS_HARNESS_CA_FILE)") if needs_tls else None,
            "keepalive_expiry": _KEEPALIVE_SECONDS,
        }
        self._idle: list[_Connection] = []
        self._loops: dict[asyncio.AbstractEventLoop, _LoopConnections] = {}
        self._inherited: list[object] = []
        weakref.finalize(self, _close_all, self._idle)
        watch_forks(self)

    def post(self, body: bytes, seconds: float) -> Reply:
        deadline = time.monotonic() + seconds
        while connection := _pop(self._idle):
            if connection.has_expired():
                connection.close()
                continue
            try:
                return self._post_on(connection, body, deadline)
            except _STALE:
                # Safe to send again: a Guardian that did get the request refuses it as a replay.
                break
        return self._post_on(_Connection(**self._options), body, deadline)

    async def apost(self, body: bytes, seconds: float) -> Reply:
        idle = await self._idle_on_this_loop()
        async with asyncio.timeout(seconds):
            while connection := _pop(idle):
                if connection.has_expired():
                    await connection.aclose()
                    continue
                try:
                    return await self._apost_on(connection, body, idle)
                except _STALE:
                    break
            connection = httpcore.AsyncHTTPConnection(network_backend=AsyncBackend(), **self._options)
            return await self._apost_on(connection, body, idle)

    def close(self) -> None:
        _close_all(self._idle)
        # Each loop finalizes its own closer once nothing refers to it.
        self._loops.clear()

    async def aclose(self) -> None:
        if connections := self._loops.get(asyncio.get_running_loop()):
            await connections.closer.aclose()
        self.close()

    def after_fork(self) -> None:
        # Closing an async connection would touch the parent's event loop, so they are only set aside.
        self._inherited.append(self._loops)
        self._loops = {}
        _close_all(self._idle)

    def _request(self, body: bytes) -> httpcore.Request:
        headers = [*self._headers, (b"Content-Length", b"%d" % len(body))]
        return httpcore.Request(b"POST", self._url, headers=headers, content=body)

    def _post_on(self, connection: _Connection, body: bytes, deadline: float) -> Reply:
        connection.backend.deadline = deadline
        try:
            response = connection.handle_request(self._request(body))
            reply = bytearray()
            for chunk in response.iter_stream():
                _append(reply, chunk)
            response.close()
            return response.status, bytes(reply)
        finally:
            if _reusable(connection) and len(self._idle) < _MAX_IDLE:
                self._idle.append(connection)
            else:
                connection.close()

    async def _apost_on(
        self, connection: httpcore.AsyncHTTPConnection, body: bytes, idle: list[httpcore.AsyncHTTPConnection]
    ) -> Reply:
        try:
            response = await connection.handle_async_request(self._request(body))
            reply = bytearray()
            async for chunk in response.aiter_stream():
                _append(reply, chunk)
            await response.aclose()
            return response.status, bytes(reply)
        finally:
            if _reusable(connection) and len(idle) < _MAX_IDLE:
                idle.append(connection)
            else:
                await connection.aclose()

    async def _idle_on_this_loop(self) -> list[httpcore.AsyncHTTPConnection]:
        loop = asyncio.get_running_loop()
        connections = self._loops.get(loop)
        if connections is None:
            for other in list(self._loops):
                if other.is_closed():
                    self._loops.pop(other, None)
            idle: list[httpcore.AsyncHTTPConnection] = []
            connections = self._loops[loop] = _LoopConnections(idle, _close_with_loop(idle))
            await anext(connections.closer)
        return connections.idle


@dataclass(repr=False)
class Post(Effect):
    client: GuardianClient
    body: bytes
    seconds: float

    def run(self) -> Reply:
        return self.client.post(self.body, self.seconds)

    async def arun(self) -> Reply:
        return await self.client.apost(self.body, self.seconds)


async def _close_with_loop(idle: list[httpcore.AsyncHTTPConnection]) -> AsyncGenerator[None, None]:
    """An event loop closes its async generators as it shuts down. It has no other hook for that."""
    try:
        yield
    finally:
        while idle:
            await idle.pop().aclose()


def _pop(idle: list[Any]) -> Any:
    try:
        return idle.pop()
    except IndexError:
        return None


def _close_all(idle: list[_Connection]) -> None:
    while connection := _pop(idle):
        connection.close()


def _reusable(connection: httpcore.HTTPConnection | httpcore.AsyncHTTPConnection) -> bool:
    return connection.is_idle() and not connection.is_closed()


def _append(reply: bytearray, chunk: bytes) -> None:
    reply += chunk
    if len(reply) > MAX_GUARDIAN_REPLY_BYTES:
        raise DecisionFailure(
            failures.MALFORMED_RESPONSE, f"The Guardian's reply is over {MAX_GUARDIAN_REPLY_BYTES:,} bytes."
        )
