"""What each action does, and how rules combine."""

from tests.guardian.client import Session, approval, notice, overrides, watched

INHOUSE = """
- id: inhouse
  when: '"crm_lookup" in session.tools && model.provider != "inhouse"'
  reroute: {route: inhouse, model: inhouse-70b}
  notice: The in-house model answers.
"""
REFUNDS = """
- id: refunds
  hook: toolCallRequest
  when: tool.name == "refund" && tool.args.amount > 100
  ask: Approve this refund?
"""


def test_a_deny_names_its_rule_and_carries_its_notice(session_under):
    session = session_under(
        "- {id: no-big, when: 'model.name == \"big\"', deny: Too big., notice: Use small.}"
    )
    assert session.call("small")["decision"] == "allow"
    verdict = session.call("big")
    assert (verdict["decision"], verdict["reasoning"], notice(verdict)) == ("deny", "Too big.", "Use small.")
    assert verdict["reason_codes"] == [verdict["policy_references"][0]["rule_id"]] == ["no-big"]


def test_every_hook_that_can_be_denied(session_under):
    hooks = "sessionStart, turnStart, userMessage, toolCallRequest, toolCallResult, agentResponse"
    session = session_under(f"- {{id: all, hook: [{hooks}, subagentStart], deny: Closed.}}")
    verdicts = [
        session.send("sessionStart"),
        session.send("turnStart"),
        session.say("Hi"),
        session.tool("t"),
        session.tool_result("t", "x"),
        session.say("Bye", "agentResponse"),
        session.send("subagentStart", subagent_session_id=Session(None).id),
    ]
    assert [verdict["decision"] for verdict in verdicts] == ["deny"] * 7
    assert session.call()["decision"] == "allow"


def test_a_reroute_follows_a_tool_that_started(session_under):
    session = session_under(INHOUSE)
    assert session.call()["decision"] == "allow"
    session.tool("crm_lookup")
    verdict = session.call()
    assert overrides(verdict) == {"model": {"provider": "inhouse", "name": "inhouse-70b"}}
    assert notice(verdict) == "The in-house model answers."
    assert session.call("inhouse-70b", provider="inhouse")["decision"] == "allow"
    assert Session(session.handle).start().call()["decision"] == "allow"


def test_a_denied_tool_has_not_started(session_under):
    session = session_under(INHOUSE + "- {id: no, hook: toolCallRequest, deny: Not now.}")
    session.tool("crm_lookup")
    session.tool_result("crm_lookup", "", exit_status="blocked")
    assert session.call()["decision"] == "allow"


def test_tools_in_history_count_and_outlast_compaction_only_in_a_turn(judge):
    handle = judge(INHOUSE)
    history = {"tools_in_history": ["crm_lookup"]}
    for turn_id, later in (("turn", "modify"), (None, "allow")):
        session = Session(handle, turn_id=turn_id).start(hooks="model")
        assert session.call(extra=history)["decision"] == "modify"
        assert session.call()["decision"] == later


def test_a_call_that_is_already_at_its_route_is_left_alone(session_under):
    session = session_under("- {id: all, reroute: {route: inhouse}}")
    assert overrides(session.call()) == {"model": {"provider": "inhouse"}}
    assert session.call(provider="inhouse")["decision"] == "allow"


def test_two_different_reroutes_are_a_deny(session_under):
    session = session_under("""
        - {id: a, reroute: {route: inhouse}}
        - {id: b, reroute: {route: inhouse}}
        - {id: c, when: 'purpose == "helper"', reroute: {route: eu}}
    """)
    assert session.call()["decision"] == "modify"
    verdict = session.call(provider="inhouse", extra={"purpose": "helper"})
    assert (verdict["decision"], verdict["reason_codes"]) == ("deny", ["a", "b", "c"])


def test_a_route_that_the_harness_lacks_is_a_deny(judge):
    verdict = Session(judge("- {id: a, reroute: {route: eu}}")).start(routes=[]).call()
    assert (verdict["decision"], verdict["reason_codes"]) == ("deny", ["a", "modify_unsupported"])


def test_the_lowest_cap_wins_and_never_raises_a_limit(session_under):
    session = session_under("""
        - {id: a, max_tokens: 256, temperature: 0}
        - {id: b, max_tokens: 512, temperature: 0.5}
    """)
    assert overrides(session.call()) == {"max_tokens": 256, "temperature": 0}
    assert overrides(session.call(max_tokens=300, temperature=0)) == {"max_tokens": 256}
    assert session.call(max_tokens=256, temperature=0)["decision"] == "allow"
    assert session.call(operation="embeddings")["decision"] == "allow"


def test_deny_beats_ask_beats_modify_in_any_order(judge):
    rules = [
        "- {id: cap, max_tokens: 5, notice: Capped.}",
        "- {id: ask, when: estimated_input_tokens > 10, ask: 'Go on?'}",
        "- {id: deny, when: estimated_input_tokens > 20, deny: Stop.}",
    ]
    for ordered in (rules, rules[::-1]):
        session = Session(judge("\n".join(ordered))).start()
        verdicts = [session.call(tokens=tokens) for tokens in (5, 15, 25)]
        assert [(v["decision"], v["reason_codes"], notice(v)) for v in verdicts] == [
            ("modify", ["cap"], "Capped."),
            ("ask", ["ask"], None),
            ("deny", ["deny"], None),
        ]


