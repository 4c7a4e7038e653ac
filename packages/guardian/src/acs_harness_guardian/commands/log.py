"""`acs-harness log`: finds lines in audit files and decision logs, or verifies a decision log."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Iterable
from datetime import UTC, datetime

from acs_harness.errors import ConfigError
from acs_harness.formats.json_body import as_object
from acs_harness.keys import secret_from_env
from acs_harness_guardian.display import counted, plain_output, printable
from acs_harness_guardian.keys.keyring import CURRENT, PREVIOUS
from acs_harness_guardian.logs.chain import Verifier
from acs_harness_guardian.logs.dates import Span, read_span
from acs_harness_guardian.logs.files import add_files_argument, read_lines, stream
from acs_harness_guardian.logs.lines import Destination, Line, Reader
from acs_harness_guardian.logs.search import Question, Senders


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_files_argument(parser)
    add = parser.add_argument
    add("--since", metavar="TIME", help="from this time in UTC, such as 2026-12-01, tuesday or '2 hours ago'")
    add("--until", metavar="TIME", help="up to this time; a day is taken whole")
    for name in ("user", "tenant", "agent"):
        add(f"--{name}", help=f"only the lines of this {name}")
    add("--provider", help="only calls that were sent to this provider, route or host")
    add("--request", metavar="ID", help="one step (Denied.request_id), after the earlier steps of its turn")
    add("--blocked", action="store_true", help="only steps that were stopped")
    add("--json", action="store_true", help="print the lines themselves, one JSON object each")
    add("--verify", action="store_true", help="check that a decision log is as the server wrote it")


def main(args: argparse.Namespace) -> int:
    question, reader = _question(args), Reader()
    if args.verify:
        if question != Question() or args.json:
            raise ConfigError("--verify checks whole files, and takes no other option.")
        return _verify(args.files)
    with plain_output():
        lines = question.answer(read_lines(args.files, reader))
        found = _print_json(lines) if args.json else _print_text(lines, question)
        if note := reader.note():
            print(note, file=sys.stderr)
        if question.request and not found:
            print("No line has that request id. Name the older files too.", file=sys.stderr)
            return 1
    return 0


def _question(args: argparse.Namespace) -> Question:
    since = None if args.since is None else _span("--since", args.since).start
    until = None if args.until is None else _span("--until", args.until).end
    if since and until and since >= until:
        raise ConfigError(f"--since ({since:%Y-%m-%d %H:%M} UTC) is later than --until.")
    request = None if args.request is None else args.request.strip().lower()
    if request == "":
        raise ConfigError("--request is empty. Give it the `request_id` of a `Denied` or of a line.")
    return Question(since, until, args.user, args.tenant, args.agent, args.provider, request, args.blocked)


def _span(option: str, text: str) -> Span:
    try:
        return read_span(text, datetime.now(UTC))
    except ValueError as error:
        raise ConfigError(f"{option} {text!r} {error}") from None


def _print_json(lines: Iterable[Line]) -> int:
    count = 0
    for line in lines:
        count += 1
        print(json.dumps(line.record))
    return count


def _print_text(lines: Iterable[Line], question: Question) -> int:
    count = 0
    senders = Senders()
    for line in lines:
        count += 1
        print(_describe(line))
        if line.reasoning and (line.blocked or question.request):
            print(f"    Reason: {printable(line.reasoning)}")
        if question.request and question.is_about_request(line):
            facts = {name: line.record.get(name) for name in ("request_id", "policy", "key", "session_name")}
            print("   ", _pairs(facts))
        senders.add(line)
    bounds = (("from", question.since), ("before", question.until))
    period = "".join(f" {word} {time:%Y-%m-%d %H:%M:%S} UTC" for word, time in bounds if time)
    print(f"{counted(count, 'line')}{period}.")
    if question.provider and (users := senders.ranked()):
        print(f"Sent to {printable(question.provider)}:")
        for name, calls in users:
            print(f"  {printable(name or '(no user)')}: {counted(calls, 'request')}")
    return count


def _describe(line: Line) -> str:
    outcome = "BLOCKED" if line.blocked else line.decision
    if line.watching and line.decision != "allow" and not line.blocked:
        outcome = f"would {outcome}"
    where, approval = line.sent or line.asked, as_object(line.record.get("approval"))
    facts = {
        "event": line.event if line.event != "verdict" else "",
        "agent": line.agent,
        "tenant": line.tenant,
        "user": line.user,
        "tool": line.tool,
        "model": where and where.model,
        "to": _place(line.sent),
        "asked": _place(line.asked) if line.asked != line.sent else "",
        "rule": ",".join(line.rules),
        "watched": ",".join(f"{rule}:{decision}" for rule, decision in line.watched),
        "error": line.error_type or line.failure,
        "by": line.record.get("key") if line.method.startswith("x_harness/") else "",
        "approval": approval.get("id"),
        "answered_by": approval.get("by"),
        "request": line.request_id if line.blocked else "",
    }
    hook = printable(line.method.rpartition("/")[2])
    return f"{line.time:%Y-%m-%d %H:%M:%S}  {hook:<16}  {printable(outcome):<7}  {_pairs(facts)}"


def _place(where: Destination | None) -> str:
    if where is None:
        return ""
    return where.place if where.provider in ("", "unknown") else where.provider


def _pairs(facts: dict[str, object]) -> str:
    return " ".join(f"{name}={_word(str(value))}" for name, value in facts.items() if value)


def _word(value: str) -> str:
    """A name with a space or a quote is quoted, so that it cannot pass for further facts."""
    is_plain = not any(character in value for character in ' "=\\')
    return printable(value if is_plain else json.dumps(value, ensure_ascii=False))


def _verify(files: list[str]) -> int:
    secrets = [secret for prefix in (CURRENT, PREVIOUS) if (secret := secret_from_env(prefix))]
    if not secrets:
        raise ConfigError(
            f"--verify needs the server's secret. Set {CURRENT}_SECRET_FILE as the server has it."
        )
    verifier = Verifier(secrets)
    for _ in stream(files, verifier.read):
        pass
    verifier.finish()
    with plain_output():
        for problem in verifier.problems:
            print(problem)
        if verifier.problem_count:
            print(f"{counted(verifier.problem_count, 'problem')}.")
            if not verifier.good_lines:
                print("No line verifies. Is this a decision log, and the secret its server's?")
        else:
            for writer, (first, *rest) in verifier.writers.items():
                last = rest[-1] if rest else first
                print(
                    f"Writer {writer}: lines {first.first:,} to {last.last:,}, ending in {last.head.decode()}"
                )
            print(
                f"OK: {counted(verifier.good_lines, 'line')}, with none changed, added or missing in between."
            )
    return 1 if verifier.problem_count else 0
