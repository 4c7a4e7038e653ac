"""Detectors and patterns in a policy: `redact`, `detected`, and what `check` says of them."""

import logging

import pytest

from acs_harness import cli
from acs_harness_guardian.policy import PolicyError, load_policy
from tests.guardian.client import Session

STAFF = r"detectors: {staff_id: {pattern: 'E-\d{6}'}}"
TEXT = "E-123456 pays ada@example.com and bob@example.com with 3782 822463 10005."


@pytest.fixture
def session_for(write_policy, embed):
    return lambda rules, head=STAFF: Session(embed(write_policy(rules, head)).handle).start()


@pytest.mark.parametrize(
    ("redact", "expected"),
    [
        ("{detect: [email, card, staff_id]}", "[STAFF_ID] pays [EMAIL] and [EMAIL] with [CARD]."),
        ("{detect: email, pattern: pays}", "E-123456 [REDACTED] [EMAIL] and [EMAIL] with 3782 822463 10005."),
        ("{detect: [email, card], pattern: pays, with: ''}", "E-123456   and  with ."),
    ],
)
def test_redact_takes_detectors(redact, expected, session_for):
    verdict = session_for(f"- {{id: r, redact: {redact}}}").call(text=TEXT)
    assert [each["replacement"] for each in verdict["modifications"]["redactions"]] == [expected]


def test_what_was_found_is_counted_by_kind_once_however_many_rules_look(session_for):
    rules = """
        - {id: a, redact: {detect: [email, iban]}}
        - {id: b, mask: {detect: [email, card]}, watch: true}
        - {id: c, when: '"staff_id" in detected', notice: Hello.}
    """
    session = session_for(rules)
    assert session.call(text=TEXT)["policy_data"]["found"] == {"email": 2, "card": 1, "staff_id": 1}
    assert "found" not in session.call(text="Hello")["policy_data"]


@pytest.mark.parametrize(
    ("when", "holds"),
    [
        ('"card" in detected', True),
        ('"iban" in detected', False),
        ('!("iban" in detected) && "staff_id" in detected', True),
        ('detected == ["card", "email", "staff_id"]', True),
        ('"ca" + "rd" in detected', True),
        ('"iban" in detected || size(detected) == 3', True),
    ],
)
def test_detected_lists_the_kinds_in_the_text(when, holds, session_for):
    verdict = session_for(f"- {{id: r, when: '{when}', deny: No.}}").call(text=TEXT)
    assert verdict.get("reasoning") == ("No." if holds else None)


def test_detected_needs_the_text(session_for):
    verdict = session_for("""- {id: r, when: '"card" in detected', deny: No.}""").call(content=None)
    assert verdict["decision"] == "deny" and "cannot be evaluated" in verdict["reasoning"]


@pytest.mark.parametrize("text", ["top secret", "top\u00a0se\u200bcret", "\uff54op secret"])
def test_a_condition_sees_the_folded_text_too(text, session_for):
    session = session_for("""- {id: r, when: 'text.contains("top secret")', deny: No.}""")
    assert session.call(text=text)["decision"] == "deny"
    assert session.call(text=text.replace("op", "ip"))["decision"] == "allow"


def test_a_redaction_tells_the_stream_filter_what_it_looks_for(write_policy):
    head = "detectors: {staff_id: {pattern: E-1}, person: {url: 'http://127.0.0.1/analyze'}}"
    rules = """
        - {id: a, redact: {detect: [card, staff_id], pattern: 'x+'}}
        - {id: b, redact: {detect: [card, person]}}
    """
    inside, outside = (rule.redact.searches() for rule in load_policy(write_policy(rules, head)).rules)
    assert outside is None
    assert inside == [
        {"kind": "card", "replacement": "[CARD]"},
        {"kind": "staff_id", "pattern": "E-1", "replacement": "[STAFF_ID]"},
        {"kind": "pattern", "pattern": "x+", "replacement": "[REDACTED]"},
    ]


