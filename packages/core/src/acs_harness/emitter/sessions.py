"""Sessions, and the bounded table of the named ones."""

from __future__ import annotations

import json
import logging
import threading
import uuid
import weakref
from collections import Counter, OrderedDict
from collections.abc import Hashable
from functools import partial
from typing import NamedTuple

from acs_harness.emitter.channels import Channel
from acs_harness.emitter.step_queue import StepQueue
from acs_harness.emitter.touched import Entries, Touched
from acs_harness.limits import MAX_NAMED_SESSIONS, MAX_TOUCHED_SESSIONS
from acs_harness.protocol.envelope import new_id
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.protocol.handshake import Terms
from acs_harness.runtime.forks import watch_forks

logger = logging.getLogger("acs_harness")

# Changing this would cut every named conversation off from its state at the Guardian.
_NAMESPACE = uuid.UUID("7c1d0c5e-3f0b-4b7a-9d55-2a6f4f1e8b90")
# A name gets a new id each time its session ends. Unless the Guardian says which one is open, a process
# tries this many, and then takes one that no other process shares.
MAX_GENERATIONS = 100


class SessionName(NamedTuple):
    agent: str
    tenant: str | None
    user: str | None
    name: str


class Session:
    def __init__(
        self,
        channel: Channel,
        agent: str,
        name: SessionName | None = None,
        generation: int = 0,
        *,
        shared: bool = True,
    ) -> None:
        self.agent = agent
        self.name = name
        self.generation = generation
        self.id = named_id(name, generation) if name and shared else new_id()
        self.signer = channel.signer_for(self.id)
        # The handshake's lock. No coroutine holds it, so a sync caller can always wait for it.
        self.opening = threading.Lock()
        self.terms: Terms | None = None
        self.started = False
        # How many handshakes were tried, and what stopped the last one.
        self.attempts = 0
        self.hello_id: str | None = None
        self.last_refusal: DecisionFailure | None = None
        self.step_count = 0
        self.failures: Counter[str] = Counter()
        self.reported_unevaluated: set[str] = set()
        # The starts of recent tool outputs, each with its tool's name.
        self.tool_texts: dict[str, str] = {}
        self.touched = Touched()
        self.queue = StepQueue()


def named_id(name: SessionName, generation: int) -> str:
    return str(uuid.uuid5(_NAMESPACE, json.dumps([*name, generation])))


class SessionTable:
    """The named sessions that were used last. One that falls out keeps its id and what it touched."""

    def __init__(self) -> None:
        self._sessions: OrderedDict[SessionName, Session] = OrderedDict()
        # The generation and the entries of each session that fell out after it had touched something.
        self._past: OrderedDict[SessionName, tuple[int, Entries]] = OrderedDict()
        self._has_forgotten = False
        self._lock = threading.RLock()
        watch_forks(self)

    def get(self, channel: Channel, name: SessionName) -> Session:
        with self._lock:
            if name not in self._sessions:
                generation, entries = self._past.pop(name, (0, ()))
                self._sessions[name] = session = Session(channel, name.agent, name, generation)
                session.touched.entries = entries
                if len(self._sessions) > MAX_NAMED_SESSIONS:
                    self._set_oldest_aside()
            self._sessions.move_to_end(name)
            return self._sessions[name]

    def retire(self, channel: Channel, ended: Session, *, successor: int = 0, shared: bool = True) -> bool:
        """Give the name its next id, or that of a later generation. False if another thread already has."""
        with self._lock:
            if ended.name is None or self._sessions.get(ended.name) is not ended:
                return False
            generation = max(ended.generation + 1, successor)
            self._sessions[ended.name] = Session(channel, ended.agent, ended.name, generation, shared=shared)
            return True

    def named(self, name: str) -> list[SessionName]:
        with self._lock:
            return [key for table in (self._sessions, self._past) for key in table if key.name == name]

    def after_fork(self) -> None:
        self._lock = threading.RLock()
        for session in self._sessions.values():
            session.opening, session.queue = threading.Lock(), StepQueue()

    def _set_oldest_aside(self) -> None:
        name, session = self._sessions.popitem(last=False)
        # A run that is still under way in the session may touch more.
        session.touched.on_change = partial(self._keep, name, session.generation)
        self._keep(name, session.generation, session.touched.entries)

    def _keep(self, name: SessionName, generation: int, entries: Entries) -> None:
        with self._lock:
            if (current := self._sessions.get(name)) is not None:
                if current.generation == generation:
                    current.touched.add(entries)
            elif entries:
                self._past[name] = generation, entries
                if len(self._past) > MAX_TOUCHED_SESSIONS:
                    self._forget_oldest()

    def _forget_oldest(self) -> None:
        self._past.popitem(last=False)
        if not self._has_forgotten:
            self._has_forgotten = True
            logger.warning(
                "Over %d named sessions have tools or labels, so only the Guardian knows those of the "
                "oldest. End sessions, or keep the Guardian's state in SQLite or Redis.",
                MAX_TOUCHED_SESSIONS,
            )


_tables: weakref.WeakValueDictionary[Hashable, SessionTable] = weakref.WeakValueDictionary()


def table_for(identity: Hashable) -> SessionTable:
    """Equal Guards share a table, so that a process shakes hands once for a named session."""
    return _tables.setdefault(identity, SessionTable())
