"""Reads a streamed request body, as far as the limit allows."""

from __future__ import annotations

import itertools
from collections.abc import AsyncIterator, Iterator
from typing import Any

from acs_harness.limits import MAX_REQUEST_BYTES, MIB


def read_head(chunks: Iterator[bytes]) -> bytes:
    """All of the body. If the result is longer than the limit, `chunks` may have more."""
    head = bytearray()
    for chunk in chunks:
        head += chunk
        if len(head) > MAX_REQUEST_BYTES:
            break
    return bytes(head)


async def aread_head(chunks: AsyncIterator[bytes]) -> bytes:
    head = bytearray()
    async for chunk in chunks:
        head += chunk
        if len(head) > MAX_REQUEST_BYTES:
            break
    return bytes(head)


async def achain(head: bytes, rest: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    yield head
    async for chunk in rest:
        yield chunk


def bytes_of(body: Any, encoding: str) -> bytes | None:
    """Of a body as `http.client` and urllib3 take it. None for a file or an iterator."""
    if body is None:
        return b""
    if isinstance(body, str):
        return body.encode(encoding, "replace")
    return bytes(body) if isinstance(body, bytes | bytearray | memoryview) else None


def load(body: Any, encoding: str) -> tuple[bytes, bytes | Iterator[bytes]]:
    """The head of a file or an iterator, and what to send in its place."""
    pieces = iter(lambda: body.read(MIB) or None, None) if hasattr(body, "read") else body
    rest = (piece.encode(encoding) if isinstance(piece, str) else piece for piece in pieces)
    head = read_head(rest)
    return head, itertools.chain([head], rest) if len(head) > MAX_REQUEST_BYTES else head
