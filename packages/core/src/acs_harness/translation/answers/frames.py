"""Writes the frames of AWS's binary event stream."""

from __future__ import annotations

import struct
from functools import cache

from acs_harness.formats.bedrock.event_stream import frame
from acs_harness.formats.json_body import JsonObject, dump

_STRING_HEADER = 7


def event_frame(name: str, payload: JsonObject, kind: str = "event") -> bytes:
    """`kind` is `event` or `exception`."""
    return frame(_headers(name, kind), dump(payload))


@cache
def _headers(name: str, kind: str) -> bytes:
    headers = {f":{kind}-type": name, ":content-type": "application/json", ":message-type": kind}
    return b"".join(
        bytes([len(key)]) + key.encode() + struct.pack(">BH", _STRING_HEADER, len(value)) + value.encode()
        for key, value in headers.items()
    )
