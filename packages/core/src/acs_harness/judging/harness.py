"""The inside of one Guard: its settings, its line to the Guardian, and where its records go."""

from __future__ import annotations

import logging
import threading

from acs_harness.emitter.audit import AuditFile
from acs_harness.emitter.emitter import Emitter
from acs_harness.emitter.sessions import Session
from acs_harness.judging.callbacks import Callback, checked_callback
from acs_harness.runtime.forks import watch_forks
from acs_harness.settings import Settings

logger = logging.getLogger("acs_harness")

DEFAULT_AGENT = "acs-harness"


class Harness:
    def __init__(
        self,
        settings: Settings,
        *,
        approver: Callback | None,
        on_notice: Callback | None,
        on_verdict: Callback | None,
    ) -> None:
        self.settings = settings
        self.watching = settings.mode == "watch"
        self.approver = checked_callback("approver", approver)
        self.on_notice = checked_callback("on_notice", on_notice)
        self.on_verdict = checked_callback("on_verdict", on_verdict)
        self.emitter = Emitter(settings)
        self.audit = AuditFile(settings.audit_file) if settings.audit_file else None
        self._lock = threading.RLock()
        self._process_sessions: dict[bool, Session] = {}
        watch_forks(self)

    def enforce(self) -> None:
        """Leaves watch mode for good, because the Guardian does not allow it for this key."""
        if self.watching:
            self.watching = False
            logger.warning("The Guardian's keys file has `enforce` for this key, so watch mode is off.")

    def process_session(self, *, detached: bool) -> Session:
        """The session of the calls that belong to no Run."""
        with self._lock:
            if detached not in self._process_sessions:
                agent = self.settings.agent_id or DEFAULT_AGENT
                self._process_sessions[detached] = Session(self.emitter.channel, agent)
            return self._process_sessions[detached]

    def take_process_sessions(self) -> list[Session]:
        with self._lock:
            sessions, self._process_sessions = self._process_sessions, {}
        return list(sessions.values())

    def after_fork(self) -> None:
        self._lock = threading.RLock()
        self._process_sessions = {}
