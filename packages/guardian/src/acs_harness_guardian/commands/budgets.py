"""`acs-harness budgets`: shows what is spent and left, or clears it."""

from __future__ import annotations

import argparse
import json

from acs_harness.errors import ConfigError
from acs_harness.protocol.envelope import Json, known
from acs_harness_guardian.admin.budgets import LIST, OWNERS, RESET
from acs_harness_guardian.admin.client import Ask, connect
from acs_harness_guardian.display import plain_output, print_columns, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--rule", metavar="ID", help="only this budget")
    for name in OWNERS:
        add(f"--{name}", help=f"only the accounts of this {name}")
    add("--reset", action="store_true", help="clear one account, named by --rule and its owner")
    add("--json", action="store_true", help="print a JSON list instead of a table")


def main(args: argparse.Namespace) -> int:
    wanted = known(rule=args.rule, user=args.user, tenant=args.tenant, agent=args.agent)
    if args.reset and args.rule is None:
        raise ConfigError("--reset needs --rule, and the --user, --tenant or --agent whose account to clear.")
    with connect() as ask:
        answer = ask(RESET, wanted) if args.reset else _all_pages(ask, wanted)
    accounts = sorted(answer["accounts"], key=lambda row: (row["rule"], -row["spent"], _owner(row)))
    with plain_output():
        if args.json:
            print(json.dumps(accounts, indent=2))
        elif args.reset:
            (row,) = accounts
            print(printable(f"Cleared {_amount(row, 'spent')} of {row['rule']} for {_owner(row)}."))
        else:
            _print_table(accounts)
            if not wanted and (rules := answer["unlisted_rules"]):
                print(printable(f"Budgets per session or turn are not listed: {', '.join(rules)}."))
    return 0


def _all_pages(ask: Ask, wanted: Json) -> Json:
    answer = page = ask(LIST, wanted)
    while page["next"]:
        page = ask(LIST, wanted | {"after": page["next"]})
        answer["accounts"] += page["accounts"]
    return answer


def _print_table(accounts: list[Json]) -> None:
    rows = [
        [
            row["rule"],
            _owner(row),
            row["every"] or "ever",
            *(_amount(row, name) for name in ("spent", "left", "limit")),
        ]
        for row in accounts
    ]
    if rows:
        print_columns(["Rule", "Account", "Period", "Spent", "Left", "Limit"], rows, names=3)
    else:
        print("No account matches. One is opened by its first call.")


def _owner(row: Json) -> str:
    per, name = row["per"], row[row["per"]]
    if name is None:
        return f"a {per} not seen since the upgrade"
    tenant = f"{row['tenant']}/" if per == "user" and row["tenant"] else ""
    return f"{per} {tenant}{name or '(none)'}"


def _amount(row: Json, name: str) -> str:
    if row["unit"] == "usd":
        return f"${row[name]:,.4f}"
    return f"{row[name]:,} {row['unit'].removesuffix('s' * (row[name] == 1))}"
