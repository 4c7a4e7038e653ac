"""Sessions, turns and subagents."""

import json

import pytest

from acs_harness.protocol.methods import HOOK_SETS, TEXT_HOOKS
from conformance.driver import Feature, Spec
from conformance.props import ANSWER, Lookup, call_tool, only
from conformance.scenario import UNSTREAMED, scenario

PAIR = ["modelCallRequest", "modelCallResult"]
TOOL = ["toolCallRequest", "toolCallResult"]


def _whole_session(stage, **spec):
    """The hooks of a session with one run."""
    unnamed = stage.has(Feature.UNNAMED_RUNS)
    agent = stage.agent(session=None if unnamed else "one", **spec)
    agent.run().answer()
    if not unnamed:
        agent.guard.end_session("one")
    stage.until(lambda: "sessionEnd" in stage.guardian.hooks)
    return stage.guardian.hooks


def _around(stage, steps):
    if stage.has(Feature.MESSAGE_HOOKS):
        steps = ["userMessage", *steps, "agentResponse"]
    return ["hello", "sessionStart", "turnStart", *steps, "turnEnd", "sessionEnd"]


@scenario("Order of the hooks")
def test_order_without_tools(stage):
    assert _whole_session(stage) == _around(stage, PAIR)
    _, opening, *turn, closing = stage.guardian.steps
    assert {step.metadata["turn_id"] for step in turn} == {turn[0].request_id}
    assert "turn_id" not in opening.metadata | closing.metadata
    assert turn[-1].payload["outcome"] == "completed"
    if stage.wire:
        assert "main-model-2026" in json.dumps(turn[-1].payload["models"])
        assert turn[-1].payload["usage"]["output_tokens"] == 7


@scenario("Order of the hooks", Feature.TOOL_HOOKS)
def test_order_with_a_tool(stage):
    assert _whole_session(stage, tools=Lookup(stage).tools) == _around(stage, PAIR + TOOL + PAIR)


@scenario("A named session spans its turns")
def test_named_session(stage):
    agent = stage.agent(session="one")
    for prompt in ("First question", "Second question"):
        agent.run(prompt).answer()
    hooks = stage.guardian.hooks
    assert [hooks.count(hook) for hook in ("hello", "sessionStart", "turnStart", "sessionEnd")] == [
        1,
        1,
        2,
        0,
    ]
    if stage.has(Feature.MESSAGE_HOOKS):
        messages = [only(step.payload["content"])["value"] for step in stage.guardian.received("userMessage")]
        assert messages == ["First question", "Second question"]


@scenario("Deny a session or a turn")
@pytest.mark.parametrize("hook", ["hello", "sessionStart", "turnStart"])
def test_deny_at_the_start(stage, hook):
    stage.guardian.on(hook).deny()
    stage.run().denial()
    assert not stage.sent() and not stage.ledger.requests()
    if hook == "turnStart":
        stage.until(lambda: "turnEnd" in stage.guardian.hooks)
        assert only(stage.guardian.received("turnEnd")).payload["outcome"] == "denied_at_start"


def _delegate(stage):
    guard = stage.guard()
    call_tool(stage, "delegate", **{stage.driver.subagent_argument: "Find out."})
    outcome = stage.run(guard=guard, subagent=Spec(guard=guard, model=stage.helper))
    return outcome, *(only(stage.guardian.received(hook)) for hook in ("subagentStart", "subagentStop"))


@scenario("Subagent hooks", Feature.SUBAGENT)
def test_subagent_hooks(stage):
    outcome, start, stop = _delegate(stage)
    assert ANSWER in outcome.answer()
    steps = stage.guardian.steps
    child = [step for step in steps if step.session_id == start.payload["subagent_session_id"]]
    assert start.session_id == stop.session_id == start.payload["parent_session_id"] == steps[0].session_id
    assert (child[0].hook, child[-1].hook, stop.payload["outcome"]) == ("hello", "sessionEnd", "completed")
    assert steps.index(start) < steps.index(child[0]) and steps.index(child[-1]) < steps.index(stop)
    assert only(stage.ledger.requests("helper-model")) in child


@scenario("Subagent hooks", Feature.SUBAGENT)
def test_deny_a_subagent(stage):
    stage.guardian.on("subagentStart").deny()
    outcome, _, stop = _delegate(stage)
    assert outcome.denial("subagentStart") if outcome.error else ANSWER in outcome.text
    assert stop.payload["outcome"] == "denied_at_spawn" and not stage.sent(stage.helper)


@scenario("Ping", modes=UNSTREAMED)
def test_ping(stage):
    agent = stage.agent()
    agent.run().answer()
    assert agent.guard.ping() if stage.sync else stage.wait(agent.guard.aping())
    assert only(stage.guardian.received("ping")).decision == "allow"
    assert "system/ping" in stage.guardian.steps[0].payload["methods_implemented"]


@scenario("The `hooks` and `require` settings")
def test_model_hooks_only(stage):
    assert stage.run(guard=stage.guard(hooks="model"), tools=Lookup(stage).tools).answer() == ANSWER
    assert not [step for step in stage.guardian.steps if step.method in TEXT_HOOKS]
    assert len(stage.ledger.requests()) == 2


@scenario("The `hooks` and `require` settings")
def test_standard_hooks_only(stage):
    stage.guardian.evaluates = HOOK_SETS["standard"]
    agent = stage.agent(guard=stage.guard(hooks="standard"), tools=Lookup(stage).tools)
    assert agent.run(audit=False).answer() == ANSWER
    assert not set(PAIR) & set(stage.guardian.hooks) and "turnStart" in stage.guardian.hooks
    assert ("toolCallRequest" in stage.guardian.hooks) == stage.has(Feature.TOOL_HOOKS)


@scenario("The `hooks` and `require` settings")
def test_a_guardian_that_ignores_model_calls_is_refused(stage):
    stage.guardian.evaluates = HOOK_SETS["standard"]
    assert "standard" in stage.run().denial().reasoning
    assert not stage.sent()
