"""Labels and retrievals at work, judged by which provider got the call."""

import asyncio
import threading

import pytest

from acs_harness import ConfigError, Denied
from tests.guardian.client import Session, overrides, watched

RULES = r"""
- {id: crm, hook: toolCallRequest, when: 'tool.name == "crm"', label: customer}
- {id: contracts, hook: knowledgeRetrieval, when: 'source.name == "contracts"', label: customer}
- {id: names, when: 'text.contains("Lovelace")', label: customer}
- {id: vault, hook: knowledgeRetrieval, when: 'source.name == "vault"', deny: Not for agents.}
- {id: staff, hook: knowledgeRetrieval, redact: 'E-\d{6}'}
- {id: move, when: '"customer" in session.labels', reroute: {route: inhouse}}
- {id: only, when: '"customer" in session.labels && model.provider != "inhouse"', deny: It stays in.}
"""


@pytest.fixture
def policy(write_policy):
    return write_policy(RULES, version=2)


@pytest.fixture(params=["embedded", "served"])
def guard(request, policy, guard_at, replicas):
    return guard_at(policy if request.param == "embedded" else replicas(policy, ""), send_content=True)


@pytest.fixture
def stays_in(post, provider, inhouse):
    """Makes a call, and says whether it went in-house."""

    def call(text="Hi"):
        before = len(provider.requests), len(inhouse.requests)
        post(text)
        moved = len(inhouse.requests) - before[1]
        assert len(provider.requests) - before[0] == 1 - moved
        return bool(moved)

    return call


def test_a_scopes_labels_stay_with_the_conversation_until_it_ends(guard, stays_in):
    with guard.scope(session="chat", user="ada", labels=["customer"]):
        pass
    for caller in ({"session": "chat", "user": "bob"}, {"session": "other", "user": "ada"}, {}):
        with guard.scope(**caller):
            assert not stays_in()
    with guard.scope(session="chat", user="ada"):
        assert stays_in()
    guard.end_session("chat")
    with guard.scope(session="chat", user="ada"):
        assert not stays_in()


@pytest.mark.parametrize("opened", [False, True])
def test_labels_pass_out_of_and_into_nested_scopes(guard, stays_in, opened):
    with guard.scope():
        assert not (opened and stays_in())
        with guard.scope(labels="customer"):
            assert stays_in()
        assert stays_in()
    with guard.scope(labels=["customer"]), guard.scope(session="inner", labels=["other"]):
        assert stays_in()


def test_the_call_that_earns_a_label_already_sees_it(guard, stays_in):
    with guard.scope():
        assert [stays_in(text) for text in ("Hi", "Ada Lovelace", "Hi")] == [False, True, True]


def test_agents_and_services_share_labels_until_their_last_session_ends(policy, guard_at, state_in, stays_in):
    def labelled(guard, **caller):
        with guard.scope(**{"session": "chat", "user": "ada", "tenant": "eu"} | caller):
            return stays_in()

    support, billing = (
        guard_at(policy, state_in("sqlite"), agent_id=name) for name in ("support", "billing")
    )
    assert not labelled(billing)
    assert labelled(support, labels=["customer"])
    assert labelled(billing) and not labelled(billing, tenant="us")
    support.end_session("chat")
    assert labelled(billing)
    billing.end_session("chat")
    assert not labelled(support) and not labelled(billing)


@pytest.mark.parametrize("labels", [5, [""], [None], b"customer"])
def test_labels_that_are_not_names(guardian, labels):
    with pytest.raises(ConfigError, match="labels must be a list of names"):
        guardian.guard().scope(labels=labels)


def test_a_tool_labels_its_parent_and_a_denied_one_does_not(judge):
    rules = RULES + """- {id: nope, hook: toolCallRequest, when: '"no" in tool.args', deny: "No."}"""
    parent = Session(judge(rules)).start()
    child = parent.spawn()
    assert child.tool("crm", no=1)["decision"] == "deny"
    assert parent.call()["decision"] == "allow"
    child.tool("crm")
    child.end()
    assert parent.call()["reason_codes"][0] == "only"
    assert overrides(parent.call(provider="inhouse")) == {}


def test_a_retrieval_labels_redacts_and_denies(guard, stays_in):
    with guard.scope():
        assert guard.retrieved("faq", iter(["Ask E-123456.", "Plain."])) == ["Ask [REDACTED].", "Plain."]
        with pytest.raises(Denied) as refusal:
            guard.retrieved("vault", ["A key"])
        assert (refusal.value.method, refusal.value.reason_codes) == ("steps/knowledgeRetrieval", ["vault"])
        assert not stays_in()
        assert asyncio.run(guard.aretrieved("contracts", ["Terms"], query="terms")) == ["Terms"]
        assert stays_in()


def test_a_label_with_no_conversation_to_hold_it_denies_the_retrieval(guard):
    def retrieve():
        with pytest.raises(Denied) as refusal:
            guard.retrieved("contracts", ["Terms"])
        reasons.append(refusal.value.reasoning)

    reasons = []
    assert guard.retrieved("faq", ["E-123456"]) == ["[REDACTED]"]
    retrieve()
    with guard.scope():
        thread = threading.Thread(target=retrieve)
        thread.start()
        thread.join()
    assert ["guard.scope()" in reason for reason in reasons] == [True, True]


def test_with_install_and_no_scope_a_retrieval_labels_the_process(guard, stays_in):
    guard.install()
    assert not stays_in()
    guard.retrieved("contracts", ["Terms"])
    assert stays_in()


def test_a_retrieval_is_the_standards_step(guardian):
    guardian.on("knowledgeRetrieval").redact("secret")
    guard = guardian.guard()
    with guard.scope():
        assert guard.retrieved("wiki", ["A secret"], query="what") == ["A [REDACTED]"]
    (step,) = guardian.received("knowledgeRetrieval")
    assert step.payload == {
        "query": {"value": "what"},
        "source": {"name": "wiki"},
        "results": [{"value": "A secret"}],
    }


@pytest.mark.parametrize(("source", "texts"), [("", ["a"]), (None, ["a"]), ("wiki", "a"), ("wiki", [{}])])
def test_a_retrieval_that_is_not_a_source_and_texts(guardian, source, texts):
    with pytest.raises(ConfigError, match="must be"):
        guardian.guard().retrieved(source, texts)


def test_a_watched_rules_label_is_seen_only_by_watched_rules(session_under):
    session = session_under("""
        - {id: crm, hook: toolCallRequest, label: customer, watch: true}
        - {id: enforced, when: '"customer" in session.labels', deny: It stays in.}
        - {id: trial, when: '"customer" in session.labels', deny: It stays in., watch: true}
    """)
    session.tool("crm")
    verdict = session.call()
    assert (verdict["decision"], watched(verdict)) == ("allow", {"trial": "deny"})
