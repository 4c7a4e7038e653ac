"""httpx and httpx2, which have the same shape. `_send_single_request` sees each redirect, after auth."""

from __future__ import annotations

import itertools
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from datetime import timedelta
from functools import cache, partial
from typing import Any

from acs_harness.limits import MAX_REQUEST_BYTES
from acs_harness.runs.current import is_guarded
from acs_harness.runs.refusals import REFUSAL_ATTRIBUTE
from acs_harness.runtime.context import accounted_for
from acs_harness.runtime.flow import run_async, run_sync
from acs_harness.runtime.patching import Hook
from acs_harness.wire.exchange import BODY_HEADERS, Body, Edit, Exchange, Reply, Timeouts, Upstream, without
from acs_harness.wire.gate import gate
from acs_harness.wire.spotting import METHODS
from acs_harness.wire.uploads import achain, aread_head, read_head


def wrap(send: Hook, asend: Hook) -> None:
    library = sys.modules[send.library.name]

    def gated(original: Any) -> Any:
        return _gated(library, original)

    def agated(original: Any) -> Any:
        return _agated(library, original)

    send.wrap(gated)
    asend.wrap(agated)


def _gated(library: Any, original: Any) -> Any:
    def _send_single_request(self: Any, request: Any) -> Any:
        if not is_guarded():
            return original(self, request)
        if request.method in METHODS:
            exchange = _SyncExchange(library, partial(original, self), request)
            if (flow := gate(exchange)) is not None and (reply := run_sync(flow)) is not None:
                return exchange.response(reply)
        with accounted_for():
            return original(self, request)

    return _send_single_request


def _agated(library: Any, original: Any) -> Any:
    async def _send_single_request(self: Any, request: Any) -> Any:
        if not is_guarded():
            return await original(self, request)
        if request.method in METHODS:
            exchange = _AsyncExchange(library, partial(original, self), request)
            if (flow := gate(exchange)) is not None and (reply := await run_async(flow)) is not None:
                return exchange.response(reply)
        with accounted_for():
            return await original(self, request)

    return _send_single_request


class _Exchange(Exchange):
    stack = "httpx"

    def __init__(self, library: Any, send: Callable[[Any], Any], request: Any) -> None:
        self._library, self._send, self._request = library, send, request
        self._started = time.perf_counter()
        self._headers: dict[bytes, bytes] | None = None
        self.method = request.method
        self.target = request.url.raw_path.decode("ascii")
        # The stream is what is sent, also where `content` says otherwise.
        self.body = b"".join(request.stream) if isinstance(request.stream, library.ByteStream) else None

    @property
    def origin(self) -> str:
        url = self._request.url
        return f"{url.scheme}://{url.netloc.decode('ascii')}"

    def header(self, name: str) -> str:
        if self._headers is None:
            self._headers = {key.lower(): value for key, value in self._request.headers.raw}
        return self._headers.get(name.encode(), b"").decode("latin-1")

    def timeouts(self) -> Timeouts:
        given = self._request.extensions.get("timeout", {})
        return Timeouts(given.get("connect"), given.get("read"))

    def native_error(self, error: Exception) -> Exception:
        kind = getattr(self._library, type(error).__name__, self._library.TransportError)
        native: Exception = kind(str(error), request=self._request)
        return native

    def response(self, reply: Reply) -> Any:
        response = reply.native
        if reply.body is None:
            return response
        kind = _stream_type(self._library, _AsyncStream if self.is_async else _SyncStream)
        if response is None:
            extensions = {"http_version": b"HTTP/1.1", "reason_phrase": reply.reason.encode()}
            response = self._library.Response(
                reply.status,
                headers=reply.headers,
                stream=kind(reply.body, None),
                request=self._request,
                extensions=extensions,
            )
            response.elapsed = timedelta(seconds=time.perf_counter() - self._started)
        else:
            response.stream = kind(reply.body, response.stream)
            if reply.new_headers:
                response.headers = self._library.Headers(reply.headers, encoding=response.headers.encoding)
        if reply.refusal is not None:
            setattr(response, REFUSAL_ATTRIBUTE, reply.refusal)
        return response

    def _edited(self, edit: Edit | None) -> Any:
        request = self._request
        if edit is None:
            return request
        kept = [pair for pair in request.headers.raw if pair[0].lower().decode() not in edit.stale_headers]
        return self._library.Request(
            request.method,
            request.url.copy_with(raw_path=edit.target.encode("ascii")),
            headers=[*kept, *edit.headers],
            content=edit.body,
            extensions=request.extensions,
        )

    def _upstream(self, response: Any, read: Callable[[], Any], close: Callable[[], Any]) -> Upstream:
        # The SDKs read their own headers back from it.
        response.request = self._request
        headers = response.headers.multi_items()
        if not response.is_stream_consumed:
            return Upstream(response.status_code, response.reason_phrase, headers, read, close, response)
        # A mock or a cache has read and decoded the body already, so a new response takes its place.
        if "content-encoding" in response.headers:
            headers = without(headers, BODY_HEADERS)
        read = partial(next, iter([response.content]), b"")
        return Upstream(response.status_code, response.reason_phrase, headers, read, close)

    def _keep(self, head: bytes, rest: Any) -> None:
        self.body = head
        if len(head) > MAX_REQUEST_BYTES:
            kind = _AsyncUpload if self.is_async else _SyncUpload
            self._request.stream = _stream_type(self._library, kind)(head, rest)
        else:
            self._request.stream = self._library.ByteStream(head)


