"""Keeping data in-house.

These use the real Guardian, embedded, since the scripted one keeps no labels.
"""

from contextlib import closing

import pytest

from acs_harness import Guard, ModelRoute
from conformance.driver import Feature
from conformance.props import ANSWER, RECORD, Lookup
from conformance.scenario import scenario
from tests.support.provider import ToolCall

POLICY = """
version: 2
rules:
  - id: customer-records
    hook: toolCallResult
    when: tool.name == "lookup"
    label: customer
  - id: customers-stay-in-house
    when: '"customer" in session.labels'
    reroute: {route: inhouse, model: inhouse-model}
"""


@pytest.fixture
def guard(stage, tmp_path):
    (policy := tmp_path / "policy.yaml").write_text(POLICY, encoding="utf-8")
    route = ModelRoute(stage.inhouse.base_url, "route-key", api="openai-chat")
    with closing(Guard(policy_file=policy, routes={"inhouse": route}, wire=stage.wire)) as guard:
        yield guard


@scenario(
    "After a labelled tool, the loop moves from another API to a Chat Completions server",
    Feature.NOT_CHAT,
    wire_only=True,
)
def test_a_tool_loop_finishes_in_house(stage, guard):
    lookup = Lookup(stage)
    more = [ToolCall("lookup", {"key": key}) for key in ("18", "19")]
    stage.inhouse.reply(tool_calls=more).reply(ANSWER)

    outcome = stage.agent(guard=guard, tools=lookup.tools, not_chat=True).run(audit=False)

    [first] = stage.provider.requests
    assert first.format != "chat" and RECORD not in first.text
    stage.refused_without_the_wire(outcome)
    assert (outcome.answer(), sorted(lookup.calls)) == (ANSWER, ["17", "18", "19"])
    moved = [(sent.format, sent.model, sent.stream) for sent in stage.inhouse.requests]
    assert moved == [("chat", "inhouse-model", first.stream)] * 2
    history = stage.inhouse.requests[-1].json["messages"]
    assert history[0]["role"] == "system" and "Be brief." in history[0]["content"]
    results = {said["tool_call_id"]: said["content"] for said in history if said["role"] == "tool"}
    assert sorted(results) == sorted(call["id"] for said in history for call in said.get("tool_calls", ()))
    assert [RECORD in result for result in results.values()] == [True] * 3
