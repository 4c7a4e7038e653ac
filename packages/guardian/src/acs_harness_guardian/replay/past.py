"""The state that the new policy would have built up: budgets, routes, and the labels of conversations."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from acs_harness_guardian.logs.lines import Line
from acs_harness_guardian.rules.step import Server
from acs_harness_guardian.state.effects import Draft, Effect
from acs_harness_guardian.state.records import Address, Kind, Record

MAX_SESSIONS = 50_000

K = TypeVar("K")
V = TypeVar("V")


def keep(table: OrderedDict[K, V], key: K, value: V) -> V:
    """Past the limit, the entry that was used longest ago is forgotten."""
    table[key] = value
    table.move_to_end(key)
    if len(table) > MAX_SESSIONS:
        table.popitem(last=False)
    return value


class Accounts:
    """A store with no clock, since a replay's time is that of its lines."""

    def __init__(self) -> None:
        self._lasting: dict[Address, Record] = {}
        self._passing: OrderedDict[Address, Record] = OrderedDict()

    def get(self, address: Address) -> Record | None:
        return self._lasting.get(address) or self._passing.get(address)

    def commit(self, effects: Sequence[Effect]) -> list[int]:
        draft = Draft(self.get)
        draft.apply(effects)
        for address, (record, _) in draft.writes.items():
            if record is None:
                self._passing.pop(address, None)
                self._lasting.pop(address, None)
            elif address.kind is Kind.BUDGET:
                self._lasting[address] = record
            else:
                keep(self._passing, address, record)
        return draft.left


class Routes(OrderedDict[str, Server | None]):
    """Every route is taken to exist. Its server is known once a recorded call has been moved there."""

    def __contains__(self, name: object) -> bool:
        return True

    def learn(self, line: Line) -> None:
        asked, sent = line.asked, line.sent
        if asked and sent and sent.address and sent.provider != asked.provider:
            keep(self, sent.provider, (sent.address, sent.port or 0))


@dataclass(slots=True)
class Labels:
    sure: set[str] = field(default_factory=set)
    # A rule may have put these on, from something that no line holds.
    possible: set[str] = field(default_factory=set)
    sessions: set[str] = field(default_factory=set)


@dataclass(slots=True)
class Session:
    family_id: str
    # A subagent's steps count against the turn that started it.
    turn_id: str
    # Its family's, and those of each named conversation that it is part of.
    labels: list[Labels]
    # No line of the session has been replayed yet.
    is_new: bool = True


class Sessions:
    def __init__(self) -> None:
        self._sessions: OrderedDict[str, Session] = OrderedDict()
        self._conversations: OrderedDict[tuple[str, str, str], Labels] = OrderedDict()

    def of(self, line: Line) -> Session:
        session = self._sessions.get(line.session) or Session(line.session, "", [Labels()])
        if isinstance(name := line.record.get("session_name"), str):
            key = line.tenant, line.user, name
            labels = keep(self._conversations, key, self._conversations.get(key) or Labels())
            if line.session not in labels.sessions:
                labels.sessions.add(line.session)
                session.labels.append(labels)
        return keep(self._sessions, line.session, session)

    def adopt(self, parent: Session, turn_id: str, child_id: str) -> None:
        if former := self._sessions.get(child_id):
            parent.labels[0].sure |= former.labels[0].sure
            parent.labels[0].possible |= former.labels[0].possible
        for labels in parent.labels[1:]:
            labels.sessions.add(child_id)
        keep(self._sessions, child_id, Session(parent.family_id, turn_id, list(parent.labels), is_new=False))

    def continue_in(self, line: Line, application: Session, turn_id: str) -> Session:
        """A gateway's session has the labels and the budgets of the call that it continues."""
        session = Session(application.family_id, turn_id, list(application.labels), is_new=False)
        return keep(self._sessions, line.session, session)

    def end(self, line: Line) -> None:
        for labels in self._sessions.pop(line.session).labels[1:]:
            labels.sessions.discard(line.session)
            if not labels.sessions:
                labels.sure.clear()
                labels.possible.clear()
