"""What every store offers. A step reads once and commits once, and holds no lock in between."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from acs_harness_guardian.state.effects import Effect
from acs_harness_guardian.state.records import Address, Kind, Record

Found = dict[Address, Record]


class Link(NamedTuple):
    """A field of one record that holds the key of another."""

    source: Address
    field: str
    kind: Kind


class Store(Protocol):
    # It outlives the process, and so does I/O.
    durable: bool

    def read(self, addresses: Sequence[Address], links: Sequence[Link] = ()) -> Found:
        """Those records that exist, at one moment. The source of a link must be among the addresses."""

    def commit(self, effects: Sequence[Effect]) -> list[int]:
        """Applies all the effects or none. Gives what each account of a `Reserve` had left before it."""

    def scan(self, kind: Kind) -> Found:
        """Every record of a kind. It is for commands, and too slow for a step."""

    def warnings(self) -> list[str]:
        """Settings of the store under which it would lose records."""

    def close(self) -> None: ...


def read_with(
    read: Callable[[Address], Record | None], addresses: Sequence[Address], links: Sequence[Link]
) -> Found:
    """`Store.read`, for a store that this process reads record by record."""
    found = {address: record for address in addresses if (record := read(address)) is not None}
    for source, field, kind in links:
        key = found[source].get(field) if source in found else None
        if key and (record := read(target := Address(kind, key))) is not None:
            found[target] = record
    return found
