"""One Guard's side of a Run: its session, and the hooks that open and close the turn.

A turn opens at its first step, once, whichever thread or task comes first. It closes when the last thing
that holds it lets go, so that every result and subagent comes before turnEnd.
"""

from __future__ import annotations

import threading
from collections import Counter, deque

from acs_harness.emitter.sessions import MAX_GENERATIONS, Session, SessionName
from acs_harness.emitter.tracing import is_tracing
from acs_harness.errors import Denied
from acs_harness.judging.callbacks import call_back
from acs_harness.judging.judge import StaleSession, judge, own_failure, settle_failure
from acs_harness.judging.step import Step
from acs_harness.protocol import failures, methods
from acs_harness.protocol.decisions import Decision
from acs_harness.protocol.envelope import Json, known, new_id
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.protocol.handshake import Terms
from acs_harness.runs.harness import DEFAULT_AGENT, Harness
from acs_harness.runs.identity import Callback, Identity
from acs_harness.runtime import forks
from acs_harness.runtime.flow import Blocking, Flow, run_sync

_OUTSIDE_TURNS = (methods.HELLO, methods.SESSION_START, methods.SESSION_END)
# A turn's outcome, as a session's and as a subagent's.
_ENDINGS = {
    "completed": ("completed", "completed"),
    "deferred": ("completed", "completed"),
    "interrupted": ("cancelled", "cancelled"),
    "error": ("error", "failed"),
    "denied_at_start": ("error", "failed"),
}


