"""Makes a Redis client from a URL, for one server or for the primary that some Sentinels name."""

from __future__ import annotations

from typing import Any
from urllib.parse import unquote, urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from acs_harness.errors import ConfigError

_SOCKET_SECONDS = 2.0
# A Sentinel that is gone must leave time to ask the next.
_SENTINEL_SECONDS = 0.5
_SENTINEL_PORT = 26379
_USUAL_CONNECTIONS = 50


def connect(url: str, setting: str) -> tuple[redis.Redis, int]:
    """The client, which has opened nothing yet, and how many connections it may use."""
    by_sentinel = urlsplit(url.partition("//")[0]).scheme.endswith("+sentinel")
    try:
        client = _through_sentinels(url) if by_sentinel else _direct(url)
        pool = client.connection_pool
        # This meets any option in the URL that the client does not know.
        pool.connection_class(**pool.connection_kwargs)
    except (ValueError, TypeError, redis.RedisError):
        form = "redis+sentinel://[:PASSWORD@]HOST:PORT,HOST:PORT/SERVICE/0" if by_sentinel else None
        raise ConfigError(
            f"{setting} is not a Redis URL. Write {form or 'redis://[:PASSWORD@]HOST:PORT/0'}."
        ) from None
    return client, pool.max_connections


def _options() -> dict[str, Any]:
    return {
        "socket_timeout": _SOCKET_SECONDS,
        "socket_connect_timeout": _SOCKET_SECONDS,
        "max_connections": _USUAL_CONNECTIONS,
        # A commit whose reply was lost must not be sent twice.
        "retry": Retry(NoBackoff(), 0),
    }


def _direct(url: str) -> redis.Redis:
    parts = urlsplit(url)
    if parts.scheme != "unix" and not (parts.hostname and (parts.path.strip("/") or "0").isdigit()):
        raise ValueError
    client: redis.Redis = redis.Redis.from_url(url, **_options())
    return client


def _through_sentinels(url: str) -> redis.Redis:
    scheme, _, rest = url.partition("+sentinel://")
    authority, _, tail = rest.partition("/")
    credentials, _, hosts = authority.rpartition("@")
    path, _, query = tail.partition("?")
    service, _, database = path.strip("/").partition("/")
    servers = [urlsplit(f"//{host}") for host in hosts.split(",")]
    if not (service and (database or "0").isdigit() and all(server.hostname for server in servers)):
        raise ValueError
    options = _options() | parse_url(f"redis://{credentials}@primary/{database or 0}?{query}")  # type: ignore[no-untyped-call]
    del options["host"]
    if scheme == "rediss":
        options["ssl"] = True
    sentinel_options = {name: value for name, value in options.items() if name.startswith("ssl")} | {
        "username": options.pop("sentinel_username", None),
        "password": options.pop("sentinel_password", None),
        "socket_timeout": _SENTINEL_SECONDS,
        "socket_connect_timeout": _SENTINEL_SECONDS,
        "retry": Retry(NoBackoff(), 0),
    }
    addresses = [(server.hostname or "", server.port or _SENTINEL_PORT) for server in servers]
    sentinels = redis.Sentinel(addresses, sentinel_kwargs=sentinel_options)
    client: redis.Redis = sentinels.master_for(unquote(service), **options)
    return client
