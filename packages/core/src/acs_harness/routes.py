"""The places that a model call may be rerouted to."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple
from urllib.parse import urlsplit

from acs_harness.errors import ConfigError

if TYPE_CHECKING:
    import ssl

_DEFAULT_PORTS = {"http": 80, "https": 443}
_PROXY_SCHEMES = ("http://", "https://", "socks5://", "socks5h://")


class Server(NamedTuple):
    address: str
    port: int


# The servers of this process's routes and gateways. Other traffic is ruled out without finding its Guard.
NAMED_SERVERS: set[Server] = set()


def server_of(url: object) -> Server | None:
    """The host and port of an http or https URL, or None for anything else."""
    try:
        parts = urlsplit(str(url))
        if parts.scheme in _DEFAULT_PORTS and parts.hostname:
            return Server(parts.hostname, parts.port or _DEFAULT_PORTS[parts.scheme])
    except ValueError:
        pass
    return None


def checked_server(url: object, setting: str, example: str) -> Server:
    # The URL is never quoted, since it may hold a password.
    server = server_of(url) if isinstance(url, str) and url.isascii() and " " not in url else None
    if server is None or not str(url).isprintable():
        raise ConfigError(f"{setting} is not an http or https URL with a host. Write it like {example}.")
    if "@" in urlsplit(str(url)).netloc:
        raise ConfigError(f"{setting} holds a user name or password. Take them out of the URL.")
    return server


def _is_proxy_url(url: object) -> bool:
    if not isinstance(url, str) or not url.lower().startswith(_PROXY_SCHEMES):
        return False
    return server_of("http://" + url.partition("://")[2]) is not None


@dataclass(frozen=True, eq=False)
class ModelRoute:
    """A model server and its own credential. `base_url` is what precedes the API's path, version included.

    With `api="openai-chat"` the server speaks only Chat Completions, and other formats are translated.
    """

    base_url: str
    api_key: str | None = field(default=None, repr=False)
    _: KW_ONLY
    api: Literal["openai-chat"] | None = None
    headers: Mapping[str, str] | None = field(default=None, repr=False)
    verify: str | os.PathLike[str] | ssl.SSLContext | None = None
    proxy: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        NAMED_SERVERS.add(self.server)
        if "?" in self.base_url or "#" in self.base_url:
            raise ConfigError("A route's base_url cannot have a query. Put a key in api_key or headers.")
        if not isinstance(self.headers, Mapping | None):
            raise ConfigError("A route's headers must map header names to values.")
        values = [self.api_key or "", *(self.headers or {}), *(self.headers or {}).values()]
        if not all(isinstance(value, str) and value.isascii() and value.isprintable() for value in values):
            raise ConfigError("A route's api_key and headers must be ASCII text with no line break.")
        if self.proxy is not None and not _is_proxy_url(self.proxy):
            raise ConfigError("A route's proxy is not a proxy's URL. Write it like http://proxy:3128.")
        if self.api not in (None, "openai-chat"):
            raise ConfigError(
                "A route's api is \"openai-chat\". Leave it out to keep each call's own format."
            )

    @cached_property
    def server(self) -> Server:
        return checked_server(self.base_url, "A route's base_url", "https://llm.example.com/v1")
