"""The `acs-harness` command. Each subcommand is a module with `add_arguments` and `main`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.metadata import version

from acs_harness.errors import ConfigError
from acs_harness.packages import import_guardian

COMMANDS = {
    "demo": "run a LangChain agent against two local providers and show each verdict",
    "check": "report every mistake in a policy file",
    "test": "run a file of cases through a policy",
    "replay": "say which recorded calls another policy would treat otherwise",
    "serve": "serve a policy as a Guardian",
    "keygen": "write a new secret file",
    "run": "guard an unchanged Python program and its child processes",
    "report": "summarize audit files or decision logs",
    "log": "find lines in audit files or decision logs, or verify a decision log",
    "budgets": "show what is spent and left under each budget, or clear it",
    "approvals": "list the questions that wait for a person, or answer one",
    "doctor": "check the settings, the Guardian and the installed adapters",
}


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="acs-harness", description="Put every model call of an agent before an ACS Guardian."
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {version('acs-harness')}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    try:
        for name, summary in COMMANDS.items():
            subparser = subparsers.add_parser(name, help=summary, description=summary)
            # Only the chosen command is imported: the others may be slow to load, or not installed.
            if arguments[:1] == [name]:
                module = (
                    import_module("acs_harness.launcher.command")
                    if name == "run"
                    else import_guardian(f"`acs-harness {name}`", f".commands.{name}")
                )
                module.add_arguments(subparser)
                subparser.set_defaults(main=module.main)
        parsed = parser.parse_args(arguments)
        return int(parsed.main(parsed))
    except ConfigError as error:
        print(f"acs-harness: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
