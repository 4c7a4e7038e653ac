"""Shows names that came from traffic or from a Guardian as text, whatever they hold."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text


def printable(text: str) -> str:
    """Spells out escapes, line breaks and direction marks, so that a name cannot pass for another."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def plain_console(*, stderr: bool = False) -> Console:
    """A console that reads no markup in strings, and survives a terminal that is not UTF-8."""
    if not stderr:
        _escape_what_cannot_be_encoded()
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


@contextmanager
def plain_output() -> Iterator[None]:
    """Lets `print` survive a terminal that is not UTF-8, and a reader that leaves early, as `head` does."""
    _escape_what_cannot_be_encoded()
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes once more as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _escape_what_cannot_be_encoded() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def print_beside(console: Console, margin: Text, text: Text, width: int) -> None:
    """Wraps `text` to the right of `margin`, which only the first line shows."""
    for line in text.wrap(console, max(width - len(margin), 20)):
        line.rstrip()
        console.print(Text.assemble(margin, line), soft_wrap=True)
        margin = Text(" " * len(margin))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def print_columns(titles: list[str], rows: list[list[str]], *, names: int) -> None:
    """The first `names` columns hold text and the rest numbers. No row is cut or wrapped."""
    table = [[printable(cell) for cell in row] for row in (titles, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    for row in table:
        padded = [(cell, " " * (width - cell_len(cell))) for cell, width in zip(row, widths, strict=True)]
        cells = [cell + gap for cell, gap in padded[:names]] + [gap + cell for cell, gap in padded[names:]]
        print("  ".join(cells).rstrip())
