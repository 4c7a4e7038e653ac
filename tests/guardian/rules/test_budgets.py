import time
from datetime import UTC, datetime

import pytest

from tests.guardian.client import Session, approval, overrides, watched

TOKENS = "- {id: spend, budget: {tokens: 1000}}"


def left(session, **call):
    """What a token budget has left, read from the cap on a call that is then given back."""
    verdict = session.call(tokens=0, max_tokens=10**9, **call)
    if verdict["decision"] == "deny":
        return 0
    session.fail(verdict, "not_sent")
    return overrides(verdict)["max_tokens"]


def test_it_reserves_lowers_and_then_denies(session_under):
    session = session_under(TOKENS)
    assert session.call(tokens=100, max_tokens=500)["decision"] == "allow"
    assert session.call(tokens=401, max_tokens=1)["decision"] == "deny"
    assert overrides(session.call(tokens=100, max_tokens=500)) == {"max_tokens": 300}
    verdict = session.call(tokens=1)
    assert (verdict["decision"], verdict["reason_codes"]) == ("deny", ["spend"])


def test_a_call_with_no_limit_reserves_4096_tokens_and_an_embedding_none(session_under):
    session = session_under("- {id: spend, budget: {tokens: 5000}}")
    assert session.call(tokens=100)["decision"] == "allow"
    assert session.call(tokens=4, operation="embeddings")["decision"] == "allow"
    assert session.call(tokens=9999, operation="count_tokens")["decision"] == "allow"
    assert left(session) == 800


def test_it_settles_once_on_the_usage(session_under):
    session = session_under(TOKENS)
    verdict = session.call(tokens=100, max_tokens=500)
    session.result(verdict, used=(120, 30))
    session.fail(verdict, "429")
    assert left(session) == 850
    session.result(session.call(max_tokens=1), used=(5000, 1))
    assert left(session) == 0


def test_only_a_call_that_cost_nothing_is_given_back(judge):
    handle = judge(TOKENS)
    cases = {"429": 1000, "500": 1000, "not_sent": 1000, "timeout": 400, "cancelled": 400, "ReadError": 400}
    for error_type, expected in cases.items():
        session = Session(handle).start()
        session.fail(session.call(tokens=100, max_tokens=500), error_type)
        assert left(session) == expected, error_type


def test_a_status_inside_a_stream_that_had_begun_is_not_given_back(session_under):
    session = session_under(TOKENS)
    session.fail(session.call(tokens=100, max_tokens=500), "502", model="gpt-4.1-mini", response_id="gen-1")
    assert left(session) == 400


def test_usage_that_never_comes_or_breaks_off_stays_spent(session_under):
    session = session_under(TOKENS)
    session.result(session.call(tokens=100, max_tokens=200))
    session.fail(session.call(tokens=100, max_tokens=200), "abandoned", used=(150, 1))
    assert left(session) == 350


def test_a_superseded_call_counts_once(session_under):
    session = session_under(TOKENS)
    at_seam = session.call(tokens=100, max_tokens=900)
    on_wire = {"tokens": 100, "max_tokens": 900, "extra": {"supersedes": at_seam["request_id"]}}
    first = session.call(**on_wire)
    session.fail(first, "503")
    retry = session.call(**on_wire)
    assert (first["decision"], retry["decision"], left(session)) == ("allow", "allow", 0)
    session.result(retry, used=(100, 50))
    session.fail(at_seam, "429")
    assert left(session) == 850


def test_a_call_that_is_denied_or_waits_for_approval_reserves_nothing(session_under):
    session = session_under(f"""
        {TOKENS}
        - {{id: no, when: 'model.name == "no"', deny: Not this one.}}
        - {{id: ask, when: 'model.name == "ask"', ask: 'Go on?'}}
    """)
    session.call("no", max_tokens=1)
    asked = session.call("ask", max_tokens=1)
    assert session.call("ask", tokens=2000)["decision"] == "deny"
    assert left(session) == 1000
    session.call("ask", max_tokens=1, **approval(asked))
    assert left(session) == 899


def test_budgets_take_the_lowest_limit_together(session_under):
    session = session_under("""
        - {id: wide, budget: {tokens: 1000}}
        - {id: narrow, when: 'purpose == "helper"', budget: {tokens: 300}}
    """)
    helper = {"extra": {"purpose": "helper"}}
    assert overrides(session.call(tokens=100, **helper)) == {"max_tokens": 200}
    assert session.call(tokens=100, **helper)["reason_codes"] == ["narrow"]
    assert left(session) == 700


