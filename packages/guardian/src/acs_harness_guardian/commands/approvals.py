"""`acs-harness approvals`: lists the questions that wait, or answers one."""

from __future__ import annotations

import argparse
import json

from acs_harness.errors import ConfigError
from acs_harness.protocol.envelope import Json
from acs_harness.protocol.questions import ANSWER, LIST
from acs_harness_guardian.admin.client import Ask, connect
from acs_harness_guardian.display import plain_output, printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    answers = parser.add_mutually_exclusive_group()
    answers.add_argument("--approve", metavar="ID", help="let this question's tool call run once")
    answers.add_argument("--reject", metavar="ID", help="refuse this question's tool call")
    parser.add_argument("--by", metavar="NAME", help="who answers, for the record")
    parser.add_argument("--json", action="store_true", help="print JSON instead of text")


def main(args: argparse.Namespace) -> int:
    answered = args.reject if args.approve is None else args.approve
    if answered is not None and args.by is None:
        raise ConfigError("An answer needs --by NAME, so that the record says who gave it.")
    if answered is None and args.by is not None:
        raise ConfigError("--by goes with --approve ID or --reject ID.")
    with connect() as ask:
        if answered is None:
            questions = _all_pages(ask)
            text = json.dumps(questions, indent=2) if args.json else "\n\n".join(map(_described, questions))
        else:
            line = ask(ANSWER, {"id": answered.strip(), "approve": args.approve is not None, "by": args.by})
            text = json.dumps(line["approval"], indent=2) if args.json else printable(line["reasoning"])
    with plain_output():
        print(text or "No question is waiting.")
    return 0


def _all_pages(ask: Ask) -> list[Json]:
    page = ask(LIST, {})
    questions = list(page["questions"])
    while page["next"]:
        page = ask(LIST, {"after": page["next"]})
        questions += page["questions"]
    return sorted(questions, key=lambda question: question["expires"])


def _described(question: Json) -> str:
    """The arguments are shown whole, since they are what a yes agrees to."""
    caller = ", ".join(f"{name} {question[name]}" for name in ("agent", "tenant", "user") if question[name])
    lines = (
        f"{question['id']}  {question['question']}",
        f"  call     {question['tool']} {json.dumps(question['arguments'], ensure_ascii=False)}",
        f"  from     {caller}",
        f"  expires  {question['expires']}",
    )
    return "\n".join(map(printable, lines))
