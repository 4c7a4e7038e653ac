"""Which models are left to the wire gate, and where the others send."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any

from acs_harness.adapter import Server, server_of

# The package that a model's sending code comes from, and the SDK whose client that code must be given.
_SDKS = {
    "langchain_openai": "openai",
    "langchain_anthropic": "anthropic",
}
_CLIENTS = ("client", "async_client", "root_client", "root_async_client", "_client", "_async_client")
_ADDRESSES = ("root_client.base_url", "_client.base_url", "client._client.base_url", "base_url")


def is_stock(model: Any, methods: Iterable[str]) -> bool:
    """Whether all its sending code is a stock package's, on that provider's own client."""
    packages = {_package(method) for name in methods if (method := getattr(model, name, None))}
    packages.discard("langchain_core")
    sdk = _SDKS.get(packages.pop()) if len(packages) == 1 else None
    if sdk is None:
        return False
    clients = (vars(model).get(name) for name in _CLIENTS)
    return all(client is None or _package(type(client)) == sdk for client in clients)


def server_of_model(model: Any) -> Server | None:
    """From the client where there is one: a model's own field is empty if the environment set the address."""
    for path in _ADDRESSES:
        url = reduce(lambda owner, name: getattr(owner, name, None), path.split("."), model)
        if url is not None:
            return server_of(url)
    return None


def _package(thing: Any) -> str:
    return str(getattr(thing, "__module__", "")).partition(".")[0]
