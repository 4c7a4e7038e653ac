"""Posts to a Guardian from any thread or event loop, over kept-alive connections.

This uses httpcore, the transport under httpx. Its connections are out of reach of the wire gate, of proxy
variables and of recorders such as vcrpy.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import httpcore

from acs_harness.emitter.deadline import DeadlineBackend
from acs_harness.limits import MAX_GUARDIAN_REPLY_BYTES
from acs_harness.protocol import failures
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.runtime.context import accounted_for
from acs_harness.runtime.flow import Effect
from acs_harness.runtime.idle import IdleConnections
from acs_harness.tls import ssl_context

# Under uvicorn's five seconds, so that we give a connection up before the server does.
_KEEPALIVE_SECONDS = 4.0
# What a kept connection raises if the server closed it just as we took it.
_STALE = (httpcore.RemoteProtocolError, httpcore.ReadError, httpcore.WriteError)

Reply = tuple[int, bytes]
Headers = Sequence[tuple[bytes, bytes]]


class _Connection(httpcore.HTTPConnection):
    def __init__(self, **options: Any) -> None:
        self.backend = DeadlineBackend()
        super().__init__(network_backend=self.backend, **options)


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
        self.idle: IdleConnections[_Connection, httpcore.AsyncHTTPConnection] = IdleConnections()

    def post(self, body: bytes, seconds: float, headers: Headers = ()) -> Reply:
        deadline, request = time.monotonic() + seconds, self._request(body, headers)
        while connection := self.idle.take():
            if connection.has_expired():
                connection.close()
                continue
            try:
                return self._post_on(connection, request, deadline)
            except _STALE:
                # Safe to send again: a Guardian that did get the request refuses it as a replay.
                break
        with accounted_for():
            return self._post_on(_Connection(**self._options), request, deadline)

    async def apost(self, body: bytes, seconds: float) -> Reply:
        async with asyncio.timeout(seconds):
            while connection := await self.idle.atake():
                if connection.has_expired():
                    await connection.aclose()
                    continue
                try:
                    return await self._apost_on(connection, body)
                except _STALE:
                    break
            with accounted_for():
                return await self._apost_on(httpcore.AsyncHTTPConnection(**self._options), body)

    def _request(self, body: bytes, more: Headers = ()) -> httpcore.Request:
        headers = [*self._headers, *more, (b"Content-Length", b"%d" % len(body))]
        return httpcore.Request(b"POST", self._url, headers=headers, content=body)

    def _post_on(self, connection: _Connection, request: httpcore.Request, deadline: float) -> Reply:
        connection.backend.deadline = deadline
        try:
            response = connection.handle_request(request)
            reply = bytearray()
            for chunk in response.iter_stream():
                _append(reply, chunk)
            response.close()
            return response.status, bytes(reply)
        finally:
            if _reusable(connection):
                self.idle.keep(connection)
            else:
                connection.close()

    async def _apost_on(self, connection: httpcore.AsyncHTTPConnection, body: bytes) -> Reply:
        try:
            response = await connection.handle_async_request(self._request(body))
            reply = bytearray()
            async for chunk in response.aiter_stream():
                _append(reply, chunk)
            await response.aclose()
            return response.status, bytes(reply)
        finally:
            if _reusable(connection):
                await self.idle.akeep(connection)
            else:
                await connection.aclose()


@dataclass(repr=False)
class Post(Effect):
    client: GuardianClient
    body: bytes
    seconds: float

    def run(self) -> Reply:
        return self.client.post(self.body, self.seconds)

    async def arun(self) -> Reply:
        return await self.client.apost(self.body, self.seconds)


def _reusable(connection: httpcore.HTTPConnection | httpcore.AsyncHTTPConnection) -> bool:
    return connection.is_idle() and not connection.is_closed()


def _append(reply: bytearray, chunk: bytes) -> None:
    reply += chunk
    if len(reply) > MAX_GUARDIAN_REPLY_BYTES:
        raise DecisionFailure(
            failures.MALFORMED_RESPONSE, f"The Guardian's reply is over {MAX_GUARDIAN_REPLY_BYTES:,} bytes."
        )
