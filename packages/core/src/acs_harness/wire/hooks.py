"""Every name in an HTTP library that the wire gate wraps or relies on. MAPPING.md says why."""

from __future__ import annotations

import warnings
from importlib.util import find_spec

from acs_harness.runtime.patching import Hook, Library

_AIOHTTP = Library("aiohttp", ">=3.12.1,<4")
_BOTOCORE = Library("botocore", ">=1.35,<2")
_PYTHON = Library("Python", ">=3.11")
_REQUESTS = Library("requests", ">=2.32,<3")
_URLLIB3 = Library("urllib3", ">=2.2,<3")
_WEBSOCKETS = Library("websockets", ">=13")


def _httpx_hooks(library: Library) -> tuple[Hook, ...]:
    return tuple(
        Hook(library, f"{library.name}:{client}._send_single_request", ["request"])
        for client in ("Client", "AsyncClient")
    )


# By the module whose import sets them off: the file in `stacks`, and the arguments of its `wrap`.
STACKS: dict[str, tuple[str, tuple[Hook, ...]]] = {
    "httpx": ("httpx", _httpx_hooks(Library("httpx", ">=0.28.1,<1"))),
    "httpx2": ("httpx", _httpx_hooks(Library("httpx2", ">=2.18,<3"))),
    "aiohttp": (
        "aiohttp",
        (
            Hook(_AIOHTTP, "aiohttp:ClientSession._request", ["middlewares", "auto_decompress", "timeout"]),
            Hook(_AIOHTTP, "aiohttp:ClientRequest._update_body", ["body"]),
            Hook(_AIOHTTP, "aiohttp:ClientResponse._headers"),
            Hook(_AIOHTTP, "aiohttp:ClientResponse._raw_headers"),
            Hook(_AIOHTTP, "aiohttp:StreamReader._wait"),
            Hook(_AIOHTTP, "aiohttp:StreamReader._timer"),
        ),
    ),
    "urllib3": (
        "urllib3",
        (
            Hook(_URLLIB3, "urllib3:HTTPConnectionPool.urlopen", ["body", "headers", "preload_content"]),
            Hook(_URLLIB3, "urllib3:HTTPResponse.read1"),
        ),
    ),
    "requests": ("requests", (Hook(_REQUESTS, "requests.adapters:HTTPAdapter.build_response", ["resp"]),)),
    "botocore.endpoint": (
        "botocore",
        (
            Hook(_BOTOCORE, "botocore.endpoint:Endpoint.create_request", ["params", "operation_model"]),
            Hook(_BOTOCORE, "botocore.endpoint:Endpoint._send", ["request"]),
        ),
    ),
    "urllib.request": (
        "urllib",
        (Hook(_PYTHON, "urllib.request:AbstractHTTPHandler.do_open", ["http_class", "req"]),),
    ),
    **{
        module: ("websockets", (Hook(_WEBSOCKETS, f"{module}:{connection}.handshake"),))
        for module, connection in (
            ("websockets.asyncio.client", "ClientConnection"),
            ("websockets.sync.client", "ClientConnection"),
            ("websockets.legacy.client", "WebSocketClientProtocol"),
        )
    },
}
HOOKS = tuple(hook for _, hooks in STACKS.values() for hook in hooks)


def check_hooks() -> list[str]:
    """The names of the client libraries that are installed. Raises `ConfigError` if one has changed."""
    with warnings.catch_warnings():
        # For importing the legacy part of websockets.
        warnings.simplefilter("ignore", DeprecationWarning)
        installed = [hook for module, (_, hooks) in STACKS.items() if _exists(module) for hook in hooks]
        for hook in installed:
            hook.check()
    return list(dict.fromkeys(hook.target.partition(":")[0].partition(".")[0] for hook in installed))


def _exists(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ImportError:
        return False
