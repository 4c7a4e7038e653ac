"""Streams the lines of the files that a command was given, with a progress bar."""

from __future__ import annotations

import argparse
import io
import os
import stat
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import IO, TypeVar

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from acs_harness.errors import ConfigError
from acs_harness_guardian.display import plain_console, printable
from acs_harness_guardian.logs.lines import Line, Reader

LINES_BETWEEN_UPDATES = 10_000

T = TypeVar("T")


def add_files_argument(parser: argparse.ArgumentParser) -> None:
    meaning = "an audit file or a decision log, plain or gzipped, oldest first; - is standard input"
    parser.add_argument("files", nargs="+", metavar="FILE", help=meaning)


def read_lines(names: Iterable[str], reader: Reader) -> Iterator[Line]:
    yield from stream(names, reader.read)
    if reader.bad_lines > 1 and not reader.lines:
        raise ConfigError(
            "No line of the input is an audit record. Name the file that audit_file (ACS_AUDIT_FILE) "
            "or `serve --log` writes."
        )


def stream(names: Iterable[str], read: Callable[[IO[bytes], str], Iterator[T]]) -> Iterator[T]:
    """`read` takes each open file with its name, and gives one item for each line."""
    for name in names:
        try:
            with _open(name) as file:
                label = "stdin" if name == "-" else printable(name)
                yield from _with_progress(read(file, label), file, label)
        except OSError as error:
            raise ConfigError(f"{name} cannot be read: {error.strerror}.") from None


def _open(name: str) -> AbstractContextManager[IO[bytes]]:
    return nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb")


def _with_progress(lines: Iterator[T], file: IO[bytes], label: str) -> Iterator[T]:
    """The bar goes to standard error, if that is a terminal, and only once the file proves large."""
    console, size = plain_console(stderr=True), _size_of(file)
    words = TextColumn("{task.description}", markup=False)
    columns = (words, BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    progress = Progress(*columns, console=console, transient=True, redirect_stdout=sys.stdout.isatty())
    task = progress.add_task(label, total=size)
    try:
        for number, line in enumerate(lines, 1):
            if number % LINES_BETWEEN_UPDATES == 0 and console.is_terminal:
                done = file.tell() if size else 0
                progress.update(task, completed=done, description=f"{label}: {number:,} lines")
                progress.start()
            yield line
    finally:
        if progress.live.is_started:
            progress.stop()


def _size_of(file: IO[bytes]) -> int | None:
    with suppress(io.UnsupportedOperation):
        status = os.fstat(file.fileno())
        return status.st_size if stat.S_ISREG(status.st_mode) else None
    return None
