"""`acs-harness replay`, on what real harnesses and servers recorded."""

import json
from contextlib import suppress
from pathlib import Path

import openai
import pytest
from starlette.testclient import TestClient

from acs_harness import Denied, Guard
from acs_harness_guardian.keys.keyring import Keyring
from acs_harness_guardian.server.app import create_app
from tests.guardian.client import KEY_ID, SECRET, Session, over_http
from tests.guardian.fleet import Fleet

RELEASED = Path(__file__).parents[2] / "compatibility/stored/audit-1.jsonl"
CRM = """- {id: crm, hook: toolCallRequest, when: 'tool.name == "crm"', label: customer}"""
STAY = """- {id: stay, when: '"customer" in session.labels', deny: No.}"""
OLD = [
    """- {id: no-big, when: 'model.name == "big"', deny: No.}""",
    """- {id: move, when: 'model.name == "private"', reroute: {route: inhouse}}""",
    """- {id: refunds, hook: toolCallRequest, when: 'tool.name == "refund"', ask: Sure.}""",
    """- {id: tokens, budget: {tokens: 1000, per: user}}""",
]


@pytest.fixture
def policy(tmp_path):
    def write(*rules):
        (path := tmp_path / "policy.yaml").write_text("version: 2\nrules:\n" + ("\n".join(rules) or "  []"))
        return path

    return write


@pytest.fixture
def replay(command, policy):
    """Gives the counts that are not zero, and the rules that they are due to."""

    def run(file, *rules):
        status, output, errors = command("replay", file, "--policy", policy(*rules), "--json")
        assert status == 0, errors
        told = json.loads(output)
        names = ("calls", "newly_blocked", "newly_allowed", "newly_asked", "changed", "undecided")
        return {name: told[name] for name in names if told[name]}, [row["name"] for row in told["by_rule"]]

    return run


@pytest.fixture
def log(policy, tmp_path):
    """A decision log of six model calls and two tool calls."""
    path = tmp_path / "decisions.jsonl"
    with TestClient(create_app(str(policy(*OLD)), Keyring({KEY_ID: SECRET}), log_file=str(path))) as client:
        ada = Session(over_http(client), user="ada", roles=["staff"], agent="\x1b[31mred").start()
        ada.result(ada.call(max_tokens=100), "gpt-4.1-mini", used=(100, 50))
        ada.call("big", max_tokens=100)
        ada.result(ada.call("private", max_tokens=100), used=(100, 50))
        child = ada.spawn()
        child.tool_result("crm", "Ada", request_id_ref=child.tool("crm")["request_id"])
        ada.result(ada.call(max_tokens=100), "other", used=(100, 50))
        ada.tool("refund", approving=ada.tool("refund"))
        bob = Session(over_http(client), user="bob").start()
        seam = bob.call(max_tokens=100)
        bob.fail(bob.call(max_tokens=100, extra={"supersedes": seam["request_id"]}), "429")
        bob.result(seam)
        bob.result(bob.call(max_tokens=100), used=(100, 50))
    return path


@pytest.mark.parametrize(
    ("added", "counts", "rules"),
    [
        ([], {}, []),
        (["""- {id: staff, when: '!("staff" in user.roles)', deny: No.}"""], {"newly_blocked": 2}, ["staff"]),
        ([CRM, STAY], {"newly_blocked": 1}, ["stay"]),
        (["""- {id: after, when: '"crm" in session.tools', max_tokens: 5}"""], {"changed": 1}, ["after"]),
        # Ada's first call leaves too little, and Bob's was rejected and cost nothing.
        (["- {id: tight, budget: {tokens: 240, per: user}}"], {"newly_blocked": 2}, ["tight"]),
        (["- {id: two, budget: {calls: 2, per: session}}"], {"newly_blocked": 1}, ["two"]),
        (
            ["- {id: swap, hook: modelCallResult, when: answer.other_model, deny: No.}"],
            {"newly_blocked": 1},
            ["swap"],
        ),
        (["""- {id: say, when: 'text.contains("x")', deny: No.}"""], {"undecided": 5}, ["say"]),
        (
            ["""- {id: say, when: 'user.id == "bob" && text.contains("x")', deny: No.}"""],
            {"undecided": 2},
            ["say"],
        ),
        ([CRM.replace('tool.name == "crm"', "tool.args.id > 0"), STAY], {"undecided": 1}, ["stay"]),
        (["- {id: keys, redact: {detect: [secret]}}"], {}, []),
        (["- {id: trial, watch: true, deny: No.}"], {}, []),
    ],
)
def test_a_new_rule_changes_the_calls_that_it_would_have(replay, log, added, counts, rules):
    assert replay(log, *OLD, *added) == ({"calls": 8} | counts, rules)


def test_rules_that_are_taken_out(replay, log):
    counts, rules = replay(log)
    assert (counts, sorted(rules)) == (
        {"calls": 8, "newly_allowed": 2, "changed": 1},
        ["move", "no-big", "refunds"],
    )
    on_usage = "- {id: long, hook: modelCallResult, when: usage.output_tokens > 99, deny: No.}"
    assert replay(log, *OLD[1:], on_usage) == ({"calls": 8, "undecided": 1}, ["long"])


