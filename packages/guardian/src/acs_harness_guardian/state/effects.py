"""The changes that a step can make to the state. A store applies a step's list as one atomic act.

`apply` is each effect's meaning, and is what memory and SQLite run. commit.lua does the same in Redis, and
tests/guardian/state/test_effects.py holds the three together.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from acs_harness_guardian.state.records import Address, Hold, Kind, Record

LARGEST_AMOUNT = 2**62


class Conflict(Exception):
    """An `Expect` did not hold, so nothing was written. `found` is the record that it met."""

    def __init__(self, address: Address, found: Record | None) -> None:
        self.address = address
        self.found = found


class Draft:
    """The records as one commit has changed them so far. A stored record is replaced, never changed."""

    __slots__ = ("_read", "left", "writes")

    def __init__(self, read: Callable[[Address], Record | None]) -> None:
        self._read = read
        # Each new record with its life in seconds. None deletes.
        self.writes: dict[Address, tuple[Record | None, int]] = {}
        # What each account that `Reserve` looked at had left.
        self.left: list[int] = []

    def get(self, address: Address) -> Record | None:
        written = self.writes.get(address)
        return written[0] if written else self._read(address)

    def apply(self, effects: Sequence[Effect]) -> None:
        for effect in effects:
            effect.apply(self)


class Effect(ABC):
    __slots__ = ()

    @abstractmethod
    def apply(self, draft: Draft) -> None: ...


@dataclass(slots=True)
class Expect(Effect):
    """Stops the commit unless the record, or this field of it, is as it was read. None stands for absent.

    With `Delete` it takes a record once, and with `Put` it makes one once. It is not for a record that many
    sessions change.
    """

    address: Address
    value: Any
    field: str = ""

    def apply(self, draft: Draft) -> None:
        record = draft.get(self.address)
        if ((record or {}).get(self.field) if self.field else record) != self.value:
            raise Conflict(self.address, record)


@dataclass(slots=True)
class Put(Effect):
    address: Address
    record: Record
    seconds: int

    def apply(self, draft: Draft) -> None:
        draft.writes[self.address] = self.record, self.seconds


@dataclass(slots=True)
class Delete(Effect):
    address: Address

    def apply(self, draft: Draft) -> None:
        draft.writes[self.address] = None, 0


@dataclass(slots=True)
class Update(Effect):
    """Sets some fields and renews the record's life. Lua would turn an empty object in it into a list."""

    address: Address
    fields: Record
    seconds: int
    create: bool = False

    def apply(self, draft: Draft) -> None:
        record = draft.get(self.address)
        if record is not None or self.create:
            draft.writes[self.address] = (record or {}) | self.fields, self.seconds


@dataclass(slots=True)
class Add(Effect):
    """Adds names to the set in one field, which keeps the order in which they came."""

    address: Address
    field: str
    names: Sequence[str]
    seconds: int

    def apply(self, draft: Draft) -> None:
        record = draft.get(self.address) or {}
        names = list(dict.fromkeys([*record.get(self.field, ()), *self.names]))
        draft.writes[self.address] = record | {self.field: names}, self.seconds


@dataclass(slots=True)
class Leave(Effect):
    """Takes a name from `members`. The record goes with the last. One that lists none has its key as one."""

    address: Address
    member: str
    seconds: int

    def apply(self, draft: Draft) -> None:
        if (record := draft.get(self.address)) is not None:
            members = [name for name in record.get("members", [self.address.key]) if name != self.member]
            draft.writes[self.address] = record | {"members": members} if members else None, self.seconds


@dataclass(slots=True)
class Charge(Effect):
    """Adds an amount, which may be negative, to a hold's account, unless its period or session is over."""

    hold: Hold
    amount: int

    def apply(self, draft: Draft) -> None:
        period, spent = _balance(draft, self.hold)
        if period == self.hold["period"]:
            _set_balance(draft, self.hold, spent + self.amount, None)


@dataclass(slots=True)
class Claim:
    """What a call asks of one account: a fixed amount, and a rate for each token of its output limit."""

    # Its `amount` is set by `Reserve`.
    hold: Hold
    limit: int
    fixed: int
    rate: float
    # One that is not enforced is charged, but neither shortens nor refuses the call.
    enforced: bool
    owner: dict[str, str] | None = None

    def cost(self, output: int) -> int:
        return min(self.fixed + math.ceil(self.rate * output), LARGEST_AMOUNT)

    def affords(self, output: int, left: int) -> int | None:
        """The output limit that fits in what is left. None if not even one token does."""
        if self.cost(output) <= left:
            return output
        if self.cost(min(output, 1)) > left:
            return None
        return max(1, min(output - 1, math.floor((left - self.fixed) / self.rate)))


@dataclass(slots=True)
class Reserve(Effect):
    """Takes from all the accounts or from none, at the highest output limit that every one affords.

    If the call fits, `call` is stored with its `holds` and `output_limit`, and `then` is applied. With no
    `call` nothing is taken, as for a step that must first be approved. A commit has at most one of these.
    """

    claims: Sequence[Claim]
    output: int
    call: Put | None
    then: Sequence[Effect] = ()

    def apply(self, draft: Draft) -> None:
        balances = []
        for claim in self.claims:
            period, spent = _balance(draft, claim.hold)
            # Another server's clock may be in the next period already.
            balances.append((period, spent) if period >= claim.hold["period"] else (claim.hold["period"], 0))
            draft.left.append(max(claim.limit - balances[-1][1], 0))
        output = self.output
        for claim, left in zip(self.claims, draft.left, strict=True):
            if claim.enforced:
                if (afforded := claim.affords(self.output, left)) is None:
                    return
                output = min(output, afforded)
        if self.call:
            holds = []
            for claim, (period, spent) in zip(self.claims, balances, strict=True):
                holds.append(hold := claim.hold | {"period": period, "amount": claim.cost(output)})
                _set_balance(draft, hold, spent + hold["amount"], claim.owner)
            record = self.call.record | {"holds": holds, "output_limit": output}
            draft.writes[self.call.address] = record, self.call.seconds
        draft.apply(self.then)


def _balance(draft: Draft, hold: Hold) -> tuple[int, int]:
    """The account's period and what was spent in it. The period is -1 for an account that is not there."""
    record = draft.get(Address(Kind(hold["kind"]), hold["key"])) or {}
    period, spent = record.get("spent", {}).get(hold["name"], (-1, 0))
    return period, spent


def _set_balance(draft: Draft, hold: Hold, spent: int, owner: dict[str, str] | None) -> None:
    address = Address(Kind(hold["kind"]), hold["key"])
    record = (draft.get(address) or {}) | ({"owner": owner} if owner else {})
    balance = [hold["period"], min(max(spent, 0), LARGEST_AMOUNT)]
    record["spent"] = record.get("spent", {}) | {hold["name"]: balance}
    draft.writes[address] = record, hold["life"]
