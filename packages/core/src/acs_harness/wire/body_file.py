"""A `Body` as the file that `http.client` and urllib3 read a response from."""

from __future__ import annotations

from acs_harness.runtime.flow import run_sync
from acs_harness.wire.exchange import Body


class BodyFile:
    """A readable file. It is no `io` class: those close on collection, where we cannot wait for a verdict."""

    def __init__(self, body: Body) -> None:
        self._body = body
        self._buffer = bytearray()
        self._ended = False

    @property
    def closed(self) -> bool:
        return self._ended and not self._buffer

    def read(self, size: int | None = -1) -> bytes:
        limit = -1 if size is None else size
        while (limit < 0 or len(self._buffer) < limit) and self._fill():
            pass
        return self._take(limit)

    def read1(self, size: int | None = -1) -> bytes:
        if size != 0 and not self._buffer:
            self._fill()
        return self._take(-1 if size is None else size)

    def peek(self, size: int = -1) -> bytes:
        if not self._buffer:
            self._fill()
        return bytes(self._buffer)

    def readinto(self, target: bytearray | memoryview) -> int:
        data = self.read(len(target))
        target[: len(data)] = data
        return len(data)

    def readline(self, size: int = -1) -> bytes:
        searched = 0
        while (end := self._buffer.find(b"\n", searched) + 1) == 0 and not 0 <= size <= len(self._buffer):
            searched = len(self._buffer)
            if not self._fill():
                break
        length = end or len(self._buffer)
        return self._take(length if size < 0 else min(length, size))

    def flush(self) -> None:
        pass

    def close(self) -> None:
        self._ended = True
        self._buffer.clear()
        run_sync(self._body.close())

    def _fill(self) -> bool:
        chunk = b"" if self._ended else run_sync(self._body.read())
        self._buffer += chunk
        self._ended = not chunk
        return bool(chunk)

    def _take(self, size: int) -> bytes:
        data = bytes(self._buffer if size < 0 else self._buffer[:size])
        del self._buffer[: len(data)]
        return data
