"""`acs-harness check`: reports every mistake in a policy file."""

from __future__ import annotations

import argparse
import sys

from acs_harness.protocol import methods
from acs_harness_guardian.engine.answer_rules import effect_on_streams
from acs_harness_guardian.policy import Policy, PolicyError, load_policy


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a policy file")


def main(args: argparse.Namespace) -> int:
    status = 0
    for file in args.files:
        try:
            policy = load_policy(file)
        except PolicyError as error:
            print(*error.problems, sep="\n", file=sys.stderr)
            status = 1
        else:
            for warning in policy.warnings:
                print(warning)
            print(f"{file}: {_summary(policy)}", *(f"  {note}" for note in _notes(policy)), sep="\n")
    return status


def _summary(policy: Policy) -> str:
    count = len(policy.rules)
    watched = sum(rule.watch for rule in policy.rules)
    return f"OK, {count} rule{'s' * (count != 1)}" + (f" ({watched} only watched)" if watched else "")


def _notes(policy: Policy) -> list[str]:
    """What the policy asks of the harness, which the file alone cannot show to be there."""
    notes = []
    if routes := sorted({rule.reroute.route for rule in policy.rules if rule.reroute}):
        notes.append(f"The harness needs these routes: {', '.join(routes)}.")
    if any(rule.needs_content for rule in policy.rules):
        notes.append("When the policy is served, the harness needs send_content.")
    if any(hook in methods.TEXT_HOOKS for rule in policy.rules for hook in rule.hooks):
        notes.append("The harness must send the user, tool or response hooks, as it does by default.")
    if any(rule.budget and rule.budget.every for rule in policy.rules):
        notes.append("Without --state or ACS_HARNESS_STATE, a restart resets the budgets.")
    if policy.has_turn_budgets or any(rule.reads("session.labels") for rule in policy.rules):
        notes.append(
            "Labels and `per: turn` need an adapter or guard.scope(). "
            "Under `acs-harness run` alone, they last for one call."
        )
    if on_streams := [
        f"Rule `{rule.id}` {effect}." for rule in policy.rules if (effect := effect_on_streams(rule))
    ]:
        notes += [*on_streams, *["No other rule holds a stream."] * (len(on_streams) < len(policy.rules))]
    elif policy.rules:
        notes.append("No rule holds a stream.")
    return notes
