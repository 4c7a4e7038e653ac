"""`acs-harness report`: summarizes audit files and decision logs."""

from __future__ import annotations

import argparse
import json
import os
import sys
from contextlib import suppress

from acs_harness.errors import ConfigError
from acs_harness_guardian.display import plain_console
from acs_harness_guardian.logs.files import add_files_argument, read_lines
from acs_harness_guardian.policy import load_policy
from acs_harness_guardian.prices.pricing import PriceList
from acs_harness_guardian.report.page import render_page
from acs_harness_guardian.report.summary import Summary
from acs_harness_guardian.report.terminal import print_report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_files_argument(parser)
    add = parser.add_argument
    add("--json", action="store_true", help="print JSON instead of tables")
    add("--html", nargs="?", const="-", metavar="PAGE", help="write one HTML page (default: standard output)")
    add("--policy", metavar="FILE", help="take prices from this policy's `models` first")
    add("--top", type=int, default=20, metavar="N", help="rows in each table (default: %(default)s)")


def main(args: argparse.Namespace) -> int:
    _check_arguments(args)
    summary = Summary(load_policy(args.policy).prices if args.policy else PriceList())
    for line in read_lines(args.files, summary.reader):
        summary.add(line)
    summary.finish()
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


def _write_page(path: str, page: str) -> None:
    """As private as the audit file, since it names the same users."""
    try:
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.write(page.encode())
    except OSError as error:
        raise ConfigError(f"{path} cannot be written: {error.strerror}.") from None
    print(f"Wrote {path}", file=sys.stderr)
