"""`acs-harness log`: questions, dates, and the decision log's chain."""

import gzip
import json
import os
from datetime import UTC, datetime

import pytest

from acs_harness_guardian.logs import search
from acs_harness_guardian.logs.dates import read_span
from acs_harness_guardian.logs.decision_log import DecisionLog
from tests.guardian.commands.audit_lines import OPENAI, call, verdict, write

SECRET = "s" * 32
INHOUSE = {"model": "llama-4", "provider": "inhouse"}
# A Thursday.
NOW = datetime(2026, 12, 3, 15, 0, tzinfo=UTC)


@pytest.fixture
def audit(tmp_path):
    refused = {"asked": OPENAI, "decision": "deny", "blocked": True, "request_id": "r-1"}
    why = {"rule_ids": ["crm-stays-inhouse"], "reasoning": "Not after the CRM."}
    lines = [
        *call(user="ada", tenant="eu", time="2026-11-30T23:59:59.999Z"),
        *call(user="bob", tenant="eu", time="2026-12-01T23:59:59.999Z"),
        *call(user="cy", sent=INHOUSE),
        verdict("toolCallRequest", user="dee", turn="t", tool="crm"),
        verdict("toolCallRequest", user="eve", turn="other", tool="search"),
        verdict("modelCallRequest", user="dee", turn="t", **refused, **why),
        verdict("turnEnd", user="dee", turn="t"),
    ]
    return write(tmp_path / "audit.jsonl", lines)


@pytest.mark.parametrize(
    ("options", "users"),
    [
        (["--provider", "openai"], {"ada", "bob"}),
        (["--provider", "api.openai.com", "--since", "1 Dec 2026", "--until", "2026-12-01"], {"bob"}),
        (["--provider", "inhouse"], {"cy"}),
        (["--provider", "openai", "--blocked"], {"dee"}),
        (["--tenant", "eu", "--user", "ada", "--agent", "helpdesk"], {"ada"}),
        (["--agent", "help"], set()),
    ],
)
def test_filters(command, audit, options, users):
    status, output, _ = command("log", audit, "--json", *options)
    assert (status, {json.loads(line)["user"] for line in output.splitlines()}) == (0, users)


def test_it_lists_whose_data_went_to_a_provider(command, audit):
    output = command("log", audit, "--provider", "openai")[1]
    assert output.endswith("Sent to openai:\n  eu/ada: 1 request\n  eu/bob: 1 request\n")


def test_a_request_counts_once_and_only_if_it_left(command, tmp_path):
    where = {"asked": OPENAI, "sent": OPENAI}
    lines = [
        verdict("modelCallRequest", user="ada", request_id="seam", **where),
        verdict("modelCallRequest", user="ada", request_id="wire", supersedes="seam", **where),
        verdict("modelCallRequest", user="bob", request_id="down", **where),
        verdict("modelCallResult", user="bob", request_id_ref="down", error_type="not_sent", **where),
    ]
    output = command("log", write(tmp_path / "audit.jsonl", lines), "--provider", "openai")[1]
    assert output.endswith("Sent to openai:\n  ada: 1 request\n")


def test_a_refusal_comes_with_its_rule_its_reason_and_its_turn(command, audit):
    status, output, _ = command("log", audit, "--request", "R-1")
    tool, refusal, reason, *_ = output.splitlines()
    assert (status, "tool=crm" in tool, reason) == (0, True, "    Reason: Not after the CRM.")
    assert "BLOCKED" in refusal
    assert "rule=crm-stays-inhouse" in refusal
    assert "eve" not in output
    assert command("log", audit, "--request", "r-2")[0] == 1


def test_the_steps_that_wait_for_a_request_are_bounded(command, tmp_path, monkeypatch):
    monkeypatch.setattr(search, "MAX_KEPT_LINES", 3)
    lines = [verdict("turnStart", turn=f"t{number}") for number in range(5)]
    lines += [verdict("userMessage", turn=turn, request_id=turn) for turn in ("t4", "t0")]
    path = write(tmp_path / "audit.jsonl", lines)
    counts = [len(command("log", path, "--json", "--request", turn)[1].splitlines()) for turn in ("t0", "t4")]
    assert counts == [1, 2]


def test_names_stay_text(command, tmp_path):
    name = "a\x1b[2J\u202e\nBLOCKED rule=x"
    path = write(tmp_path / "audit.jsonl", call(user=name, tool=name, reasoning=name, blocked=True))
    for options in (["--provider", "openai"], ["--json"]):
        output = command("log", path, *options)[1]
        assert not {"\x1b", "\u202e"} & set(output)
        assert "\nBLOCKED" not in output


