"""Which clients are known to send through an HTTP client that the wire gate sees."""

from __future__ import annotations

from functools import lru_cache

from acs_harness_agent_framework.hooks import SDK_CLIENTS


def reaches_wire(client: object, method: str) -> bool:
    kind: type = type(client)
    known = _sdk_client_of(kind)
    if known is None or method in vars(client):
        return False
    attribute, package = known
    # A replaced method, or a stand-in for the SDK, may answer with no request at all.
    is_stock = _package_of(getattr(kind, method)).startswith("agent_framework")
    return is_stock and f"{type(getattr(client, attribute, None)).__module__}.".startswith(package)


@lru_cache(maxsize=256)
def _sdk_client_of(kind: type) -> tuple[str, str] | None:
    """None unless this is a stock class, or a subclass that overrides none of its methods."""
    stock = next((parent for parent in kind.__mro__ if _package_of(parent) in SDK_CLIENTS), None)
    if stock is None:
        return None
    for parent in kind.__mro__[: kind.__mro__.index(stock)]:
        if not _package_of(parent).startswith("agent_framework") and any(
            callable(getattr(stock, name, None)) for name in vars(parent) if not name.startswith("__")
        ):
            return None
    return SDK_CLIENTS[_package_of(stock)]


def _package_of(definition: object) -> str:
    return (getattr(definition, "__module__", None) or "").partition(".")[0]
