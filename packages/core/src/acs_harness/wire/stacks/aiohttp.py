"""aiohttp. The gate is the innermost client middleware, where it sees each redirect and each retry."""

from __future__ import annotations

import asyncio
import copy
import inspect
import itertools
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import aiohttp
from multidict import CIMultiDict, CIMultiDictProxy
from yarl import URL

from acs_harness.errors import is_timeout
from acs_harness.limits import MAX_REQUEST_BYTES
from acs_harness.runs.current import is_guarded
from acs_harness.runs.refusals import REFUSAL_ATTRIBUTE
from acs_harness.runtime.context import accounted_for
from acs_harness.runtime.flow import run_async
from acs_harness.runtime.patching import Hook
from acs_harness.wire.exchange import BODY_HEADERS, Body, Edit, Exchange, Reply, Timeouts, Upstream, without
from acs_harness.wire.gate import gate
from acs_harness.wire.relay import Relay
from acs_harness.wire.spotting import METHODS
from acs_harness.wire.uploads import achain, aread_head

_Handler = Callable[[Any], Awaitable[Any]]
# The event loop keeps only weak references to its tasks.
_closing: set[asyncio.Task[None]] = set()


def wrap(request: Hook, *others: Hook) -> None:
    def keep_gated() -> None:
        """vcrpy puts its own `_request` in place of ours, and afterwards whichever it first found there."""
        if (author := _author_of_request()) in _WRAPPERS:
            request.wrap(_WRAPPERS[author])

    def keeping_gated(original: Any) -> Any:
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            keep_gated()
            return original(*args, **kwargs)

        return wrapper

    request.wrap(_WRAPPERS.get(_author_of_request(), _gated))
    for hook in others:
        if hook.target.endswith((":request", ".request", ".get", ".post")):
            hook.wrap(keeping_gated)


def _author_of_request() -> str:
    """The package whose function is now `ClientSession._request`."""
    module = getattr(aiohttp.ClientSession._request, "__globals__", {}).get("__name__", "")
    return str(module).partition(".")[0]


def _gated(original: Any) -> Any:
    async def _request(self: Any, *args: Any, **options: Any) -> Any:
        if is_guarded():
            ours = partial(_middleware, self, options)
            options = {**options, "middlewares": (*_middlewares_of(self, options), ours)}
        return await original(self, *args, **options)

    return _request


def _gated_above_cassette(cassette: Any) -> Any:
    """A cassette replays without running any middleware. So aiohttp builds each request, and once the gate
    has judged it the cassette takes the connection's place, as it does in the other libraries.
    """
    build_and_send = inspect.unwrap(cassette)

    async def _request(self: Any, method: str, url: Any, **options: Any) -> Any:
        if not is_guarded():
            return await cassette(self, method, url, **options)
        theirs, hops = _middlewares_of(self, options), itertools.count()

        async def ours(request: Any, _: _Handler) -> Any:
            payload, as_given = request.body, next(hops) == 0 and not theirs

            async def send(sent: Any) -> Any:
                given = {**options, "middlewares": (), "allow_redirects": False, "raise_for_status": False}
                # The caller's own arguments match a cassette that was recorded with no Guard.
                if as_given and sent is request and sent.body is payload:
                    return await cassette(self, method, url, **given)
                given.update(params=None, auth=None, json=None, compress=None, chunked=None)
                given.update(headers=without(sent.headers.items(), BODY_HEADERS), data=_data_of(sent))
                return await cassette(self, sent.method, sent.url, **given)

            return await _middleware(self, options, request, send)

        return await build_and_send(self, method, url, **{**options, "middlewares": (*theirs, ours)})

    return _request


_WRAPPERS = {"aiohttp": _gated, "vcr": _gated_above_cassette}


def _middlewares_of(session: Any, options: dict[str, Any]) -> tuple[Any, ...]:
    given = options.get("middlewares")
    return tuple((session._middlewares if given is None else given) or ())


def _data_of(request: Any) -> Any:
    payload = request.body
    return bytes(payload._value) if isinstance(payload, aiohttp.BytesPayload) else payload or None


async def _middleware(session: Any, options: dict[str, Any], request: Any, handler: _Handler) -> Any:
    if request.method in METHODS:
        exchange = _Exchange(session, options, request, handler)
        if (flow := gate(exchange)) is not None and (reply := await run_async(flow)) is not None:
            if reply.refusal is not None and exchange.header("upgrade"):
                # `ws_connect` keeps nothing of a response that it does not like.
                raise reply.refusal
            return exchange.response(reply)
    with accounted_for():
        return await handler(request)


