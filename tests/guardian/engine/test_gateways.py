"""The Guardian's side of a call that a gateway continues. tests/adapters/litellm has the real proxy."""

import pytest

from acs_harness import ConfigError, Guard, ModelRoute
from tests.guardian.client import Session, notice, overrides

SPEND = "- {id: spend, budget: {tokens: 1000, per: user}}\n"


def app_call(app, **options):
    return app.call(
        "alias", provider="gateway", extra={"gateways": ["gateway"], "purpose": "tool"}, **options
    )


def gateway_for(app, verdict, link=None):
    link = link or verdict["policy_data"]["link"]
    return Session(app.handle, agent="litellm", user="key-owner", tenant="platform", marks={"link": link})


def left(app):
    return overrides(app.call(tokens=0))["max_tokens"]


def test_rules_see_the_applications_caller_and_the_true_destination(session_under):
    caller = 'agent == "support" && user.id == "ada" && "staff" in user.roles && context.fee == 0.5'
    session = '"customer" in session.labels && "crm" in session.tools && purpose == "tool"'
    app = session_under(
        f"""
        - {{id: crm, hook: toolCallRequest, label: customer}}
        - id: eu
          when: tenant == "eu" && {caller} && {session} && model.provider == "openai"
          deny: It stays in the EU.
          notice: Not there.
        """,
        agent="support",
        user="ada",
        roles=["staff"],
        tenant="eu",
        marks={"context": {"fee": 0.5}},
    )
    app.tool("crm")
    gateway = gateway_for(app, verdict := app_call(app)).start()
    assert gateway.call(provider="mistral_ai")["decision"] == "allow"
    assert gateway.call()["reason_codes"] == ["eu"]
    told = app.fail(verdict, "403")
    assert (told["decision"], told["reasoning"], notice(told)) == (
        "deny",
        "It stays in the EU.",
        "Not there.",
    )


@pytest.mark.parametrize("per", ["user", "session", "turn", "agent"])
def test_a_call_is_charged_once_with_each_of_its_attempts(session_under, per):
    app = session_under(SPEND.replace("user", per) + "- {id: usd, budget: {usd: 5}}", user="ada")
    gateway = gateway_for(app, verdict := app_call(app)).start()
    gateway.fail(gateway.call(), "500")
    fallback = gateway.call()
    # The application has hung up, and the gateway's result still settles.
    app.result(verdict, used=(100, 200))
    gateway.result(fallback, used=(100, 200))
    gateway.send("turnEnd", turn_id=gateway.metadata["turn_id"], outcome="completed")
    gateway.end()
    assert left(app) == 700


def test_a_call_that_is_rerouted_away_from_the_gateway_is_charged_as_usual(session_under):
    app = session_under(SPEND + """- {id: move, when: 'model.name == "alias"', reroute: {route: inhouse}}""")
    verdict = app_call(app, max_tokens=200)
    assert "link" not in verdict["policy_data"] and left(app) == 700


def test_a_made_up_or_lapsed_link_is_refused(session_under):
    app = session_under()
    verdict, unlinked = app_call(app), app.call()
    link = verdict["policy_data"]["link"]
    secret = link.rpartition(".")[2]
    for other in ("nonsense", link[:-32] + "0" * 32, f"{app.id}.{unlinked['request_id']}.{secret}", [link]):
        assert gateway_for(app, verdict, other).hello()["code"] == -32000
    gateway = gateway_for(app, verdict).start()
    app.result(verdict)
    assert gateway.call()["reason_codes"] == ["link_invalid"]
    assert gateway_for(app, verdict).hello()["code"] == -32000


def test_a_label_from_the_gateways_hop_stays_with_the_application(session_under):
    app = session_under("""
        - {id: mark, when: 'model.provider == "openai"', label: outside}
        - {id: after, hook: userMessage, when: '"outside" in session.labels', deny: Marked.}
    """)
    gateway = gateway_for(app, app_call(app)).start()
    gateway.call()
    gateway.end()
    assert app.say("Hi")["reason_codes"] == ["after"]


def test_a_call_outside_any_turn_leaves_nothing_in_the_session_of_its_process(session_under):
    app = session_under("""- {id: after, when: 'size(session.tools) > size(["a"])', deny: Two tools.}""")
    del app.metadata["turn_id"]
    for tool in "ab":
        gateway = gateway_for(app, app_call(app)).start()
        assert gateway.call(extra={"tools_in_history": [tool]})["decision"] == "allow"


def test_an_approval_at_the_applications_hop_is_not_asked_again(session_under):
    app = session_under("""
        - {id: all, ask: 'Send it?'}
        - {id: dear, when: 'model.name == "dear"', ask: 'Even there?'}
    """)
    answer = {"ask_request_id": app_call(app)["request_id"], "answer": "approve"}
    gateway = gateway_for(app, app_call(app, x_acs_lab_ask_answer=answer)).start()
    assert [gateway.call(model)["decision"] for model in ("cheap", "dear")] == ["allow", "ask"]


def test_a_refusal_does_not_spoil_an_answer_or_a_later_error(session_under):
    app = session_under("""- {id: nope, when: 'model.name == "bad"', deny: Not that one.}""")
    for finish in (app.result, lambda verdict: app.fail(verdict, "500")):
        gateway_for(app, verdict := app_call(app)).start().call("bad")
        assert finish(verdict)["decision"] == "allow"


@pytest.mark.parametrize("gateways", [5, ["litellm:4000"], ["http://user:hunter2@litellm"], "litellm"])
def test_a_gateway_that_is_not_a_url(write_policy, gateways):
    with pytest.raises(ConfigError, match="ACS_HARNESS_GATEWAYS") as error:
        Guard(policy_file=write_policy(), gateways=gateways)
    assert "hunter2" not in str(error.value)


def test_another_route_cannot_have_the_gateways_name(write_policy):
    with pytest.raises(ConfigError, match="Rename it"):
        Guard(
            policy_file=write_policy(), gateways=["http://a"], routes={"gateway": ModelRoute("http://b/v1")}
        )
