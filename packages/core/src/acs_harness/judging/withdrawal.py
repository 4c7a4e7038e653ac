"""Frees what a Guardian may have reserved for a call that the harness has refused by itself.

That happens when the verdict came too late or was lost, and when a modify could not be applied.
"""

from __future__ import annotations

from contextlib import suppress

from acs_harness.judging.sender import Sender
from acs_harness.judging.sending import send_step
from acs_harness.judging.step import Step
from acs_harness.protocol import methods
from acs_harness.protocol.envelope import Json
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.runtime.flow import Flow


def withdraw(sender: Sender, refused: Step) -> Flow[None]:
    """Sends a result that says the call never ran. The refusal has its audit line, so this gets none."""
    terms = sender.terms
    # Another Guardian may not expect a result for a request that it has yet to judge.
    if not (refused.may_be_allowed and terms is not None and terms.additions.get("late_results") is True):
        return
    payload: Json = {"request_id_ref": refused.request_id}
    # At the late gate the model has already run.
    if refused.method == methods.MODEL_CALL_REQUEST and refused.facts.get("gate") != "late":
        method = methods.MODEL_CALL_RESULT
        payload |= {"exit_status": "failure", "error_type": "not_sent"}
    elif refused.method == methods.TOOL_CALL_REQUEST:
        method = methods.TOOL_CALL_RESULT
        payload |= {"exit_status": "blocked", "tool": refused.payload["tool"], "outputs": []}
    else:
        return
    if method in terms.evaluated:
        with suppress(DecisionFailure):
            yield from send_step(sender, terms, Step(method, payload, can_block=False), payload)
