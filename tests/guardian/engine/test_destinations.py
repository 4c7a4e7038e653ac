"""Which destination rules see, and whom a rule costs."""

import json

import pytest

from acs_harness import Denied
from acs_harness.cli import main
from tests.guardian.client import Session

CHEAPER = """
- {id: cheaper, when: 'model.name == "gpt-4.1"', reroute: {route: inhouse, model: small}}
"""


@pytest.mark.parametrize("form", ["embedded", "served"])
@pytest.mark.parametrize("true_of_route", ['model.provider == "inhouse"', 'model.name == "small"', "port"])
@pytest.mark.parametrize("version", [1, 2])
def test_in_version_2_a_reroute_passes_no_deny_rule(
    write_policy, guard_at, replicas, post, provider, inhouse, version, true_of_route, form
):
    if true_of_route == "port":
        true_of_route = f'server.address == "127.0.0.1" && server.port == {inhouse.url.rpartition(":")[2]}'
    rules = CHEAPER + f"- {{id: not-eu, when: 'tenant == \"eu\" && {true_of_route}', deny: Not there.}}"
    policy = write_policy(rules, version=version)
    guard = guard_at(policy if form == "embedded" else replicas(policy, ""))
    with guard.scope(tenant="us"):
        post(model="gpt-4.1")
    try:
        with guard.scope(tenant="eu"):
            post()
            post(model="gpt-4.1")
    except Denied as refusal:
        assert refusal.reason_codes == ["not-eu"]
    assert (len(provider.requests), len(inhouse.requests)) == (1, 1 if version == 2 else 2)


@pytest.mark.parametrize("version", [1, 2])
def test_asked_is_the_call_before_a_reroute(write_policy, embed, version):
    asked = 'asked.model == "gpt-4.1" && asked.provider == "openai" && asked.address == "api.openai.com"'
    rules = (
        CHEAPER + f"- {{id: asked, when: '{asked}', hook: [modelCallRequest, modelCallResult], notice: Hm}}"
    )
    session = Session(embed(write_policy(rules, version=version)).handle).start()
    verdict = session.call("gpt-4.1")
    assert "asked" in verdict["reason_codes"] and session.result(verdict)["reason_codes"] == ["asked"]


@pytest.mark.parametrize("version", [1, 2])
def test_check_warns_where_a_reroute_can_pass_a_rule(write_policy, capsys, version):
    rules = CHEAPER + """- {id: only, when: 'model.provider != "openai"', deny: Not there.}"""
    assert main(["check", str(write_policy(rules, version=version))]) == 0
    assert ("sees a call as it was asked" in " ".join("".join(capsys.readouterr()).split())) == (version == 1)


def test_a_route_of_a_harness_that_gives_no_address_fails_a_rule_on_addresses(write_policy, embed):
    rules = CHEAPER + """- {id: hosts, when: 'server.address != "api.openai.com"', deny: Unknown host.}"""
    session = Session(embed(write_policy(rules, version=2)).handle).start()
    assert "upgrade acs-harness" in session.call("gpt-4.1")["reasoning"]


def test_one_agents_text_rule_costs_no_other(write_policy, guard_at, replicas, post, provider):
    rule = """
        - {id: cards, hook: [modelCallRequest, modelCallResult], when: 'agent == "billing"', redact: '41+'}
    """
    servers, verdicts = replicas(write_policy(rule), ""), []
    with pytest.raises(Denied) as refusal, guard_at(servers, agent_id="billing").scope():
        post("4111")
    assert "send_content=True" in refusal.value.reasoning and not provider.requests
    with guard_at(servers, agent_id="support", on_verdict=verdicts.append).scope():
        post("4111", stream=True)
    assert "4111" in provider.requests[0].text and not any(verdict.held_by for verdict in verdicts)


def test_a_watched_rule_that_lacks_its_text_is_not_one_that_would_block(
    write_policy, guard_at, replicas, post, tmp_path
):
    servers = replicas(write_policy("- {id: cards, watch: true, redact: '41+'}"), "")
    with guard_at(servers, audit_file=tmp_path / "audit.jsonl").scope():
        post()
    lines = map(json.loads, (tmp_path / "audit.jsonl").read_text().splitlines())
    watched = [entry for line in lines for entry in line.get("watched", ())]
    assert watched == [{"rule_id": "cards", "decision": "unevaluated"}]
