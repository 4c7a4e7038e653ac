"""A body that needs no further verdict."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable

from acs_harness.runtime.flow import Flow
from acs_harness.wire.exchange import Body, Upstream


class Relay(Body):
    """Gives `chunks`, and then the rest of `upstream`, or `error`, or the end."""

    def __init__(
        self, chunks: Iterable[bytes] = (), upstream: Upstream | None = None, error: Exception | None = None
    ) -> None:
        self._chunks = deque(filter(None, chunks))
        self._upstream = upstream
        self._error = error

    def whole(self) -> list[bytes] | None:
        """All of the body, if it is here and ends well."""
        return list(self._chunks) if self._upstream is None and self._error is None else None

    def read(self) -> Flow[bytes]:
        if self._chunks:
            return self._chunks.popleft()
        if self._error is not None:
            raise self._error
        chunk = b"" if self._upstream is None else (yield from self._upstream.next_chunk())
        if not chunk:
            self._upstream = None
        return chunk

    def close(self) -> Flow[None]:
        upstream, self._upstream = self._upstream, None
        self._chunks.clear()
        if upstream is not None:
            yield from upstream.hang_up()