class Turn:
    session: Session

    def __init__(
        self,
        harness: Harness,
        identity: Identity,
        parent: Turn | None = None,
        parent_step_id: str | None = None,
    ) -> None:
        self.harness = harness
        self.identity = identity
        self.parent = parent
        self.id: str | None = None
        # None until the turn opens, and after that if the posture let it start with no Guardian.
        self.terms: Terms | None = None
        self.detached = False
        # Asked once, since OpenTelemetry reads the environment each time.
        self.traced = is_tracing()
        self.outcome = "completed"
        self.step_count = 0
        self.tool_call_count = 0
        self.answering_models: dict[str, None] = {}
        self.usage: Counter[str] = Counter()
        self._parent_step_id = parent_step_id
        self._spawned: str | None = None
        self._standing = self._quiet = self._claimed = self._opened = self._closed = False
        self._refusal: Denied | None = None
        self._holds = 0
        self._fork_generation = forks.generation
        self._callbacks: deque[tuple[Callback, object]] = deque()
        # Reentrant, because collecting an abandoned stream can release a turn at any point.
        self.lock = threading.RLock()
        self._opening = threading.Lock()

    @classmethod
    def standing(
        cls, harness: Harness, session: Session, *, detached: bool = False, quiet: bool = False
    ) -> Turn:
        """For steps outside any turn. `quiet` keeps a callback's own model calls from calling it again."""
        name = session.name
        turn = cls(harness, Identity(user=name.user, tenant=name.tenant) if name else Identity())
        turn.session, turn.detached, turn._standing, turn._quiet = session, detached, True, quiet
        if session.started:
            turn.terms, turn._opened = session.terms, True
        return turn

    @property
    def is_standing(self) -> bool:
        return self._standing

    @property
    def started(self) -> bool:
        return self._claimed

    @property
    def approver(self) -> Callback | None:
        return None if self._quiet else self.identity.approver or self.harness.approver

    def claim(self, identity: Identity) -> bool:
        """Let an adapter fill in what a scope left open. False if the turn already serves someone else."""
        with self.lock:
            if not self._claimed:
                self.identity, self._claimed = identity, True
            return self.identity.same_conversation(identity)

    def evaluates(self, method: str) -> bool:
        return self.terms is not None and method in self.terms.evaluated

    def id_for(self, method: str) -> str | None:
        return None if method in _OUTSIDE_TURNS else self.id

    def metadata_for(self, method: str) -> Json:
        identity, watching = self.identity, self.harness.watching
        metadata = known(turn_id=self.id_for(method), platform=identity.platform)
        if identity.user is not None or identity.roles is not None:
            metadata["user_context"] = identity.user_context()
        if identity.context is not None or watching or self.detached:
            metadata["x_harness"] = known(
                context=identity.context, mode="watch" if watching else None, detached=self.detached or None
            )
        return metadata

    def ask(self, step: Step) -> Flow[Decision | None]:
        """Raises `Denied` unless the step may go on."""
        if not self._opened or self._refusal:
            yield from self.open()
        step.restartable = self._standing and step.method == methods.MODEL_CALL_REQUEST
        try:
            try:
                decision = yield from judge(self, step)
            except StaleSession:
                self._opened = step.restartable = False
                yield from self.open()
                decision = yield from judge(self, step)
        except Denied:
            yield from self.deliver()
            raise
        if self._callbacks:
            yield from self.deliver()
        return decision

    def cannot_ask(self, step: Step, error: Exception) -> Flow[None]:
        """Refuse a step that could not be put into words. Returns only in watch mode."""
        try:
            settle_failure(self, step, own_failure(error), self.terms)
        except Denied:
            yield from self.deliver()
            raise
        yield from self.deliver()

    def call_later(self, callback: Callback, argument: object) -> None:
        if not self._quiet:
            self._callbacks.append((callback, argument))

    def deliver(self) -> Flow[None]:
        while self._callbacks:
            try:
                callback, argument = self._callbacks.popleft()
            except IndexError:
                break
            yield from call_back(callback, argument)

    def open(self) -> Flow[None]:
        if not self._opened:
            if self.parent is not None:
                yield from self.parent.open()
            with self.lock:
                self._claimed = True
            if self.harness.emitter.channel.does_io:
                # In a thread, so that a sync caller who shares the session never waits for a coroutine.
                yield Blocking(self._open_once)
            else:
                self._open_once()
            if self.parent is not None:
                yield from self.parent.deliver()
            yield from self.deliver()
        if self._refusal is not None:
            raise self._refusal.as_type(Denied)

    def hold(self) -> None:
        with self.lock:
            self._holds += 1

    def release(self) -> Flow[None]:
        if self._standing or self._fork_generation != forks.generation:
            return
        with self.lock:
            self._holds -= 1
            if self._holds or self._closed:
                return
            self._closed = True
        if self._opened:
            yield from self._close()
        if self.parent is not None:
            yield from self.parent.release()

    def end_session(self, reason: str) -> Flow[None]:
        session = self.session
        if session.started:
            summary = {"step_count": session.step_count, "decision_failures": dict(session.failures)}
            yield from self._tell(methods.SESSION_END, {"reason": reason, "summary": summary}, reason)
            session.started = False

    def _open_once(self) -> None:
        with self._opening:
            if not self._opened:
                try:
                    run_sync(self._start())
                except Denied as refusal:
                    self._refusal = refusal
                self._opened = True

    def _start(self) -> Flow[None]:
        emitter = self.harness.emitter
        lost_before = False
        for _ in range(MAX_GENERATIONS + 3):
            if not self._standing:
                self.session, self.id = self._find_session(), None
            try:
                yield from self._spawn()
                yield from self._join_session()
                if not self._standing:
                    yield from self._start_turn(restartable=self.session.name is not None and not lost_before)
                return
            except StaleSession as stale:
                lost_before = not stale.closed
                if stale.closed:
                    emitter.sessions.retire(emitter.channel, self.session)
        failure = DecisionFailure(failures.HANDSHAKE_FAILURE, "The Guardian calls every new session closed.")
        self.terms = self.id = None
        settle_failure(self, Step(methods.HELLO, {}), failure, None)

    def _find_session(self) -> Session:
        identity, emitter = self.identity, self.harness.emitter
        agent = self.harness.settings.agent_id or identity.agent or identity.platform or DEFAULT_AGENT
        if identity.session is None or self.parent is not None:
            return Session(emitter.channel, agent)
        return emitter.sessions.get(
            emitter.channel, SessionName(agent, identity.tenant, identity.user, identity.session)
        )

    def _spawn(self) -> Flow[None]:
        parent = self.parent
        if parent is None or self._spawned:
            return
        payload = {
            "subagent_session_id": self.session.id,
            "parent_session_id": parent.session.id,
            "parent_step_id": self._parent_step_id or parent.id or parent.session.id,
            "intent_derivation": "derived_from_parent",
            "subagent_descriptor": known(
                agent_id=self.session.agent, agent_name=self.identity.agent, model_id=self.identity.model
            ),
        }
        self._spawned = "denied"
        yield from judge(parent, Step(methods.SUBAGENT_START, payload))
        self._spawned = "allowed"

    def _join_session(self) -> Flow[None]:
        session, attempts_seen = self.session, self.session.attempts
        with session.opening:
            if session.started:
                self.terms = session.terms
                return
            # Those who waited through a failed handshake share its outcome, not queue up for their own.
            if session.attempts == attempts_seen or session.last_refusal is None:
                session.last_refusal = yield from self._shake_hands()
                session.attempts += 1
            if (failure := session.last_refusal) is not None:
                if failure.reason == failures.SESSION_CLOSED and session.name is not None:
                    raise StaleSession(closed=True)
                self.terms = None
                settle_failure(self, Step(methods.HELLO, {}, request_id=session.hello_id), failure, None)
                return
            self.terms = session.terms
            payload = known(user_identity=self.identity.user_context() or None)
            yield from judge(self, Step(methods.SESSION_START, payload, restartable=session.name is not None))
            session.started = True

    def _shake_hands(self) -> Flow[DecisionFailure | None]:
        emitter = self.harness.emitter
        try:
            terms = yield from emitter.shake_hands(
                self.session, self.metadata_for(methods.HELLO), self.identity.tenant
            )
            emitter.check_terms(terms)
        except DecisionFailure as failure:
            return failure.with_traceback(None)
        except Exception as error:
            return own_failure(error)
        self.session.terms = terms
        return None

    def _start_turn(self, *, restartable: bool) -> Flow[None]:
        self.id = new_id()
        payload = known(
            turn_id=self.id,
            triggered_by="user_message" if self.parent is None else "agent_loop",
            parent_turn_id=self.parent.id if self.parent else None,
            model={"name": self.identity.model} if self.identity.model else None,
        )
        try:
            yield from judge(self, Step(methods.TURN_START, payload, restartable=restartable))
        except Denied:
            self.outcome = "denied_at_start"
            raise

    def _close(self) -> Flow[None]:
        session_reason, subagent_outcome = _ENDINGS[self.outcome]
        if self.id is not None:
            payload = known(
                turn_id=self.id,
                outcome=self.outcome,
                step_count=self.step_count,
                tool_call_count=self.tool_call_count,
                models=[{"name": name} for name in self.answering_models] or None,
                usage=dict(self.usage) or None,
            )
            yield from self._tell(methods.TURN_END, payload, self.outcome)
        if self.session.name is None:
            yield from self.end_session(session_reason)
        if self.parent is not None and self._spawned:
            outcome = "denied_at_spawn" if self._spawned == "denied" else subagent_outcome
            payload = {
                "subagent_session_id": self.session.id,
                "outcome": outcome,
                "subagent_step_count": self.session.step_count,
            }
            yield from self.parent._tell(methods.SUBAGENT_STOP, payload, outcome)

    def _tell(self, method: str, payload: Json, outcome: str) -> Flow[None]:
        yield from judge(self, Step(method, payload, {"outcome": outcome}, can_block=False))
        yield from self.deliver()
