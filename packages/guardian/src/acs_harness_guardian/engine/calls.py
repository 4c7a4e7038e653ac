"""A model or tool call, from the request that opens it to the result that settles what it holds."""

from __future__ import annotations

from typing import cast

from acs_harness.protocol import methods
from acs_harness_guardian import rpc
from acs_harness_guardian.engine import addresses
from acs_harness_guardian.engine.chain import REPLAY_SECONDS
from acs_harness_guardian.engine.plan import Plan
from acs_harness_guardian.engine.received import ReceivedStep
from acs_harness_guardian.engine.settlement import never_ran, release, settle
from acs_harness_guardian.state.effects import Delete, Effect, Expect, Put
from acs_harness_guardian.state.records import CALL_SECONDS, Address, CallRecord, Record

_REQUEST_OF = {
    methods.MODEL_CALL_RESULT: methods.MODEL_CALL_REQUEST,
    methods.TOOL_CALL_RESULT: methods.TOOL_CALL_REQUEST,
}


def open_call(plan: Plan, call: Record) -> None:
    if plan.goes_ahead:
        address = addresses.call(plan.step.request, plan.step.request.request_id)
        plan.call = Put(address, call, CALL_SECONDS)
        if plan.ruling.claims:
            # The harness may withdraw it at any moment.
            plan.always.append(Expect(address, None))


def was_withdrawn(plan: Plan) -> bool:
    """A request that comes after the harness has given up waiting must reserve nothing."""
    request = plan.step.request
    if plan.step.stored.get(addresses.call(request, request.request_id)) is None:
        return False
    plan.refusal = "The harness has given this call up.", "withdrawn"
    return True


def supersede(plan: Plan, call: Record) -> None:
    """Frees what an earlier request for this same call reserved. Its result will repeat this answer."""
    address = addresses.superseded_call(plan.step.request)
    if address and (earlier := plan.step.stored.call(address)) and not earlier.get("withdrawn"):
        plan.always += [Expect(address, earlier), *release(earlier)]
        plan.always.append(Put(address, call | {"superseded": True}, CALL_SECONDS))


def close_call(plan: Plan) -> None:
    """Settles the call that a result answers. A second result for it finds nothing."""
    step = plan.step
    address = addresses.answered_call(step.request)
    if step.call is not None:
        plan.always += _take(address, step.call) + _settle(step, cast("CallRecord", step.call))
    elif never_ran(step) and _REQUEST_OF[step.method] in plan.policy.hooks_with_budgets:
        withdrawn = Put(address, dict(CallRecord(withdrawn=True)), REPLAY_SECONDS)
        plan.always += [Expect(address, step.stored.get(address)), withdrawn]


def _take(address: Address, call: Record) -> list[Effect]:
    has_taken = call.get("holds") or call.get("approval")
    return [Expect(address, call), Delete(address)] if has_taken else [Delete(address)]


def _settle(step: ReceivedStep, call: CallRecord) -> list[Effect]:
    if step.method == methods.TOOL_CALL_RESULT:
        return release(call) if never_ran(step) else []
    is_finished = bool(rpc.strings(step.payload, "finish_reasons"))
    in_background = step.payload.get("exit_status") == "success" and not (is_finished or step.member("usage"))
    waits = call.get("stored_answer") or (in_background and call.get("holds"))
    if not (waits and (address := addresses.background_call(step.request, call))):
        return settle(step, call)
    if not call.get("stored_answer"):
        # A background call is settled when its answer is fetched.
        return [Put(address, dict(call), CALL_SECONDS)]
    if is_finished and (payer := step.stored.call(address)):
        return _take(address, dict(payer)) + settle(step, payer)
    return []
