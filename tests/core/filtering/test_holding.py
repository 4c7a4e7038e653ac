"""When a stream waits for its verdict, and what happens where the verdict and the filter differ."""

import json
import sys

import pytest
from openai import OpenAI

from acs_harness import Denied, Guard, cli
from tests.guardian.client import KEY_ID, SECRET
from tests.guardian.processes import Served, wait_until
from tests.support.provider import Answer, ToolCall

TEXT = "Your card 4111111111111111 is on file now."
REDACTED = "Your card [CARD] is on file now."
RESULT, RESPONSE = {"hook": "modelCallResult"}, {"hook": "agentResponse"}
CARDS = {"redact": {"detect": ["card"]}}


class Stream:
    """One streamed call. `live` says whether text came before the verdict on the answer."""

    def __init__(self, guard, provider, answer=TEXT, *, verdicts, on_text=None, **scope):
        self.text, self.arguments, self.live, self.refusal = "", "", False, None
        self.arguments_came_early = False
        provider.reply(answer)
        request = {"model": "m", "messages": [{"role": "user", "content": "Hi"}], "stream": True}
        with OpenAI(base_url=f"{provider.url}/v1", api_key="k") as client, guard.scope(**scope):
            try:
                for chunk in client.chat.completions.create(**request):
                    early = not any(verdict.method.endswith("modelCallResult") for verdict in verdicts)
                    for delta in (choice.delta for choice in chunk.choices):
                        self.text += delta.content or ""
                        self.live |= early and bool(delta.content)
                        self.arguments += "".join(call.function.arguments for call in delta.tool_calls or ())
                        self.arguments_came_early |= early and bool(delta.tool_calls)
                        if delta.content and on_text:
                            on_text()
            except Denied as refusal:
                self.refusal = refusal
        self.held_by = next(
            list(each.held_by) for each in verdicts if each.method.endswith("modelCallResult")
        )


@pytest.fixture
def stream(guard_for, provider):
    def call(*rules, answer=TEXT, scope=None, **settings):
        verdicts = []
        guard = guard_for(*rules, on_verdict=verdicts.append, **settings)
        return Stream(guard, provider, answer, verdicts=verdicts, **(scope or {}))

    return call


@pytest.mark.parametrize(
    "condition",
    ['tenant == "eu"', 'model.name == "m" && purpose != "main"', 'tenant == "eu" || text.contains("x")'],
)
def test_a_redaction_that_surely_applies_is_made_as_the_text_flows(stream, condition):
    got = stream(RESULT | CARDS | {"when": condition}, scope={"tenant": "eu"})
    assert (got.text, got.live, got.held_by, got.refusal) == (REDACTED, True, [], None)


@pytest.mark.parametrize("action", [CARDS, {"deny": "No."}])
@pytest.mark.parametrize(
    "condition",
    ['agent == "billing"', 'tenant == "us" && text.contains("card")', '"customer" in session.labels'],
)
def test_a_rule_for_others_holds_nothing(stream, action, condition):
    got = stream(RESULT | action | {"when": condition}, scope={"tenant": "eu"})
    assert (got.text, got.live, got.held_by) == (TEXT, True, [])


def test_a_watched_rule_holds_nothing(stream):
    got = stream(RESULT | {"deny": "No.", "watch": True})
    assert (got.text, got.live) == (TEXT, True)


@pytest.mark.parametrize(
    "rule",
    [
        {"when": 'text.contains("no such word")', "deny": "No."},
        {"when": 'text.contains("card")', "redact": "file"},
        {"when": "usage.output_tokens > 1", "redact": "file"},
    ],
)
def test_a_rule_that_needs_the_answer_holds_and_is_named(stream, rule):
    got = stream(RESULT | CARDS, RESULT | rule)
    assert "[CARD]" in got.text and (got.live, got.held_by) == (False, ["r1"])


def test_a_label_that_the_request_earns_is_counted(stream):
    got = stream({"label": "customer"}, RESULT | CARDS | {"when": '"customer" in session.labels'})
    assert (got.text, got.live) == (REDACTED, True)


def test_a_label_that_the_answer_may_earn_holds(stream):
    labelling = RESULT | {"when": 'text.contains("card")', "label": "customer"}
    got = stream(labelling, RESULT | CARDS | {"when": '"customer" in session.labels'})
    assert (got.text, got.live, got.held_by) == (REDACTED, False, ["r1"])


def test_an_outside_detector_holds(stream, inhouse):
    inhouse.reply(Answer(raw=b"[]", headers={"content-type": "application/json"}), times=None)
    got = stream(RESULT | {"redact": {"detect": ["person"]}}, detectors={"person": {"url": inhouse.url}})
    assert (got.live, got.held_by) == (False, ["r0"])


