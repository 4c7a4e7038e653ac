"""The net under all clients: a connection to a model host that no gate has seen is judged by its address.

Most clients name the host as they connect. Some look it up first and connect to a number, and through a proxy
only the TLS handshake names it. An audit hook would see the first two, but not under uvloop, and it could not
wait for the Guardian without blocking an event loop.
"""

from __future__ import annotations

import logging
from collections.abc import Callable
from contextvars import ContextVar
from functools import lru_cache, partial
from typing import Any, NamedTuple

from acs_harness.calls.providers import is_model_host
from acs_harness.routes import Server
from acs_harness.runs.current import is_guarded
from acs_harness.runtime.context import ACCOUNTED_FOR
from acs_harness.runtime.flow import run_async, run_sync
from acs_harness.runtime.patching import Hook
from acs_harness.wire.unread import UnreadCall, unjudged_frame

logger = logging.getLogger("acs_harness")

_HTTPS_PORT = 443


class _Host(NamedTuple):
    name: str = ""
    numbers: frozenset[str] = frozenset()


# The host that this thread or task last looked up or connected to. A table for the whole process would be
# wrong, since model hosts share their numbers with other sites.
_LATEST: ContextVar[_Host] = ContextVar("acs_harness_latest_host", default=_Host())  # noqa: B039


def wrap(*hooks: Hook) -> None:
    for hook in hooks:
        owner, _, name = hook.target.partition(":")[2].rpartition(".")
        hook.wrap((_ON_A_LOOP if owner.endswith("Loop") else _BLOCKING)[name])


def _is_unseen() -> bool:
    return is_guarded() and not ACCOUNTED_FOR.get()


def _name_of(host: object) -> str:
    return (host.decode("latin-1") if isinstance(host, bytes) else str(host or "")).lower().rstrip(".")


class _Connection(UnreadCall):
    def failure_for(self, error: BaseException) -> str:
        return "not_sent"

    def discard(self, result: Any) -> None:
        # An event loop gives a transport and its protocol.
        opened = result[0] if isinstance(result, tuple) else result
        if hasattr(opened, "close"):
            opened.close()


def _connection_to(address: object) -> _Connection | None:
    """None for a connection that needs no verdict."""
    if not (isinstance(address, tuple) and len(address) > 1 and address[0] and _is_unseen()):
        return None
    given, latest = _name_of(address[0]), _LATEST.get()
    if given != latest.name and given not in latest.numbers:
        _LATEST.set(latest := _Host(given))
    port = int(address[1]) if str(address[1]).isdecimal() else _HTTPS_PORT
    return _if_to_a_model(Server(latest.name, port)) or _if_to_a_model(Server(given, port))


def _if_to_a_model(server: Server) -> _Connection | None:
    if (frame := unjudged_frame()) is None:
        return None
    settings = [turn.harness.settings for turn in frame.run.turns]
    named = [route.server for one in settings for route in one.routes.values()]
    named += [gateway.server for one in settings for gateway in one.gateways]
    if not (is_model_host(server.address) or server in named):
        return None
    _warn_once(server)
    return _Connection(frame, server)


@lru_cache(maxsize=256)
def _warn_once(server: Server) -> None:
    logger.warning(
        "A client that acs-harness cannot read is connecting to %r, port %d. The connection is judged by its "
        "address alone, and is refused where the Guardian needs the text. Use httpx, aiohttp or requests.",
        *server,
    )


def _connecting_by_name(original: Any) -> Any:
    def create_connection(address: Any, *args: Any, **kwargs: Any) -> Any:
        if (connection := _connection_to(address)) is None:
            return original(address, *args, **kwargs)
        return run_sync(connection.make(partial(original, address, *args, **kwargs)))

    return create_connection


def _connecting_socket(original: Any) -> Any:
    def connect(self: Any, address: Any, /) -> Any:
        if (connection := _connection_to(address)) is None:
            return original(self, address)

        def start() -> Any:
            try:
                return original(self, address)
            except BlockingIOError as under_way:
                # This is how a socket that does not block says that it is connecting.
                return under_way

        if isinstance(outcome := run_sync(connection.make(start)), BlockingIOError):
            raise outcome
        return outcome

    return connect


def _connecting_on_loop(original: Any) -> Any:
    async def create_connection(self: Any, protocol_factory: Any, *args: Any, **kwargs: Any) -> Any:
        given = dict(zip(("host", "port"), args, strict=False), **kwargs)
        connect = partial(original, self, protocol_factory, *args, **kwargs)
        return await _awaited(_connection_to((given.get("host"), given.get("port"))), connect)

    return create_connection


def _connecting_socket_on_loop(original: Any) -> Any:
    async def sock_connect(self: Any, sock: Any, address: Any) -> Any:
        return await _awaited(_connection_to(address), partial(original, self, sock, address))

    return sock_connect


async def _awaited(connection: _Connection | None, connect: Callable[[], Any]) -> Any:
    return await (connect() if connection is None else run_async(connection.make(connect)))


def _note_lookup(host: object, found: Any) -> None:
    if _is_unseen():
        numbers = [found] if isinstance(found, str) else [str(entry[4][0]) for entry in found]
        # A number that is looked up again, as each event loop does, keeps the name that it was found under.
        if (name := _name_of(host)) not in _LATEST.get().numbers:
            _LATEST.set(_Host(name, frozenset(numbers)))


def _looking_up(original: Any) -> Any:
    def look_up(host: Any, *args: Any, **kwargs: Any) -> Any:
        _note_lookup(host, found := original(host, *args, **kwargs))
        return found

    return look_up


def _looking_up_on_loop(original: Any) -> Any:
    async def getaddrinfo(self: Any, host: Any, *args: Any, **kwargs: Any) -> Any:
        _note_lookup(host, found := await original(self, host, *args, **kwargs))
        return found

    return getaddrinfo


def _securing(position: int, original: Any) -> Any:
    """`position` is that of `server_hostname` among the arguments."""

    def secure(self: Any, *args: Any, **kwargs: Any) -> Any:
        name = _name_of(args[position] if len(args) > position else kwargs.get("server_hostname"))
        # A connection that went straight to this host has had its verdict.
        tunnelled = name and _is_unseen() and name != _LATEST.get().name and is_model_host(name)
        if tunnelled and (connection := _if_to_a_model(Server(name, _HTTPS_PORT))):
            return run_sync(connection.make(partial(original, self, *args, **kwargs)))
        return original(self, *args, **kwargs)

    return secure


def _securing_socket(original: Any) -> Any:
    return _securing(4, original)


def _securing_buffers(original: Any) -> Any:
    return _securing(3, original)


_BLOCKING = {
    "create_connection": _connecting_by_name,
    "connect": _connecting_socket,
    "connect_ex": _connecting_socket,
    "getaddrinfo": _looking_up,
    "gethostbyname": _looking_up,
    "wrap_socket": _securing_socket,
    "wrap_bio": _securing_buffers,
}
_ON_A_LOOP = {
    "create_connection": _connecting_on_loop,
    "sock_connect": _connecting_socket_on_loop,
    "getaddrinfo": _looking_up_on_loop,
}
