"""Faults."""

import asyncio
import threading

import pytest

from acs_harness import Denied
from conformance.props import ANSWER, SECRET, SECRET_ANSWER, only
from conformance.scenario import ASYNC, STREAMED, scenario


def _result(stage):
    return only(stage.guardian.received("modelCallResult")).payload


def _turn_outcome(stage):
    return only(stage.guardian.received("turnEnd")).payload["outcome"]


@scenario("Provider error")
def test_provider_error(stage):
    stage.provider.reply(status=404)
    unguarded = stage.run(guard=None).error
    stage.clear()

    stage.provider.reply(status=404)
    assert type(stage.run().error) is type(unguarded) is not type(None)
    assert _result(stage)["exit_status"] == "failure"
    assert _result(stage)["error_type"] == "404" or not stage.wire
    assert _turn_outcome(stage) != "completed"


@scenario("Provider error", modes=STREAMED)
def test_a_stream_that_breaks_off(stage):
    """Its text has had no verdict as a finished answer, and the Guardian would have denied it."""
    stage.guardian.on("modelCallResult").deny()
    stage.provider.reply(SECRET_ANSWER, cut=True)
    outcome = stage.run()
    assert outcome.error and not outcome.showed(SECRET)
    assert _result(stage)["exit_status"] == "failure"


@scenario("Provider timeout")
def test_provider_timeout(stage):
    stage.provider.reply(ANSWER, gate=threading.Event())
    error = stage.run(timeout=0.5).error
    assert error and not isinstance(error, Denied)
    assert _result(stage)["exit_status"] == "timeout"


@scenario("Cancellation", modes=ASYNC)
def test_cancelled_at_the_provider(stage):
    stage.provider.reply(ANSWER, gate=threading.Event())
    outcome = stage.agent().run(cancel_when=stage.sent)
    assert isinstance(outcome.error, asyncio.CancelledError)
    assert (_result(stage)["exit_status"], _result(stage)["error_type"]) == ("failure", "cancelled")
    assert _turn_outcome(stage) != "completed"


@scenario("Cancellation", modes=ASYNC)
@pytest.mark.parametrize("hook", ["modelCallRequest", "modelCallResult"])
def test_cancelled_while_the_guardian_decides(stage, hook):
    stage.guardian.on(hook).delay(0.2)
    outcome = stage.agent().run(cancel_when=lambda: stage.guardian.received(hook))
    # On a busy machine the verdict can come first. The audit of the calls holds either way.
    assert isinstance(outcome.error, asyncio.CancelledError) or outcome.answer()
    assert len(stage.guardian.received("modelCallResult")) == 1


@scenario("Guardian down")
def test_guardian_down_from_the_start(stage):
    agent = stage.agent()
    stage.guardian.stop()
    assert agent.run().denial().failure in ("handshake_failure", "unreachable")
    assert not stage.sent()


@scenario("Guardian down")
@pytest.mark.parametrize(("hook", "calls"), [("modelCallRequest", 0), ("modelCallResult", 1)])
def test_guardian_goes_down(stage, hook, calls):
    stage.guardian.on(hook).fail(503)
    _assert_fails_closed(stage, hook, calls, "guardian_error")


@scenario("Bad signature")
@pytest.mark.parametrize(("hook", "calls"), [("modelCallRequest", 0), ("modelCallResult", 1)])
def test_bad_signature(stage, hook, calls):
    stage.guardian.on(hook).fail("bad_signature")
    _assert_fails_closed(stage, hook, calls, "signature_invalid", on_failure="proceed")


def _assert_fails_closed(stage, hook, calls, failure, **settings):
    stage.provider.reply(SECRET_ANSWER, times=None)
    outcome = stage.run(guard=stage.guard(**settings), retries=2)
    assert outcome.denial(hook).failure == failure
    assert len(stage.sent()) == calls and not outcome.showed(SECRET)
