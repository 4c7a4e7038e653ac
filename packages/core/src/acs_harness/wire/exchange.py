"""What the gate needs from an HTTP library, and what it hands back.

A method marked "may wait" returns an awaitable in an async library.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple
from urllib.parse import urlsplit

from acs_harness.errors import Denied
from acs_harness.limits import MAX_REQUEST_BYTES
from acs_harness.runtime.flow import Effect, Flow, Invoke

Headers = list[tuple[str, str]]
# These headers describe a body, so they are wrong for an edited one.
BODY_HEADERS = (
    "content-length",
    "content-encoding",
    "transfer-encoding",
    "content-md5",
    "content-digest",
    "digest",
)
_BODY_SIGNATURES = ("AWS4-", "Signature ", "TC3-HMAC-", "ACS3-", "HMAC-SHA256 ", "SDK-HMAC-")


class Edit(NamedTuple):
    """An edited request. `target` is the path and query, percent-encoded. `body` is not compressed."""

    target: str
    body: bytes
    # These take the place of the caller's headers of the same names, which are in lower case here.
    headers: tuple[tuple[str, str], ...] = ()

    @property
    def stale_headers(self) -> tuple[str, ...]:
        return (*BODY_HEADERS, *(name for name, _ in self.headers))


class Timeouts(NamedTuple):
    connect: float | None = None
    read: float | None = None


class Retrying(Exception):
    """Raised from `Exchange.send` where the library is about to try again by itself."""

    def __init__(self, cause: BaseException | str) -> None:
        self.cause = cause


class Exchange(ABC):
    """One attempt at one request, before it leaves."""

    stack: ClassVar[str]
    is_async: ClassVar[bool] = False
    method: str
    # The path and query, percent-encoded.
    target: str
    # None for a streamed upload, until `load_body`.
    body: bytes | None

    @property
    @abstractmethod
    def origin(self) -> str:
        """Such as https://api.openai.com."""

    @abstractmethod
    def header(self, name: str) -> str:
        """Empty if absent. `name` is in lower case."""

    @abstractmethod
    def load_body(self) -> Any:
        """May wait. Read a streamed upload into `body`, up to just past the limit, and keep it sendable."""

    @abstractmethod
    def send(self, edit: Edit | None) -> Any:
        """May wait. Send through the caller's own client, and give an `Upstream`."""

    @abstractmethod
    def timeouts(self) -> Timeouts: ...

    @abstractmethod
    def native_error(self, error: Exception) -> Exception:
        """What this library raises where a route's client has raised this httpx error."""

    def headers_with(self, additions: Iterable[tuple[str, str]]) -> tuple[tuple[str, str], ...]:
        """Each of these headers as the caller's list, with the added value unless it is there."""
        return tuple(
            (name, own if value in (own := self.header(name)) else f"{own},{value}".lstrip(","))
            for name, value in additions
        )

    def with_headers(self, added: tuple[tuple[str, str], ...]) -> Edit | None:
        """The same request with more headers. None unless its whole body has been read."""
        if (self.body is None and self.method == "POST") or len(self.body or b"") > MAX_REQUEST_BYTES:
            return None
        still_true = (name for name in BODY_HEADERS if name not in ("content-length", "transfer-encoding"))
        kept = tuple((name, value) for name in still_true if (value := self.header(name)))
        return Edit(self.target, self.body or b"", kept + added)

    @property
    def editable(self) -> bool:
        """False if a signature covers the body and we cannot make a new one."""
        return not self.header("authorization").startswith(_BODY_SIGNATURES)

    def sign(self, edit: Edit) -> None:
        """Called before `send`, where a failure is still a refusal."""
        return


@dataclass(repr=False)
class Upstream:
    """A server's response, with its body unread."""

    status: int
    reason: str
    headers: Headers
    # Gives the next bytes, or none at the end, where it frees the connection. It may give an awaitable.
    read: Callable[[], Any]
    # Drops the connection. It may give an awaitable.
    close: Callable[[], Any]
    # The library's own response. None if one has to be made.
    native: Any = None
    # Whether the library has already undone the content-encoding.
    decoded: bool = False

    def header(self, name: str) -> str:
        return ", ".join(value for key, value in self.headers if key.lower() == name)

    def next_chunk(self) -> Flow[bytes]:
        try:
            chunk: bytes = yield Invoke(self.read)
        except GeneratorExit:
            raise
        except BaseException:
            yield from self.hang_up()
            raise
        return chunk

    def hang_up(self) -> Flow[None]:
        with suppress(Exception):
            yield _Uninterrupted(Invoke(self.close))


@dataclass(repr=False)
class _Uninterrupted(Effect):
    effect: Effect

    def run(self) -> Any:
        return self.effect.run()

    async def arun(self) -> Any:
        return await self.effect.arun()


class Body(ABC):
    """What the caller may read."""

    @abstractmethod
    def read(self) -> Flow[bytes]:
        """The next bytes, or none at the end."""

    @abstractmethod
    def close(self) -> Flow[None]: ...


@dataclass(repr=False)
class Reply:
    """The response for the caller. With no `body` it is `native`, untouched."""

    status: int
    reason: str
    headers: Headers
    body: Body | None
    native: Any = None
    # Whether `headers` differ from those of `native`.
    new_headers: bool = False
    refusal: Denied | None = None


def without(headers: Iterable[tuple[str, str]], names: Iterable[str]) -> Headers:
    unwanted = set(names)
    return [(name, value) for name, value in headers if name.lower() not in unwanted]


def split_url(url: str) -> tuple[str, str]:
    """The scheme and host, empty if it has none, and the path and query."""
    if url.startswith("/"):
        return "", url
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}", (parts.path or "/") + (
        f"?{parts.query}" if parts.query else ""
    )
