"""The user's message and the final response."""

from conformance.driver import Feature
from conformance.props import ANSWER, REDACTED_ANSWER, SECRET, SECRET_ANSWER, Lookup, only
from conformance.scenario import scenario


def _stored(stage, agent):
    return "".join(agent.history()) if stage.has(Feature.HISTORY) else ""


@scenario("Deny the user's message", Feature.MESSAGE_HOOKS)
def test_deny_user_message(stage):
    stage.guardian.on("userMessage", times=1).deny()
    agent = stage.agent(session="one")
    agent.run(f"I say {SECRET}").denial("userMessage")
    assert not stage.sent()

    agent.run().answer()
    assert SECRET not in only(stage.sent()).text, "the denied message reached the model in the next turn"


@scenario("Modify the user's message", Feature.MESSAGE_HOOKS)
def test_redact_user_message(stage):
    stage.guardian.on("userMessage").redact(SECRET)
    agent = stage.agent(session="one")
    agent.run(f"I say {SECRET}").answer()
    assert "I say [REDACTED]" in only(stage.sent()).text

    agent.run().answer()
    assert not any(SECRET in sent.text for sent in stage.sent())


@scenario("Deny the final response", Feature.MESSAGE_HOOKS)
def test_deny_response(stage):
    stage.guardian.on("agentResponse").deny()
    stage.provider.reply(SECRET_ANSWER)
    agent = stage.agent(session="one")
    outcome = agent.run()
    outcome.denial("agentResponse")
    assert only(only(stage.guardian.received("agentResponse")).payload["content"])["value"] == SECRET_ANSWER
    assert not outcome.showed(SECRET) and SECRET not in _stored(stage, agent)


@scenario("Modify the final response", Feature.MESSAGE_HOOKS)
def test_redact_response(stage):
    stage.guardian.on("agentResponse").redact(SECRET)
    agent = stage.agent(tools=Lookup(stage, answer=SECRET_ANSWER).tools, session="one")
    outcome = agent.run()
    assert outcome.answer() == REDACTED_ANSWER
    assert not outcome.showed(SECRET) and SECRET not in _stored(stage, agent)
    assert REDACTED_ANSWER in _stored(stage, agent) or not stage.has(Feature.HISTORY)


@scenario("Modify the final response", Feature.MESSAGE_HOOKS)
def test_replace_response(stage):
    modifications = {"modified_content": ANSWER}
    stage.guardian.on("agentResponse").reply(
        {"decision": "modify", "reasoning": "-", "modifications": modifications}
    )
    stage.provider.reply(SECRET_ANSWER)
    outcome = stage.run()
    assert outcome.answer() == ANSWER and not outcome.showed(SECRET)
