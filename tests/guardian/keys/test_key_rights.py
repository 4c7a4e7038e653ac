"""A key reaches nothing outside its rights, by any field that its holder controls."""

import pytest

from acs_harness.emitter.sessions import SessionName, named_id
from acs_harness.protocol import methods
from tests.guardian.client import new_id
from tests.guardian.fleet import KEYS, write_keys
from tests.guardian.processes import wait_until

RULES = """
- {id: crm, hook: toolCallRequest, when: 'tool.name == "crm"', label: customer}
- {id: inhouse, when: '"customer" in session.labels', deny: In-house only.}
- {id: refunds, hook: toolCallRequest, when: 'tool.name == "refund"', ask: Sure.}
- {id: by-key, when: 'key == "support" && model.name == "big"', deny: Too big.}
- {id: tokens, budget: {tokens: 1000, per: user}}
"""
SUPPORT, BILLING = {"agent": "support", "tenant": "eu"}, {"agent": "billing", "tenant": "us"}


@pytest.fixture
def fleet(fleet_under):
    return fleet_under(RULES)


def is_refused(reply):
    return reply.get("reason_codes") == ["key_not_allowed"] or "The key" in reply.get("message", "")


def adopt(parent, child_id, name):
    return parent.send("subagentStart", subagent_session_id=child_id, subagent_descriptor={"agent_id": name})


def greet_as(session, name="chat"):
    payload = session.hello_payload()
    payload["x_harness"]["session"] = {"name": name, "generation": 0}
    return session.send(methods.HELLO, **payload)


def spent(fleet):
    accounts = fleet.admin("ops", "budgets")["accounts"]
    return {(account["tenant"], account["user"]): account["spent"] for account in accounts}


@pytest.mark.parametrize(
    "other", [{"agent": "billing"}, {"agent": "supporter"}, {"tenant": "us"}, {"tenant": None}]
)
def test_an_agent_or_tenant_is_checked_at_the_handshake_and_at_each_step(fleet, other):
    assert is_refused(fleet.session("support", **SUPPORT | other).hello())
    session = fleet.session("support", **SUPPORT).start()
    session.metadata |= other
    assert is_refused(session.call())
    assert spent(fleet) == {}
    assert [(line["key"], line["blocked"]) for line in fleet.lines()] == [("support", True)] * 2


def test_conditions_see_the_key_and_the_servers_own_speaks_as_anyone(fleet):
    assert fleet.session("support", **SUPPORT).start().call("big")["reason_codes"] == ["by-key"]
    assert fleet.session(**SUPPORT).start().call("big", max_tokens=1)["decision"] == "allow"


@pytest.mark.parametrize("store", ["memory", "sqlite", "redis"])
def test_a_session_is_its_owners(fleet_under, store):
    fleet = fleet_under(RULES, store)
    owner = fleet.session("billing", **BILLING).start()
    other = fleet.session("support", owner.id, **SUPPORT)
    parent = fleet.session("support", **SUPPORT).start()
    for reply in (other.hello(), other.tool("crm"), other.end(), adopt(parent, owner.id, "support-1")):
        assert is_refused(reply)
    assert owner.call(max_tokens=1)["decision"] == "allow"
    assert owner.end()["decision"] == "allow"
    assert is_refused(other.hello())
    assert is_refused(adopt(parent, owner.id, "support-1"))


def test_a_subagent_must_be_covered_and_is_then_its_starters(fleet):
    parent, child_id = fleet.session("support", **SUPPORT).start(), new_id()
    assert is_refused(adopt(parent, child_id, "billing"))
    assert adopt(parent, child_id, "support-search")["decision"] == "allow"
    assert is_refused(fleet.session("billing", child_id, **BILLING).hello())
    fleet.session("support", child_id, agent="support-search", tenant="eu").start().tool("crm")
    assert parent.call()["reason_codes"] == ["inhouse"]


