"""`acs-harness budgets` on stored state. The fleet guide runs it against a server."""

import json

import pytest

from acs_harness_guardian import EmbeddedGuardian
from acs_harness_guardian.admin import budgets
from tests.guardian.client import Session

POLICY = """
version: 2
rules:
  - {id: daily, budget: {tokens: 1000, per: user, every: day}}
  - {id: tenants, budget: {calls: 50, per: tenant}}
  - {id: loops, budget: {calls: 25, per: turn}}
"""


@pytest.fixture
def call(tmp_path, monkeypatch):
    (tmp_path / "policy.yaml").write_text(POLICY)
    monkeypatch.setenv("ACS_HARNESS_POLICY", str(tmp_path / "policy.yaml"))
    monkeypatch.setenv("ACS_HARNESS_STATE", str(tmp_path / "state.db"))
    monkeypatch.setenv("ACS_AUDIT_FILE", str(tmp_path / "audit.jsonl"))
    guardian = EmbeddedGuardian(tmp_path / "policy.yaml")
    yield lambda **caller: Session(guardian.handle, **caller).start().call(max_tokens=900)["decision"]
    guardian.close()


def test_accounts_are_listed_and_one_is_reset(command, call, tmp_path, monkeypatch):
    monkeypatch.setattr(budgets, "PAGE_SIZE", 2)
    callers = [("eu", "ada"), ("us", "ada"), ("eu", "\x1b[2Jbob")]
    assert [call(tenant=tenant, user=user) for tenant, user in callers] == ["allow"] * 3
    output = command("budgets")[1]
    assert (output.count("\n"), "\x1b" in output, "not listed: loops" in output) == (7, False, True)
    (account,) = json.loads(command("budgets", "--user", "ada", "--tenant", "us", "--json")[1])
    assert (account["rule"], account["spent"], account["left"]) == ("daily", 1000, 0)
    assert "--tenant" in command("budgets", "--reset", "--rule", "daily", "--user", "ada")[2]
    output = command("budgets", "--reset", "--rule", "daily", "--user", "ada", "--tenant", "eu")[1]
    assert output == "Cleared 1,000 tokens of daily for user eu/ada.\n"
    assert [call(tenant=tenant, user=user) for tenant, user in callers] == ["allow", "deny", "deny"]
    assert "event=budget_reset" in command("log", tmp_path / "audit.jsonl", "--user", "ada")[1]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--reset", "needs --rule"),
        ("--reset --rule daily", "--user"),
        ("--reset --rule daily --user nobody", "No such user"),
        ("--rule dialy", "`daily`?"),
        ("--rule loops", "per turn"),
    ],
)
def test_a_wrong_request_names_its_cause(command, call, options, cause):
    status, _, errors = command("budgets", *options.split())
    assert (status, cause in errors) == (2, True)
