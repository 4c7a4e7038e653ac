"""Streams."""

import threading
from contextlib import contextmanager

import pytest

from conformance.props import ANSWER, SECRET, SECRET_ANSWER, Lookup, only
from conformance.scenario import STREAMED, scenario
from conformance.stage import PATIENCE


@contextmanager
def _paused_stream(stage, text):
    """The provider stops after the first word. The event lets it go on; so does time, which is a failure."""
    go_on, gave_up = threading.Event(), threading.Event()
    timer = threading.Timer(PATIENCE, lambda: (gave_up.set(), go_on.set()))
    stage.provider.reply(text, pause=go_on)
    timer.start()
    try:
        yield go_on
    finally:
        timer.cancel()
    assert not gave_up.is_set(), "the first word was held back"


@scenario("A held stream waits for the verdict", modes=STREAMED)
def test_hold(stage):
    stage.provider.reply(ANSWER)
    verdicts = []

    def on_text():
        verdicts.append([step.decision for step in stage.guardian.received("modelCallResult")])

    assert stage.agent().run(on_text=on_text).answer() == ANSWER
    assert verdicts[0] == ["allow"]


@scenario("Live: text comes as it arrives", modes=STREAMED)
@pytest.mark.parametrize("chosen_by", ["setting", "verdict"])
def test_live_text(stage, chosen_by):
    if chosen_by == "verdict":
        stage.guardian.on("modelCallRequest").live()
    with _paused_stream(stage, ANSWER) as go_on:
        guard = stage.guard(streaming="live" if chosen_by == "setting" else "auto")
        assert stage.agent(guard=guard).run(on_text=go_on.set).answer() == ANSWER
    usage = only(stage.guardian.received("modelCallResult")).payload.get("usage")
    # Only the wire gate can ask a stream for the usage that its framework did not.
    assert usage["output_tokens"] == 7 if usage or stage.wire else stage.driver.api == "chat"


@scenario("Live: a deny stops tools and the run", modes=STREAMED)
def test_live_deny(stage):
    stage.guardian.on("modelCallResult").deny()
    lookup = Lookup(stage, key=SECRET)
    outcome = stage.run(guard=stage.guard(streaming="live"), tools=lookup.tools)
    outcome.denial("modelCallResult")
    assert not lookup.calls and not outcome.showed(SECRET)


@scenario("Live: a deny stops tools and the run", modes=STREAMED)
def test_live_redaction_comes_too_late(stage):
    stage.guardian.on("modelCallResult").redact(SECRET)
    stage.provider.reply(SECRET_ANSWER)
    outcome = stage.run(guard=stage.guard(streaming="live", send_content=True))
    assert "modify_unsupported" in outcome.denial("modelCallResult").reason_codes


@scenario("A broken stream delivers its text before the error", modes=STREAMED)
@pytest.mark.parametrize("streaming", ["live", "hold"])
def test_broken_stream(stage, streaming):
    def outcome_under(guard):
        stage.provider.reply(ANSWER, cut=True)
        return stage.run(guard=guard)

    without = outcome_under(None)
    stage.clear()
    guarded = outcome_under(stage.guard(streaming=streaming))
    assert (guarded.text, type(guarded.error)) == (without.text, type(without.error))
    assert (
        guarded.error and only(stage.guardian.received("modelCallResult")).payload["exit_status"] == "failure"
    )


@scenario("Abandoned stream", modes=STREAMED)
def test_abandoned_held_stream(stage):
    stage.provider.reply(ANSWER)
    assert ANSWER.startswith(stage.agent().run(abandon=True).answer())
    assert len(stage.guardian.received("modelCallResult")) == len(stage.guardian.received("turnEnd")) == 1


@scenario("Abandoned live stream", modes=STREAMED)
def test_abandoned_live_stream(stage):
    with _paused_stream(stage, ANSWER) as go_on:
        # Some frameworks read on in the background, and closing waits for that.
        outcome = stage.agent(guard=stage.guard(streaming="live")).run(abandon=True, on_text=go_on.set)
    assert outcome.answer() == "All"
    assert len(stage.guardian.received("modelCallResult")) == len(stage.guardian.received("turnEnd")) == 1
