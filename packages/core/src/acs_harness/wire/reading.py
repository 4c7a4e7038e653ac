"""Turns the bytes of a 2xx response into an answer for the Guardian."""

from __future__ import annotations

from acs_harness.calls.incoming import UnreadableAnswer
from acs_harness.filtering.stream_filter import StreamFilter
from acs_harness.formats.codec import StreamReader, WireRequest
from acs_harness.formats.model import ModelAnswer
from acs_harness.formats.sse import Event, EventReader
from acs_harness.limits import MAX_ANSWER_BYTES
from acs_harness.wire.compression import Decoder
from acs_harness.wire.exchange import Upstream


class Reading:
    """Reads one response. It never raises: an error is kept as `fault`, and makes the answer unreadable."""

    def __init__(self, codec: WireRequest, upstream: Upstream) -> None:
        self.fault: Exception | None = None
        self.decompresses = False
        # Decompressed bytes that `feed` has not returned.
        self.unpassed = bytearray()
        self._codec = codec
        self._content_type = upstream.header("content-type")
        self._reader: StreamReader | None = None
        self._answer: ModelAnswer | None = None
        self._withheld = b""
        try:
            encoding = "" if upstream.decoded else upstream.header("content-encoding")
            self._decoder = Decoder(encoding, MAX_ANSWER_BYTES, "the answer")
            self.decompresses = self._decoder.decompresses
            self._reader = codec.stream_reader(self._content_type)
        except Exception as error:
            self.fault = error
        self.is_stream = self._reader is not None
        self.can_be_filtered = isinstance(self._reader, EventReader) and self._reader.can_be_filtered
        self._events_filtered = 0
        # How many bytes have come, after decompression.
        self.size = 0

    def feed(self, chunk: bytes) -> bytes:
        """Returns the events that a live stream may pass on."""
        if self.fault is not None:
            return b""
        try:
            data = self._decoder.feed(chunk)
        except Exception as error:
            self.fault = error
            if not self.decompresses:
                self.unpassed += chunk
            return b""
        self.size += len(data)
        self.unpassed += data
        try:
            passing = self._reader.feed(data) if self._reader is not None and data else b""
        except Exception as error:
            self.fault = error
            return b""
        # The search steps over a usage chunk that the reader has dropped.
        del self.unpassed[: max(self.unpassed.find(passing), 0) + len(passing)]
        return passing

    def filtered(self, through: StreamFilter[Event, bytes]) -> bytes:
        """Put the events that have been read since the last call into the filter. Returns what it lets go."""
        if self.fault is not None or not isinstance(self._reader, EventReader):
            return b""
        try:
            events = self._reader.texts_from(self._events_filtered)
            self._events_filtered += len(events)
            return b"".join([raw for event, text in events for raw in through.add(event, text)])
        except Exception as error:
            self.fault, self._answer = error, None
            return b""

    def answer(self) -> ModelAnswer:
        """What has come so far. Nothing may be fed after this."""
        if self._answer is None:
            try:
                self._answer = self._read() if self.fault is None else UnreadableAnswer(self.fault)
            except Exception as error:
                self.fault, self._answer = error, UnreadableAnswer(error)
        return self._answer

    def partial_answer(self) -> ModelAnswer | None:
        """For the report on a call that is given up."""
        answer = self.answer() if self.is_stream else None
        return answer if self.fault is None else None

    def rest(self) -> bytes:
        """After `answer`: what the caller has yet to get, if nothing is redacted."""
        return self._withheld if self.is_stream and self.fault is None else bytes(self.unpassed)

    def _read(self) -> ModelAnswer:
        if self._reader is None:
            return self._codec.read_answer(self._content_type, bytes(self.unpassed))
        answer = self._reader.finish()
        self._withheld = self._reader.withheld()
        return answer
