"""`acs-harness replay`: says which recorded calls another policy would treat otherwise."""

from __future__ import annotations

import argparse
import json

from acs_harness_guardian.display import counted, plain_output, print_columns, printable
from acs_harness_guardian.logs.files import add_files_argument, read_lines
from acs_harness_guardian.logs.lines import Reader
from acs_harness_guardian.policy import load_policy
from acs_harness_guardian.replay.changes import CHANGES, Changes
from acs_harness_guardian.replay.outcomes import only_changes_text
from acs_harness_guardian.replay.replayer import Replayer

MOST_ROWS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_files_argument(parser)
    parser.add_argument("--policy", required=True, metavar="FILE", help="the policy to try")
    parser.add_argument("--json", action="store_true", help="print JSON instead of tables")


def main(args: argparse.Namespace) -> int:
    policy = load_policy(args.policy)
    replayer, reader = Replayer(policy), Reader()
    for line in read_lines(args.files, reader):
        replayer.add(line)
    replayer.finish()
    changes = replayer.changes
    untried = {
        "text_rules": [rule.id for rule in policy.rules if only_changes_text(rule) and not rule.watch],
        "watched_rules": [rule.id for rule in policy.rules if rule.watch],
    }
    with plain_output():
        if args.json:
            read = {
                "version": 1,
                "policy": policy.digest,
                "lines": reader.lines,
                "bad_lines": reader.bad_lines,
            }
            print(json.dumps(read | changes.to_json() | untried, indent=2))
            return 0
        _print_tables(changes)
        notes = [reader.note()]
        if changes.calls["undecided"] or changes.other_steps["undecided"]:
            notes.append("Undecided: the rule needs what the line does not hold, such as text or arguments.")
        if rules := untried["text_rules"]:
            notes.append(f"No line holds text, so what these would change is left out: {', '.join(rules)}.")
        if rules := untried["watched_rules"]:
            notes.append(f"These have `watch: true`, and so change nothing: {', '.join(rules)}.")
        if shown := [printable(note) for note in notes if note]:
            print("", *shown, sep="\n")
    return 0


def _print_tables(changes: Changes) -> None:
    words = [name.replace("_", " ") for name in CHANGES]
    for noun, counts in (("call", changes.calls), ("other step", changes.other_steps)):
        if noun == "call" or any(counts[name] for name in CHANGES):
            figures = ", ".join(f"{counts[name]:,} {word}" for name, word in zip(CHANGES, words, strict=True))
            print(f"{counted(counts.total(), noun)}: {figures}.")
    for grouping, tally in changes.tallies().items():
        if ranked := tally.ranked():
            rows = [[name, *(f"{row[change]:,}" for change in CHANGES)] for name, row in ranked[:MOST_ROWS]]
            print()
            print_columns([title.capitalize() for title in (grouping, *words)], rows, names=1)
            if len(ranked) > MOST_ROWS:
                print(f"({len(ranked) - MOST_ROWS:,} more are in --json)")