class _Exchange(Exchange):
    stack = "aiohttp"
    is_async = True

    def __init__(self, session: Any, options: dict[str, Any], request: Any, handler: _Handler) -> None:
        self._session, self._options, self._request, self._handler = session, options, request, handler
        self.method = request.method
        self.target = request.url.raw_path_qs
        payload = request.body
        if isinstance(payload, aiohttp.BytesPayload):
            self.body = bytes(payload._value)
        else:
            self.body = None if isinstance(payload, aiohttp.Payload) else b""

    @property
    def origin(self) -> str:
        url = self._request.url
        return f"{url.scheme.replace('ws', 'http')}://{url.host_subcomponent}:{url.port}"

    def header(self, name: str) -> str:
        if name == "content-encoding" and self._request.compress:
            # aiohttp has yet to compress the body.
            return ""
        return str(self._request.headers.get(name, ""))

    async def load_body(self) -> None:
        rest = _pieces_of(self._request.body)
        self.body = await aread_head(rest)
        # Not `update_body`, which would close a payload that is still being read.
        self._request._body = None
        whole = len(self.body) <= MAX_REQUEST_BYTES
        self._request._update_body(self.body if whole else achain(self.body, rest))

    async def send(self, edit: Edit | None) -> Upstream:
        response = await self._handler(self._request if edit is None else self._edited(edit))
        content = response.content

        async def read() -> bytes:
            return bytes(await content.readany())

        def close() -> None:
            # Closing tells the response's reader, which by now may be ours.
            ours, response.content = response.content, content
            response.close()
            response.content = ours

        headers = list(response.headers.items())
        # A response that a cassette has read would give the caller that body, whatever the verdict.
        native = response if response._body is None else None
        return Upstream(response.status, response.reason, headers, read, close, native, self._decompresses)

    def timeouts(self) -> Timeouts:
        # The total timeout cancels our wait too, but only until a response with no connection is returned.
        given = self._options.get("timeout", self._session.timeout)
        if not isinstance(given, aiohttp.ClientTimeout):
            return Timeouts()
        return Timeouts(given.sock_connect or given.connect, given.sock_read or given.total)

    def native_error(self, error: Exception) -> Exception:
        if is_timeout(error):
            return aiohttp.ServerTimeoutError(str(error))
        return aiohttp.ClientConnectionError(str(error))

    def response(self, reply: Reply) -> Any:
        response = reply.native
        if reply.body is None:
            return response
        limit = self._options.get("read_bufsize") or self._session._read_bufsize
        if response is None:
            response = self._new_response(reply)
        if reply.native is None or reply.new_headers:
            response._headers = CIMultiDictProxy(CIMultiDict(reply.headers))
            response._raw_headers = tuple(
                (name.encode(), value.encode(errors="surrogateescape")) for name, value in reply.headers
            )
            response._cache.clear()
        response.content = _Reader(reply.body, limit, self._request._timer)
        if reply.refusal is not None:
            setattr(response, REFUSAL_ATTRIBUTE, reply.refusal)
        return response

    @property
    def _decompresses(self) -> bool:
        given = self._options.get("auto_decompress")
        return bool(self._session.auto_decompress if given is None else given)

    def _edited(self, edit: Edit) -> Any:
        """A copy, since a redirect sends the request's body again, and that must be the caller's own."""
        request = copy.copy(self._request)
        request.headers = CIMultiDict([*without(request.headers.items(), edit.stale_headers), *edit.headers])
        request.url = request.url.origin().join(URL(edit.target, encoded=True))
        request.compress = request.chunked = request._body = None
        request._update_body(edit.body)
        return request

    def _new_response(self, reply: Reply) -> Any:
        request = self._request
        known = {
            "writer": None,
            "continue100": None,
            "timer": request._timer,
            "request_info": request.request_info,
            "traces": [],
            "loop": request.loop,
            "session": self._session,
            "stream_writer": SimpleNamespace(output_size=0),
        }
        wanted = inspect.signature(aiohttp.ClientResponse).parameters
        arguments = {name: value for name, value in known.items() if name in wanted}
        response = request.response_class(request.method, request.original_url, **arguments)
        response.version, response.status, response.reason = request.version, reply.status, reply.reason
        return response


async def _pieces_of(payload: Any) -> AsyncIterator[bytes]:
    """A payload can only write itself out, so a task has it write, no further ahead than is read."""
    queue: asyncio.Queue[bytes | Exception | None] = asyncio.Queue(1)

    async def write_out() -> None:
        try:
            await payload.write(SimpleNamespace(write=lambda piece, **_: queue.put(bytes(piece))))
            await payload.close()
            await queue.put(None)
        except Exception as error:
            await queue.put(error)

    writer = asyncio.create_task(write_out())
    try:
        while (piece := await queue.get()) is not None:
            if isinstance(piece, Exception):
                raise piece
            yield piece
    finally:
        writer.cancel()


class _NoProtocol:
    """There is nothing to pause: a `_Reader` asks for bytes only when it has run out."""

    connected = True
    _reading_paused = False

    def pause_reading(self) -> None:
        pass

    def resume_reading(self, **_: object) -> None:
        pass


class _Reader(aiohttp.StreamReader):
    def __init__(self, body: Body, limit: int, timer: Any) -> None:
        protocol: Any = _NoProtocol()
        super().__init__(protocol, limit, timer=timer, loop=asyncio.get_running_loop())
        self._body = body
        if isinstance(body, Relay) and (chunks := body.whole()) is not None:
            for chunk in chunks:
                self.feed_data(chunk)
            self.feed_eof()

    async def _wait(self, func_name: str) -> None:
        with self._timer:
            chunk = await run_async(self._body.read())
        if (closed := self.exception()) is not None:
            raise closed
        if chunk:
            self.feed_data(chunk)
        else:
            self.feed_eof()

    async def wait_eof(self) -> None:
        while not self.is_eof():
            await self._wait("wait_eof")

    def set_exception(self, *args: Any, **kwargs: Any) -> None:
        """This is how a response says that it is closed or released."""
        super().set_exception(*args, **kwargs)
        if not self.is_eof() and not self._loop.is_closed():
            task = self._loop.create_task(run_async(self._body.close()))
            _closing.add(task)
            task.add_done_callback(_closing.discard)
