"""Opens a scope for each web request."""

from __future__ import annotations

import inspect
import json
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from acs_harness.errors import NEUTRAL_SENTENCE, Denied
from acs_harness.guard import Guard
from acs_harness.runtime.context import FRAME, Place, entered

__all__ = ["ScopeMiddleware"]

_Message = MutableMapping[str, Any]
_Receive = Callable[[], Awaitable[_Message]]
_Send = Callable[[_Message], Awaitable[None]]
_Caller = Mapping[str, Any] | None


@dataclass
class _Request:
    # The server's own place when the request came, such as a scope around the whole server.
    around: Place | None
    responded: bool = False


_REQUEST: ContextVar[_Request | None] = ContextVar("acs_harness_request", default=None)


class ScopeMiddleware:
    """ASGI middleware: `guard.scope` around each HTTP request and WebSocket, response body included.

    `identify`, sync or async, gets the ASGI scope and returns `guard.scope`'s arguments as a mapping.
    A request that calls no model never reaches the Guardian. A `Denied` that the application lets through
    becomes a 403, if the response has not begun.
    """

    def __init__(
        self,
        app: Callable[[_Message, _Receive, _Send], Awaitable[None]],
        guard: Guard,
        identify: Callable[[_Message], _Caller | Awaitable[_Caller]] | None = None,
    ) -> None:
        self._app = app
        self._guard = guard
        self._identify = identify

    async def __call__(self, scope: _Message, receive: _Receive, send: _Send) -> None:
        if scope["type"] not in ("http", "websocket"):
            await self._app(scope, receive, send)
            return
        # A server may start a connection's next request in a copy of the last one's context, as uvicorn
        # does after a large body. That request's caller must not become this one's.
        earlier = _REQUEST.get()
        request = _Request(earlier.around if earlier and earlier.responded else FRAME.get())
        token = _REQUEST.set(request)
        try:
            with entered(request.around):
                await self._serve(request, scope, receive, send)
        finally:
            with suppress(ValueError):
                _REQUEST.reset(token)

    async def _serve(self, request: _Request, scope: _Message, receive: _Receive, send: _Send) -> None:
        caller = self._identify(scope) if self._identify else None
        if inspect.isawaitable(caller):
            caller = await caller

        async def watched_send(message: _Message) -> None:
            request.responded = True
            await send(message)

        try:
            async with self._guard.scope(**caller or {})._only_if_used():
                await self._app(scope, receive, watched_send)
        except Denied:
            if request.responded or scope["type"] != "http":
                raise
            await _forbid(watched_send)


async def _forbid(send: _Send) -> None:
    body = json.dumps({"detail": NEUTRAL_SENTENCE}).encode()
    headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
    await send({"type": "http.response.start", "status": 403, "headers": headers})
    await send({"type": "http.response.body", "body": body})
