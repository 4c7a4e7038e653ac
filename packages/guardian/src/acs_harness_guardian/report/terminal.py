"""Prints the report."""

from __future__ import annotations

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from acs_harness_guardian.report.summary import Summary
from acs_harness_guardian.report.tables import Table, headline, notes, period, tables

_STYLES = {"Blocked": "red", "Would block": "yellow", "Went on unjudged": "red"}
_NARROWEST, _WIDEST = 80, 110


def print_report(console: Console, summary: Summary, top: int) -> None:
    # Any narrower, and the names would be squeezed out of the tables.
    console.width = max(console.width, _NARROWEST)
    *figures, (cost, _) = headline(summary)
    console.print(Text(", ".join(f"{figure} {what}" for figure, what in figures) + ".", "bold"))
    console.print(Text.assemble((f"Cost: {cost}. ", "bold"), f"From {period(summary)}."))
    for table in tables(summary, top):
        console.print()
        console.print(_drawn(table, min(console.width, _WIDEST)))
    for note in notes(summary):
        console.print()
        console.print(Text(note, "yellow"))


def _drawn(table: Table, width: int) -> RichTable:
    drawn = RichTable(
        box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1), width=width, expand=True
    )
    # A long name is folded, never cut: its end may be what tells it from another.
    drawn.add_column(table.columns[0], overflow="fold", ratio=1)
    for title in table.columns[1:]:
        drawn.add_column("\n".join(title.rsplit(" ", 1)), justify="right", no_wrap=True)
    for name, *numbers in table.rows:
        cells = (
            Text(number, "dim" if number == "0" else _STYLES.get(title, ""))
            for title, number in zip(table.columns[1:], numbers, strict=True)
        )
        drawn.add_row(Text(name), *cells)
    return drawn
