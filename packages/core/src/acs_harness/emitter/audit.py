"""The audit file: one JSON line for each `Verdict`."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping
from typing import Any

import orjson

from acs_harness.emitter.verdict import Verdict
from acs_harness.errors import ConfigError
from acs_harness.protocol.projection import to_json

FORMAT_VERSION = 1
# A field of one of these types is left out when it is empty.
_LEFT_OUT = frozenset({type(None), str, tuple, list})


class AuditFile:
    """Appends verdicts. It opens the file for each, so that the file can be rotated and shared."""

    def __init__(self, path: str) -> None:
        self.path = path
        try:
            os.close(open_for_append(path))
        except OSError as error:
            raise ConfigError(
                f"audit_file (ACS_AUDIT_FILE) {path} cannot be opened: {error.strerror}. "
                "Name a file in a folder that exists and that this user may write to."
            ) from None

    def append(self, verdict: Verdict) -> None:
        """Raises `OSError` unless the whole line was written."""
        line = encode_record(vars(verdict)) + b"\n"
        descriptor = open_for_append(self.path)
        try:
            append_line(descriptor, line, may_be_torn=True)
        finally:
            os.close(descriptor)


def encode_record(fields: Mapping[str, Any]) -> bytes:
    given = {name: value for name, value in fields.items() if value or type(value) not in _LEFT_OUT}
    record = {"v": FORMAT_VERSION, **given}
    try:
        return orjson.dumps(record)
    except TypeError:
        return orjson.dumps(to_json(record))


def open_for_append(path: str) -> int:
    return os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0), 0o600)


def append_line(descriptor: int, line: bytes, *, may_be_torn: bool) -> None:
    if may_be_torn and _ends_in_torn_line(descriptor):
        line = b"\n" + line
    # One write to a file opened for appending never mixes with another's.
    if os.write(descriptor, line) != len(line):
        raise OSError(0, "only part of a line fitted on the disk")


def _ends_in_torn_line(descriptor: int) -> bool:
    """A crash or a full disk can leave half a line, which must not swallow the next one."""
    if os.fstat(descriptor).st_size == 0:
        return False
    # A line that another process is still writing also lacks its end, so the end is read a few times.
    for _ in range(3):
        os.lseek(descriptor, -1, os.SEEK_END)
        if os.read(descriptor, 1) == b"\n":
            return False
        time.sleep(0.001)
    return True
