"""The network backends under the connections to a Guardian.

Both send a request's head and body in one write, which wakes the Guardian only once. The sync one also keeps
one deadline for a whole exchange: httpx times each read by itself, so a dripped reply would never time out.
"""

from __future__ import annotations

import asyncio
import ssl
import time
from collections.abc import Iterable
from typing import Any

import httpcore

_WRITE_BYTES = _UNREAD_BYTES = 256 * 1024


class _Joiner:
    """Keeps a request's head until its JSON body comes."""

    _head = b""

    def join(self, buffer: bytes) -> bytes:
        if buffer.startswith(b"POST "):
            self._head = buffer
            return b""
        buffer, self._head = self._head + buffer, b""
        return buffer


class DeadlineBackend(httpcore.SyncBackend):
    """Serves one connection. Set `deadline`, on the monotonic clock, before each exchange."""

    deadline = 0.0

    def remaining(self) -> float:
        seconds = self.deadline - time.monotonic()
        if seconds <= 0:
            raise httpcore.ReadTimeout
        return seconds

    def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore.NetworkStream:
        return _Stream(super().connect_tcp(host, port, self.remaining(), local_address, socket_options), self)


class _Stream(_Joiner, httpcore.NetworkStream):
    def __init__(self, stream: httpcore.NetworkStream, backend: DeadlineBackend) -> None:
        self._stream = stream
        self._backend = backend

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        return self._stream.read(max_bytes, self._backend.remaining())

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        buffer = self.join(buffer)
        for start in range(0, len(buffer), _WRITE_BYTES):
            self._stream.write(buffer[start : start + _WRITE_BYTES], self._backend.remaining())

    def close(self) -> None:
        self._stream.close()

    def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.NetworkStream:
        secured = self._stream.start_tls(ssl_context, server_hostname, self._backend.remaining())
        return _Stream(secured, self._backend)

    def get_extra_info(self, info: str) -> Any:
        return self._stream.get_extra_info(info)


class AsyncBackend(httpcore.AsyncNetworkBackend):
    """Plain asyncio, since httpcore's own, on anyio, makes an exchange much slower. It keeps no timeouts."""

    async def connect_tcp(self, host: str, port: int, *_: Any, **__: Any) -> httpcore.AsyncNetworkStream:
        loop = asyncio.get_running_loop()
        try:
            return (await loop.create_connection(_AsyncStream, host, port, happy_eyeballs_delay=0.25))[1]
        except OSError as error:
            raise httpcore.ConnectError(str(error)) from None


class _AsyncStream(_Joiner, asyncio.Protocol, httpcore.AsyncNetworkStream):
    _transport: Any

    def __init__(self) -> None:
        self._unread = bytearray()
        self._ended = False
        self._changed = asyncio.Event()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._unread += data
        self._changed.set()
        if len(self._unread) > _UNREAD_BYTES:
            self._transport.pause_reading()

    def connection_lost(self, exc: Exception | None) -> None:
        self._ended = True
        self._changed.set()

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        while not (self._unread or self._ended):
            self._transport.resume_reading()
            self._changed.clear()
            await self._changed.wait()
        data = bytes(self._unread[:max_bytes])
        del self._unread[:max_bytes]
        return data

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        if (buffer := self.join(buffer)) and not self._transport.is_closing():
            self._transport.write(buffer)

    async def aclose(self) -> None:
        if not self._ended:
            self._ended = True
            self._transport.abort()
            # The socket closes in the loop's next pass, which may be its last.
            await asyncio.sleep(0)

    async def start_tls(
        self, ssl_context: ssl.SSLContext, server_hostname: str | None = None, timeout: float | None = None
    ) -> httpcore.AsyncNetworkStream:
        loop = asyncio.get_running_loop()
        try:
            self._transport = await loop.start_tls(
                self._transport, self, ssl_context, server_hostname=server_hostname
            )
        except OSError as error:
            raise httpcore.ConnectError(str(error)) from None
        return self

    def get_extra_info(self, info: str) -> Any:
        return (self._ended or bool(self._unread)) if info == "is_readable" else None
