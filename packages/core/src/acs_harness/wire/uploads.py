"""Reads a streamed request body, as far as the limit allows."""

from __future__ import annotations

from collections.abc import Iterator

from acs_harness.limits import MAX_REQUEST_BYTES


def read_head(chunks: Iterator[bytes]) -> bytes:
    """All of the body. If the result is longer than the limit, `chunks` may have more."""
    head = bytearray()
    for chunk in chunks:
        head += chunk
        if len(head) > MAX_REQUEST_BYTES:
            break
    return bytes(head)