def test_a_detector_that_is_a_pattern_holds_nothing(stream):
    got = stream(RESULT | {"redact": {"detect": ["pan"]}}, detectors={"pan": {"pattern": r"4\d{15}"}})
    assert (got.text, got.live) == ("Your card [PAN] is on file now.", True)


def test_other_detectors_than_the_guardians_hold(stream, monkeypatch):
    monkeypatch.setattr("acs_harness.filtering.redactions.DETECTORS_VERSION", -1)
    got = stream(RESULT | CARDS)
    assert (got.text, got.live, got.held_by) == (REDACTED, False, ["r0"])


def test_a_harness_without_the_filter_holds(stream, monkeypatch):
    monkeypatch.setitem(sys.modules, "acs_harness.filtering.redactions", None)
    got = stream(RESULT | CARDS)
    assert (got.text, got.live, got.held_by) == (REDACTED, False, ["r0"])


def test_the_hold_setting_holds(stream):
    got = stream(RESULT | CARDS, streaming="hold")
    assert (got.text, got.live) == (REDACTED, False)


def test_the_live_setting_redacts_and_lets_a_deny_come_late(stream):
    got = stream(RESULT | CARDS, RESULT | {"when": 'text.contains("file")', "deny": "No."}, streaming="live")
    assert got.live and REDACTED.startswith(got.text) and "[CARD]" in got.text
    assert got.refusal.reasoning == "No."


def test_tool_calls_wait_and_are_redacted(stream):
    got = stream(RESULT | CARDS, answer=Answer(TEXT, [ToolCall("pay", {"card": "4111111111111111"})]))
    assert (got.text, got.live, got.arguments_came_early) == (REDACTED, True, False)
    assert json.loads(got.arguments) == {"card": "[CARD]"}


def test_a_tool_call_with_nothing_to_redact_waits_too(stream):
    got = stream(RESULT | CARDS, answer=Answer("", [ToolCall("pay", {"amount": 5})]))
    assert (got.held_by, got.arguments_came_early) == ([], False)
    assert json.loads(got.arguments) == {"amount": 5}


def test_structured_output_stays_valid(stream):
    got = stream(RESULT | CARDS, answer='{"note": "on file", "card": 4111111111111111}')
    assert json.loads(got.text) == {"note": "on file", "card": "[CARD]"}


def test_a_served_guardian_is_asked_twice_and_a_stricter_verdict_ends_the_stream(provider, tmp_path):
    policy, audit, verdicts = tmp_path / "policy.yaml", tmp_path / "audit.jsonl", []

    def write(*rules):
        named = [{"id": f"r{number}", **rule} for number, rule in enumerate(rules)]
        policy.write_text(json.dumps({"version": 2, "rules": named}))

    def in_force():
        return server.client.get("/readyz").json()["policy"]

    write(RESULT | CARDS)
    server = Served(policy)
    try:
        keys = {"secret": SECRET, "key_id": KEY_ID}
        guard = Guard(url=server.url, **keys, send_content=True, audit_file=audit, on_verdict=verdicts.append)
        got = Stream(guard, provider, verdicts=verdicts)
        assert (got.text, got.live, got.refusal) == (REDACTED, True, None)
        assert sum("modelCall" in verdict.method for verdict in verdicts) == 2

        first = in_force()

        def tighten():
            if first == in_force():
                write(RESULT | CARDS, RESULT | {"redact": "Your"})
                wait_until(lambda: first != in_force())

        verdicts.clear()
        got = Stream(guard, provider, verdicts=verdicts, on_text=tighten)
    finally:
        server.kill()
    assert got.text.startswith("Your") and got.refusal.reason_codes == ["modify_unsupported"]
    blocked = [line for line in map(json.loads, audit.read_text().splitlines()) if line.get("blocked")]
    assert "already shown" in blocked[-1]["reasoning"]


def test_check_says_which_rules_hold_streams(tmp_path, capsys):
    rules = [
        {"id": "flows", **RESPONSE, **CARDS},
        {"id": "denies", **RESULT, "deny": "No."},
        {"id": "reads", **RESPONSE, **CARDS, "when": 'text.contains("card")'},
        {"id": "asks", **RESULT, "redact": {"detect": ["person"]}},
        {"id": "prompts", **CARDS},
    ]
    policy = tmp_path / "policy.yaml"
    detectors = {"person": {"url": "http://127.0.0.1:9/analyze"}}
    policy.write_text(json.dumps({"version": 2, "detectors": detectors, "rules": rules}))
    assert cli.main(["check", str(policy)]) == 0
    assert [line.strip() for line in capsys.readouterr().out.splitlines() if "stream" in line] == [
        "Rule `flows` holds no stream: it redacts the text as it flows.",
        "Rule `denies` holds streams, as it may deny the answer.",
        "Rule `reads` holds streams, as its condition reads the answer.",
        "Rule `asks` holds streams, as it uses an outside detector.",
        "No other rule holds a stream.",
    ]