def test_subagents_share_the_session_budget(session_under):
    parent = session_under(TOKENS)
    child = parent.spawn()
    child.result(child.call(max_tokens=1), used=(600, 0))
    child.end()
    assert (left(parent), left(parent.spawn()), left(Session(parent.handle).start())) == (400, 400, 1000)


@pytest.mark.parametrize(
    ("per", "first", "same", "other"),
    [
        ("user", {"user": "a"}, {"user": "a", "agent": "x"}, {"user": "a", "tenant": "t"}),
        ("user", {}, {"tenant": "t"}, {"user": "a"}),
        ("tenant", {"tenant": "t", "user": "a"}, {"tenant": "t", "user": "b"}, {"tenant": "u"}),
        ("agent", {"agent": "x"}, {"agent": "x", "user": "a"}, {"agent": "y"}),
    ],
)
def test_who_shares_a_budget(session_under, per, first, same, other):
    session = session_under(f"- {{id: spend, budget: {{tokens: 1000, per: {per}}}}}", **first)
    verdict = session.call(max_tokens=1)
    session.end()
    session.result(verdict, used=(600, 0))
    assert [left(Session(session.handle, **caller).start()) for caller in (same, other)] == [400, 1000]


def test_dollars_price_cached_tokens_and_the_model_that_is_really_called(session_under):
    session = session_under(
        """
        - {id: spend, budget: {usd: 1}}
        - {id: move, when: 'purpose == "helper"', reroute: {route: inhouse, model: free}}
        """,
        "models: {free: {input: 0, output: 0}, prod: {is: gpt-4.1-mini}}",
    )
    # gpt-4.1-mini costs $0.40, $0.10 when cached, and $1.60 for a million tokens.
    assert left(session) == 625_000
    usage = {"input_tokens": 2_000_000, "cache_read_input_tokens": 1_000_000, "output_tokens": 62_500}
    session.result(session.call("prod", provider="unknown"), usage=usage)
    assert left(session) == 250_000
    assert "max_tokens" not in overrides(session.call(tokens=10**9, extra={"purpose": "helper"}))
    assert left(session) == 250_000


def test_no_price_is_a_deny_that_says_how_to_add_one(session_under):
    verdict = session_under("- {id: spend, budget: {usd: 1}}").call("mystery", provider="inhouse")
    assert verdict["decision"] == "deny"
    assert "`mystery: {input: PRICE, output: PRICE}`" in verdict["reasoning"]


def test_watching_counts_what_is_really_spent(judge):
    rule = Session(judge("- {id: spend, budget: {tokens: 1000}, watch: true}")).start()
    harness = Session(judge(TOKENS), marks={"mode": "watch"}).start()
    for session in (rule, harness):
        session.result(session.call(tokens=5000), used=(900, 0))
    assert watched(rule.call(tokens=50)) == {"spend": "modify"}
    assert overrides(harness.call(tokens=50)) == {"max_tokens": 50}


@pytest.mark.parametrize("every", ["hour", "day", "month"])
def test_a_period_ends_in_utc_and_a_late_result_stays_in_its_own(write_policy, embed, monkeypatch, every):
    now = datetime(2027, 1, 31, 23, 59, 59, tzinfo=UTC).timestamp()
    monkeypatch.setattr(time, "time", lambda: now)
    policy = write_policy(f"- {{id: spend, budget: {{tokens: 1000, per: user, every: {every}}}}}")
    session = Session(embed(policy).handle).start()
    late = session.call(tokens=500, max_tokens=100)
    assert left(session) == 400
    now += 1
    session.call(tokens=100, max_tokens=100)
    session.fail(late, "429")
    assert left(session) == 800
    now -= 1
    assert left(session) == 800, "a clock that is behind must not reopen the period before"
    now += 3599
    assert left(session) == 800


def test_one_warning_that_a_restart_resets_a_periodic_budget(write_policy, embed, state_in, caplog):
    policy = write_policy("- {id: spend, budget: {tokens: 1000, every: day}}")
    embed(policy, state_in("sqlite"))
    Session(embed(policy).handle).start().call()
    assert ["restart resets" in message for message in caplog.messages] == [True]
