"""What the report makes of odd files and odd names."""

import gzip
import io
import json
import re
import sys
import tracemalloc
from dataclasses import fields
from pathlib import Path

import pytest

from acs_harness import Verdict
from acs_harness_guardian.logs import files, lines
from acs_harness_guardian.report import calls, summary
from tests.guardian.commands.audit_lines import OPENAI, call, verdict, write

HOUSE = {"model": "house-model", "provider": "inhouse"}
RECORDS = Path(__file__).parents[3] / "docs/records.md"


@pytest.fixture
def audit(tmp_path):
    return write(tmp_path / "audit.jsonl", call())


def as_json(command, *arguments):
    status, output, errors = command("report", *arguments, "--json")
    assert (status, errors) == (0, "")
    return json.loads(output)


def row(output, name):
    return next(line.split()[1:] for line in output.splitlines() if line.startswith(f"{name} "))


@pytest.mark.parametrize(
    "damage",
    [
        lambda line: line[:40],
        lambda line: b"\xff\x00",
        lambda line: b"[1]",
        lambda line: b"[" * 5000,
        lambda line: line.replace(b'"v":1,', b""),
        lambda line: line.replace(b'"helpdesk"', b"[]"),
        lambda line: line.replace(b"1000", b'"many"'),
        lambda line: line.replace(b"1000", b"-1"),
        lambda line: line.replace(b"2026-12-01", b"yesterday"),
        lambda line: line.replace(b'"v":1,', b'"v":1,"watched":[7],'),
        lambda line: line.replace(b"helpdesk", b"x" * lines.MAX_LINE_BYTES),
    ],
)
def test_a_bad_line_is_counted_and_the_rest_is_read(command, audit, damage):
    good = audit.read_bytes()
    audit.write_bytes(good + damage(good.splitlines()[1]))
    write(audit, call())
    found = as_json(command, audit)
    assert (found["bad_lines"], found["total"]["calls"], found["total"]["input_tokens"]) == (1, 2, 2000)


def test_a_torn_last_line_is_named(command, audit, monkeypatch):
    monkeypatch.chdir(audit.parent)
    audit.write_bytes(audit.read_bytes()[:-20])
    status, output, _ = command("report", audit.name)
    assert status == 0
    assert "Skipped 1 torn or unreadable line, first at audit.jsonl:2." in output


def test_a_bom_and_windows_line_ends_change_nothing(command, audit):
    clean = as_json(command, audit)
    audit.write_bytes(b"\xef\xbb\xbf" + audit.read_bytes().replace(b"\n", b"\r\n\r\n"))
    assert as_json(command, audit) == clean


@pytest.mark.parametrize(
    ("content", "arguments", "message"),
    [
        ('{"v": 2}\n', ["a"], "a:1 is in audit format 2, and this release reads format 1"),
        ("version: 1\nrules: []\n", ["a"], "No line of the input is an audit record"),
        ("", ["missing"], "missing cannot be read: No such file"),
        ("", ["a", "--html", "no/page.html"], "no/page.html cannot be written"),
        ("", ["a", "--json", "--html"], "cannot share standard output"),
        ("", ["a", "--top", "0"], "--top must be 1 or more"),
        ('{"v": 1}\n', ["--html", "a", "a"], "would overwrite a"),
    ],
)
def test_mistakes_get_a_clear_error(command, tmp_path, monkeypatch, content, arguments, message):
    monkeypatch.chdir(tmp_path)
    Path("a").write_text(content)
    status, output, errors = command("report", *arguments)
    assert (status, output, Path("a").read_text()) == (2, "", content)
    assert message in errors


def test_an_empty_file_has_no_calls(command, tmp_path):
    empty = write(tmp_path / "empty", [])
    assert command("report", empty)[1].startswith("0 model calls")
    assert "holds no model calls" in command("report", empty, "--html")[1]


@pytest.mark.parametrize("order", [1, -1])
def test_a_call_is_joined_across_files_gzip_and_stdin(command, audit, monkeypatch, order):
    whole = as_json(command, audit)
    request, result = audit.read_bytes().splitlines(keepends=True)
    audit.write_bytes(gzip.compress(request))
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(result))))
    assert as_json(command, *[audit, "-"][::order]) == whole


def test_a_cut_gzip_file_is_read_as_far_as_it_goes(command, audit):
    audit.write_bytes(gzip.compress(audit.read_bytes())[:-4])
    found = as_json(command, audit)
    assert (found["total"]["calls"], found["bad_lines"]) == (1, 1)


def test_unknown_cost_is_never_zero(command, audit, tmp_path):
    write(audit, [*call(HOUSE), *call(OPENAI | {"model": "gpt-4o"}, usage=None)])
    output = command("report", audit)[1]
    assert row(output, "gpt-4.1")[-3:] == ["1,000", "500", "$0.0060"]
    assert row(output, "house-model")[-3:] == ["1,000", "500", "unknown"]
    assert row(output, "gpt-4o")[-3:] == ["unknown"] * 3
    assert row(output, "helpdesk")[-3:] == ["2,000+", "1,000+", "$0.0060+"]

    policy = tmp_path / "policy.yaml"
    policy.write_text("{version: 1, rules: [], models: {house-model: {input: 1, output: 2}}}")
    assert row(command("report", audit, "--policy", policy)[1], "house-model")[-1] == "$0.0020"