@pytest.mark.parametrize(
    ("detector", "rule", "complaint"),
    [
        ("{}", "redact: {detect: [emial]}", "Did you mean `email`?"),
        ("{}", "redact: {detect: []}", "empty list"),
        ("{}", "redact: {detect: 'email, card'}", "is no list"),
        ("{}", "mask: [email]", "mask: {detect: [email, card]}"),
        ("{}", "deny: No., when: '\"person\" in detected'", "add it under `detectors`"),
        ("{email: {pattern: x}}", "mask: {detect: email}", "built in"),
        ("{own: {}}", "mask: {detect: own}", "nothing to find"),
        ("{own: {pattern: '('}}", "mask: {detect: own}", "not valid"),
        ("{own: {pattern: x, url: 'http://127.0.0.1'}}", "mask: {detect: own}", "`url` beside `pattern`"),
        ("{own: {url: '127.0.0.1:5002'}}", "mask: {detect: own}", "not an HTTP URL"),
        ("{own: {url: 'http://127.0.0.1:port'}}", "mask: {detect: own}", "not an HTTP URL"),
        ("{own: {url: 'http://a:hunter2@127.0.0.1'}}", "mask: {detect: own}", "token_env"),
        ("{own: {url: 'http://127.0.0.1', score: 60}}", "mask: {detect: own}", "from 0 to 1"),
        ("{own: {url: 'http://127.0.0.1', timeout: 2000}}", "mask: {detect: own}", "at most 60 seconds"),
        ("{own: {url: 'http://127.0.0.1', token_env: $hunter2}}", "mask: {detect: own}", "with no $"),
    ],
)
def test_a_mistake_is_named_once(detector, rule, complaint, write_policy):
    with pytest.raises(PolicyError) as caught:
        load_policy(write_policy(f"- {{id: r, {rule}}}", f"detectors: {detector}"))
    [problem] = caught.value.problems
    assert complaint in problem and "hunter2" not in problem


PLACES = [
    "rules:\n  - id: r\n    redact: PATTERN",
    "rules:\n  - mask:\n      pattern: PATTERN\n    id: r",
    "detectors:\n  own:\n    pattern: PATTERN\nrules: []",
]


@pytest.fixture
def check(tmp_path, capsys):
    def run(version, body):
        (path := tmp_path / "policy.yaml").write_text(f"version: {version}\n{body}\n", encoding="utf-8")
        return cli.main(["check", str(path)]), "".join(capsys.readouterr()).replace(str(tmp_path), "")

    return run


@pytest.mark.parametrize("place", PLACES, ids=["redact", "mask", "detectors"])
@pytest.mark.parametrize(
    "pasted",
    ["\u2018E-[0-9]+\u2019", "/E-[0-9]+/i", "r'E-[0-9]+'", "E-[0-9]+\u00a0", r"'E-\\d+'", "E-[0\u20139]"],
)
def test_a_pattern_that_was_pasted_wrongly_is_a_warning_and_then_a_mistake(place, pasted, check):
    status, output = check(1, place.replace("PATTERN", pasted))
    assert status == 0 and "policy.yaml:4: warning: " in output
    status, output = check(2, place.replace("PATTERN", pasted))
    assert status == 1 and "policy.yaml:4: " in output and "warning" not in output


@pytest.mark.parametrize(
    "pattern", [r"'\bJosé\b'", "/home/[a-z]+/", "'[\u2018\u2019]x'", r"'C:\\Users\\\w+'"]
)
def test_a_sound_pattern_gets_no_warning(pattern, check):
    status, output = check(2, PLACES[0].replace("PATTERN", pattern))
    assert status == 0 and "warning" not in output


@pytest.mark.parametrize("rule", ["redact: email", r"""deny: No., when: 'text.matches(r"\bJosé\b")'"""])
def test_what_may_be_meant_is_only_a_warning(rule, check):
    status, output = check(2, f"rules: [{{id: r, {rule}}}]")
    assert status == 0 and "warning" in output


def test_a_doubt_is_in_the_log(session_for, caplog):
    with caplog.at_level(logging.WARNING, "acs_harness"):
        session_for("- {id: r, redact: /secret/}")
    assert "warning: The pattern is between slashes" in caplog.text
