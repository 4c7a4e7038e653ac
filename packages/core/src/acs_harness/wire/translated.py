"""Makes a route's Chat Completions response the one that the caller's provider would have sent."""

from __future__ import annotations

from acs_harness.errors import Unreadable
from acs_harness.formats.sse import is_event_stream
from acs_harness.limits import MAX_ANSWER_BYTES
from acs_harness.runtime.flow import Flow
from acs_harness.translation import Translation
from acs_harness.wire.compression import Decoder
from acs_harness.wire.exchange import BODY_HEADERS, Headers, Upstream, without

_OF_THE_ROUTES_BODY = (*BODY_HEADERS, "content-type")


def translated(upstream: Upstream, translation: Translation) -> Flow[Upstream]:
    """A stream is translated as it is read. Any other body is read here, since it can change the status."""
    if (
        200 <= upstream.status < 300
        and translation.stream
        and is_event_stream(upstream.header("content-type"))
    ):
        return _TranslatedStream(upstream, translation)
    body, source = bytearray(), _Decoded(upstream)
    try:
        while chunk := (yield from source.next_chunk()):
            body += chunk
    except Unreadable as error:
        status, headers, data = translation.unreadable(error)
    else:
        status, headers, data = translation.whole(upstream.status, bytes(body))
    headers += [*without(upstream.headers, _OF_THE_ROUTES_BODY), ("content-length", str(len(data)))]
    reason = upstream.reason if status == upstream.status else ""
    return _WholeBody(status, reason, headers, data)


class _Decoded:
    """The route's body, decompressed and within the limit on answers."""

    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._decoder: Decoder | None = None

    def next_chunk(self) -> Flow[bytes]:
        try:
            if self._decoder is None:
                self._decoder = Decoder(
                    self._upstream.header("content-encoding"), MAX_ANSWER_BYTES, "the answer"
                )
            while chunk := (yield from self._upstream.next_chunk()):
                if data := self._decoder.feed(chunk):
                    return data
        except Unreadable:
            yield from self._upstream.hang_up()
            raise
        return b""


class _WholeBody(Upstream):
    def __init__(self, status: int, reason: str, headers: Headers, data: bytes) -> None:
        # The connection was freed when the route's body ended, so there is nothing to read or to close.
        super().__init__(status, reason, headers, read=bytes, close=bytes)
        self._data = data

    def next_chunk(self) -> Flow[bytes]:
        yield from ()
        data, self._data = self._data, b""
        return data

    def hang_up(self) -> Flow[None]:
        yield from ()


class _TranslatedStream(Upstream):
    def __init__(self, upstream: Upstream, translation: Translation) -> None:
        self._translator = translation.new_stream()
        headers = [
            *without(upstream.headers, _OF_THE_ROUTES_BODY),
            ("content-type", self._translator.content_type),
        ]
        super().__init__(upstream.status, upstream.reason, headers, upstream.read, upstream.close)
        self._source = _Decoded(upstream)

    def next_chunk(self) -> Flow[bytes]:
        while not self._translator.ended:
            chunk = yield from self._source.next_chunk()
            written = self._translator.feed(chunk)
            if chunk and self._translator.ended:
                yield from self.hang_up()
            if written:
                return written
        return b""