class _SyncExchange(_Exchange):
    def load_body(self) -> None:
        rest = iter(self._request.stream)
        self._keep(read_head(rest), rest)

    def send(self, edit: Edit | None) -> Upstream:
        response = self._send(self._edited(edit))
        stream = response.stream
        chunks = filter(None, _lazily(stream))

        def read() -> bytes:
            if not (chunk := next(chunks, b"")):
                stream.close()
            return chunk

        return self._upstream(response, read, stream.close)


class _AsyncExchange(_Exchange):
    is_async = True

    async def load_body(self) -> None:
        rest = aiter(self._request.stream)
        self._keep(await aread_head(rest), rest)

    async def send(self, edit: Edit | None) -> Upstream:
        response = await self._send(self._edited(edit))
        stream = response.stream
        chunks = aiter(stream)

        async def read() -> bytes:
            async for chunk in chunks:
                if chunk:
                    return bytes(chunk)
            await stream.aclose()
            return b""

        async def close() -> None:
            try:
                await stream.aclose()
            finally:
                await chunks.aclose()

        return self._upstream(response, read, close)


def _lazily(stream: Iterable[bytes]) -> Iterator[bytes]:
    yield from stream


class _Stream:
    def __init__(self, body: Body, replaced: Any) -> None:
        self._body, self._replaced = body, replaced

    @property
    def elapsed(self) -> Any:
        """httpx2 reads this from a response's stream."""
        return getattr(self._replaced, "elapsed", None)


class _SyncStream(_Stream):
    def __iter__(self) -> Iterator[bytes]:
        while chunk := run_sync(self._body.read()):
            yield chunk

    def close(self) -> None:
        run_sync(self._body.close())


class _AsyncStream(_Stream):
    async def __aiter__(self) -> AsyncIterator[bytes]:
        while chunk := await run_async(self._body.read()):
            yield chunk

    async def aclose(self) -> None:
        await run_async(self._body.close())


class _SyncUpload:
    def __init__(self, head: bytes, rest: Iterator[bytes]) -> None:
        self._chunks = itertools.chain([head], rest)

    def __iter__(self) -> Iterator[bytes]:
        return self._chunks


class _AsyncUpload:
    def __init__(self, head: bytes, rest: AsyncIterator[bytes]) -> None:
        self._chunks = achain(head, rest)

    def __aiter__(self) -> AsyncIterator[bytes]:
        return self._chunks


@cache
def _stream_type(library: Any, kind: type) -> Any:
    """Each library checks that a stream derives from its own class."""
    base = library.AsyncByteStream if hasattr(kind, "__aiter__") else library.SyncByteStream
    return type(kind.__name__, (kind, base), {})