def test_a_notice_alone_decides_nothing(session_under):
    verdict = session_under("- {id: n, hook: userMessage, notice: This chat is recorded.}").say("Hi")
    assert (verdict["decision"], notice(verdict)) == ("allow", "This chat is recorded.")


def test_an_approval_releases_its_step_once(session_under):
    session = session_under(REFUNDS)
    assert session.tool("refund", amount=100)["decision"] == "allow"
    asked = session.tool("refund", amount=101)
    assert (asked["decision"], asked["ask_details"]["question"]) == ("ask", "Approve this refund?")
    assert session.tool("refund", asked, amount=101)["decision"] == "allow"
    assert session.tool("refund", asked, amount=101)["decision"] == "ask"


def test_an_approval_is_bound_to_the_step_the_session_and_the_caller(session_under):
    session = session_under(REFUNDS, user="alice")
    assert session.tool("refund", session.tool("refund", amount=101), amount=999)["decision"] == "ask"
    elsewhere = Session(session.handle, user="alice").start()
    other_user = Session(session.handle, session.id, user="bob", turn_id=session.metadata["turn_id"])
    for other in (elsewhere, other_user):
        assert other.tool("refund", session.tool("refund", amount=101), amount=101)["decision"] == "ask"
    never_asked = session.tool("lookup")
    assert session.tool("refund", never_asked, amount=101)["decision"] == "ask"


def test_an_approved_call_is_still_changed_and_a_no_is_a_deny(session_under):
    session = session_under("- {id: a, ask: 'Go on?'}\n- {id: b, max_tokens: 5}")
    assert overrides(session.call(**approval(session.call()))) == {"max_tokens": 5}
    assert session.call(**approval(session.call(), "reject"))["decision"] == "deny"


def test_a_watched_rule_reports_and_does_nothing(session_under):
    session = session_under("""
        - {id: deny, deny: Stop., notice: Stopped., watch: true}
        - {id: move, reroute: {route: eu}, watch: true}
        - {id: hide, redact: Hi, watch: true}
        - {id: broken, when: context.missing == 1, deny: Stop., watch: true}
        - {id: spend, budget: {tokens: 1}, watch: true}
        - {id: cap, max_tokens: 5}
    """)
    verdict = session.call()
    assert verdict["modifications"] == {"parameter_overrides": {"max_tokens": 5}}
    assert (verdict["reason_codes"], notice(verdict)) == (["cap"], None)
    expected = {"deny": "deny", "move": "modify", "hide": "modify", "broken": "unevaluated", "spend": "deny"}
    assert watched(verdict) == expected


def test_watch_at_the_top_covers_every_rule(session_under):
    verdict = session_under("- {id: a, deny: Stop., watch: false}", "watch: true").call()
    assert (verdict["decision"], watched(verdict)) == ("allow", {"a": "deny"})


def test_streams_go_live_unless_a_rule_can_stop_or_change_an_answer(judge):
    cases = {
        "- {id: a, max_tokens: 5}": "live",
        "- {id: a, hook: modelCallResult, deny: Stop., watch: true}": "live",
        "- {id: a, hook: agentResponse, notice: Note.}": "live",
        "- {id: a, hook: modelCallResult, when: answer.other_model, deny: Stop.}": None,
        "- {id: a, hook: agentResponse, redact: x}": None,
    }
    for rules, stream in cases.items():
        assert Session(judge(rules)).start().call().get("policy_data", {}).get("stream") == stream, rules


def test_a_result_is_judged_against_the_call_as_it_was_sent(session_under):
    session = session_under("""
        - {id: move, when: 'purpose == "helper"', reroute: {route: inhouse, model: inhouse-70b}}
        - {id: same, hook: modelCallResult, when: answer.other_model, deny: Another model answered.}
    """)
    helper = {"purpose": "helper"}
    assert session.result(session.call(), "gpt-4.1-mini-2025-04-14")["decision"] == "allow"
    assert session.result(session.call(), "gpt-4.1-nano")["decision"] == "deny"
    assert session.result(session.call(extra=helper), "inhouse-70b")["decision"] == "allow"
    assert session.result(session.call(extra=helper), "gpt-4.1-mini")["decision"] == "deny"
    at_seam = session.call()
    session.call(extra=helper | {"supersedes": at_seam["request_id"]})
    assert session.result(at_seam, "inhouse-70b")["decision"] == "allow"
    watching = Session(session.handle, marks={"mode": "watch"}).start()
    assert watching.result(watching.call(extra=helper), "gpt-4.1-mini")["decision"] == "allow"


def test_an_alias_is_the_same_model(session_under):
    rule = "- {id: same, hook: modelCallResult, when: answer.other_model, deny: Another model answered.}"
    session = session_under(rule, "models: {prod: {is: gpt-4.1-mini}}")
    assert session.result(session.call("prod"), "gpt-4.1-mini-2025-04-14")["decision"] == "allow"
    assert session.result(session.call("prod"), "gpt-4.1")["decision"] == "deny"


def test_a_failure_with_no_answer_is_not_judged_so_that_it_can_be_retried(session_under):
    session = session_under("- {id: a, hook: modelCallResult, when: 'answer.model != \"m\"', deny: Other.}")
    assert session.fail(session.call(), "429")["decision"] == "allow"
    assert session.result(session.call(), "x", exit_status="failure")["decision"] == "deny"
