"""Undoes a content-encoding piece by piece, and stops at a size limit before the memory is spent."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from acs_harness.errors import Unreadable
from acs_harness.limits import MIB

# Takes compressed bytes and the room that is left. Once it has filled the room, it may drop the rest.
_Inflate = Callable[[bytes, int], bytes]


class Decoder:
    """Decompresses one body, which `what` names in errors. Like clients, it leaves an unknown coding."""

    def __init__(self, content_encoding: str, limit: int, what: str) -> None:
        codings = [coding.strip() for coding in reversed(content_encoding.lower().split(","))]
        self._stages = [_CODINGS[coding]() for coding in codings if coding in _CODINGS]
        self._limit = limit
        self._what = what
        self._sizes = [0] * (len(self._stages) + 1)

    @property
    def decompresses(self) -> bool:
        return bool(self._stages)

    def feed(self, data: bytes) -> bytes:
        self._count(0, data)
        for position, inflate in enumerate(self._stages, 1):
            try:
                data = inflate(data, self._limit + 1 - self._sizes[position]) if data else data
            except Exception:
                raise Unreadable(f"{self._what} cannot be decompressed") from None
            self._count(position, data)
        return data

    def _count(self, position: int, data: bytes) -> None:
        self._sizes[position] += len(data)
        if self._sizes[position] > self._limit:
            raise Unreadable(f"{self._what} is larger than {self._limit // MIB} MiB")


def _members(new: Callable[[], Any]) -> _Inflate:
    """For gzip and zstd, where a body may be several compressed members in a row."""
    member = new()

    def inflate(data: bytes, room: int) -> bytes:
        nonlocal member
        output = bytearray()
        while data and len(output) < room:
            if member.eof:
                member = new()
            output += member.decompress(data, room - len(output))
            data = member.unused_data if member.eof else b""
        return bytes(output)

    return inflate


def _in_slices(process: Callable[[bytes], bytes], size: int) -> _Inflate:
    """For a library that takes no output limit. A slice this small cannot expand by much."""

    def inflate(data: bytes, room: int) -> bytes:
        output = bytearray()
        for start in range(0, len(data), size):
            output += process(data[start : start + size])
            if len(output) >= room:
                break
        return bytes(output)

    return inflate


def _gzip() -> _Inflate:
    return _members(lambda: zlib.decompressobj(zlib.MAX_WBITS | 16))


def _deflate() -> _Inflate:
    chosen: list[_Inflate] = []

    def inflate(data: bytes, room: int) -> bytes:
        if not chosen:
            # Some servers leave out the zlib header.
            bits = zlib.MAX_WBITS if data[0] & 0x0F == zlib.DEFLATED else -zlib.MAX_WBITS
            chosen.append(_members(lambda: zlib.decompressobj(bits)))
        return chosen[0](data, room)

    return inflate


def _brotli() -> _Inflate:
    decompressor = _library("br", "brotli", "brotlicffi").Decompressor()
    if not hasattr(decompressor, "can_accept_more_data"):
        return _in_slices(decompressor.process, 16)
    return lambda data, room: decompressor.process(data, output_buffer_limit=room)


def _zstd() -> _Inflate:
    library = _library("zstd", "compression.zstd", "backports.zstd", "zstandard")
    if library.__name__ != "zstandard":
        return _members(library.ZstdDecompressor)
    return _in_slices(library.ZstdDecompressor().decompressobj(read_across_frames=True).decompress, 256)


@cache
def _library(coding: str, *names: str) -> Any:
    for name in names:
        try:
            return import_module(name)
        except ImportError:
            continue
    raise Unreadable(f"a body is compressed with {coding}. Install {names[-1]} so that it can be read")


_CODINGS: dict[str, Callable[[], _Inflate]] = {
    "gzip": _gzip,
    "x-gzip": _gzip,
    "deflate": _deflate,
    "br": _brotli,
    "zstd": _zstd,
}
