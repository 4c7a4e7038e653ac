"""Joins the lines of each model call, so that a call counts once however many verdicts it had."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from itertools import count
from typing import Any

from acs_harness.protocol import methods
from acs_harness_guardian.logs.lines import Destination, Line
from acs_harness_guardian.prices.bill import Bill
from acs_harness_guardian.rules.hooks import CLOSING_METHODS
from acs_harness_guardian.rules.operations import FREE_OPERATIONS
from acs_harness_guardian.rules.ruling import UNEVALUATED

BLOCKED, CHANGED, ASKED = "blocked", "changed", "asked"
WOULD_BLOCK, WOULD_CHANGE, WOULD_ASK = "would_block", "would_change", "would_ask"
EFFECTS = (BLOCKED, CHANGED, ASKED, WOULD_BLOCK, WOULD_CHANGE, WOULD_ASK, UNEVALUATED)
HIDDEN_PURPOSES = ("compaction", "tool", "helper")
# The harness stopped something itself. For a call, the line has the id of the request that was let go.
OWN_REFUSAL = "harness_refusal"

MAX_OPEN_CALLS = 50_000
# A call can have lines after its result: the refusal of an unreadable answer, or the seam's own result.
MAX_FINISHED_CALLS = 2_000
_WOULD = {
    "deny": WOULD_BLOCK,
    "modify": WOULD_CHANGE,
    "ask": WOULD_ASK,
    "defer": WOULD_ASK,
    UNEVALUATED: UNEVALUATED,
}
_NOWHERE = Destination("", "", "", None)

# A rule's id, which may be empty, and what it did.
Finding = tuple[str, str]


def findings_of(line: Line) -> set[Finding]:
    found = {(rule, _WOULD[would]) for rule, would in line.watched if would in _WOULD}
    effect = _effect_of(line)
    if effect is not None:
        rules = [f"failure: {line.failure}"] if line.failure else line.rules
        found.update((rule, effect) for rule in rules or [""])
    return found


def _effect_of(line: Line) -> str | None:
    if line.blocked:
        return BLOCKED
    if line.method in CLOSING_METHODS:
        return None
    if line.watching:
        return _WOULD.get(line.decision)
    if line.decision == "modify":
        # A ceiling above the call's own limit changes nothing.
        return CHANGED if line.changes or line.method not in methods.MODEL_HOOKS else None
    return ASKED if line.decision == "ask" else None


def is_call_line(line: Line) -> bool:
    """False for the lines at the model hooks that come before a call's final verdict, or stand for none."""
    if line.event == OWN_REFUSAL:
        return bool(line.request_id)
    if line.method not in methods.MODEL_HOOKS or line.event == "method_not_evaluated":
        return False
    if line.method == methods.MODEL_CALL_RESULT or line.blocked:
        return True
    # With no id, the request could not be described. In watch mode it is then sent without its content.
    return bool(line.request_id) and is_final(line)


def is_final(line: Line) -> bool:
    """False for a verdict that pauses its step, which is then sent again."""
    return line.blocked or line.watching or line.decision not in ("ask", "defer")


class Call:
    """One attempt at a model call. Either half may be missing, as at the edge of a rotated file."""

    __slots__ = (
        "agent",
        "answering_model",
        "asked",
        "billing",
        "caller",
        "changes",
        "error_type",
        "findings",
        "found",
        "has_request",
        "has_result",
        "operation",
        "order",
        "purpose",
        "replaced_by",
        "sent",
        "time",
        "usage",
    )

    def __init__(self, line: Line, order: int) -> None:
        self.order, self.time = order, line.time
        self.agent, self.caller = line.agent, line.caller
        self.purpose, self.operation = line.purpose, line.operation
        self.asked = line.asked or line.sent or _NOWHERE
        # A late verdict comes after the model has run, even if it is a deny.
        self.sent = line.sent or (self.asked if line.gate == "late" else None)
        self.changes: tuple[str, ...] = ()
        self.findings: frozenset[Finding] = frozenset()
        # By kind: the values that the rules found in the request.
        self.found: dict[str, int] = {}
        self.usage: dict[str, int] | None = None
        self.billing: dict[str, Any] | None = None
        self.answering_model = self.error_type = ""
        self.has_request = self.has_result = False
        self.replaced_by: Call | None = None

    @property
    def effects(self) -> set[str]:
        return {effect for _, effect in self.findings}

    @property
    def bill(self) -> Bill:
        return Bill.read(self.usage, self.answering_model, self.billing)

    @property
    def rerouted(self) -> bool:
        return self.sent is not None and self.sent.place != self.asked.place

    @property
    def is_free(self) -> bool:
        """Known to cost nothing, though it has no usage."""
        return self.sent is None or self.error_type.isdigit() or self.operation in FREE_OPERATIONS

    def add(self, line: Line) -> None:
        self.take_verdicts(findings_of(line), line.changes)
        if line.event == OWN_REFUSAL:
            return
        if line.method == methods.MODEL_CALL_REQUEST:
            self.has_request = True
            self.found = line.found or self.found
            return
        self.has_result = True
        self.usage = line.usage or self.usage
        self.billing = line.billing or self.billing
        self.answering_model = line.answering_model or self.answering_model
        self.error_type = line.error_type or self.error_type
        if self.error_type == "not_sent":
            self.sent = None

    def take_verdicts(self, findings: set[Finding] | frozenset[Finding], changes: list[str]) -> None:
        if findings:
            self.findings |= findings
        if changes:
            self.changes = tuple(dict.fromkeys((*self.changes, *changes)))
        if self.replaced_by is not None:
            self.replaced_by.take_verdicts(findings, changes)


class CallJoiner:
    """Hands each call to `deliver` once. Memory is bounded: the oldest call goes early if it must."""

    def __init__(self, deliver: Callable[[Call], None]) -> None:
        self._deliver = deliver
        self._open: OrderedDict[str, Call] = OrderedDict()
        self._finished: OrderedDict[str, Call] = OrderedDict()
        self._order = count()

    def add(self, line: Line) -> None:
        has_own_id = line.method == methods.MODEL_CALL_REQUEST or line.event == OWN_REFUSAL
        order = next(self._order)
        key = (line.request_id if has_own_id else line.request_id_ref) or f"#{order}"
        call = self._open.pop(key, None) or self._finished.pop(key, None) or Call(line, order)
        call.add(line)
        if line.supersedes:
            self._replace(line.supersedes, call)
        if call.has_request and (call.has_result or line.blocked):
            self._keep(self._finished, MAX_FINISHED_CALLS, key, call)
        else:
            self._keep(self._open, MAX_OPEN_CALLS, key, call)

    def finish(self) -> None:
        for table in (self._finished, self._open):
            while table:
                self._release(table)

    def _replace(self, key: str, call: Call) -> None:
        """The seam's verdicts pass to the request that repeats it. With retries, they end at the last."""
        earlier = self._open.get(key) or self._finished.get(key)
        if earlier is None or earlier is call or call.replaced_by is not None:
            return
        if earlier.replaced_by is None:
            call.take_verdicts(earlier.findings, list(earlier.changes))
            # What the seam has masked is no longer there for the wire to find.
            call.found = earlier.found | call.found
        earlier.replaced_by = call

    def _keep(self, table: OrderedDict[str, Call], limit: int, key: str, call: Call) -> None:
        table[key] = call
        if len(table) > limit:
            self._release(table)

    def _release(self, table: OrderedDict[str, Call]) -> None:
        _, call = table.popitem(last=False)
        if call.replaced_by is None:
            self._deliver(call)
