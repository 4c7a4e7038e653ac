"""Takes the lines in order, and decides each step again with the state that the new policy would have."""

from __future__ import annotations

from collections import OrderedDict
from dataclasses import dataclass
from typing import cast

from acs_harness.protocol import methods
from acs_harness_guardian.admin.budgets import OWNERS, RESET_EVENT
from acs_harness_guardian.engine.decide import may_hold_later
from acs_harness_guardian.engine.settlement import never_ran, release, settle
from acs_harness_guardian.logs.lines import Line
from acs_harness_guardian.policy import Policy
from acs_harness_guardian.replay.changes import Changes, Comparison, Treatment
from acs_harness_guardian.replay.outcomes import Attempt, attempt
from acs_harness_guardian.replay.past import Accounts, Routes, Session, Sessions, keep
from acs_harness_guardian.replay.steps import (
    RecordedResult,
    answer_values,
    settings_of,
    strings,
    values_of,
    variables_of,
)
from acs_harness_guardian.report.calls import is_final
from acs_harness_guardian.rpc import Json
from acs_harness_guardian.rules import budget
from acs_harness_guardian.rules.hooks import CLOSING_METHODS, hook_name
from acs_harness_guardian.rules.step import Step
from acs_harness_guardian.state.effects import Delete, Put, Reserve
from acs_harness_guardian.state.records import Address, CallRecord, Kind

MAX_OPEN_CALLS = 10_000
NEVER_JUDGED = "(stopped before the policy)"
_RESULT_OF = {
    methods.MODEL_CALL_REQUEST: methods.MODEL_CALL_RESULT,
    methods.TOOL_CALL_REQUEST: methods.TOOL_CALL_RESULT,
}
# These say nothing of a step that its own line does not.
_OTHER_EVENTS = ("method_not_evaluated", "harness_refusal", "session_refused", "unguarded_session_bypass")
_LOWERED = ("max_tokens", "temperature")
_RESERVATION = Address(Kind.CALL, "")


@dataclass(slots=True)
class _Call:
    comparison: Comparison
    session: Session
    turn_id: str
    # As the new policy sends it.
    values: Json
    reservation: CallRecord
    goes_where_it_went: bool
    # An approved step is sent twice, and only the first counts.
    counts: bool


