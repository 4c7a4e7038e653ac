"""Five policies, in the bundled Guardian."""

import json

import pytest

from conformance.driver import Feature
from conformance.ledger import NotCovered, model_of
from conformance.props import ANSWER, RECORD, SECRET, SECRET_ANSWER, Lookup, call_tool, only
from conformance.scenario import scenario


@pytest.fixture
def policy(stage, tmp_path):
    """Puts the real policy engine behind the scripted Guardian, which signs and records for it."""
    from acs_harness_guardian import EmbeddedGuardian

    engines = []

    def enforce(**rule):
        path = tmp_path / "policy.yaml"
        path.write_text(json.dumps({"version": 1, "rules": [{"id": "the-rule", **rule}]}))
        engines.append(engine := EmbeddedGuardian(path, routes=frozenset({"inhouse"})))
        stage.guardian.on().reply(lambda step: engine.handle(step.envelope)["result"])

    yield enforce
    for engine in engines:
        engine.close()


@scenario("Customer data stays in-house", wire_only=True)
def test_data_stays_inhouse(stage, policy):
    policy(
        when='"lookup" in session.tools && model.provider != "inhouse"',
        reroute={"route": "inhouse", "model": "inhouse-model"},
    )
    stage.inhouse.reply("Answered in-house.")
    outcome = stage.run(tools=Lookup(stage).tools)
    assert RECORD not in only(stage.provider.requests).text
    stage.refused_without_the_wire(outcome)
    assert outcome.answer() == "Answered in-house."
    assert RECORD in only(stage.inhouse.requests).text


@scenario("A costly call is stopped before it is sent")
def test_costly_call(stage, policy):
    policy(when="estimated_input_tokens > 1000", deny="Too long.")
    agent = stage.agent()
    agent.run("A short question").answer()
    assert "the-rule" in agent.run("A long question. " * 1000).denial("modelCallRequest").reason_codes
    assert len(stage.sent()) == 1


@scenario("A hidden call is seen", Feature.EMBEDDER, wire_only=True)
def test_hidden_call(stage, policy):
    policy(when='operation == "embeddings"', deny="No embeddings.")
    if stage.has(Feature.AGENT_LOOP):
        call_tool(stage, "search", query="news")
    outcome = stage.run(embedder=stage.helper)
    assert outcome.denial("modelCallRequest") if outcome.error else outcome.text == ANSWER
    assert stage.ledger.requests("helper-model")[0].decision == "deny"
    assert not stage.sent(stage.helper)


@scenario("Tool text stays out of the system prompt", Feature.TOOL_TEXT_IN_INSTRUCTIONS)
@pytest.mark.parametrize("templated", [True, False], ids=["templated", "not_templated"])
def test_tool_text_in_instructions(stage, policy, templated):
    policy(when='"lookup" in tool_text_in_instructions', deny="Tool output reached the system prompt.")
    outcome = stage.run(tools=Lookup(stage).tools, tool_text_in_instructions=templated, session="one")
    if templated:
        assert "the-rule" in outcome.denial("modelCallRequest").reason_codes
        assert RECORD not in only(stage.sent()).text
    else:
        assert outcome.answer() == ANSWER


@scenario("An answer from another model is blocked", wire_only=True)
def test_another_model_answers(stage, policy):
    policy(hook="modelCallResult", when="answer.other_model", deny="Another model answered.")
    stage.provider.reply(ANSWER, model="main-model-2026-06-01").reply(SECRET_ANSWER, model="cheap-model")
    agent = stage.agent()
    assert agent.run().answer() == ANSWER
    outcome = agent.run()
    if model_of(stage.guardian.received("modelCallResult")[-1]) is None:
        raise NotCovered("the framework does not say which model answered")
    outcome.denial("modelCallResult")
    assert not outcome.showed(SECRET)
