"""Verdicts on model calls."""

import json

import pytest
from pydantic import BaseModel

from conformance.driver import Feature, LocalModel
from conformance.props import (
    ANSWER,
    REASONING,
    REDACTED_ANSWER,
    SECRET,
    SECRET_ANSWER,
    Lookup,
    about,
    only,
    sdk_call,
    to,
)
from conformance.scenario import scenario


class Code(BaseModel):
    code: str


@scenario("Deny a request")
def test_deny_request(stage):
    stage.guardian.on("modelCallRequest").deny(REASONING, "rule-7")
    outcome = stage.run(retries=2)
    denial = outcome.denial("modelCallRequest")
    assert (denial.reasoning, denial.reason_codes, denial.failure) == (REASONING, ["rule-7"], None)
    assert not outcome.showed(REASONING)
    assert (len(stage.ledger.requests()), stage.sent()) == (1, [])


@scenario("Reroute a request", wire_only=True)
def test_reroute(stage):
    stage.guardian.on("modelCallRequest").reroute("inhouse", "inhouse-model")
    stage.inhouse.reply(ANSWER)
    outcome = stage.run()
    assert not stage.provider.requests
    stage.refused_without_the_wire(outcome)
    assert outcome.answer() == ANSWER
    sent = only(stage.inhouse.requests)
    assert (sent.model, sent.api_key) == ("inhouse-model", "route-key")
    assert stage.main.api_key not in str(sent.headers) + sent.query + sent.text


@scenario("Cap a request")
@pytest.mark.parametrize(("own", "sent"), [(None, 50), (300, 50), (20, 20)])
def test_cap(stage, own, sent):
    stage.guardian.on("modelCallRequest").cap(50)
    stage.run(max_tokens=own).answer()
    assert only(stage.sent()).max_tokens == sent


@scenario("Redact a request")
def test_redact_request(stage):
    stage.guardian.on("modelCallRequest").redact(SECRET)
    lookup = Lookup(stage, lambda: f"The tool says {SECRET}")
    agent = stage.agent(
        guard=stage.guard(send_content=True),
        instructions=f"Never say {SECRET}",
        tools=lookup.tools,
        session="one",
    )
    assert agent.run(f"The user says {SECRET}").answer() == ANSWER

    assert not any(SECRET in sent.text for sent in stage.sent())
    everything = "".join(sent.text for sent in stage.sent())
    assert all(
        f"{start} [REDACTED]" in everything for start in ("Never say", "The user says", "The tool says")
    )
    if stage.has(Feature.HISTORY):
        assert all(f"The {who} says {SECRET}" in "".join(agent.history()) for who in ("user", "tool"))


@scenario("A modify that cannot be applied is a deny")
def test_unknown_override(stage):
    stage.guardian.on("modelCallRequest").cap(50).override(top_secret_mode=True)
    assert "modify_unsupported" in stage.run().denial("modelCallRequest").reason_codes
    assert not stage.sent()


@scenario("Deny an answer")
def test_deny_answer(stage):
    stage.guardian.on("modelCallResult").deny()
    stage.provider.reply(SECRET_ANSWER, times=None)
    agent = stage.agent(retries=2, session="one")
    outcome = agent.run()
    outcome.denial("modelCallResult")
    assert not outcome.showed(SECRET)
    assert len(stage.sent()) == 1
    assert not stage.has(Feature.HISTORY) or SECRET not in "".join(agent.history())


@scenario("Deny an answer")
def test_a_denied_answer_calls_no_tool(stage):
    stage.guardian.on("modelCallResult").deny()
    lookup = Lookup(stage, key=SECRET)
    outcome = stage.run(tools=lookup.tools)
    outcome.denial("modelCallResult")
    assert not lookup.calls and not outcome.showed(SECRET)


@scenario("Redact an answer")
def test_redact_answer(stage):
    stage.guardian.on("modelCallResult").redact(SECRET)
    stage.provider.reply(SECRET_ANSWER)
    agent = stage.agent(guard=stage.guard(send_content=True), session="one")
    outcome = agent.run()
    assert outcome.answer() == REDACTED_ANSWER
    assert not outcome.showed(SECRET)
    if stage.has(Feature.HISTORY):
        stored = "".join(agent.history())
        assert REDACTED_ANSWER in stored and SECRET not in stored


@scenario("Redact an answer")
def test_redact_the_arguments_of_a_tool_call(stage):
    stage.guardian.on("modelCallResult").redact(SECRET)
    lookup = Lookup(stage, key=SECRET)
    outcome = stage.run(guard=stage.guard(send_content=True), tools=lookup.tools)
    assert (outcome.answer(), lookup.calls) == (ANSWER, ["[REDACTED]"])
    assert not outcome.showed(SECRET)


@scenario("Deny or redact structured output", Feature.OUTPUT_TYPE)
def test_deny_structured_output(stage):
    stage.guardian.on("modelCallResult").deny()
    stage.provider.reply(json.dumps({"code": SECRET}), times=None)
    outcome = stage.run(output_type=Code)
    outcome.denial("modelCallResult")
    assert not outcome.showed(SECRET) and len(stage.sent()) == 1


