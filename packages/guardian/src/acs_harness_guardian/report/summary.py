"""Adds up the lines of audit files."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field, fields
from datetime import datetime
from decimal import Decimal
from typing import Any, Generic, NamedTuple, TypeVar

from acs_harness.protocol import methods
from acs_harness_guardian.logs.lines import Line, Reader
from acs_harness_guardian.prices.pricing import Bill, PriceList
from acs_harness_guardian.report.calls import (
    BLOCKED,
    CHANGED,
    EFFECTS,
    HIDDEN_PURPOSES,
    OWN_REFUSAL,
    WOULD_ASK,
    WOULD_BLOCK,
    WOULD_CHANGE,
    Call,
    CallJoiner,
    Finding,
    findings_of,
    is_call_line,
    is_final,
)
from acs_harness_guardian.rules.operations import FREE_OPERATIONS

GROUPINGS = ("agent", "user", "destination", "model", "purpose")
MAX_NAMES = 10_000
OTHERS, UNKNOWN = "(others)", "(unknown)"
RAN = "ran"
# What is counted of a kind of data: the requests that held it, and the values in them.
FOUND = ("calls", "values", BLOCKED, CHANGED)

Key = TypeVar("Key", bound=Hashable)


@dataclass(slots=True)
class Totals:
    """Of model calls. `cost` leaves out the `unpriced` ones, and the tokens those `without_usage`."""

    calls: int = 0
    sent: int = 0
    hidden: int = 0
    blocked: int = 0
    changed: int = 0
    rerouted: int = 0
    would_block: int = 0
    would_change: int = 0
    would_ask: int = 0
    errors: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    without_usage: int = 0
    unpriced: int = 0
    cost: Decimal = Decimal(0)

    @property
    def known_cost(self) -> Decimal | None:
        return None if self.unpriced and not self.cost else self.cost

    def add(self, amounts: Iterable[tuple[str, Any]]) -> None:
        for name, amount in amounts:
            setattr(self, name, getattr(self, name) + amount)

    def amounts(self) -> list[tuple[str, Any]]:
        return [(member.name, getattr(self, member.name)) for member in fields(self)]

    def to_json(self) -> dict[str, Any]:
        counts = {name: amount for name, amount in self.amounts() if name != "cost"}
        return counts | {"cost_usd": None if self.known_cost is None else float(self.known_cost)}


class Path(NamedTuple):
    """The way that some calls took. `outcome` is sent, rerouted, would_block or not_sent."""

    agent: str
    purpose: str
    destination: str
    outcome: str


@dataclass
class Tally(Generic[Key]):
    """Counts for a bounded number of names. Later ones share `overflow`."""

    overflow: Key
    rows: defaultdict[Key, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def count(self, key: Key, what: str, amount: int = 1) -> None:
        self.rows[key if key in self.rows or len(self.rows) < MAX_NAMES else self.overflow][what] += amount

    def ranked(self) -> list[tuple[Key, Counter[str]]]:
        return sorted(self.rows.items(), key=lambda row: -row[1].total())


class Summary:
    """Give it each line, then call `finish`."""

    def __init__(self, prices: PriceList) -> None:
        self.reader = Reader()
        self.first: datetime | None = None
        self.last: datetime | None = None
        self.total = Totals()
        self.groups: dict[str, defaultdict[str, Totals]] = {name: defaultdict(Totals) for name in GROUPINGS}
        self.rules = Tally(OTHERS)
        # What happened to steps that are no model call, by hook.
        self.steps = Tally(OTHERS)
        # By failure class, and by event.
        self.failures = Tally(OTHERS)
        self.paths = Tally((OTHERS, OTHERS, OTHERS))
        # By agent and tool: how many calls ran, and how many were blocked.
        self.tools = Tally((OTHERS, OTHERS))
        # By agent, kind of data and destination.
        self.found = Tally((OTHERS, OTHERS, OTHERS))
        # Runs and sessions whose model calls are in no line.
        self.unrecorded = 0
        self._prices = prices
        self._joiner = CallJoiner(self._add_call)

    def add(self, line: Line) -> None:
        self.first = min(self.first or line.time, line.time)
        self.last = max(self.last or line.time, line.time)
        if line.method.startswith("x_harness/"):
            # An admin's request is no step of an agent.
            return
        if line.failure:
            self.failures.count(line.failure, line.event)
        if is_call_line(line):
            self._joiner.add(line)
            return
        findings = findings_of(line)
        self._count_rules(findings)
        if line.method == methods.TOOL_CALL_REQUEST and line.tool and is_final(line):
            self.tools.count((line.agent or UNKNOWN, line.tool), BLOCKED if line.blocked else RAN)
        if line.method not in methods.MODEL_HOOKS or line.event == OWN_REFUSAL:
            for effect in {effect for _, effect in findings}:
                self.steps.count(line.method.rpartition("/")[2], effect)
        self.unrecorded += line.event == "unguarded_session_bypass" or (
            line.event == "method_not_evaluated" and line.method == methods.MODEL_CALL_REQUEST
        )

    def finish(self) -> None:
        self._joiner.finish()

    def ranked(self, grouping: str) -> list[tuple[str, Totals]]:
        return sorted(self.groups[grouping].items(), key=lambda row: (-row[1].calls, row[0]))

    def flows(self) -> dict[Path, int]:
        return {
            Path(*way, outcome): calls
            for way, outcomes in self.paths.ranked()
            for outcome, calls in outcomes.items()
        }

    def to_json(self) -> dict[str, Any]:
        def effects(tally: Tally[str]) -> list[dict[str, Any]]:
            return [{"name": name} | {key: row[key] for key in EFFECTS} for name, row in tally.ranked()]

        return {
            "version": 1,
            "first": self.first and self.first.isoformat(),
            "last": self.last and self.last.isoformat(),
            "lines": self.reader.lines,
            "bad_lines": self.reader.bad_lines,
            "unrecorded_sessions": self.unrecorded,
            "total": self.total.to_json(),
            **{
                f"by_{grouping}": [{"name": name} | row.to_json() for name, row in self.ranked(grouping)]
                for grouping in GROUPINGS
            },
            "rules": effects(self.rules),
            "other_steps": effects(self.steps),
            "tools": [
                {"agent": agent, "name": tool, RAN: row[RAN], BLOCKED: row[BLOCKED]}
                for (agent, tool), row in self.tools.ranked()
            ],
            "found": [
                {"agent": agent, "kind": kind, "destination": destination} | {key: row[key] for key in FOUND}
                for (agent, kind, destination), row in self.found.ranked()
            ],
            "failures": [{"name": name, "events": dict(row)} for name, row in self.failures.ranked()],
            "flows": [path._asdict() | {"calls": calls} for path, calls in self.flows().items()],
        }

    def _count_rules(self, findings: Iterable[Finding]) -> None:
        for rule, effect in sorted(findings):
            self.rules.count(rule or UNKNOWN, effect)

    def _add_call(self, call: Call) -> None:
        amounts = self._amounts(call)
        self.total.add(amounts.items())
        where = call.sent or call.asked
        names = [
            name or UNKNOWN for name in (call.agent, call.caller, where.place, where.model, call.purpose)
        ]
        for rows, name in zip(self.groups.values(), names, strict=True):
            rows[name if name in rows or len(rows) < MAX_NAMES else OTHERS].add(amounts.items())
        self._count_rules(call.findings)
        for kind, values in call.found.items():
            for what in FOUND:
                self.found.count(
                    (names[0], kind, names[2]), what, (amounts | {"values": values}).get(what, 0)
                )
        outcome = next((name for name in (WOULD_BLOCK, "rerouted", "sent") if name in amounts), "not_sent")
        self.paths.count((names[0], names[4], names[2]), outcome if call.sent else "not_sent")

    def _amounts(self, call: Call) -> dict[str, Any]:
        effects, bill = call.effects, call.bill
        cost = self._cost(call, bill)
        amounts = {
            "calls": 1,
            "sent": call.sent is not None,
            "hidden": call.purpose in HIDDEN_PURPOSES,
            "rerouted": call.rerouted,
            **{name: name in effects for name in (BLOCKED, CHANGED, WOULD_BLOCK, WOULD_CHANGE, WOULD_ASK)},
            "errors": bool(call.error_type),
            "input_tokens": bill.count("input_tokens"),
            "output_tokens": bill.count("output_tokens"),
            "without_usage": not bill.usage and not call.is_free,
            "unpriced": cost is None,
            "cost": cost,
        }
        return {name: amount for name, amount in amounts.items() if amount}

    def _cost(self, call: Call, bill: Bill) -> Decimal | None:
        if call.sent is None or call.operation in FREE_OPERATIONS:
            return Decimal(0)
        cost = self._prices.charge(bill, call.sent.model, call.sent.provider, call.sent.address, call.time)
        return Decimal(0) if cost is None and call.is_free and not bill.usage else cost