class Replayer:
    """Give it each line, then call `finish`."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.changes = Changes()
        self._accounts, self._sessions, self._routes = Accounts(), Sessions(), Routes()
        self._open: OrderedDict[str, _Call] = OrderedDict()
        # The last question of each session, method and tool.
        self._questions: OrderedDict[tuple[str, str, str], Line] = OrderedDict()

    def add(self, line: Line) -> None:
        if line.event == RESET_EVENT:
            self._reset(line)
        if line.method not in self.policy.rules_at or line.event in _OTHER_EVENTS:
            return
        session = self._sessions.of(line)
        if line.method in _RESULT_OF:
            self._request(line, session)
        elif line.method in _RESULT_OF.values():
            self._result(line, session)
        elif line.method not in CLOSING_METHODS:
            self.changes.add(self._compare(line, self._decide(line, session, values_of(line))), is_call=False)
            if isinstance(child := variables_of(line).get("subagent_session"), str):
                self._sessions.adopt(session, session.turn_id or line.turn, child)
        elif line.method == methods.SESSION_END:
            self._sessions.end(line)

    def finish(self) -> None:
        while self._open:
            self._count(self._open.popitem(last=False)[1])

    def _reset(self, line: Line) -> None:
        names = {name: line.record.get(name) or "" for name in OWNERS}
        for rule, limit in self.policy.budgets:
            if rule.id in line.rules:
                # The calls with no user can have an account for each tenant.
                owner = budget.owner_of(limit.per, **names, tenant_bound=True)
                self._accounts.commit([Delete(budget.account_address(rule.id, limit, owner))])

    def _request(self, line: Line, session: Session) -> None:
        # With no id, the request could not be described. In watch mode it is then sent without its content.
        if not (line.request_id or line.blocked):
            return
        if line.method == methods.MODEL_CALL_REQUEST and line.asked is None:
            # It was stopped before anyone knew where it was going.
            unknown = Comparison(
                hook_name(line.method), line.agent, line.request_id, Treatment(), Treatment()
            )
            unknown.open_rules.add(NEVER_JUDGED)
            self.changes.add(unknown, is_call=True)
            return
        # Version 1 has no address for a route.
        if self.policy.version > 1:
            self._routes.learn(line)
        if earlier := self._open.pop(line.supersedes, None):
            self._accounts.commit(release(earlier.reservation))
            if earlier.session is not session:
                session = self._sessions.continue_in(line, earlier.session, earlier.turn_id)
        tried = self._decide(line, session, values_of(line))
        step, ruling = tried.step, tried.ruling
        reservation = cast("CallRecord", self._accounts.get(_RESERVATION) or {})
        self._accounts.commit([Delete(_RESERVATION)])
        values, stays = step.values, True
        if line.asked and line.method == methods.MODEL_CALL_REQUEST:
            place, went = ruling.sent_to(step), line.sent or line.asked
            stays = (place.model, place.provider) == (went.model, went.provider)
            values = {name: value for name, value in values.items() if not name.startswith("server.")}
            values |= place.variables()
            reservation = cast("CallRecord", {"estimated_input_tokens": 0, **values, **reservation})
        comparison = self._compare(line, tried)
        call = _Call(comparison, session, step.turn_id, values, reservation, stays, not self._is_answer(line))
        if earlier:
            # The verdicts at a seam, or before a gateway, belong to the request that repeats it.
            comparison.after = earlier.comparison.after.then(comparison.after)
            comparison.before = earlier.comparison.before.then(comparison.before)
            comparison.open_rules |= earlier.comparison.open_rules
        if is_final(line) and not line.blocked:
            self._open[line.request_id] = call
            if len(self._open) > MAX_OPEN_CALLS:
                self._count(self._open.popitem(last=False)[1])
            return
        if line.blocked and comparison.after.decision == "allow":
            # It never had a result, so a rule on results can be tried only on what the request shows.
            on_result = self._attempt(line, session, values, _RESULT_OF[line.method])
            comparison.after = comparison.after.then(_treatment(line, on_result))
            comparison.open_rules |= on_result.open_rules
        self._count(call)

    def _result(self, line: Line, session: Session) -> None:
        if (call := self._open.pop(line.request_id_ref, None)) is None:
            if line.method == methods.TOOL_CALL_RESULT:
                # Its request is in an older file, and its labels count all the same.
                self._decide(line, session, values_of(line))
            return
        comparison, prices = call.comparison, self.policy.prices
        result = RecordedResult(line, prices, same_model=call.goes_where_it_went)
        values = call.values | values_of(line)
        if line.method == methods.MODEL_CALL_RESULT:
            self._accounts.commit(settle(result, call.reservation))
            if call.goes_where_it_went:
                values |= answer_values(line, values.get("model.name", ""), prices)
            has_answer = not line.error_type or bool(line.usage or line.answering_model)
        else:
            has_answer = not never_ran(result)
            self._accounts.commit([] if has_answer else release(call.reservation))
        comparison.before = comparison.before.then(_recorded(line))
        if has_answer and comparison.after.decision != "deny":
            tried = self._decide(line, session, values)
            comparison.after = comparison.after.then(_treatment(line, tried))
            comparison.open_rules |= tried.open_rules
        self._count(call)

    def _count(self, call: _Call) -> None:
        if call.counts:
            self.changes.add(call.comparison, is_call=True)

    def _is_answer(self, line: Line) -> bool:
        """Whether the line tells what came of a question that an earlier line asked."""
        key = line.session, line.method, line.tool
        if not is_final(line):
            keep(self._questions, key, line)
            return False
        asked = self._questions.pop(key, None)
        if line.record.get("approval"):
            # A kept question can be answered in another session of its family, and come back more than once.
            return True
        return asked is not None and (asked.request_id == line.request_id or {*asked.rules} <= {*line.rules})

    def _compare(self, line: Line, tried: Attempt) -> Comparison:
        before, open_rules = _recorded(line), tried.open_rules
        if line.blocked and before.decision != "deny" and line.event != "modify_unsupported":
            open_rules = {NEVER_JUDGED}
        after = _treatment(line, tried)
        return Comparison(hook_name(line.method), line.agent, line.request_id, before, after, open_rules)

    def _decide(self, line: Line, session: Session, values: Json) -> Attempt:
        """Also commits what the step spends and the labels that it puts on."""
        tried = self._attempt(line, session, values, line.method)
        ruling = tried.ruling

        def goes() -> bool:
            # A question has the answer that it had. A new one is taken to get a yes.
            return (
                is_final(line)
                and ruling.decision != "deny"
                and not (ruling.decision == "ask" and line.blocked)
            )

        if ruling.claims and ruling.decision != "deny":
            claims, call = [claim for _, claim in ruling.claims], Put(_RESERVATION, {}, 0) if goes() else None
            budget.conclude(ruling, self._accounts.commit([Reserve(claims, ruling.output_limit, call)]))
        if (ruling.labels or tried.possible_labels) and line.turn and not tried.step.detached:
            new = {label for rule_id, label in ruling.labels.items() if goes() or rule_id in ruling.earned}
            for labels in session.labels:
                (labels.possible if tried.open_rules else labels.sure).update(new)
                labels.possible |= tried.possible_labels
        return tried

    def _attempt(self, line: Line, session: Session, values: Json, method: str) -> Attempt:
        settings = settings_of(line) if method == line.method else {}

        def step_with(labels: list[str]) -> Step:
            return Step(
                method,
                values | {"session.labels": labels},
                self.policy.prices,
                now=line.time.timestamp(),
                family_id=session.family_id,
                turn_id=session.turn_id or line.turn or line.request_id,
                detached=line.record.get("detached") is True,
                tenant_bound=variables_of(line).get("tenant_bound") is True,
                routes=self._routes,
                **settings,
            )

        given = strings(variables_of(line), "scope.labels")
        if session.is_new:
            self._guess_earlier_labels(line, session, step_with([]))
        if given:
            for labels in session.labels:
                labels.sure.update(given)
        sure = set().union(*(labels.sure for labels in session.labels))
        possible = set().union(*(labels.possible for labels in session.labels))
        if method == methods.MODEL_CALL_REQUEST and line.record.get("variables") is None:
            # The line does not say which tools' results its history held.
            possible |= {label for _, label in self.policy.tool_labels}
        return attempt(self.policy, step_with, sure, possible)

    def _guess_earlier_labels(self, line: Line, session: Session, step: Step) -> None:
        """A conversation may have begun before the first line."""
        session.is_new = False
        if any(len(labels.sessions) > 1 for labels in session.labels):
            return
        kept, own = variables_of(line), session.labels[-1]
        is_same_policy = line.record.get("policy") == self.policy.digest
        (own.sure if is_same_policy else own.possible).update(strings(kept, "session.labels"))
        for rule, label in () if is_same_policy else self.policy.tool_labels:
            if any(
                may_hold_later(rule, step, {"tool.name": name}) for name in strings(kept, "session.tools")
            ):
                own.possible.add(label)


def _recorded(line: Line) -> Treatment:
    """What the old policy said, whether or not the harness obeyed. A failure is not the policy's doing."""
    rules = line.rules if line.record.get("rule_ids") else ()
    if line.decision == "deny" and rules and line.event == "verdict":
        return Treatment("deny", rules)
    if line.decision == "ask":
        return Treatment("ask", rules)
    if line.decision == "modify" and line.watching:
        # A harness that only watches does not record what it would have changed.
        return Treatment("allow", rules, {f"rule {rule}" for rule in rules})
    edits = {name for name in line.changes if name in _LOWERED}
    if line.sent and line.asked and line.sent[:2] != line.asked[:2]:
        edits.add(f"to {line.sent.provider} {line.sent.model}")
    return Treatment("allow", rules, edits)


def _treatment(line: Line, tried: Attempt) -> Treatment:
    ruling, decision = tried.ruling, tried.ruling.decision
    rules = {rule_id for rule_id, made, _ in ruling.findings if made == decision}
    if decision in ("deny", "ask"):
        return Treatment(decision, rules)
    if line.decision == "modify" and line.watching:
        acted = {finding[0] for finding in ruling.findings} | ruling.not_given.intersection(line.rules)
        return Treatment("allow", rules, {f"rule {rule}" for rule in acted})
    edits = {name for name in _LOWERED if name in ruling.overrides}
    if line.record.get("variables") is None:
        # The line does not say what the call's own limits were.
        edits.intersection_update(line.changes)
    if ruling.destination:
        edits.add(f"to {ruling.destination.provider} {ruling.destination.model}")
    return Treatment("allow", rules, edits)