def test_a_late_deny_is_a_call_that_left(command, tmp_path):
    late = verdict("modelCallRequest", decision="deny", blocked=True, gate="late", asked=OPENAI)
    total = as_json(command, write(tmp_path / "late", [late]))["total"]
    assert (total["sent"], total["blocked"], total["cost_usd"]) == (1, 1, None)


@pytest.mark.parametrize("hook", ["modelCallRequest", "modelCallResult"])
def test_the_harness_own_refusal_joins_its_call_or_is_another_step(command, tmp_path, hook):
    request, result = call()
    refusal = {"event": "harness_refusal", "decision": "deny", "blocked": True}
    own = [verdict(hook, request_id=request.request_id, **refusal), verdict(hook, **refusal)]
    found = as_json(command, write(tmp_path / "own", [request, *own, result]))
    assert (found["total"]["calls"], found["total"]["blocked"], found["total"]["input_tokens"]) == (
        1,
        1,
        1000,
    )
    assert [(step["name"], step["blocked"]) for step in found["other_steps"]] == [(hook, 1)]


def test_rows_past_the_top_are_summed(command, tmp_path):
    verdicts = [line for user in "aaabbcd" for line in call(user=user, purpose="helper")]
    output = command("report", write(tmp_path / "users", verdicts), "--top", 1)[1]
    assert (row(output, "a")[:2], row(output, "(3 more)")[1:3]) == (["3", "3"], ["4", "4"])


def test_names_stay_text_in_the_terminal(command, tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "110")
    name = "\x1b[2J[/b][red]:fire:\n\u202e\x9b"
    where = {"model": name, "provider": name}
    verdicts = call(
        where, agent=name, user=name, purpose=name, decision="deny", blocked=True, rule_ids=[name]
    )
    audit = write(tmp_path / "names", verdicts)
    output = command("report", audit)[1]
    assert output.count(r"\x1b[2J[/b][red]:fire:\n\u202e\x9b") == 6
    assert output.replace("\n", "").isprintable()
    assert command("report", audit, "--json")[1].isascii()


def test_progress_goes_to_a_terminal_on_standard_error(command, audit, monkeypatch):
    monkeypatch.setattr(files, "LINES_BETWEEN_UPDATES", 2)
    as_json(command, audit)
    monkeypatch.chdir(audit.parent)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    _, output, errors = command("report", audit.name, "--json")
    assert "audit.jsonl: 2 lines" in errors
    assert json.loads(output)["lines"] == 2


def test_memory_does_not_grow_with_the_file(command, tmp_path, monkeypatch):
    monkeypatch.setattr(calls, "MAX_OPEN_CALLS", 20)
    monkeypatch.setattr(calls, "MAX_FINISHED_CALLS", 20)
    monkeypatch.setattr(summary, "MAX_NAMES", 20)

    def peak(size):
        """Every call has names of its own, and every other one lacks its result."""
        made = [call(HOUSE, user=f"u{n}", agent=f"a{n}")[: 1 + n % 2] for n in range(size)]
        audit = write(tmp_path / str(size), [line for pair in made for line in pair])
        tracemalloc.start()
        try:
            found = as_json(command, audit)
            assert sum(user["calls"] for user in found["by_user"]) == size
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    as_json(command, write(tmp_path / "imports", call(HOUSE)))
    assert peak(2000) < 1.3 * peak(200)


def test_the_docs_name_every_field_and_their_example_is_a_line(command, tmp_path):
    text = RECORDS.read_text()
    assert [field.name for field in fields(Verdict) if f"`{field.name}`" not in text] == []
    audit = tmp_path / "example"
    audit.write_text(re.search(r"```json\n(.*?)```", text, re.S)[1].replace("\n", ""))
    assert as_json(command, audit)["total"]["rerouted"] == 1


def test_it_lists_the_tools_that_each_agent_ran(command, tmp_path):
    outcomes = [{}, {"decision": "ask"}, {}, {"decision": "deny", "blocked": True}, {"agent": "sales"}]
    path = write(
        tmp_path / "tools.jsonl", [verdict("toolCallRequest", tool="crm", **each) for each in outcomes]
    )
    assert json.loads(command("report", path, "--json")[1])["tools"] == [
        {"agent": "helpdesk", "name": "crm", "ran": 2, "blocked": 1},
        {"agent": "sales", "name": "crm", "ran": 1, "blocked": 0},
    ]
    assert ["helpdesk:", "crm", "2", "1"] in [
        line.split() for line in command("report", path)[1].splitlines()
    ]
