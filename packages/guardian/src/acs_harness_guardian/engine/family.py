"""What a session has touched: the tools that have started in it, and its labels.

A session shares these with its subagents, in a record under the first session's id. Labels also go to the
conversation's record, which other agents and services read. The harness keeps a copy and sends it with each
step, so a Guardian that has lost its records, or never had them, learns them again before it decides.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from acs_harness_guardian import rpc
from acs_harness_guardian.engine.stored import Stored
from acs_harness_guardian.rpc import Request
from acs_harness_guardian.state.effects import Add, Delete, Effect, Leave, Put, Update
from acs_harness_guardian.state.records import SESSION_SECONDS, Address, FamilyRecord, Kind

TOOLS, LABELS, WATCHED_LABELS = FIELDS = "tools", "labels", "watched_labels"

# Names, by one of the fields above.
Touched = Mapping[str, Sequence[str]]


class Family:
    def __init__(self, request: Request, stored: Stored, conversation: str | None) -> None:
        """`conversation` is the key of the session's own, if it has a name."""
        self._request, self._stored = request, stored
        self._own = stored.family(request.session_id)
        self.id = self._own.get("root", request.session_id)
        self._address = Address(Kind.FAMILY, self.id)
        keys = filter(None, dict.fromkeys((self._own.get("conversation"), conversation)))
        self._conversations = [Address(Kind.CONVERSATION, key) for key in keys]
        self._records = list(map(self._record, (self._address, *self._conversations)))
        # A subagent's steps count against the turn that started it.
        self.turn_id = self._own.get("turn") or rpc.optional(request.metadata, "turn_id", str)
        copy = rpc.optional(request.marks, "known", dict)
        self.harness_knows: Touched = {field: rpc.strings(copy, field) for field in FIELDS} if copy else {}

    @property
    def is_named(self) -> bool:
        return bool(self._conversations)

    def names(self, field: str) -> list[str]:
        names: list[str] = []
        for record in self._records[:1] if field == TOOLS else self._records:
            names += record.get(field, ())
        names += self.harness_knows.get(field, ())
        return list(dict.fromkeys(names)) if names else names

    def note(self, touched: Touched) -> list[Effect]:
        return [
            Add(address, field, names, SESSION_SECONDS)
            for field, names in touched.items()
            if names
            for address in self._holders(field)
            if not set(self._record(address).get(field, ())).issuperset(names)
        ]

    def join(self, session_id: str) -> list[Effect]:
        return [Add(address, "members", [session_id], SESSION_SECONDS) for address in self._conversations]

    def keep_alive(self) -> list[Effect]:
        return [Update(self._address, {}, SESSION_SECONDS), *self.join(self._request.session_id)]

    def pointer(self) -> FamilyRecord:
        """What leads another session to this family."""
        pointer = FamilyRecord(root=self.id, turn=self.turn_id)
        if self._conversations:
            pointer["conversation"] = self._conversations[0].key
        return pointer

    def adopt(self, child_id: str) -> list[Effect]:
        effects: list[Effect] = []
        if (former := self._stored.family(child_id).get("root", child_id)) != self.id:
            # A named subagent may have run before, and what it touched then comes with it.
            past = self._record(Address(Kind.FAMILY, former))
            effects += self.note({field: past.get(field, ()) for field in FIELDS})
            effects.append(Put(Address(Kind.FAMILY, child_id), dict(self.pointer()), SESSION_SECONDS))
        elif child_id != self.id:
            effects.append(Update(Address(Kind.FAMILY, child_id), {"turn": self.turn_id}, SESSION_SECONDS))
        founder: Iterable[str] = () if "members" in self._record(self._address) else [self.id]
        effects.append(Add(self._address, "members", [*founder, child_id], SESSION_SECONDS))
        return effects + self.join(child_id)[:1]

    def leave(self) -> list[Effect]:
        """A record goes with its last member: a subagent can outlive its parent."""
        session_id = self._request.session_id
        effects: list[Effect] = [Delete(Address(Kind.FAMILY, session_id))] if session_id != self.id else []
        shared = (self._address, *self._conversations)
        return effects + [Leave(address, session_id, SESSION_SECONDS) for address in shared]

    def _holders(self, field: str) -> list[Address]:
        return [self._address] if field == TOOLS else [self._address, *self._conversations]

    def _record(self, address: Address) -> dict[str, Any]:
        return self._stored.get(address) or {}
