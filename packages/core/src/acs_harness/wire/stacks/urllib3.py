"""urllib3, and so requests and botocore. A pool's `urlopen` calls itself for each retry."""

from __future__ import annotations

from collections.abc import Callable, Generator
from contextvars import ContextVar
from functools import partial
from typing import Any

import urllib3
from urllib3 import exceptions
from urllib3.util.request import set_file_position

from acs_harness.errors import is_timeout
from acs_harness.runs.current import is_guarded
from acs_harness.runs.refusals import REFUSAL_ATTRIBUTE
from acs_harness.runtime.context import accounted_for
from acs_harness.runtime.flow import run_sync
from acs_harness.runtime.patching import Hook
from acs_harness.wire import uploads
from acs_harness.wire.body_file import BodyFile
from acs_harness.wire.exchange import (
    BODY_HEADERS,
    Edit,
    Exchange,
    Reply,
    Retrying,
    Timeouts,
    Upstream,
    split_url,
)
from acs_harness.wire.gate import gate
from acs_harness.wire.signing import SIGNER
from acs_harness.wire.spotting import METHODS

_READ_SIZE = 2**16
# Those of `urlopen`, in order. Another library's wrapper around it may not show them.
_PARAMETERS = (
    *("method", "url", "body", "headers", "retries", "redirect", "assert_same_host", "timeout"),
    *("pool_timeout", "release_conn", "chunked", "body_pos", "preload_content", "decode_content"),
)
# The pool that is sending a judged request.
_SENDING: ContextVar[object] = ContextVar("acs_harness_urllib3_pool", default=None)


class _Again(Retrying):
    """Takes a retry out of the attempt before it, so that it starts from the caller's own request."""

    def __init__(self, call: dict[str, Any]) -> None:
        history = call["retries"].history
        super().__init__((history[-1].error or str(history[-1].status)) if history else "retried")
        self.call = call


def wrap(urlopen: Hook, *_: Hook) -> None:
    urlopen.wrap(_gated)


def _gated(original: Any) -> Any:
    def urlopen(self: Any, *args: Any, **kwargs: Any) -> Any:
        if not is_guarded():
            return original(self, *args, **kwargs)
        call = dict(zip(_PARAMETERS, args, strict=False), **kwargs)
        if _SENDING.get() is self and "body_pos" in call:
            raise _Again(call)
        while call["method"].upper() in METHODS:
            exchange = _Exchange(self, partial(original, self), call)
            try:
                if (flow := gate(exchange)) is None or (reply := run_sync(flow)) is None:
                    break
                return exchange.response(reply)
            except _Again as again:
                call = exchange.next_call(again.call)
        with accounted_for():
            return _call_with(partial(original, self), **call)

    return urlopen


def _call_with(urlopen: Callable[..., Any], /, method: str, url: str, **options: Any) -> Any:
    """Callers give these two by position, so that is where a wrapper below ours may look for them."""
    return urlopen(method, url, **options)


def _text(value: str | bytes) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)