@pytest.mark.parametrize("store", ["memory", "redis"])
@pytest.mark.parametrize("as_subagent", [False, True])
def test_a_named_sessions_id_cannot_be_taken_in_advance(fleet_under, store, as_subagent):
    fleet = fleet_under(RULES, store)
    wanted = named_id(SessionName("billing", "us", "ada", "chat"), 0)
    first = fleet.session("support", None if as_subagent else wanted, **SUPPORT).start()
    child = fleet.session("support", wanted if as_subagent else None, **SUPPORT)
    adopt(first, child.id, "support")
    child.start().tool("crm")
    owner = fleet.session("billing", wanted, user="ada", **BILLING)
    assert "negotiated_version" in greet_as(owner)
    assert is_refused(child.tool("crm"))
    assert is_refused(adopt(fleet.session("support", **SUPPORT).start(), child.id, "support"))
    assert is_refused(greet_as(fleet.session("support", wanted, user="ada", **SUPPORT)))
    assert owner.call(max_tokens=1)["decision"] == "allow"


def test_a_label_stays_in_its_tenant(fleet):
    ours, theirs = (
        fleet.session("support", user="ada", **SUPPORT),
        fleet.session("billing", user="ada", **BILLING),
    )
    greet_as(ours), greet_as(theirs)
    ours.tool("crm")
    assert (ours.call()["decision"], theirs.call(max_tokens=1)["decision"]) == ("deny", "allow")


def test_anothers_request_cannot_be_settled_superseded_or_approved(fleet):
    owner = fleet.session("billing", user="ada", **BILLING).start()
    other = fleet.session("support", user="bob", **SUPPORT).start()
    call, question = owner.call(max_tokens=100), owner.tool("refund")
    other.result(call, used=(5000, 5000))
    other.fail(call, "not_sent")
    other.call(max_tokens=1, extra={"supersedes": call["request_id"]})
    assert other.tool("refund", approving=question)["decision"] == "ask"
    assert spent(fleet) == {("us", "ada"): 200, ("eu", "bob"): 101}
    assert owner.tool("refund", approving=question)["decision"] == "allow"


def test_anothers_background_answer_is_not_settled(fleet):
    owner = fleet.session("billing", user="ada", **BILLING).start()
    owner.result(owner.call(max_tokens=100), response_id="resp_1")
    for session, used, total in ((fleet.session("support", **SUPPORT).start(), 900, 200), (owner, 7, 14)):
        fetch = session.call(extra={"stored_answer": True})
        session.result(fetch, used=(used, used), response_id="resp_1", finish_reasons=["stop"])
        assert spent(fleet) == {("us", "ada"): total}


def test_calls_with_no_user_do_not_drain_another_tenant(fleet):
    assert fleet.session("support", **SUPPORT).start().call(max_tokens=900)["decision"] == "allow"
    assert fleet.session("billing", **BILLING).start().call(max_tokens=900)["decision"] == "allow"


def test_enforce_refuses_a_watcher_that_cannot_be_told_to_enforce(fleet):
    session = fleet.session("strict", marks={"mode": "watch"})
    payload = session.hello_payload()
    payload["x_harness"]["mode"] = "watch"
    assert "watch mode" in session.send(methods.HELLO, **payload)["data"]["reason"]
    assert (fleet.lines()[0]["event"], fleet.lines()[0]["blocked"]) == ("session_refused", True)
    payload["x_harness"]["can_enforce"] = True
    assert session.send(methods.HELLO, **payload)["x_harness"]["mode"] == "enforce"
    assert session.call()["data"]["x_harness"] == {"mode": "enforce"}


