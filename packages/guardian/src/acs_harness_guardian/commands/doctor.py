"""`acs-harness doctor`: checks the settings, the Guardian and the installed libraries."""

from __future__ import annotations

import argparse
from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from acs_harness.errors import ConfigError
from acs_harness.settings import load_settings
from acs_harness_guardian.display import counted, plain_console, printable
from acs_harness_guardian.doctor.findings import Finding, print_finding
from acs_harness_guardian.doctor.guardian import check_guardian
from acs_harness_guardian.doctor.libraries import check_adapters, check_http_clients
from acs_harness_guardian.doctor.settings import check_settings, describe


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It reads the ACS_* variables, and cannot see arguments that a program gives to Guard()."
    parser.add_argument(
        "--quick", action="store_true", help="skip the adapters and HTTP clients, which are slow to import"
    )
    parser.add_argument("--tenant", help="speak for this tenant, as a key with `tenants` requires")


def main(args: argparse.Namespace) -> int:
    console = plain_console()
    console.print(Text("Settings", "bold"))
    try:
        settings = load_settings()
    except ConfigError as error:
        findings = _section(console, None, [Finding("problem", str(error))])
    else:
        for name, value in describe(settings):
            console.print(f"  {name:<20}{printable(value)}", soft_wrap=True)
        findings = _section(console, None, check_settings(settings))
        findings += _section(console, "Guardian", check_guardian(settings, args.tenant))
    if not args.quick:
        findings += _section(console, "HTTP clients", check_http_clients())
        findings += _section(console, "Adapters", check_adapters())
    levels = [finding.level for finding in findings]
    problems, warnings = levels.count("problem"), levels.count("warning")
    console.print()
    console.print(Text(f"{counted(problems, 'problem')}, {counted(warnings, 'warning')}.", "bold"))
    return 1 if problems else 0


def _section(console: Console, title: str | None, findings: Iterable[Finding]) -> list[Finding]:
    """Prints each finding as it is made, since a check may wait for a timeout."""
    if title:
        console.print()
        console.print(Text(title, "bold"))
    printed = []
    for finding in findings:
        print_finding(console, finding)
        printed.append(finding)
    return printed
