"""The file that `serve --log` writes."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from acs_harness.emitter.audit import append_line, encode_record, open_for_append
from acs_harness.errors import ConfigError
from acs_harness_guardian.logs.chain import Chain
from acs_harness_guardian.logs.lines import MAX_LINE_BYTES


class DecisionLog:
    """Processes can share the file, and it can be rotated by renaming it."""

    def __init__(self, path: str, secret: bytes) -> None:
        self.path = path
        self._chain = Chain(secret)
        self._lock = threading.Lock()
        try:
            # It stays open, so that no new file can take its inode and pass for it.
            self._descriptor = open_for_append(path)
        except OSError as error:
            raise ConfigError(
                f"--log {path} cannot be opened: {error.strerror}. "
                "Name a file in a folder that exists and that this user may write to."
            ) from None
        self._file = os.fstat(self._descriptor)
        # The least size that the file has after this writer's last line, or 0 before its first.
        self._end = 0

    def append(self, fields: Mapping[str, Any]) -> None:
        """Raises `OSError` unless the whole line was written."""
        record = encode_record(fields)
        if len(record) > MAX_LINE_BYTES // 2:
            # A caller must not hide its step by making the line too long to be read.
            record = encode_record({**fields, "variables": None, "billing": None})
        with self._lock:
            size = self._follow_rotation()
            line = self._chain.seal(record, opens=not 0 < self._end <= size)
            append_line(self._descriptor, line, may_be_torn=size not in (0, self._end))
            self._chain.advance()
            self._end = size + len(line)

    def close(self) -> None:
        os.close(self._descriptor)

    def _follow_rotation(self) -> int:
        """The size of the file that now has the name."""
        with suppress(FileNotFoundError):
            if os.path.samestat(named := os.stat(self.path), self._file):
                return named.st_size
        old, self._descriptor = self._descriptor, open_for_append(self.path)
        os.close(old)
        self._file, self._end = os.fstat(self._descriptor), 0
        return self._file.st_size
