"""DSPy's own HTTP client, which sends one whole body a request and follows no redirect."""

from __future__ import annotations

import dataclasses
from collections.abc import AsyncIterator, Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any

from acs_harness.errors import is_timeout
from acs_harness.runs.current import is_guarded
from acs_harness.runtime.context import accounted_for
from acs_harness.runtime.flow import run_async, run_sync
from acs_harness.runtime.patching import Hook
from acs_harness.wire.exchange import Body, Edit, Exchange, Reply, Timeouts, Upstream, split_url, without
from acs_harness.wire.gate import gate

_TRANSPORTS = "dspy._vendor.lm15.transports"


def wrap(stream: Hook, astream: Hook, *_: Hook) -> None:
    stream.wrap(_gated)
    astream.wrap(_agated)


def _gated(original: Any) -> Any:
    def stream(self: Any, request: Any) -> Any:
        if not is_guarded():
            return original(self, request)
        exchange = _SyncExchange(self, partial(original, self), request)
        if (flow := gate(exchange)) is not None and (reply := run_sync(flow)) is not None:
            return exchange.response(reply)
        with accounted_for():
            return original(self, request)

    return stream


def _agated(original: Any) -> Any:
    async def _do_stream(self: Any, request: Any) -> Any:
        if not is_guarded():
            return await original(self, request)
        exchange = _AsyncExchange(self, partial(original, self), request)
        if (flow := gate(exchange)) is not None and (reply := await run_async(flow)) is not None:
            return exchange.response(reply)
        with accounted_for():
            return await original(self, request)

    return _do_stream


class _Exchange(Exchange):
    stack = "dspy"

    def __init__(self, transport: Any, send: Callable[[Any], Any], request: Any) -> None:
        self._transport, self._send, self._request = transport, send, request
        self._library = import_module(_TRANSPORTS)
        self._origin, self.target = split_url(request.url)
        self.method = request.method.upper()
        self.body = bytes(request.body or b"")

    @property
    def origin(self) -> str:
        return self._origin

    def header(self, name: str) -> str:
        return next((str(value) for key, value in self._request.headers if key.lower() == name), "")

    def load_body(self) -> None:
        pass

    def timeouts(self) -> Timeouts:
        request, transport = self._request, self._transport
        return Timeouts(
            request.connect_timeout or transport._connect_timeout,
            request.read_timeout or transport._read_timeout,
        )

    def native_error(self, error: Exception) -> Exception:
        kind = self._library.ReadTimeout if is_timeout(error) else self._library.TransportError
        native: Exception = kind(f"The connection to the route failed ({type(error).__name__}).")
        return native

    def response(self, reply: Reply) -> Any:
        if (body := reply.body) is None:
            return reply.native
        head = {"status": reply.status, "reason": reply.reason, "headers": reply.headers}
        if self.is_async:
            kind, chunks, drive = self._library.AsyncTransportResponse, _achunks_of(body), run_async
        else:
            kind, chunks, drive = self._library.TransportResponse, _chunks_of(body), run_sync  # type: ignore[assignment]
        return kind(**head, http_version="HTTP/1.1", chunks=chunks, release=lambda _: drive(body.close()))

    def _edited(self, edit: Edit | None) -> Any:
        if edit is None:
            return self._request
        headers = [*without(self._request.headers, edit.stale_headers), *edit.headers]
        url = self._origin + edit.target
        return dataclasses.replace(self._request, url=url, headers=headers, body=edit.body)


class _SyncExchange(_Exchange):
    def send(self, edit: Edit | None) -> Upstream:
        response = self._send(self._edited(edit))
        return _upstream(response, partial(next, iter(response), b""), response.close)


class _AsyncExchange(_Exchange):
    is_async = True

    async def send(self, edit: Edit | None) -> Upstream:
        response = await self._send(self._edited(edit))
        return _upstream(response, partial(anext, aiter(response), b""), response.aclose)


def _upstream(response: Any, read: Callable[[], Any], close: Callable[[], Any]) -> Upstream:
    return Upstream(response.status, response.reason, response.headers, read, close, response, decoded=True)


def _chunks_of(body: Body) -> Iterator[bytes]:
    while chunk := run_sync(body.read()):
        yield chunk


async def _achunks_of(body: Body) -> AsyncIterator[bytes]:
    while chunk := await run_async(body.read()):
        yield chunk
