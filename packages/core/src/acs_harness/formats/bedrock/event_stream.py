"""AWS's binary event stream. botocore checks and decodes each frame."""

from __future__ import annotations

import base64
import struct
import zlib

from acs_harness.errors import Unreadable
from acs_harness.formats.json_body import dump, parse_object
from acs_harness.formats.sse import Event, Splitter

# A frame's total length, the length of its headers, and their checksum.
_PRELUDE = struct.Struct(">III")
_CHECKSUM = struct.Struct(">I")
_BROKEN = "a frame of the answer's event stream is broken"


class Frame(Event):
    """`name` is the event's type, or for a failure the exception's."""

    __slots__ = ("_payload", "failed", "wrapper")

    def __init__(self, raw: bytes) -> None:
        headers, payload = _decoded(raw)
        self.failed = headers.get(":message-type") in ("error", "exception")
        name = headers.get(":exception-type") or headers.get(":error-code") or headers.get(":event-type")
        self.wrapper = None
        if name == "chunk" and not self.failed:
            # InvokeModel wraps the model's own JSON event in base64.
            self.wrapper = parse_object(payload, "a chunk of the answer's stream")
            try:
                payload = base64.b64decode(self.wrapper.get("bytes") or "")
            except (TypeError, ValueError):
                raise Unreadable(_BROKEN) from None
        super().__init__(raw, payload.strip() or (b"{}" if self.failed else b""), str(name))
        self._payload = payload

    def payload(self) -> bytes:
        return self._payload

    def with_data(self, data: bytes) -> bytes:
        if self.wrapper is not None:
            data = dump(self.wrapper | {"bytes": base64.b64encode(data).decode()})
        headers = self.raw[_PRELUDE.size : _PRELUDE.size + _PRELUDE.unpack_from(self.raw)[1]]
        return frame(headers, data)


def frame(headers: bytes, payload: bytes) -> bytes:
    lengths = struct.pack(">II", _PRELUDE.size + len(headers) + len(payload) + _CHECKSUM.size, len(headers))
    message = lengths + _CHECKSUM.pack(zlib.crc32(lengths)) + headers + payload
    return message + _CHECKSUM.pack(zlib.crc32(message))


def _decoded(raw: bytes) -> tuple[dict[str, object], bytes]:
    try:
        from botocore.eventstream import EventStreamBuffer, ParserError
    except ImportError:
        raise Unreadable("reading a Bedrock stream needs botocore: install it") from None
    parser = EventStreamBuffer()
    parser.add_data(raw)
    try:
        message = next(parser)
    except (ParserError, StopIteration, LookupError, ValueError, struct.error):
        raise Unreadable(_BROKEN) from None
    return message.headers, message.payload


class FrameSplitter(Splitter):
    """Cuts frames by their length, since botocore copies its whole buffer for each one."""

    def feed(self, chunk: bytes) -> list[Event]:
        buffer = self._buffer
        buffer += chunk
        frames: list[Event] = []
        start = 0
        while len(buffer) - start >= _PRELUDE.size:
            length, _, checksum = _PRELUDE.unpack_from(buffer, start)
            if zlib.crc32(buffer[start : start + 8]) != checksum:
                raise Unreadable(_BROKEN)
            if len(buffer) - start < length:
                break
            frames.append(Frame(bytes(buffer[start : start + length])))
            start += length
        del buffer[:start]
        return frames

    def finish(self) -> Event | None:
        """What is left is half a frame, so it is given data that cannot be read."""
        return Event(bytes(self._buffer), b"\0") if self._buffer else None