def test_rotation_keeps_sessions_and_a_bad_file_revokes_nothing(fleet):
    old = fleet.session("support", **SUPPORT).start()
    old.tool("crm")
    (fleet.folder / "keys.yaml").write_text("version: 1\nkeys: [")
    wait_until(lambda: fleet.client.get("/readyz").json()["keys_file"] == "bad")
    assert fleet.metrics()["file_stale", "keys"] == 1
    assert old.call()["reason_codes"] == ["inhouse"]
    write_keys(fleet.folder, {"support-2": KEYS["support"]})
    wait_until(lambda: fleet.client.get("/readyz").json()["keys_file"] == "ok")
    assert fleet.session("support-2", old.id, **SUPPORT).call()["reason_codes"] == ["inhouse"]
    with pytest.raises(AssertionError, match="-32004"):
        old.call()


def test_only_an_admin_sees_budgets_and_only_within_its_rights(fleet):
    for key_id, caller in (("support", SUPPORT), ("billing", BILLING)):
        fleet.session(key_id, user="ada", **caller).start().call(max_tokens=100)
    for key_id in ("support", "test-key"):
        assert "no admin" in fleet.admin(key_id, "budgets")["message"]
        assert "no admin" in fleet.admin(key_id, "resetBudget", rule="tokens", user="ada")["message"]
    assert [account["tenant"] for account in fleet.admin("ops-eu", "budgets")["accounts"]] == ["eu"]
    assert (
        "No such user"
        in fleet.admin("ops-eu", "resetBudget", rule="tokens", user="ada", tenant="us")["message"]
    )
    assert spent(fleet) == {("eu", "ada"): 200, ("us", "ada"): 200}
    assert [line["event"] for line in fleet.lines()[2:]] == ["admin_refused"] * 4


@pytest.mark.parametrize("store", ["memory", "sqlite", "redis"])
def test_a_reset_is_logged_with_its_key_and_cannot_be_replayed(fleet_under, store):
    fleet = fleet_under(RULES, store)
    session, ops = fleet.session("support", user="ada", **SUPPORT).start(), fleet.session("ops")
    session.call(max_tokens=900)
    assert session.call()["decision"] == "deny"
    reset = ops.envelope("x_harness/resetBudget", {"rule": "tokens", "user": "ada"})
    assert ops.handle(reset)["result"]["accounts"][0]["spent"] == 1000
    assert {"event": "budget_reset", "key": "ops", "user": "ada"}.items() <= fleet.lines()[-1].items()
    assert session.call(max_tokens=900)["decision"] == "allow"
    assert ops.handle(reset)["error"]["code"] == -32005
    assert spent(fleet) == {("eu", "ada"): 1000}


def link_of(app):
    return app.call("alias", provider="gateway", extra={"gateways": ["gateway"]})["policy_data"]["link"]


def test_a_link_to_a_keys_own_call_opens_no_other_session(fleet):
    owner = fleet.session("billing", agent="billing", tenant="eu").start()
    linked = fleet.session("billing", agent="billing", marks={"link": link_of(owner)}).start()
    owner.tool("crm")
    marks = {"link": link_of(fleet.session("support", **SUPPORT).start())}
    for session in (owner, linked):
        assert is_refused(fleet.session("support", session.id, marks=marks, **SUPPORT).hello())
    gateway = fleet.session("support", marks=marks, **SUPPORT).start()
    assert is_refused(adopt(gateway, owner.id, "support-1"))
    assert is_refused(adopt(gateway, new_id(), "billing"))
    assert owner.call()["reason_codes"] == ["inhouse"]


def test_a_gateways_key_needs_the_applications_tenant_and_not_its_agent(fleet):
    def gateway_for(app):
        return fleet.session("support", agent="support-proxy", marks={"link": link_of(app.start())})

    assert is_refused(gateway_for(fleet.session("billing", **BILLING)).hello())
    gateway = gateway_for(fleet.session("billing", agent="billing", tenant="eu", user="ada")).start().start()
    helper_id = new_id()
    assert adopt(gateway, helper_id, "support-proxy")["decision"] == "allow"
    fleet.session("support", helper_id, **gateway.metadata).start()
    assert gateway.result(gateway.call(), used=(1, 2))["decision"] == gateway.end()["decision"] == "allow"
    assert spent(fleet) == {("eu", "ada"): 3}
