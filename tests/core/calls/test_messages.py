"""Whose words count as the user's message."""

import pytest

from acs_harness import Denied
from acs_harness.adapter import current_run, judge_user_message, run_sync
from tests.core.toy import run_agent


def tell():
    run_sync(judge_user_message(current_run(), ["Hello"]))


def test_a_scope_in_a_scope_that_has_called_a_model_still_has_its_user_message_judged(guardian, model):
    guard = guardian.guard()
    guardian.on("userMessage").deny()
    with guard.scope(tenant="acme"):
        model.ask()
        with pytest.raises(Denied) as denied, guard.scope(user="ada"):
            run_agent(guard, tell)
    assert denied.value.method == "steps/userMessage"


def test_what_an_agent_tells_a_subagent_is_no_user_message(guardian):
    guard = guardian.guard()

    def tool():
        run_agent(guard, tell)
        with guard.scope():
            run_agent(guard, tell)

    run_agent(guard, tool)
    assert (guardian.hooks.count("subagentStart"), guardian.hooks.count("userMessage")) == (2, 0)
