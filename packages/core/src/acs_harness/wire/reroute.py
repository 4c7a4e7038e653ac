"""Sends a moved call to its route, with nothing of the caller's client but the timeouts."""

from __future__ import annotations

import ssl
import weakref
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import httpx

from acs_harness.formats.codec import WireRequest
from acs_harness.routes import ModelRoute
from acs_harness.tls import ssl_context
from acs_harness.translation import Translation
from acs_harness.wire.exchange import Exchange, Upstream, without
from acs_harness.wire.route_pools import Pool, pool_of

# These say how to read the body. Any other header may be a credential, or name the first account.
_KEPT = ("content-type", "accept", "user-agent", "anthropic-version", "anthropic-beta", "openai-beta")
# The caller's client would take these as the first server's: it would follow, store or answer them.
_NOT_RELAYED = ("location", "uri", "set-cookie", "www-authenticate", "alt-svc", "connection", "keep-alive")
# Model servers commonly close an idle connection after five seconds. A call sent just then would be lost.
_LIMITS = httpx.Limits(keepalive_expiry=4.0)

_contexts: weakref.WeakKeyDictionary[ModelRoute, ssl.SSLContext] = weakref.WeakKeyDictionary()


def sender_for(
    route: ModelRoute, exchange: Exchange, codec: WireRequest | Translation, link: Iterable[tuple[str, str]]
) -> Callable[[], Any]:
    """A function that sends the call and gives an `Upstream`. It is async if the caller is."""
    target, credential = codec.for_route(route.api_key)
    kept = ("user-agent",) if isinstance(codec, Translation) else _KEPT
    headers = httpx.Headers({name: value for name in kept if (value := exchange.header(name))})
    headers["accept-encoding"] = "identity"
    headers.update(exchange.headers_with(codec.header_additions))
    headers.update(credential)
    headers.update(route.headers)
    headers.update(dict(link))
    connect, read = exchange.timeouts()
    request = httpx.Request(
        exchange.method,
        route.base_url.rstrip("/") + target,
        headers=headers,
        content=codec.encode(),
        extensions={"timeout": {"connect": connect, "read": read, "write": read, "pool": None}},
    )
    if route not in _contexts:
        _contexts[route] = _context_for(route)
    options = {"verify": _contexts[route], "proxy": route.proxy, "trust_env": False, "limits": _LIMITS}
    send = _asend if exchange.is_async else _send
    return partial(send, request, pool_of(route), options, exchange.native_error)


def _context_for(route: ModelRoute) -> ssl.SSLContext:
    if route.base_url.lower().startswith("http:"):
        # A plain HTTP route never uses its context, and loading the system's certificates takes long.
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    return ssl_context(route.verify, "A route's verify")


@contextmanager
def _raising(native_error: Callable[[Exception], Exception]) -> Iterator[None]:
    try:
        yield
    except httpx.TransportError as error:
        raise native_error(error) from error


def _send(
    request: httpx.Request, pool: Pool, options: Any, native_error: Callable[[Exception], Exception]
) -> Upstream:
    transport = pool.take() or httpx.HTTPTransport(**options)
    try:
        with _raising(native_error):
            response = transport.handle_request(request)
    except BaseException:
        transport.close()
        raise

    def chunks() -> Iterator[bytes]:
        with _raising(native_error):
            yield from response.iter_raw()
        pool.keep(transport)

    # Closing the response drops a connection with an unread body, and leaves one that the pool has again.
    return _upstream(response, partial(next, chunks(), b""), response.close)


async def _asend(
    request: httpx.Request, pool: Pool, options: Any, native_error: Callable[[Exception], Exception]
) -> Upstream:
    transport = await pool.atake() or httpx.AsyncHTTPTransport(**options)
    try:
        with _raising(native_error):
            response = await transport.handle_async_request(request)
    except BaseException:
        await transport.aclose()
        raise

    async def chunks() -> AsyncIterator[bytes]:
        with _raising(native_error):
            async for chunk in response.aiter_raw():
                yield chunk
        await pool.akeep(transport)

    return _upstream(response, partial(anext, chunks(), b""), response.aclose)


def _upstream(response: httpx.Response, read: Callable[[], Any], close: Callable[[], Any]) -> Upstream:
    headers = without(response.headers.multi_items(), _NOT_RELAYED)
    return Upstream(response.status_code, response.reason_phrase, headers, read, close)
