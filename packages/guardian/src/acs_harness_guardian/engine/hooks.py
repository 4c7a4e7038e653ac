"""Plans a step of each kind: what the rules make of it, and what later steps need to know of it."""

from __future__ import annotations

from collections.abc import Callable

from acs_harness.protocol import methods
from acs_harness_guardian import rpc
from acs_harness_guardian.conditions.variables import DESTINATION
from acs_harness_guardian.engine import addresses, approvals, calls, gateways, questions, sessions
from acs_harness_guardian.engine.answer_rules import stream_advice
from acs_harness_guardian.engine.decide import decide, is_exempt
from acs_harness_guardian.engine.family import LABELS, TOOLS, WATCHED_LABELS, Touched
from acs_harness_guardian.engine.plan import Plan
from acs_harness_guardian.engine.received import ReceivedStep
from acs_harness_guardian.policy.model import Policy
from acs_harness_guardian.rules.budget import turn_address
from acs_harness_guardian.rules.ruling import Ruling
from acs_harness_guardian.state.effects import Delete
from acs_harness_guardian.state.records import Record


def judge(plan: Plan) -> None:
    if plan.step.family.harness_knows:
        plan.touch(plan.step.family.harness_knows)
    _HOOKS.get(plan.step.method, _apply_rules)(plan)


def changes_state(method: str, policy: Policy) -> bool:
    """Whether a step of this method may have effects even if no rule is tried on it."""
    return policy.has_turn_budgets if method == methods.TURN_END else method in _HOOKS


def refuse(plan: Plan, reason: str, code: str) -> None:
    plan.refusal = reason, code
    if plan.step.method == methods.MODEL_CALL_RESULT:
        # The money is spent all the same.
        calls.close_call(plan)


def _apply_rules(plan: Plan, *, keep_labels: bool = True) -> None:
    plan.ruling = decide(plan.policy, plan.step)
    _act_on_ruling(plan, keep_labels=keep_labels)


def _act_on_ruling(plan: Plan, *, keep_labels: bool = True) -> None:
    step, ruling = plan.step, plan.ruling
    # While a kept question waits, the application's approver is not asked, and cannot answer for it.
    is_for_approver = not ruling.waits
    if is_for_approver and step.method in (methods.MODEL_CALL_REQUEST, methods.TOOL_CALL_REQUEST):
        approvals.take_answer(plan)
    if (ruling.decision == "deny" or plan.refusal) and not step.harness_watches:
        ruling.claims.clear()
    if keep_labels and (ruling.labels or ruling.watched_labels):
        plan.touch(_new_labels(ruling, earned=True))
        plan.touch_if_it_goes(_new_labels(ruling, earned=False))
    if is_for_approver and ruling.decision == "ask" and not step.harness_watches:
        approvals.remember_question(plan)


def _new_labels(ruling: Ruling, *, earned: bool) -> Touched:
    return {
        field: [label for rule_id, label in labels.items() if (rule_id in ruling.earned) is earned]
        for field, labels in ((LABELS, ruling.labels), (WATCHED_LABELS, ruling.watched_labels))
    }


def _is_in_conversation(step: ReceivedStep) -> bool:
    """Model calls outside a turn share a session, and have nothing else in common."""
    return bool(step.request.metadata.get("turn_id")) and not step.detached


def _model_request(plan: Plan) -> None:
    step = plan.step
    if calls.was_withdrawn(plan) or gateways.has_lapsed(plan):
        return
    _apply_rules(plan, keep_labels=_is_in_conversation(step))
    call = _as_sent(plan)
    calls.supersede(plan, call)
    calls.open_call(plan, call | gateways.open_link(plan))
    # Compaction can drop a tool's result and keep what it said.
    if step.tools_in_history and _is_in_conversation(step):
        plan.touch({TOOLS: step.tools_in_history})
    if is_exempt(plan.policy, step):
        plan.ruling.data["stream"] = "live"
    else:
        can_filter = bool(step.session.get("stream_filter") and step.payload.get("stream"))
        plan.ruling.data |= stream_advice(plan.policy, step, plan.ruling, call, can_filter=can_filter)


def _as_sent(plan: Plan) -> Record:
    """The call's variables as its result will see them."""
    step, moved = plan.step, plan.ruling.destination
    assert step.call is not None
    if moved is None or step.harness_watches:
        return step.call
    if plan.policy.version == 1:
        # Version 1 has no address for a route.
        stays = moved.provider == step.call["model.provider"]
        moved = moved._replace(server=step.destination().server if stays else ("", 0))
    return {name: value for name, value in step.call.items() if name not in DESTINATION} | moved.variables()


def _model_result(plan: Plan) -> None:
    payload = plan.step.payload
    rpc.required(payload, "request_id_ref", str)
    failed = rpc.required(payload, "exit_status", str) != "success"
    calls.close_call(plan)
    # A deny would end the run, where the SDK would have retried a call that brought no answer.
    if not failed or any(payload.get(name) for name in ("content", "model", "usage")):
        _apply_rules(plan, keep_labels=_is_in_conversation(plan.step))


def _tool_request(plan: Plan) -> None:
    step = plan.step
    name = step.tool_name()
    rpc.required(step.payload, "arguments", dict)
    if calls.was_withdrawn(plan) or questions.was_dropped(plan):
        return
    plan.ruling = decide(plan.policy, step)
    question = questions.settle(plan)
    _act_on_ruling(plan)
    plan.touch_if_it_goes({TOOLS: [name]})
    call = question.use() if question else {}
    if plan.policy.keeps_tool_arguments:
        call["tool.args"] = step.value_of("tool.args")
    if call or plan.ruling.claims:
        calls.open_call(plan, call)


def _tool_result(plan: Plan) -> None:
    name = plan.step.tool_name()
    calls.close_call(plan)
    ran = plan.step.payload.get("exit_status") != "blocked"
    if ran:
        # Its request may have gone ahead while this Guardian could not be reached.
        plan.touch({TOOLS: [name]})
        if name not in (tools := plan.step.value_of("session.tools")):
            tools.append(name)
    _apply_rules(plan, keep_labels=ran)


def _turn_start(plan: Plan) -> None:
    _apply_rules(plan)
    plan.always += sessions.keep_alive(plan.step)


def _turn_end(plan: Plan) -> None:
    _apply_rules(plan)
    step = plan.step
    if step.family_id == step.request.session_id and plan.policy.has_turn_budgets:
        plan.always.append(Delete(turn_address(step.family_id, step.turn_id)))


def _subagent_start(plan: Plan) -> None:
    _apply_rules(plan)
    if plan.goes_ahead:
        plan.always += plan.step.family.adopt(addresses.subagent(plan.step.request))


def _session_end(plan: Plan) -> None:
    _apply_rules(plan)
    plan.always += sessions.end(plan.step)


_HOOKS: dict[str, Callable[[Plan], None]] = {
    methods.MODEL_CALL_REQUEST: _model_request,
    methods.MODEL_CALL_RESULT: _model_result,
    methods.TOOL_CALL_REQUEST: _tool_request,
    methods.TOOL_CALL_RESULT: _tool_result,
    methods.TURN_START: _turn_start,
    methods.TURN_END: _turn_end,
    methods.SUBAGENT_START: _subagent_start,
    methods.SESSION_END: _session_end,
}
