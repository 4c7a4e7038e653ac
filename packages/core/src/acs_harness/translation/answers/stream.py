"""Translates a stream as it comes. How its bytes are cut into chunks never changes what is written."""

from __future__ import annotations

from collections.abc import Iterator

from acs_harness.errors import Unreadable
from acs_harness.formats.json_body import object_at, objects_at
from acs_harness.translation.answers.completion import Chunks, head_of, texts_of, unreadable
from acs_harness.translation.answers.writer import RouteFailure, Writer


class StreamTranslator:
    """Never raises for what the route sends: a failure becomes the error event of the caller's format."""

    def __init__(self, writer: Writer) -> None:
        self.content_type = writer.stream_type
        # Once this is set, nothing more is written.
        self.ended = False
        self._writer = writer
        self._chunks = Chunks()
        self._chunks_written = 0
        self._started = False
        self._has_text = False
        # Blank text waits until other text follows it.
        self._blank = ""

    def feed(self, data: bytes) -> bytes:
        """Empty `data` is the end of the route's stream."""
        if self.ended:
            return b""
        written: list[bytes] = []
        try:
            try:
                self._chunks.feed(data) if data else self._chunks.flush()
            finally:
                written.extend(self._new_text())
            if not data:
                written.extend(self._ending())
        except (RouteFailure, Unreadable) as error:
            self.ended = True
            written.append(self._writer.broken(unreadable(error) if isinstance(error, Unreadable) else error))
        return b"".join(written)

    def _new_text(self) -> Iterator[bytes]:
        received, writer = self._chunks.received, self._writer
        start, self._chunks_written = self._chunks_written, len(received)
        for chunk in received[start:]:
            for choice in objects_at(chunk, "choices")[:1]:
                if not self._started:
                    self._started = True
                    yield writer.start(head_of(chunk, writer.asked))
                reasoning, text = texts_of(object_at(choice, "delta"))
                if not self._has_text:
                    text, self._blank = self._blank + text, ""
                    self._has_text = bool(text.strip())
                    if not self._has_text:
                        text, self._blank = "", text
                yield writer.pieces(reasoning, text)

    def _ending(self) -> Iterator[bytes]:
        answer = self._chunks.finish(self._writer.asked)
        if not self._has_text:
            # Some servers put a whole message into a chunk, in place of deltas.
            yield self._writer.pieces("", answer.text)
        yield self._writer.end(answer)
        self.ended = True