class _Exchange(Exchange):
    stack = "urllib3"

    def __init__(self, pool: Any, urlopen: Callable[..., Any], call: dict[str, Any]) -> None:
        self._pool, self._urlopen, self._call = pool, urlopen, call
        self._headers = pool.headers if call.get("headers") is None else call["headers"]
        self._signature: dict[str, Any] = {}
        self._sent_url = call["url"]
        self._url_origin, self.target = split_url(call["url"])
        self.method = call["method"].upper()
        self.body = uploads.bytes_of(call.get("body"), "utf-8")

    @property
    def origin(self) -> str:
        pool = self._pool
        if self._url_origin and pool.proxy is not None:
            return self._url_origin
        host = f"[{pool.host}]" if ":" in pool.host else pool.host
        return f"{pool.scheme}://{host}:{pool.port or ''}"

    @property
    def editable(self) -> bool:
        return SIGNER.get() is not None or super().editable

    def header(self, name: str) -> str:
        return next((_text(value) for key, value in self._headers.items() if _text(key).lower() == name), "")

    def load_body(self) -> None:
        call = self._call
        set_file_position(call["body"], call.pop("body_pos", None))
        self.body, call["body"] = uploads.load(call["body"], "utf-8")

    def sign(self, edit: Edit) -> None:
        if (signer := SIGNER.get()) is not None:
            self._signature = signer(edit)

    def send(self, edit: Edit | None) -> Upstream:
        call = {**self._call, "preload_content": False, "release_conn": False, "enforce_content_length": True}
        if edit is not None:
            stale = {*edit.stale_headers, *(name.lower() for name in self._signature)}
            headers = {key: value for key, value in self._headers.items() if _text(key).lower() not in stale}
            if not self._signature:
                headers.update(edit.headers)
            self._sent_url = self._url_origin + edit.target
            call.update(url=self._sent_url, body=edit.body, headers=headers | self._signature, chunked=False)
        token = _SENDING.set(self._pool)
        try:
            response = _call_with(self._urlopen, **call)
        finally:
            _SENDING.reset(token)
        # vcrpy answers with a stand-in, whose `read1` takes no options and undoes no encoding.
        raw = {"decode_content": False} if isinstance(response, urllib3.BaseHTTPResponse) else {}

        def read() -> bytes:
            if not (chunk := response.read1(_READ_SIZE, **raw)):
                response.release_conn()
            return chunk or b""

        def close() -> None:
            response.close()
            response.release_conn()

        return Upstream(
            response.status, response.reason, list(response.headers.items()), read, close, response
        )

    def next_call(self, again: dict[str, Any]) -> dict[str, Any]:
        """The retry or redirect that urllib3 asked for, without our edits."""
        call = {**self._call, "retries": again["retries"]}
        if again["url"] != self._sent_url or again["method"] != call["method"]:
            kept = {_text(name).lower() for name in again["headers"]}
            if again["body"] is None:
                call.update(body=None, chunked=False)
            else:
                kept.update(BODY_HEADERS)
            headers = {key: value for key, value in self._headers.items() if _text(key).lower() in kept}
            call.update(method=again["method"], url=again["url"], headers=headers)
        return call

    def timeouts(self) -> Timeouts:
        given = self._call.get("timeout", urllib3.Timeout.DEFAULT_TIMEOUT)
        if given is urllib3.Timeout.DEFAULT_TIMEOUT:
            given = self._pool.timeout
        timeout = given.clone() if isinstance(given, urllib3.Timeout) else urllib3.Timeout.from_float(given)
        timeout.start_connect()
        return Timeouts(
            *map(timeout.resolve_default_timeout, (timeout.connect_timeout, timeout.read_timeout))
        )

    def native_error(self, error: Exception) -> Exception:
        if is_timeout(error):
            return exceptions.ReadTimeoutError(
                self._pool, self.target.partition("?")[0], "The route timed out."
            )
        return exceptions.ProtocolError("The connection to the route failed.", error)

    def response(self, reply: Reply) -> Any:
        native, call = reply.native, self._call
        preload = call.get("preload_content", True)
        if reply.body is None:
            if preload and isinstance(native, urllib3.BaseHTTPResponse):
                native.read(cache_content=True)
            return native
        file: Any = BodyFile(reply.body)
        response = _Response(
            body=file,
            headers=urllib3.HTTPHeaderDict(reply.headers)
            if reply.new_headers or not isinstance(native, urllib3.BaseHTTPResponse)
            else native.headers,
            status=reply.status,
            version=getattr(native, "version", None) or 11,
            reason=reply.reason,
            preload_content=preload,
            decode_content=call.get("decode_content", True),
            # requests reads cookies from it.
            original_response=getattr(native, "_original_response", None),
            pool=self._pool,
            retries=getattr(native, "retries", None),
            enforce_content_length=False,
            request_method=self.method,
            request_url=call["url"],
        )
        if reply.refusal is not None:
            setattr(response, REFUSAL_ATTRIBUTE, reply.refusal)
        return response


class _Response(urllib3.HTTPResponse):
    def stream(self, amt: int | None = 2**16, decode_content: bool | None = None) -> Generator[bytes]:
        """The base class would wait for `amt` bytes, since it sees no HTTP chunks in our file."""
        while chunk := self.read1(amt, decode_content):
            yield chunk

    def __del__(self) -> None:
        """Closing waits for the Guardian. A body that is dropped reports that by itself."""
