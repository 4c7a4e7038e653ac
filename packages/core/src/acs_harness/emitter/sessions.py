"""Sessions, and the bounded table of the named ones."""

from __future__ import annotations

import json
import threading
import uuid
import weakref
from collections import Counter, OrderedDict
from collections.abc import Hashable
from typing import NamedTuple

from acs_harness.emitter.channels import Channel
from acs_harness.limits import MAX_NAMED_SESSIONS
from acs_harness.protocol.envelope import new_id
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.protocol.handshake import Terms
from acs_harness.runtime.forks import watch_forks

# Changing this would cut every named conversation off from its state at the Guardian.
_NAMESPACE = uuid.UUID("7c1d0c5e-3f0b-4b7a-9d55-2a6f4f1e8b90")
# A name gets a new id each time its session ends. A process tries this many ids to find the open one.
MAX_GENERATIONS = 100


class SessionName(NamedTuple):
    agent: str
    tenant: str | None
    user: str | None
    name: str


class Session:
    def __init__(
        self, channel: Channel, agent: str, name: SessionName | None = None, generation: int = 0
    ) -> None:
        self.agent = agent
        self.name = name
        self.generation = generation
        self.id = new_id() if name is None or generation >= MAX_GENERATIONS else _named_id(name, generation)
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


def _named_id(name: SessionName, generation: int) -> str:
    return str(uuid.uuid5(_NAMESPACE, json.dumps([*name, generation])))


class SessionTable:
    """The named sessions that were used last. One that falls out keeps its id, and shakes hands again."""

    def __init__(self) -> None:
        self._sessions: OrderedDict[SessionName, Session] = OrderedDict()
        self._lock = threading.Lock()
        watch_forks(self)

    def get(self, channel: Channel, name: SessionName) -> Session:
        with self._lock:
            if name not in self._sessions:
                self._sessions[name] = Session(channel, name.agent, name)
                if len(self._sessions) > MAX_NAMED_SESSIONS:
                    self._sessions.popitem(last=False)
            self._sessions.move_to_end(name)
            return self._sessions[name]

    def retire(self, channel: Channel, ended: Session) -> bool:
        """Give the name its next id. False if another thread already has."""
        with self._lock:
            if ended.name is None or self._sessions.get(ended.name) is not ended:
                return False
            self._sessions[ended.name] = Session(channel, ended.agent, ended.name, ended.generation + 1)
            return True

    def named(self, name: str) -> list[Session]:
        with self._lock:
            return [session for key, session in self._sessions.items() if key.name == name]

    def after_fork(self) -> None:
        self._lock = threading.Lock()
        for session in self._sessions.values():
            session.opening = threading.Lock()


_tables: weakref.WeakValueDictionary[Hashable, SessionTable] = weakref.WeakValueDictionary()


def table_for(identity: Hashable) -> SessionTable:
    """Equal Guards share a table, so that a process shakes hands once for a named session."""
    return _tables.setdefault(identity, SessionTable())
