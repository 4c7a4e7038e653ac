"""websockets. A realtime session cannot be judged call by call, so its handshake is refused."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from acs_harness.runs.current import is_guarded
from acs_harness.runtime.flow import run_async, run_sync
from acs_harness.runtime.patching import Hook
from acs_harness.wire.exchange import Edit, Exchange, Reply, Timeouts, Upstream
from acs_harness.wire.gate import gate


def wrap(handshake: Hook) -> None:
    handshake.wrap(_agated if inspect.iscoroutinefunction(handshake.check()) else _gated)


def _gated(original: Any) -> Any:
    def handshake(self: Any, *args: Any, **kwargs: Any) -> None:
        shake = partial(original, self, *args, **kwargs)
        flow = gate(_Handshake(_uri_of(self, args, kwargs), shake)) if is_guarded() else None
        if flow is None:
            shake()
        else:
            _raise_refusal(run_sync(flow))

    return handshake


def _agated(original: Any) -> Any:
    async def handshake(self: Any, *args: Any, **kwargs: Any) -> None:
        shake = partial(original, self, *args, **kwargs)
        flow = gate(_AsyncHandshake(_uri_of(self, args, kwargs), shake)) if is_guarded() else None
        if flow is None:
            await shake()
        else:
            _raise_refusal(await run_async(flow))

    return handshake


def _uri_of(connection: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    protocol = getattr(connection, "protocol", None)
    if protocol is None:
        return args[0] if args else kwargs["wsuri"]
    return protocol.uri if hasattr(protocol, "uri") else protocol.wsuri


def _raise_refusal(reply: Reply | None) -> None:
    if reply is not None and reply.refusal is not None:
        raise reply.refusal


class _Handshake(Exchange):
    """A WebSocket's opening request. It is sent only where nothing may be refused, as in watch mode."""

    stack = "websockets"
    method = "GET"
    body = b""

    def __init__(self, uri: Any, shake: Callable[[], Any]) -> None:
        self._uri, self._shake = uri, shake
        self.target = uri.resource_name

    @property
    def origin(self) -> str:
        uri = self._uri
        host = f"[{uri.host}]" if ":" in uri.host else uri.host
        return f"{'https' if uri.secure else 'http'}://{host}:{uri.port}"

    def header(self, name: str) -> str:
        return "websocket" if name == "upgrade" else ""

    def load_body(self) -> None:
        pass

    def send(self, edit: Edit | None) -> Any:
        self._shake()
        return _switched()

    def timeouts(self) -> Timeouts:
        return Timeouts()

    def native_error(self, error: Exception) -> Exception:
        return error


class _AsyncHandshake(_Handshake):
    is_async = True

    async def send(self, edit: Edit | None) -> Upstream:
        await self._shake()
        return _switched()


def _switched() -> Upstream:
    return Upstream(101, "Switching Protocols", [], read=bytes, close=lambda: None)
