"""`acs-harness report`: summarizes audit files."""

from __future__ import annotations

import argparse
import io
import json
import os
import stat
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import IO

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from acs_harness.errors import ConfigError
from acs_harness_guardian.display import plain_console, printable
from acs_harness_guardian.policy import load_policy
from acs_harness_guardian.prices.pricing import PriceList
from acs_harness_guardian.report.lines import Line, Reader
from acs_harness_guardian.report.page import render_page
from acs_harness_guardian.report.summary import Summary
from acs_harness_guardian.report.terminal import print_report

LINES_BETWEEN_UPDATES = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE", help="an audit file, plain or gzipped; - is standard input")
    add("--json", action="store_true", help="print JSON instead of tables")
    add("--html", nargs="?", const="-", metavar="PAGE", help="write one HTML page (default: standard output)")
    add("--policy", metavar="FILE", help="take prices from this policy's `models` first")
    add("--top", type=int, default=20, metavar="N", help="rows in each table (default: %(default)s)")


def main(args: argparse.Namespace) -> int:
    _check_arguments(args)
    summary = Summary(load_policy(args.policy).prices if args.policy else PriceList())
    for name in args.files:
        for line in _lines(name, summary.reader):
            summary.add(line)
    summary.finish()
    if summary.reader.bad_lines > 1 and not summary.reader.lines:
        raise ConfigError(
            "No line of the input is an audit record. Name the file that audit_file (ACS_AUDIT_FILE) writes."
        )
    if args.html not in (None, "-"):
        _write_page(args.html, render_page(summary, args.top))
    with suppress(BrokenPipeError):
        if args.html == "-":
            sys.stdout.buffer.write(render_page(summary, args.top).encode())
        elif args.json:
            print(json.dumps(summary.to_json(), indent=2))
        elif args.html is None:
            print_report(plain_console(), summary, args.top)
    return 0


def _check_arguments(args: argparse.Namespace) -> None:
    if args.top < 1:
        raise ConfigError("--top must be 1 or more.")
    if args.html == "-" and args.json:
        raise ConfigError("--json and --html cannot share standard output. Write --html PAGE.")
    # `report --html a.jsonl b.jsonl` must not overwrite a.jsonl.
    if args.html not in (None, "-") and _holds_other_data(args.html):
        raise ConfigError(f"--html would overwrite {args.html}, which is not a web page. Name another file.")


def _holds_other_data(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with suppress(OSError), open(path, "rb") as file:
        return file.read(64).lstrip()[:1] not in (b"", b"<")
    return True


def _lines(name: str, reader: Reader) -> Iterator[Line]:
    try:
        with _open(name) as file:
            label = "stdin" if name == "-" else printable(name)
            yield from _with_progress(reader.read(file, label), file, label)
    except OSError as error:
        raise ConfigError(f"{name} cannot be read: {error.strerror}.") from None


def _open(name: str) -> AbstractContextManager[IO[bytes]]:
    return nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb")


def _with_progress(lines: Iterator[Line], file: IO[bytes], label: str) -> Iterator[Line]:
    """The bar goes to standard error, if that is a terminal, and only once the file proves large."""
    console, size = plain_console(stderr=True), _size_of(file)
    words = TextColumn("{task.description}", markup=False)
    columns = (words, BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    progress = Progress(*columns, console=console, transient=True, redirect_stdout=False)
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


def _write_page(path: str, page: str) -> None:
    """As private as the audit file, since it names the same users."""
    try:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(page.encode())
    except OSError as error:
        raise ConfigError(f"{path} cannot be written: {error.strerror}.") from None
    print(f"Wrote {path}", file=sys.stderr)
