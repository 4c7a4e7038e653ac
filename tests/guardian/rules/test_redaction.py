import json

from tests.guardian.client import Session, redactions

CARD = "4111 1111 1111 1111"
CARDS = r"""
- id: cards
  hook: [modelCallRequest, modelCallResult, userMessage, agentResponse, toolCallRequest, toolCallResult]
  redact: '\b\d{4}(?:[ -]?\d{4}){3}\b'
"""


def test_every_text_of_a_request_and_no_label(session_under):
    parts = [
        {"type": "text", "content": f"Ünï {CARD}\0and {CARD}."},
        {"type": "tool_call", "id": CARD, "name": "pay", "arguments": {"a/b": [CARD], "name": CARD}},
        {"type": "tool_call_response", "id": CARD, "response": {"rows": [{"id": 4111111111111111}]}},
        {"type": "media", "size": 4111111111111111, "sha256": CARD},
    ]
    content = {
        "system_instructions": [{"type": "text", "content": CARD}],
        "input_messages": [{"role": "user", "parts": parts}],
        "tool_definitions": [{"name": "pay", "description": CARD, "parameters": {"examples": [CARD]}}],
    }
    assert redactions(session_under(CARDS).call(content=content)) == {
        "/content/system_instructions/0/content": "[REDACTED]",
        "/content/tool_definitions/0/description": "[REDACTED]",
        "/content/tool_definitions/0/parameters/examples/0": "[REDACTED]",
        "/content/input_messages/0/parts/0/content": "Ünï [REDACTED]\0and [REDACTED].",
        "/content/input_messages/0/parts/1/arguments/a~1b/0": "[REDACTED]",
        "/content/input_messages/0/parts/1/arguments/name": "[REDACTED]",
        "/content/input_messages/0/parts/2/response/rows/0/id": "[REDACTED]",
    }


def test_every_other_hook_with_text(session_under):
    session = session_under(CARDS)
    verdicts = [
        session.say(CARD),
        session.say(CARD, "agentResponse"),
        session.tool("pay", card={"number": CARD}),
        session.tool_result("pay", [CARD]),
        session.result(session.call(), text=CARD),
    ]
    assert [list(redactions(verdict)) for verdict in verdicts] == [
        ["/content/0/value"],
        ["/content/0/value"],
        ["/arguments/card/value/number"],
        ["/outputs/0/value/0"],
        ["/content/output_messages/0/parts/0/content"],
    ]
    assert session.say("Nothing here")["decision"] == "allow"


def test_a_match_in_a_key_is_redacted_in_output_and_denied_in_arguments(session_under):
    session = session_under(CARDS)
    replaced = redactions(session.tool_result("pay", {CARD: {"ok": True, "note": CARD}}))
    assert json.loads(replaced.pop("/outputs/0/value")) == {"[REDACTED]": {"ok": True, "note": "[REDACTED]"}}
    assert not replaced
    assert session.tool("pay", limits={CARD: 5})["decision"] == "deny"


def test_patterns_see_the_original_text_and_overlaps_leave_nothing(judge):
    rules = [r"- {id: a, redact: {pattern: 'abc', with: '\1<a>'}}", "- {id: b, redact: 'bcde|<a>|z*'}"]
    for ordered in (rules, rules[::-1]):
        verdict = Session(judge("\n".join(ordered))).start().call(text="abcdef abc")
        assert list(redactions(verdict).values()) == [r"\1<a>f \1<a>"]


def test_a_match_inside_a_longer_one_uncovers_none_of_it(session_under):
    session = session_under("- {id: long, redact: 'abcde'}\n- {id: short, redact: 'bc'}")
    assert list(redactions(session.call(text="abcdef")).values()) == ["[REDACTED]f"]


def test_hostile_text_and_a_4_mb_prompt(session_under):
    session = session_under("- {id: a, redact: '(a+)+b'}")
    assert session.call(text="a" * 4_000_000)["decision"] == "allow"
    assert list(redactions(session.call(text="x" * 4_000_000 + "ab")).values()) == [
        "x" * 4_000_000 + "[REDACTED]"
    ]


def test_text_that_was_not_sent_is_not_taken_as_clean(session_under):
    session = session_under(CARDS)
    assert "format is unknown" in session.call(content=None)["reasoning"]
    as_ids = {"input_messages": [{"role": "user", "parts": [{"type": "token_ids", "count": 9}]}]}
    assert "token ids" in session.call(content=as_ids)["reasoning"]
    assert session.result(session.call(), content=None)["decision"] == "deny"
    assert session.result(session.call(operation="embeddings"), content=None)["decision"] == "allow"


def test_a_description_of_media_is_not_text_but_text_cannot_pose_as_one(session_under):
    session = session_under("- {id: digits, hook: toolCallResult, redact: '[0-9]{4}'}")
    media = {"type": "media", "size": 1234, "sha256": "1" * 64, "mime_type": "image/png"}
    assert list(redactions(session.tool_result("t", ["1234", media]))) == ["/outputs/0/value/0"]
    assert "/outputs/0/value/sha256" in redactions(session.tool_result("t", media | {"sha256": CARD}))


def test_json_escapes_hide_no_match(session_under):
    session = session_under(CARDS + "- {id: names, hook: toolCallResult, redact: 'Müller😀'}")
    record = {"a": f"é\\\n{CARD}\tend", "b": "Dr Müller😀!"}
    clean = {"a": "é\\\n[REDACTED]\tend", "b": "Dr [REDACTED]!"}
    for _ in range(3):
        record, clean = json.dumps(record), json.dumps(clean)
        assert redactions(session.tool_result("t", record)) == {"/outputs/0/value": clean}


def test_json_escapes_hide_nothing_from_a_condition(session_under):
    session = session_under(r"""
    - id: names
      when: 'text.matches(r"\bMüller") || text.contains(r"C:\new")'
      deny: It names one.
    """)
    texts = [json.dumps({"to": "Dr\nMüller"}), json.dumps([r"C:\new"]), r"See C:\new", json.dumps("\nMiller")]
    assert [session.call(text=text)["decision"] for text in texts] == ["deny", "deny", "deny", "allow"]
