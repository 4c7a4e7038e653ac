"""What a check found, and how it is printed."""

from __future__ import annotations

from typing import Literal, NamedTuple

from rich.console import Console
from rich.text import Text

from acs_harness_guardian.display import print_beside, printable

_STYLES = {"ok": "green", "warning": "yellow", "problem": "bold red"}
_INDENT = 11


class Finding(NamedTuple):
    """`command` is printed on a line of its own, unwrapped, so that it can be copied."""

    level: Literal["ok", "warning", "problem"]
    text: str
    command: str = ""


def print_finding(console: Console, finding: Finding) -> None:
    margin = Text(f"  {finding.level}".ljust(_INDENT), _STYLES[finding.level])
    text = "\n".join(map(printable, finding.text.split("\n")))
    print_beside(console, margin, Text(text), console.width)
    if finding.command:
        console.print(Text(f"{' ' * _INDENT}  {finding.command}", "cyan"), soft_wrap=True)
