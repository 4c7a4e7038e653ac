"""Approvals, notices and the caller."""

import asyncio
import threading

import pytest

from acs_harness.errors import NEUTRAL_SENTENCE
from conformance.driver import Feature
from conformance.props import ANSWER, Lookup, only
from conformance.scenario import ASYNC, scenario
from conformance.stage import PATIENCE, Turn
from tests.support.provider import Answer, ToolCall

NOTICE = "For your eyes only."


class Approver:
    def __init__(self, answer):
        self.questions = []
        self._answer = answer

    def sync(self, request):
        self.questions.append(request.question)
        return self._answer

    async def coroutine(self, request):
        await asyncio.sleep(0)
        return self.sync(request)


both_approvers = pytest.mark.parametrize("kind", ["sync", "coroutine"])


@scenario("Ask about a model call")
@both_approvers
def test_approve_model_call(stage, kind):
    stage.guardian.on("modelCallRequest").ask("Send it?")
    approver = Approver(True)
    stage.run(guard=stage.guard(approver=getattr(approver, kind))).answer()
    asked, approved = stage.guardian.received("modelCallRequest")
    assert approved.payload["x_acs_lab_ask_answer"]["ask_request_id"] == asked.request_id
    assert (approver.questions, len(stage.sent())) == (["Send it?"], 1)


@scenario("Ask about a model call")
@pytest.mark.parametrize("why", ["no", "no_approver", "denied_after_yes"])
def test_model_call_is_not_approved(stage, why):
    stage.guardian.on("modelCallRequest").ask()
    if why == "denied_after_yes":
        stage.guardian.on("modelCallRequest").deny()
    approver = None if why == "no_approver" else Approver(why != "no").sync
    stage.run(guard=stage.guard(approver=approver)).denial("modelCallRequest")
    assert not stage.sent()


@scenario("Ask about a tool call", Feature.TOOL_HOOKS)
@pytest.mark.parametrize(("kind", "answer"), [("sync", True), ("coroutine", True), ("coroutine", False)])
def test_ask_about_a_tool_call(stage, kind, answer):
    stage.guardian.on("toolCallRequest").ask("Look it up?")
    approver, lookup = Approver(answer), Lookup(stage)
    assert (
        stage.run(guard=stage.guard(approver=getattr(approver, kind)), tools=lookup.tools).answer() == ANSWER
    )
    assert (approver.questions, lookup.calls) == (["Look it up?"], ["17"] if answer else [])
    assert (NEUTRAL_SENTENCE in stage.sent()[-1].text) is not answer


@scenario("Ask about a tool call", Feature.TOOL_HOOKS)
def test_an_approval_covers_one_step(stage):
    stage.guardian.on("toolCallRequest").ask()
    stage.provider.reply(tool_calls=[ToolCall("lookup", {"key": "16"})])
    lookup, answers = Lookup(stage), [True, False]
    guard = stage.guard(approver=lambda _: answers.pop(0))
    assert stage.run(guard=guard, tools=lookup.tools).answer() == ANSWER
    assert (lookup.calls, answers) == (["16"], [])


@scenario("Defer a model call")
def test_defer_model_call(stage):
    stage.guardian.on("modelCallRequest", times=1).defer()
    agent = stage.agent()
    agent.run().answer()
    assert [step.decision for step in stage.guardian.received("modelCallRequest")] == ["defer", "allow"]

    stage.guardian.on("modelCallRequest").defer()
    agent.run().denial("modelCallRequest")
    assert len(stage.sent()) == 1


@scenario("Defer a tool call", Feature.TOOL_HOOKS)
@pytest.mark.parametrize(("times", "calls"), [(1, ["17"]), (None, [])], ids=["once", "for_good"])
def test_defer_tool_call(stage, times, calls):
    stage.guardian.on("toolCallRequest", times=times).defer()
    lookup = Lookup(stage)
    assert (stage.run(tools=lookup.tools).answer(), lookup.calls) == (ANSWER, calls)


@scenario("Notices")
def test_a_notice_reaches_the_user_alone(stage):
    stage.guardian.on("modelCallRequest", times=1).notice(NOTICE)
    stage.guardian.on("toolCallRequest").deny().notice(NOTICE)
    notices = []
    agent = stage.agent(guard=stage.guard(on_notice=notices.append), tools=Lookup(stage).tools, session="one")
    assert agent.run().answer() == ANSWER
    assert [notice.text for notice in notices] == [NOTICE] * (2 if stage.has(Feature.TOOL_HOOKS) else 1)
    assert not any(NOTICE in sent.text for sent in stage.sent())
    assert not stage.has(Feature.HISTORY) or NOTICE not in "".join(agent.history())


@scenario("Notices")
def test_a_notice_survives_a_deny(stage):
    stage.guardian.on("modelCallRequest").deny().reply({"policy_data": {"systemMessage": NOTICE}})
    notices = []
    stage.run(guard=stage.guard(on_notice=notices.append)).denial("modelCallRequest")
    assert only(notices).text == NOTICE


@scenario("Notices", modes=ASYNC)
def test_runs_that_share_a_session_get_their_own_notices(stage):
    def own_notice(step):
        return {"policy_data": {"notice": step.metadata["x_harness"]["context"]["run"]}}

    both_are_running = threading.Barrier(2)

    def answer(_):
        both_are_running.wait(PATIENCE)
        return Answer(ANSWER)

    stage.guardian.on("modelCallResult").reply(own_notice)
    stage.provider.reply(answer, times=2)
    guard, notices = stage.guard(), {"a": [], "b": []}
    turns = [
        Turn(scope={"session": "shared", "context": {"run": name}, "on_notice": notices[name].append})
        for name in notices
    ]
    stage.run_together(*((stage.agent(guard=guard), turn) for turn in turns))
    assert [turn.outcome.answer() for turn in turns] == [ANSWER, ANSWER]
    assert {name: only(received).text for name, received in notices.items()} == {"a": "a", "b": "b"}
    assert len({step.session_id for step in stage.guardian.steps}) == 1


@scenario("The caller, from `guard.scope`", Feature.SEAM)
def test_caller_from_a_scope(stage):
    context = {"plan": "zq-gold", "user": "mallory", "tenant": "other"}
    caller = {"user": "ada", "roles": ["admin"], "tenant": "acme", "context": context}
    agent = stage.agent(tools=Lookup(stage).tools, user="framework-user" if stage.has(Feature.USER) else None)
    assert agent.run(scope=caller).answer() == ANSWER

    for step in stage.guardian.steps[1:]:
        assert step.metadata["user_context"] == {"user_id": "ada", "roles": ["admin"]}, step
        assert step.envelope["params"]["tenant_id"] == "acme", step
        assert step.metadata["x_harness"]["context"] == context, step
    assert len(stage.guardian.received("turnStart")) == 1 and "subagentStart" not in stage.guardian.hooks
    assert not any("zq-gold" in sent.text for sent in stage.sent())


@scenario("The caller, from the framework", Feature.USER)
def test_caller_from_the_framework(stage):
    stage.run(user="ada", tools=Lookup(stage).tools).answer()
    steps = [step for step in stage.guardian.steps if step.hook != "hello"]
    assert {step.metadata["user_context"]["user_id"] for step in steps} == {"ada"}