@pytest.mark.parametrize(
    ("typed", "start", "hours"),
    [
        *((day, "12-01 00:00", 24) for day in ("2026-12-01", "2026/12/01", "20261201", "Tuesday", "tue")),
        *((day, "12-01 00:00", 24) for day in ("1 Dec 2026", "December 1st, 2026", "dec 1", "last tuesday")),
        *((day, "11-30 00:00", 24) for day in ("30/11/2026", "11/30/2026", "30.11.2026")),
        ("last thursday", "11-26 00:00", 24),
        ("yesterday", "12-02 00:00", 24),
        ("today", "12-03 00:00", 24),
        ("Nov 2026", "11-01 00:00", 720),
        ("tuesday 9am", "12-01 09:00", 0),
        ("yesterday at 14:30", "12-02 14:30", 0),
        ("14:30", "12-03 14:30", 0),
        ("2026-12-01T09:30:00.000Z", "12-01 09:30", 0),
        ("2026-12-01 09:30 +01:00", "12-01 08:30", 0),
        ("2026-12-01 09:30 UTC+2", "12-01 07:30", 0),
        *((ago, "12-03 13:00", 0) for ago in ("2h", "2 hours ago", "120 min")),
        ("a week ago", "11-26 15:00", 0),
    ],
)
def test_dates_as_people_type_them(typed, start, hours):
    span = read_span(typed, NOW)
    assert (f"{span.start:%Y-%m-%d %H:%M}", (span.end - span.start).total_seconds() // 3600) == (
        f"2026-{start}",
        hours,
    )


@pytest.mark.parametrize(
    ("typed", "complaint"),
    [("01/02/2026", "2026-01-02 or 2026-02-01"), ("tue 01/02/2026", "2026-01-02 or 2026-02-01")]
    + [(text, "Write it like") for text in ("soon", "", "5", "2026-02-30", "2026-12-01 09:30 CST", "9" * 30)],
)
def test_a_date_is_never_guessed(command, audit, typed, complaint):
    status, _, errors = command("log", audit, "--since", typed)
    assert (status, complaint in errors) == (2, True)


@pytest.fixture
def logged(tmp_path, monkeypatch):
    """Two writers share a file, which is rotated once. Gives the older file and the newer one."""
    monkeypatch.setenv("ACS_HMAC_SECRET", SECRET)
    path, older = tmp_path / "decisions.jsonl", tmp_path / "decisions.jsonl.1"
    writers = [DecisionLog(str(path), SECRET.encode()) for _ in range(2)]
    for number in range(16):
        if number == 8:
            path.rename(older)
        writers[number % 2].append(vars(verdict("turnStart", user=f"user{number}")))
    for writer in writers:
        writer.close()
    return older, path


def test_whole_files_verify_alone_together_and_in_any_order(command, logged, monkeypatch):
    older, newer = logged
    older.write_bytes(gzip.compress(older.read_bytes()))
    for files in ([older], [newer], [older, newer], [newer, older]):
        assert command("log", "--verify", *files)[0] == 0
    assert os.stat(newer).st_mode & 0o077 == 0
    monkeypatch.setenv("ACS_HMAC_SECRET", "n" * 32)
    assert command("log", "--verify", newer)[0] == 1
    monkeypatch.setenv("ACS_HMAC_PREVIOUS_SECRET", SECRET)
    assert command("log", "--verify", newer)[0] == 0


EDITS = {
    "changed": (lambda lines: [*lines[:2], lines[2].replace(b"user2", b"userX"), *lines[3:]], ".1:3"),
    "removed": (lambda lines: lines[:2] + lines[3:], ".1:4"),
    "first removed": (lambda lines: lines[1:], ".1:2"),
    "last removed before a rotation": (lambda lines: lines[:-1], ":2"),
    "repeated": (lambda lines: [*lines[:4], lines[2], *lines[4:]], ".1:5"),
    "added": (lambda lines: [*lines[:2], lines[2].partition(b',"chain"')[0] + b"}\n", *lines[2:]], ".1:3"),
    "added to": (lambda lines: [lines[0][:-2] + b',"user":"x"}\n', *lines[1:]], ".1:1"),
    "swapped": (lambda lines: [*lines[:2], lines[4], lines[3], lines[2], *lines[5:]], ".1:3"),
}


@pytest.mark.parametrize(("edit", "place"), EDITS.values(), ids=EDITS)
def test_verify_names_the_line(command, logged, edit, place):
    older, newer = logged
    older.write_bytes(b"".join(edit(older.read_bytes().splitlines(keepends=True))))
    status, output, _ = command("log", "--verify", older, newer)
    assert (status, output.partition(": ")[0]) == (1, f"{newer}{place}")


def test_a_torn_line_swallows_no_other(command, tmp_path):
    path = tmp_path / "decisions.jsonl"
    log = DecisionLog(str(path), SECRET.encode())
    log.append(vars(verdict("turnStart")))
    with path.open("ab") as file:
        file.write(b'{"v":1,"ti')
    log.append(vars(verdict("turnEnd")))
    log.close()
    _, output, errors = command("log", path, "--json")
    assert (len(output.splitlines()), "Skipped 1 torn" in errors) == (2, True)
