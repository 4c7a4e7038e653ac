"""The LiteLLM proxies that continue a model call under the same Guardian."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple
from urllib.parse import urlsplit

from acs_harness.errors import ConfigError
from acs_harness.routes import NAMED_SERVERS, ModelRoute, Server, checked_server

_SETTING = "gateways (ACS_HARNESS_GATEWAYS)"


class Gateway(NamedTuple):
    server: Server
    # It ends with a slash.
    prefix: str

    def serves(self, server: Server | None, path: str) -> bool:
        return server == self.server and f"{path}/".startswith(self.prefix)

    def serves_route(self, route: ModelRoute) -> bool:
        return self.serves(route.server, urlsplit(route.base_url).path)


def read_gateways(urls: object) -> tuple[Gateway, ...]:
    if isinstance(urls, str):
        urls = [url.strip() for url in urls.split(",") if url.strip()]
    if not isinstance(urls, Iterable):
        raise ConfigError(f'{_SETTING} must be a list of URLs, such as ["http://litellm:4000"].')
    return tuple(map(_gateway, urls))


def _gateway(url: object) -> Gateway:
    server = checked_server(url, f"One of {_SETTING}", "http://litellm:4000")
    NAMED_SERVERS.add(server)
    # People give the base URL of their OpenAI client, and other SDKs use other paths of the same proxy.
    return Gateway(server, urlsplit(str(url)).path.rstrip("/").removesuffix("/v1") + "/")
