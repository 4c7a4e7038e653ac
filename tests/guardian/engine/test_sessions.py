"""The handshake, and the life of a session and its subagents."""

import copy

from acs_harness.protocol import methods
from tests.guardian.client import Session, watched

AFTER_CRM = """- {id: crm, when: '"crm" in session.tools', deny: Not after the CRM.}"""


def test_hello_accepts_the_hooks_that_it_knows(judge):
    session = Session(judge())
    payload = session.hello_payload() | {"methods_implemented": [methods.MODEL_CALL_REQUEST, "steps/other"]}
    hello = session.send(methods.HELLO, **payload)
    assert (hello["methods_evaluated"], hello["selected_transport"]) == ([methods.MODEL_CALL_REQUEST], "http")
    assert session.send("other")["code"] == -32601
    error = session.tool("t")
    assert (error["code"], error["data"]) == (-32003, {"method": methods.TOOL_CALL_REQUEST})


def test_an_unknown_session_and_an_unknown_version(judge):
    session = Session(judge())
    assert session.call()["code"] == -32003
    error = session.send(methods.HELLO, **session.hello_payload() | {"acs_versions_supported": ["2.0.0"]})
    assert (error["code"], error["data"]) == (-32001, {"supported_versions": ["0.1.0"]})


def test_a_policy_that_needs_more_than_is_sent_names_the_setting(judge):
    cases = [
        ("- {id: r, redact: x}", {"content": False}, "send_content"),
        ("- {id: r, when: 'text == \"\"', deny: Empty.}", {"content": False}, "send_content"),
        ("- {id: r, hook: toolCallRequest, deny: Never.}", {"hooks": "model"}, 'hooks="all"'),
        ("- {id: r, budget: {tokens: 5}}", {"hooks": "standard"}, 'hooks="all"'),
    ]
    for rules, settings, setting in cases:
        session = Session(judge(rules))
        error = session.hello(**settings)
        assert error["code"] == -32000
        assert setting in error["data"]["reason"]
        assert session.send("sessionStart")["code"] == -32003


def test_a_watched_rule_refuses_no_session(judge):
    verdict = Session(judge("- {id: r, redact: x, watch: true}")).start(content=False).call(content=None)
    assert (verdict["decision"], watched(verdict)) == ("allow", {"r": "unevaluated"})


def test_shaking_hands_again_keeps_what_the_session_did(session_under):
    session = session_under(AFTER_CRM)
    session.tool("crm")
    assert session.start(hooks="model").send("sessionStart")["decision"] == "allow"
    assert session.call()["decision"] == "deny"
    assert session.tool("crm")["code"] == -32003


def test_an_ended_session_stays_ended(session_under):
    session = session_under()
    assert session.end()["decision"] == "allow"
    verdict, error = session.call(), session.hello()
    assert (verdict["decision"], verdict["reason_codes"]) == ("deny", ["session_closed"])
    assert (error["code"], error["data"]["reason"]) == (-32000, "session_closed")


def test_tools_reach_parents_subagents_and_siblings(session_under):
    parent = session_under(AFTER_CRM)
    child, sibling = parent.spawn(), parent.spawn()
    grandchild = child.spawn()
    assert parent.call()["decision"] == "allow"
    grandchild.tool("crm")
    grandchild.end()
    assert [member.call()["decision"] for member in (parent, child, sibling, parent.spawn())] == ["deny"] * 4


def test_a_subagent_that_outlives_its_parent_keeps_its_tools(session_under):
    parent = session_under(AFTER_CRM)
    parent.tool("crm")
    child = parent.spawn()
    parent.end()
    assert child.call()["reason_codes"] == ["crm"]


def test_a_malformed_step_is_an_error_and_changes_nothing(session_under):
    session = session_under(AFTER_CRM + "\n- {id: r, hook: toolCallRequest, redact: x}")
    errors = [
        session.send("toolCallRequest", tool={"name": "crm"}, arguments={"bare": 1}),
        session.send("toolCallRequest", tool="crm", arguments={}),
        session.send("userMessage", content="text"),
        session.call(tokens=-1),
        session.call(max_tokens="5"),
        session.call(extra={"tools_in_history": ["crm", 1]}),
    ]
    assert [error["code"] for error in errors] == [-32602] * 6
    assert session.call()["decision"] == "allow"


def test_the_embedded_guardian_leaves_the_envelope_alone(write_policy, embed):
    embedded = embed(write_policy("- {id: r, hook: toolCallRequest, redact: x}"))
    session = Session(embedded.handle).start()
    request = session.envelope(
        "toolCallRequest", {"tool": {"name": "t"}, "arguments": {"a": {"value": ["x"]}}}
    )
    before = copy.deepcopy(request)
    assert embedded.handle(request)["result"]["decision"] == "modify"
    assert request == before
    assert embedded.handle([])["error"]["code"] == -32600
    assert session.send(methods.PING, echo="hi")["payload"]["echo"] == "hi"


def test_what_the_embedded_guardian_tells_the_harness(write_policy, embed, state_in):
    plain = embed(write_policy("- {id: r, hook: userMessage, redact: x}"))
    stored = embed(write_policy("- {id: r, redact: x}"), state_in("sqlite"))
    assert (plain.needs_content, plain.blocking) == (False, False)
    assert (stored.needs_content, stored.blocking) == (True, True)
