"""Every name in an HTTP library that the wire gate wraps or relies on. docs/http-clients.md says why."""

from __future__ import annotations

import warnings
from importlib.util import find_spec

from acs_harness.runtime.patching import Hook, Library

_AIOHTTP = Library("aiohttp", ">=3.12.1,<4")
_BOTOCORE = Library("botocore", ">=1.35,<2")
_DSPY = Library("dspy", ">=3.5,<4")
_GEVENT = Library("gevent", ">=24.2")
_LITELLM = Library("litellm", ">=1.114.2,<2")
_PYTHON = Library("Python", ">=3.11")
_REQUESTS = Library("requests", ">=2.32,<3")
_URLLIB3 = Library("urllib3", ">=2.2,<3")
_UVLOOP = Library("uvloop", ">=0.19")
_WEBSOCKETS = Library("websockets", ">=13")


def _httpx_hooks(library: Library) -> tuple[Hook, ...]:
    return tuple(
        Hook(library, f"{library.name}:{client}._send_single_request", ["request"])
        for client in ("Client", "AsyncClient")
    )


def _named(library: Library, module: str, names: str, *parameters: str) -> tuple[Hook, ...]:
    return tuple(Hook(library, f"{module}:{name}", parameters) for name in names.split())


_SOCKET_NAMES = "create_connection getaddrinfo gethostbyname socket.connect socket.connect_ex"
_LOOP_NAMES = "BaseEventLoop.create_connection BaseEventLoop.getaddrinfo"
_LM15 = "dspy._vendor.lm15.transports"
_BEDROCK_AUDIO = "BedrockAudioTranscriptionRustDispatch"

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
            *_named(
                _AIOHTTP, "aiohttp", "request ClientSession.request ClientSession.get ClientSession.post"
            ),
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
    _LM15: (
        "dspy",
        (
            *_named(_DSPY, _LM15, "StdlibTransport.stream StdlibAsyncTransport._do_stream", "request"),
            *_named(_DSPY, _LM15, "TransportResponse AsyncTransportResponse", "chunks", "release"),
        ),
    ),
    **{
        module: ("litellm", _named(_LITELLM, module, names, *parameters))
        for module, names, *parameters in (
            ("litellm.rust_bridge.catalog", "rollout", "context"),
            ("litellm.rust_bridge.dispatch", "PublicDispatch.run PublicDispatch.arun", "args", "kwargs"),
            (
                "litellm.llms.bedrock.audio_transcription",
                f"{_BEDROCK_AUDIO}.audio_transcriptions {_BEDROCK_AUDIO}.async_audio_transcriptions",
                "api_base",
            ),
        )
    },
    **{
        module: ("sockets", _named(library, module, names))
        for library, module, names in (
            (_PYTHON, "socket", _SOCKET_NAMES),
            (_PYTHON, "ssl", "SSLContext.wrap_socket SSLContext.wrap_bio"),
            (_PYTHON, "asyncio", _LOOP_NAMES),
            (_PYTHON, "asyncio.selector_events", "BaseSelectorEventLoop.sock_connect"),
            (_UVLOOP, "uvloop", "Loop.create_connection Loop.getaddrinfo Loop.sock_connect"),
            (_GEVENT, "gevent.socket", _SOCKET_NAMES),
            (_GEVENT, "gevent.ssl", "SSLContext.wrap_socket"),
        )
    },
}
HOOKS = tuple(hook for _, hooks in STACKS.values() for hook in hooks)


def check_hooks() -> list[str]:
    """The names of the client libraries that are installed. Raises `ConfigError` if one has changed."""
    with warnings.catch_warnings():
        # For importing the legacy part of websockets.
        warnings.simplefilter("ignore", DeprecationWarning)
        installed = [hook for module, (_, hooks) in STACKS.items() if is_installed(module) for hook in hooks]
        for hook in installed:
            hook.check()
    return list(dict.fromkeys(hook.target.partition(":")[0].partition(".")[0] for hook in installed))


def is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except (ImportError, ValueError):
        return False
