"""Reads audit files a line at a time, and checks each line's shape."""

from __future__ import annotations

import codecs
import gzip
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO, Any, NamedTuple

import orjson

from acs_harness.emitter.audit import FORMAT_VERSION
from acs_harness.errors import ConfigError
from acs_harness_guardian.display import counted
from acs_harness_guardian.prices.pricing import USAGE_FIELDS

MAX_LINE_BYTES = 8 * 2**20
MAX_NAME_LENGTH = 256


class Destination(NamedTuple):
    model: str
    provider: str
    address: str
    port: int | None

    @property
    def place(self) -> str:
        server = self.address if self.port in (None, 443) else f"{self.address}:{self.port}"
        if self.provider in ("", "unknown"):
            return server
        return f"{self.provider} ({server})" if server else self.provider


class Line:
    """One line of an audit file. Text that is not known is empty. Raises `ValueError` for a wrong type."""

    def __init__(self, record: Mapping[str, Any], text: bytes) -> None:
        self.record, self.text = record, text
        self.time = datetime.fromisoformat(_name(record, "time")).astimezone(UTC)
        self.method = _name(record, "method")
        self.decision = _name(record, "decision")
        if not (self.method and self.decision):
            raise ValueError("method, decision")
        self.event = _name(record, "event")
        self.blocked = _typed(record, "blocked", bool) is True
        self.watching = record.get("mode") == "watch"
        self.failure = _name(record, "failure")
        self.rules = _names(record, "rule_ids") or _names(record, "reason_codes")
        self.watched = [
            (_name(entry, "rule_id"), _name(entry, "decision"))
            for entry in _typed(record, "watched", list) or ()
        ]
        self.found = _found(_typed(record, "found", dict) or {})
        self.agent = _name(record, "agent")
        self.tenant = _name(record, "tenant")
        self.user = _name(record, "user")
        self.session = _name(record, "session")
        self.turn = _name(record, "turn")
        self.tool = _name(record, "tool")
        self.reasoning: str = _typed(record, "reasoning", str) or ""
        self.request_id = _name(record, "request_id")
        self.request_id_ref = _name(record, "request_id_ref")
        self.supersedes = _name(record, "supersedes")
        self.operation = _name(record, "operation")
        self.purpose = _name(record, "purpose")
        self.gate = _name(record, "gate")
        self.asked = _destination(_typed(record, "asked", dict))
        self.sent = _destination(_typed(record, "sent", dict))
        self.changes = _names(record, "changes")
        self.answering_model = _name(record, "answering_model")
        self.error_type = _name(record, "error_type")
        self.usage = _usage(_typed(record, "usage", dict))
        self.billing = _typed(record, "billing", dict)

    @property
    def caller(self) -> str:
        """The user, as `tenant/user` if there is a tenant."""
        return f"{self.tenant}/{self.user or '(unknown)'}" if self.tenant else self.user


@dataclass
class Reader:
    """Counts what it reads, across files."""

    lines: int = 0
    bad_lines: int = 0
    first_bad_line: str | None = None

    def read(self, file: IO[bytes], name: str) -> Iterator[Line]:
        """`file` must be buffered. It may be gzipped, as a rotated file often is."""
        number = 0
        try:
            for number, text in enumerate(raw_lines(file), 1):
                if text.isspace():
                    continue
                try:
                    line = _parse(text, name, number)
                except (ValueError, OverflowError):
                    self._count_bad(name, number)
                else:
                    self.lines += 1
                    yield line
        except (EOFError, zlib.error, gzip.BadGzipFile):
            self._count_bad(name, number + 1)

    def note(self) -> str | None:
        if not self.bad_lines:
            return None
        return (
            f"Skipped {counted(self.bad_lines, 'torn or unreadable line')}, first at {self.first_bad_line}."
        )

    def _count_bad(self, name: str, number: int) -> None:
        self.bad_lines += 1
        self.first_bad_line = self.first_bad_line or f"{name}:{number}"


def raw_lines(file: Any) -> Iterator[bytes]:
    """A line that is too long comes as an empty one, which is no JSON."""
    if file.peek(2).startswith(b"\x1f\x8b"):
        file = gzip.GzipFile(fileobj=file, mode="rb")
    while text := file.readline(MAX_LINE_BYTES):
        if len(text) == MAX_LINE_BYTES:
            while text and not text.endswith(b"\n"):
                text = file.readline(MAX_LINE_BYTES)
            yield b""
        else:
            yield text.removeprefix(codecs.BOM_UTF8)


def _parse(text: bytes, name: str, number: int) -> Line:
    record = orjson.loads(text)
    version = _typed(record, "v", int)
    if version is None:
        raise ValueError("v")
    if version != FORMAT_VERSION:
        raise ConfigError(
            f"{name}:{number} is in audit format {version}, and this release reads format {FORMAT_VERSION}. "
            "Report on it with the release of acs-harness that wrote it."
        )
    return Line(record, text)


def _typed(record: Any, member: str, kind: type) -> Any:
    if type(record) is not dict:
        raise ValueError(member)
    value = record.get(member)
    if value is not None and type(value) is not kind:
        raise ValueError(member)
    return value


def _name(record: Any, member: str) -> str:
    value: str | None = _typed(record, member, str)
    return value[:MAX_NAME_LENGTH] if value else ""


def _names(record: Any, member: str) -> list[str]:
    return [str(name)[:MAX_NAME_LENGTH] for name in _typed(record, member, list) or ()]


def _destination(given: Any) -> Destination | None:
    if given is None:
        return None
    return Destination(
        _name(given, "model"), _name(given, "provider"), _name(given, "address"), _typed(given, "port", int)
    )


def _found(counts: dict[str, Any]) -> dict[str, int]:
    if not all(type(count) is int and count >= 0 for count in counts.values()):
        raise ValueError("found")
    return {kind[:MAX_NAME_LENGTH]: count for kind, count in counts.items()}


def _usage(given: Any) -> dict[str, int] | None:
    if given is None:
        return None
    usage = {name: count for name in USAGE_FIELDS if (count := _typed(given, name, int)) is not None}
    if any(count < 0 for count in usage.values()):
        raise ValueError("usage")
    return usage or None
