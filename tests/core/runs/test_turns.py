"""What a turn reports, how it ends, and the id that a refusal is recorded under."""

import pickle

import pytest

from acs_harness import Denied
from acs_harness.adapter import call_tool, current_run, run_sync
from acs_harness.judging.step import Step
from acs_harness.runs.current import current_frame
from tests.core.toy import ToyDenied, ToyModel, run_agent


def test_a_turn_counts_the_steps_between_its_start_and_its_end(guardian, model):
    guard = guardian.guard()

    def agent():
        model.ask()
        run_sync(call_tool(current_run(), "delegate", {}, lambda _: run_agent(guard, model.ask)))

    for _ in range(2):
        run_agent(guard, agent, session="chat")
    ends = guardian.received("turnEnd")
    for end in ends:
        in_turn = [step for step in guardian.steps if step.metadata.get("turn_id") == end.payload["turn_id"]]
        assert end.payload["step_count"] == len(in_turn) - 2
    assert [end.payload["step_count"] for end in ends] == [3, 7, 3, 7]


def test_a_turn_that_is_refused_at_its_start_has_no_steps(guardian, model):
    guardian.on("turnStart").deny("Not now.")
    with pytest.raises(Denied):
        run_agent(guardian.guard(), model.ask)
    [end] = guardian.received("turnEnd")
    assert (end.payload["outcome"], end.payload["step_count"]) == ("denied_at_start", 0)


def test_a_step_that_comes_after_an_unused_turn_was_let_go_is_still_judged(guardian):
    guardian.on("userMessage").deny("No.")
    with guardian.guard().scope()._only_if_used():
        [turn] = current_frame().run.turns
    assert guardian.hooks == []
    with pytest.raises(Denied):
        run_sync(turn.ask(Step("steps/userMessage", {"content": [{"type": "text", "value": "Hi"}]})))


class Unreadable(ToyModel):
    def ask(self):
        return super().ask(messages=7)


@pytest.mark.parametrize(
    ("hook", "work"),
    [
        ("sessionStart", ToyModel().ask),
        ("modelCallRequest", ToyModel().ask),
        ("modelCallResult", ToyModel().ask),
        (None, Unreadable().ask),
        (None, lambda: current_run().refuse_unjudgeable("It is a live session.")),
    ],
)
def test_a_refusal_names_its_record(guardian, hook, work):
    if hook:
        guardian.on(hook).deny("No.")
    verdicts = []
    with pytest.raises(ToyDenied) as caught:
        run_agent(guardian.guard(on_verdict=verdicts.append, send_content=True), work)
    [line] = [verdict for verdict in verdicts if verdict.blocked]
    assert line.request_id is not None
    assert caught.value.request_id == line.request_id
    assert pickle.loads(pickle.dumps(caught.value)).request_id == line.request_id


def test_a_subclass_need_not_take_the_request_id():
    class Older(Denied):
        def __init__(self, *, method, reasoning="", reason_codes=(), failure=None):
            super().__init__(method=method, reasoning=reasoning, reason_codes=reason_codes, failure=failure)

    assert Denied(method="steps/userMessage", request_id="r1").as_type(Older).request_id == "r1"
