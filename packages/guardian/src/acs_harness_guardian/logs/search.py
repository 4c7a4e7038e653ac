"""Picks the lines that answer a question."""

from __future__ import annotations

from collections import Counter, OrderedDict, deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

import orjson

from acs_harness.protocol import methods
from acs_harness_guardian.logs.lines import Line

MAX_EARLIER_STEPS = 500
MAX_KEPT_LINES = 50_000
MOST_USERS = 1000


@dataclass(frozen=True)
class Question:
    """Each member that is not None must match."""

    since: datetime | None = None
    until: datetime | None = None
    user: str | None = None
    tenant: str | None = None
    agent: str | None = None
    provider: str | None = None
    request: str | None = None
    blocked: bool = False

    def answer(self, lines: Iterable[Line]) -> Iterator[Line]:
        """The matching lines. For a request, the earlier steps of its turn come first."""
        if self.request is None:
            yield from filter(self._matches, lines)
            return
        turns = _OpenTurns()
        for line in lines:
            if self.is_about_request(line) and self._matches(line):
                yield from turns.take(line)
                yield line
            else:
                turns.keep(line)

    def is_about_request(self, line: Line) -> bool:
        return self.request in (line.request_id.lower(), line.request_id_ref.lower())

    def _matches(self, line: Line) -> bool:
        record = line.record
        return (
            (self.since is None or line.time >= self.since)
            and (self.until is None or line.time < self.until)
            # The record has a long name whole.
            and self.user in (None, record.get("user", ""))
            and self.tenant in (None, record.get("tenant", ""))
            and self.agent in (None, record.get("agent", ""))
            and (line.blocked or not self.blocked)
            and self._went_to_provider(line)
        )

    def _went_to_provider(self, line: Line) -> bool:
        """A refused or rerouted call gave nothing to the provider that it asked for."""
        if self.provider is None:
            return True
        where = line.sent or (line.asked if self.blocked or line.gate == "late" else None)
        return where is not None and self.provider.lower() in (where.provider.lower(), where.address.lower())


class Senders:
    """Counts each user's requests. One that never left is not counted, and one at two gates counts once."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        # The user of each counted request that has had no result yet.
        self._open: OrderedDict[str, str] = OrderedDict()

    def add(self, line: Line) -> None:
        earlier = self._open.pop(line.supersedes or line.request_id_ref, None)
        if earlier is not None and (line.supersedes or line.error_type == "not_sent"):
            self._counts[earlier] -= 1
        if line.method == methods.MODEL_CALL_REQUEST and line.sent:
            has_room = line.caller in self._counts or len(self._counts) < MOST_USERS
            user = line.caller if has_room else "(others)"
            self._counts[user] += 1
            if line.request_id:
                self._open[line.request_id] = user
            if len(self._open) > MAX_KEPT_LINES:
                self._open.popitem(last=False)

    def ranked(self) -> list[tuple[str, int]]:
        return [(user, count) for user, count in self._counts.most_common() if count]


class _OpenTurns:
    """The latest steps of each turn that has not ended. Past the limit, the stalest turn is forgotten."""

    def __init__(self) -> None:
        self._turns: OrderedDict[tuple[str, str], deque[bytes]] = OrderedDict()
        self._size = 0

    def keep(self, line: Line) -> None:
        steps = self._pop(line)
        if line.turn and line.method != methods.TURN_END:
            steps.append(line.text)
            self._turns[line.session, line.turn] = steps
            self._size += len(steps)
        while self._size > MAX_KEPT_LINES:
            self._size -= len(self._turns.popitem(last=False)[1])

    def take(self, line: Line) -> list[Line]:
        return [Line(orjson.loads(text), text) for text in self._pop(line)]

    def _pop(self, line: Line) -> deque[bytes]:
        steps = self._turns.pop((line.session, line.turn), None) or deque(maxlen=MAX_EARLIER_STEPS)
        self._size -= len(steps)
        return steps
