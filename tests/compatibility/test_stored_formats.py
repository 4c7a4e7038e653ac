"""Files as a release stored them. test_released_state.py covers the state of the Guardian."""

import dataclasses
import json
from pathlib import Path

from acs_harness import Verdict
from acs_harness.cli import main
from acs_harness_guardian.policy import load_policy

STORED = Path(__file__).with_name("stored")


def test_a_policy_in_format_1_loads_whole():
    policy = load_policy(STORED / "policy-1.yaml")
    move, limits, dollars, tokens, digits, words, refunds, same_model = policy.rules
    assert (move.reroute.route, move.reroute.model, move.notice) == ("inhouse", "local", "Moved.")
    assert (limits.max_tokens, limits.temperature, limits.hooks) == (200, 0.5, ("steps/modelCallRequest",))
    assert dataclasses.astuple(dollars.budget) == ("usd", 5 * 10**9, "user", "day")
    assert dataclasses.astuple(tokens.budget) == ("tokens", 1000, "session", None)
    assert (digits.hooks, digits.redact.replacement) == (("steps/userMessage", "steps/agentResponse"), "#")
    assert (words.redact.replacement, refunds.ask) == ("[REDACTED]", "Refund?")
    assert (same_model.deny, same_model.watch) == ("Another model.", True)
    assert policy.prices.cost({"input_tokens": 10**6, "output_tokens": 10**6}, "deployment", "unknown") == 3


def test_an_audit_file_in_format_1_is_read_whole(capsys):
    assert main(["report", "--json", str(STORED / "audit-1.jsonl")]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["lines"], report["bad_lines"]) == (45, 0)
    expected = {"calls": 8, "sent": 6, "hidden": 1, "blocked": 3, "input_tokens": 1094, "output_tokens": 171}
    assert {name: report["total"][name] for name in expected} == expected


def test_no_field_of_an_audit_line_is_gone():
    stored = {
        name for line in (STORED / "audit-1.jsonl").read_text().splitlines() for name in json.loads(line)
    }
    assert stored <= {"v", *(field.name for field in dataclasses.fields(Verdict))}