def test_a_conversation_that_began_before_the_file_is_not_taken_as_clean(replay, log):
    lines = log.read_text().splitlines(keepends=True)
    last_of_tool = max(index for index, line in enumerate(lines) if '"tool":"crm"' in line)
    log.write_text("".join(lines[last_of_tool + 1 :]))
    assert replay(log, *OLD, CRM, STAY) == ({"calls": 4, "undecided": 1}, ["stay"])


def test_lines_of_the_last_release_are_undecided_where_they_lack_a_variable(replay):
    for condition in ('"staff" in user.roles', "estimated_input_tokens > 5", '"crm" in session.tools'):
        rule = f"- {{id: new, hook: modelCallRequest, when: '{condition}', deny: No.}}"
        counts, _ = replay(RELEASED, rule)
        model_calls = RELEASED.read_text().count("steps/modelCallRequest")
        assert counts["undecided"] == model_calls > 0
    assert replay(RELEASED, "- {id: few, budget: {calls: 1, per: agent}}")[0]["newly_blocked"] > 0


def test_a_gateways_hop_has_the_applications_labels_and_is_charged_once(replay, policy, tmp_path):
    path = tmp_path / "decisions.jsonl"
    with TestClient(create_app(str(policy()), Keyring({KEY_ID: SECRET}), log_file=str(path))) as client:
        app = Session(over_http(client), user="ada").start()
        app.tool("crm")
        call = app.call("alias", provider="gateway", extra={"gateways": ["gateway"]})
        proxy = Session(over_http(client), marks={"link": call["policy_data"]["link"]}).start()
        proxy.result(proxy.call(extra={"supersedes": call["request_id"]}), used=(1, 1))
        app.result(call, used=(1, 1))
    assert replay(path, "- {id: usd, budget: {usd: 1, per: user}}") == ({"calls": 2}, [])
    at_proxy = STAY.replace("labels'", """labels && model.provider == "openai"'""")
    assert replay(path, CRM, at_proxy) == ({"calls": 2, "newly_blocked": 1}, ["stay"])


def test_names_stay_text(command, policy, log):
    status, output, _ = command("replay", log, "--policy", policy())
    assert (status, "\x1b" in output, r"\x1b[31mred" in output) == (0, False, True)
    assert output.startswith(
        "8 calls: 0 newly blocked, 2 newly allowed, 0 newly asked, 1 changed, 0 undecided."
    )


@pytest.mark.parametrize("mode", ["enforce", "watch"])
def test_an_audit_file_replays_with_the_applications_labels(replay, policy, provider, tmp_path, mode):
    rules = ["- {id: cap, max_tokens: 9}", """- {id: big, when: 'model.name == "big"', deny: No.}"""]
    audit = tmp_path / "audit.jsonl"
    guard = Guard(policy_file=policy(*rules), audit_file=audit, mode=mode)
    with openai.OpenAI(base_url=provider.base_url, api_key="key") as client:
        for model, labels in (("small", ["customer"]), ("small", None), ("big", None), ("small", None)):
            with suppress(Denied), guard.scope(user="ada", labels=labels, context={"plan": "hush"}):
                client.chat.completions.create(model=model, messages=[{"role": "user", "content": "hush"}])
    guard.close()
    assert "hush" not in audit.read_text()
    assert replay(audit, *rules) == ({"calls": 4}, [])
    assert replay(audit, *rules, STAY) == ({"calls": 4, "newly_blocked": 1}, ["stay"])
    assert replay(audit, rules[1]) == ({"calls": 4, "changed": 3}, ["cap"])
    assert replay(audit, *rules, "- {id: plan, when: has(context.plan), deny: No.}")[0]["undecided"] == 3


def test_the_same_policy_changes_nothing_across_resets_tenants_and_a_parents_end(replay, policy, cleanup):
    rules = [
        "- {id: each, budget: {calls: 1, per: user}}",
        "- {id: tools, hook: toolCallRequest, budget: {calls: 1, per: session}}",
    ]
    fleet = Fleet(policy(*rules), None, cleanup)
    eu, us = (fleet.session("billing", agent="billing", tenant=tenant).start() for tenant in ("eu", "us"))
    assert [each.call()["decision"] for each in (eu, us, eu)] == ["allow", "allow", "deny"]
    fleet.admin("ops", "resetBudget", rule="each", user="", tenant="eu")
    assert [each.call()["decision"] for each in (eu, us)] == ["allow", "deny"]
    parent = fleet.session().start()
    child = parent.spawn()
    parent.tool("crm")
    parent.end()
    assert child.tool("crm")["decision"] == "deny"
    assert replay(fleet.log, *rules) == ({"calls": 7}, [])


def test_a_route_is_where_a_recorded_call_to_it_went(replay, policy, cleanup):
    move = "- {id: move, reroute: {route: inhouse}}"
    fleet = Fleet(policy(move), None, cleanup)
    session = fleet.session()
    hello = session.hello_payload()
    hello["x_harness"]["route_servers"] = {"inhouse": {"address": "llm.internal", "port": 443}}
    session.send("handshake/hello", **hello)
    session.result(session.call())
    only_there = """- {id: there, when: 'server.address != "llm.internal"', deny: No.}"""
    assert replay(fleet.log, move, only_there) == ({"calls": 1}, [])
    assert replay(fleet.log, move.replace("inhouse", "new"), only_there)[0] == {"calls": 1, "undecided": 1}
