"""`acs-harness test`: runs a file of cases through a policy."""

from __future__ import annotations

import argparse
import sys

from acs_harness_guardian.cases.file import load_cases
from acs_harness_guardian.cases.trial import try_case
from acs_harness_guardian.display import counted, plain_output, printable
from acs_harness_guardian.policy import PolicyError, load_policy
from acs_harness_guardian.syntax.listing import FileError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("policy", metavar="POLICY", help="the policy file")
    parser.add_argument("cases", metavar="CASES", help="the cases file")


def main(args: argparse.Namespace) -> int:
    try:
        policy, cases = load_policy(args.policy), load_cases(args.cases)
    except (PolicyError, FileError) as error:
        print(*map(printable, error.problems), sep="\n", file=sys.stderr)
        return 1
    trials = [try_case(policy, case) for case in cases]
    failed = sum(bool(trial.failures) for trial in trials)
    reached = set().union(*(trial.reached for trial in trials))
    lines = list(policy.warnings)
    for case, trial in zip(cases, trials, strict=True):
        if not trial.failures:
            lines.append(f"ok    {case.name}")
            continue
        lines += [
            f"FAIL  {case.name} ({args.cases}:{case.line})",
            *(f"      {why}" for why in trial.failures),
        ]
        if trial.reasoning:
            lines.append(f"      The Guardian says: {trial.reasoning}")
    lines.append(f"{counted(len(cases), 'case')}: {len(cases) - failed} passed, {failed} failed.")
    if unreached := [rule.id for rule in policy.rules if rule.id not in reached]:
        lines.append(f"No case reached: {', '.join(unreached)}.")
    with plain_output():
        print(*map(printable, lines), sep="\n")
    return 1 if failed else 0