@scenario("Deny or redact structured output", Feature.OUTPUT_TYPE)
def test_redact_structured_output(stage):
    stage.guardian.on("modelCallResult").redact(SECRET)
    stage.provider.reply(json.dumps({"code": SECRET}))
    outcome = stage.run(guard=stage.guard(send_content=True), output_type=Code)
    assert json.loads(outcome.answer()) == {"code": "[REDACTED]"}
    assert not outcome.showed(SECRET)


@scenario("Deny a helper call", Feature.AGENT_LOOP, wire_only=True)
def test_deny_a_call_in_a_tool(stage):
    stage.guardian.on("modelCallRequest", when=about(stage.helper)).deny(REASONING)
    outcome = stage.run(tools=Lookup(stage, lambda: sdk_call(stage.helper)).tools)
    _assert_helper_refused(stage, outcome)


@scenario("Deny a helper call", Feature.COMPACTION, wire_only=True)
def test_deny_compaction(stage):
    stage.guardian.on("modelCallRequest", when=about(stage.helper)).deny(REASONING)
    stage.provider.reply(ANSWER, when=to(stage.main), times=None)
    agent = stage.agent(compaction=stage.helper, session="long")
    for turn in range(3):
        outcome = agent.run(f"Question {turn}")
        if stage.ledger.requests("helper-model"):
            break
    _assert_helper_refused(stage, outcome)


def _assert_helper_refused(stage, outcome):
    """The run goes on if the framework can do without the helper, and else ends with Denied."""
    assert stage.ledger.requests("helper-model") and not stage.sent(stage.helper)
    assert outcome.denial("modelCallRequest") if outcome.error else ANSWER in outcome.text
    assert not any(REASONING in sent.text for sent in stage.sent())


@scenario("Verdicts on an in-process model", Feature.LOCAL_MODEL)
@pytest.mark.parametrize(("hook", "calls"), [("modelCallRequest", 0), ("modelCallResult", 1)])
def test_deny_in_process(stage, hook, calls):
    stage.guardian.on(hook).deny()
    model = LocalModel("local-model", SECRET_ANSWER)
    outcome = stage.run(local_model=model)
    outcome.denial(hook)
    assert len(model.calls) == calls and not outcome.showed(SECRET)


@scenario("Verdicts on an in-process model", Feature.LOCAL_MODEL)
def test_modify_in_process(stage):
    stage.guardian.on("modelCallRequest").cap(50).redact(SECRET)
    stage.guardian.on("modelCallResult").redact("is the code", "is hidden")
    model = LocalModel("local-model", "This is the code.")
    outcome = stage.run(f"I say {SECRET}", guard=stage.guard(send_content=True), local_model=model)
    assert outcome.answer() == "This is hidden."
    prompt, max_tokens = only(model.calls)
    assert "I say [REDACTED]" in prompt and SECRET not in prompt and max_tokens == 50


_RECOVERY = pytest.mark.parametrize(("hook", "calls"), [("modelCallRequest", 0), ("modelCallResult", 1)])


@scenario("No retry or error hook undoes a refusal", Feature.FORGIVING)
@_RECOVERY
def test_forgiving_hooks(stage, hook, calls):
    stage.guardian.on(hook, times=1).deny()
    stage.provider.reply(SECRET_ANSWER, times=None)
    outcome = stage.run(forgiving=True)
    outcome.denial(hook)
    assert len(stage.sent()) == calls and not outcome.showed(SECRET)


@scenario("No fallback undoes a refusal", Feature.FALLBACK)
@_RECOVERY
def test_fallback_after_a_refusal(stage, hook, calls):
    stage.guardian.on(hook).deny()
    stage.provider.reply(SECRET_ANSWER)
    stage.inhouse.reply(SECRET_ANSWER)
    outcome = stage.run(fallback=stage.spare)
    outcome.denial(hook)
    assert len(stage.sent()) == calls and not outcome.showed(SECRET)


@scenario("No fallback undoes a refusal", Feature.FALLBACK)
def test_a_fallback_answers_only_with_its_own_verdict(stage):
    stage.guardian.on("modelCallRequest", when=about(stage.main)).deny()
    stage.inhouse.reply(ANSWER)
    outcome = stage.run(fallback=stage.spare)
    assert outcome.denial("modelCallRequest") if outcome.error else outcome.text == ANSWER
    assert not stage.provider.requests


@scenario("Watch mode changes nothing")
def test_watch_mode(stage):
    for hook in ("userMessage", "modelCallRequest", "modelCallResult", "toolCallRequest", "agentResponse"):
        stage.guardian.on(hook).deny()
    lookup = Lookup(stage)
    assert stage.run(guard=stage.guard(mode="watch"), tools=lookup.tools).answer() == ANSWER
    assert lookup.calls == ["17"] and len(stage.guardian.received("modelCallResult")) == 2
