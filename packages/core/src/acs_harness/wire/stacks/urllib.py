"""`urllib.request`. `do_open` sends each request of the stock HTTP and HTTPS handlers."""

from __future__ import annotations

import copy
import http.client
import socket
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any
from urllib.error import URLError

from acs_harness.errors import is_timeout
from acs_harness.runs.current import is_guarded
from acs_harness.runs.refusals import REFUSAL_ATTRIBUTE
from acs_harness.runtime.context import accounted_for
from acs_harness.runtime.flow import run_sync
from acs_harness.runtime.patching import Hook
from acs_harness.wire import uploads
from acs_harness.wire.body_file import BodyFile
from acs_harness.wire.exchange import (
    Edit,
    Exchange,
    Reply,
    Timeouts,
    Upstream,
    split_url,
    without,
)
from acs_harness.wire.gate import gate
from acs_harness.wire.spotting import METHODS

_READ_SIZE = 2**16


def wrap(do_open: Hook) -> None:
    do_open.wrap(_gated)


def _gated(original: Any) -> Any:
    def do_open(self: Any, http_class: Any, req: Any, **options: Any) -> Any:
        if not is_guarded():
            return original(self, http_class, req, **options)
        if req.get_method().upper() in METHODS:
            exchange = _Exchange(partial(original, self, http_class, **options), req)
            if (flow := gate(exchange)) is not None and (reply := run_sync(flow)) is not None:
                return exchange.response(reply)
            req = exchange.request
        with accounted_for():
            return original(self, http_class, req, **options)

    return do_open


class _Exchange(Exchange):
    stack = "urllib"

    def __init__(self, do_open: Callable[[Any], Any], request: Any) -> None:
        self._do_open, self.request = do_open, request
        self.method = request.get_method().upper()
        self._proxy_prefix, self.target = split_url(request.selector or "/")
        self.body = uploads.bytes_of(request.data, "latin-1")

    @property
    def origin(self) -> str:
        return split_url(self.request.full_url)[0]

    def header(self, name: str) -> str:
        return next((str(value) for key, value in self.request.header_items() if key.lower() == name), "")

    def load_body(self) -> None:
        self.body, data = uploads.load(self.request.data, "latin-1")
        self.request = self._copy(data, ())

    def send(self, edit: Edit | None) -> Upstream:
        request = self.request
        if edit is not None:
            request = self._copy(edit.body, edit.stale_headers)
            request.unredirected_hdrs.update(edit.headers)
            request.selector = self._proxy_prefix + edit.target
        response = self._do_open(request)

        def read() -> bytes:
            if not (chunk := response.read1(_READ_SIZE)):
                response.close()
                # vcrpy's response keeps the header's text here, and never counts it down.
                if isinstance(response.length, int) and response.length:
                    raise http.client.IncompleteRead(b"", response.length)
            return bytes(chunk)

        return Upstream(
            response.status, response.reason, response.getheaders(), read, response.close, response
        )

    def timeouts(self) -> Timeouts:
        given = self.request.timeout
        seconds = given if isinstance(given, int | float | None) else socket.getdefaulttimeout()
        return Timeouts(seconds, seconds)

    def native_error(self, error: Exception) -> Exception:
        return TimeoutError("The route timed out.") if is_timeout(error) else URLError(error)

    def response(self, reply: Reply) -> Any:
        if reply.body is None:
            return reply.native
        file = BodyFile(reply.body)
        connection: Any = SimpleNamespace(makefile=lambda mode: file)
        response: Any = _Response(connection, method=self.method)
        response.headers = http.client.HTTPMessage()
        for name, value in reply.headers:
            response.headers[name] = value
        response.code = response.status = reply.status
        # urllib puts the reason in `msg`, where http.client has the headers.
        response.msg = response.reason = reply.reason
        response.version = reply.native.version if reply.native else 11
        response.chunked, response.length, response.will_close = False, None, True
        response.url = self.request.full_url
        if reply.refusal is not None:
            setattr(response, REFUSAL_ATTRIBUTE, reply.refusal)
        return response

    def _copy(self, data: Any, stale: tuple[str, ...]) -> Any:
        original, request = self.request, copy.copy(self.request)
        # Setting `data` removes the length from these.
        request.headers, request.unredirected_hdrs = {}, {}
        request.data = data
        request.headers = dict(without(original.headers.items(), stale))
        request.unredirected_hdrs = dict(without(original.unredirected_hdrs.items(), stale))
        return request


class _Response(http.client.HTTPResponse):
    def __del__(self) -> None:
        """Closing waits for the Guardian. A body that is dropped reports that by itself."""
