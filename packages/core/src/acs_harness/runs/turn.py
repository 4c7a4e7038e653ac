"""One Guard's side of a Run: its session, and the steps that open and close the turn.

A turn opens at its first step, once, whichever thread or task comes first. It closes when the last thing
that holds it lets go, so that every result and subagent comes before turnEnd.
"""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Mapping
from typing import Any, Literal

from acs_harness.emitter.sessions import MAX_GENERATIONS, Session
from acs_harness.emitter.tracing import is_tracing
from acs_harness.errors import Denied
from acs_harness.judging.callbacks import Outbox, log_notice
from acs_harness.judging.harness import Harness
from acs_harness.judging.judge import judge, tell
from acs_harness.judging.records import record_own_refusal
from acs_harness.judging.refusing import own_failure, settle_failure
from acs_harness.judging.sender import Sender
from acs_harness.judging.sending import StaleSession
from acs_harness.judging.step import Facts, Step
from acs_harness.judging.withdrawal import withdraw
from acs_harness.protocol import failures, methods, questions
from acs_harness.protocol.decisions import Decision
from acs_harness.protocol.envelope import known, new_id
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.protocol.handshake import Terms
from acs_harness.runs.identity import Identity
from acs_harness.runs.sessions import end_session, join_session, session_for
from acs_harness.runs.turn_states import UNOPENED, Event, State, state_after
from acs_harness.runtime import forks
from acs_harness.runtime.flow import Blocking, Flow, run_sync

TurnOutcome = Literal["completed", "deferred", "interrupted", "error", "denied_at_start"]
# Each outcome of a turn, in the words of sessionEnd and of subagentStop.
_ENDINGS: dict[TurnOutcome, tuple[str, str]] = {
    "completed": ("completed", "completed"),
    "deferred": ("completed", "completed"),
    "interrupted": ("cancelled", "cancelled"),
    "error": ("error", "failed"),
    "denied_at_start": ("error", "failed"),
}


class Turn:
    """One turn of a conversation, from turnStart to turnEnd."""

    # The turn of the agent that started this one as its subagent.
    parent: Turn | None = None
    is_stand_in = False
    # Whether the code was started by a Run that it is no longer part of.
    detached = False

    def __init__(self, harness: Harness, identity: Identity) -> None:
        self.harness = harness
        self.identity = identity
        self.outcome: TurnOutcome = "completed"
        self.tool_call_count = 0
        # Reentrant, because collecting an abandoned stream can release a turn at any point.
        self.lock = threading.RLock()
        self._state: State = "new"
        self._opening = threading.Lock()
        self._sender: Sender | None = None
        self._outbox = Outbox()
        self._refusal: Denied | None = None
        self._holds = 0
        self._answering_models: dict[str, None] = {}
        self._usage: Counter[str] = Counter()
        self._fork_generation = forks.generation

    @property
    def sender(self) -> Sender:
        assert self._sender is not None, "A turn has no session before it opens."
        return self._sender

    @property
    def session(self) -> Session:
        return self.sender.session

    @property
    def terms(self) -> Terms | None:
        """None until the turn opens, and after that if the posture let it start with no Guardian."""
        return None if self._sender is None else self._sender.terms

    @property
    def is_claimed(self) -> bool:
        return self._state != "new"

    @property
    def enforces(self) -> bool:
        """Whether a verdict can stop or change a step of this turn, once it has opened."""
        return not self.harness.watching and self.terms is not None

    @property
    def keeps_questions(self) -> bool:
        return self.terms is not None and self.terms.additions.get(questions.MEMBER) is True

    def evaluates(self, method: str) -> bool:
        sender = self._sender
        return sender is not None and sender.terms is not None and method in sender.terms.evaluated

    def claim(self, identity: Identity) -> bool:
        """Let an adapter fill in what a scope left open. False if the turn already serves someone else."""
        with self.lock:
            if self._state == "new":
                self.identity = identity
                self._move("claim")
            return self.identity.same_conversation(identity)

    def ask(self, step: Step) -> Flow[Decision | None]:
        """Raises `Denied` unless the step may go on."""
        if self._state != "open":
            yield from self.open()
        try:
            decision = yield from judge(self.sender, step)
        except Denied:
            yield from withdraw(self.sender, step)
            yield from self._outbox.deliver()
            raise
        if self._outbox.waiting:
            yield from self._outbox.deliver()
        return decision

    def cannot_ask(self, step: Step, error: Exception) -> Flow[None]:
        """Refuse a step that could not be put into words. Returns only in watch mode."""
        try:
            settle_failure(self.sender, step, own_failure(error))
        except Denied:
            yield from self._outbox.deliver()
            raise
        yield from self._outbox.deliver()

    def record_refusal(
        self, refusal: Denied, request_id: str | None = None, facts: Facts | None = None
    ) -> None:
        """Records a refusal of the harness's own. A turn that has not opened has no session to put it in."""
        if self._sender is not None:
            record_own_refusal(self._sender, refusal, request_id, facts)

    def count_answer(self, model: str | None, usage: Mapping[str, Any] | None) -> None:
        """Adds a model's answer to the totals that turnEnd reports."""
        with self.lock:
            self._usage.update(usage)
            if model:
                self._answering_models[model] = None

    def open(self) -> Flow[None]:
        """Raises `Denied` if the turn's start is refused, now or earlier."""
        if self._state in UNOPENED:
            if self.parent is not None:
                yield from self.parent.open()
            self._move("claim")
            if self.harness.emitter.channel.does_io:
                # In a thread, so that a sync caller who shares the session never waits for a coroutine.
                yield Blocking(self._open_once)
            else:
                self._open_once()
            if self.parent is not None:
                yield from self.parent._outbox.deliver()
            if self._outbox.waiting:
                yield from self._outbox.deliver()
        if self._refusal is not None:
            raise self._refusal.as_type(Denied)

    def hold(self) -> None:
        """Keeps the turn from closing until the matching `release`."""
        with self.lock:
            self._holds += 1

    def release(self) -> Flow[None]:
        if self._fork_generation != forks.generation:
            return
        with self.lock:
            self._holds -= 1
            if self._holds or not self._move("let_go"):
                return
            had_opened = self._state == "closed"
        if had_opened:
            yield from self._close()
            if (sender := self._sender) is not None:
                sender.queues, sender.may_queue = False, frozenset()
                yield from self._flush()
        if self.parent is not None:
            yield from self.parent.release()

    def settle_queued_steps(self) -> Flow[Denied | None]:
        """Waits for the verdicts on the steps that did not wait. Returns the refusal of one, if any."""
        if (sender := self._sender) is None or self._fork_generation != forks.generation:
            return None
        yield from self._flush()
        return sender.take_late_refusal()

    def _flush(self) -> Flow[None]:
        yield from self.harness.emitter.flush(self.session)
        if self._outbox.waiting:
            yield from self._outbox.deliver()

    def _move(self, event: Event) -> bool:
        """True if the event changed the state."""
        with self.lock:
            before, self._state = self._state, state_after(self._state, event)
            return self._state != before

    def _open_once(self) -> None:
        with self._opening:
            if self._state in UNOPENED:
                try:
                    run_sync(self._start_in_live_session())
                except Denied as refusal:
                    self._refusal = refusal
                self._move("allow" if self._refusal is None else "refuse")

    def _start_in_live_session(self) -> Flow[None]:
        """A named session that the Guardian has closed gives way to the next. A lost one is tried again."""
        emitter = self.harness.emitter
        lost_before = False
        for attempt in range(1, MAX_GENERATIONS + 4):
            try:
                yield from self._start(lost_before=lost_before)
                return
            except StaleSession as stale:
                lost_before = not stale.closed
                if stale.closed:
                    emitter.sessions.retire(
                        emitter.channel,
                        self.session,
                        successor=stale.successor,
                        shared=attempt < MAX_GENERATIONS,
                    )
        failure = DecisionFailure(failures.HANDSHAKE_FAILURE, "The Guardian calls every new session closed.")
        self.sender.terms = self.sender.turn_id = None
        settle_failure(self.sender, Step(methods.HELLO, {}), failure)

    def _start(self, *, lost_before: bool) -> Flow[None]:
        self._speak_in(session_for(self.harness, self.identity, self.identity.session))
        yield from join_session(self.sender, self.identity)
        yield from self._send_turn_start(restartable=self.session.name is not None and not lost_before)

    def _speak_in(self, session: Session) -> None:
        harness, identity = self.harness, self.identity
        if self.parent is not None:
            session.touched = self.parent.session.touched
        if identity.labels:
            session.touched.add(("labels", label) for label in identity.labels)
        metadata = known(platform=identity.platform)
        if identity.user is not None or identity.roles is not None:
            metadata["user_context"] = identity.user_context()
        marks = known(
            context=identity.context,
            mode="watch" if harness.watching else None,
            detached=self.detached or None,
            # A record tells the application's labels from those of rules, which a replay works out anew.
            labels=list(identity.labels) or None,
            link=identity.link,
        )
        if marks:
            metadata["x_harness"] = marks
        self._sender = Sender(
            harness=harness,
            session=session,
            user=identity.user,
            tenant=identity.tenant,
            metadata=metadata,
            approver=identity.approver or harness.approver,
            on_notice=identity.on_notice or harness.on_notice or log_notice,
            outbox=self._outbox,
            # Asked once for the turn, since OpenTelemetry reads the environment each time.
            traced=is_tracing(),
        )

    def _send_turn_start(self, *, restartable: bool) -> Flow[None]:
        sender, model = self.sender, self.identity.model
        sender.turn_id = new_id()
        payload = known(
            turn_id=sender.turn_id,
            triggered_by="user_message" if self.parent is None else "agent_loop",
            parent_turn_id=self.parent.sender.turn_id if self.parent else None,
            model={"name": model} if model else None,
        )
        step = Step(methods.TURN_START, payload, restartable=restartable, fixed_id=sender.turn_id)
        try:
            yield from judge(sender, step)
        except Denied:
            self.outcome = "denied_at_start"
            raise
        finally:
            # The standard counts a turn's steps between turnStart and turnEnd, and neither of those two.
            sender.steps_sent = 0

    def _close(self) -> Flow[None]:
        sender = self.sender
        if sender.turn_id is not None:
            payload = known(
                turn_id=sender.turn_id,
                outcome=self.outcome,
                step_count=sender.steps_sent,
                tool_call_count=self.tool_call_count,
                models=[{"name": name} for name in self._answering_models] or None,
                usage=dict(self._usage) or None,
            )
            yield from tell(sender, methods.TURN_END, payload, self.outcome)
        if sender.session.name is None:
            yield from end_session(sender, _ENDINGS[self.outcome][0])


class SubagentTurn(Turn):
    """The one turn of a subagent's own session. Its start and stop are steps of the parent's turn."""

    parent: Turn

    def __init__(
        self, harness: Harness, identity: Identity, parent: Turn, parent_step_id: str | None
    ) -> None:
        super().__init__(harness, identity)
        self.parent = parent
        self._parent_step_id = parent_step_id
        self._spawn_allowed = False
        parent.hold()

    def _start(self, *, lost_before: bool) -> Flow[None]:
        parent, identity = self.parent.sender, self.identity
        self._speak_in(session_for(self.harness, identity, None))
        payload = {
            "subagent_session_id": self.session.id,
            "parent_session_id": parent.session.id,
            "parent_step_id": self._parent_step_id or parent.turn_id or parent.session.id,
            "intent_derivation": "derived_from_parent",
            "subagent_descriptor": known(
                agent_id=self.session.agent, agent_name=identity.agent, model_id=identity.model
            ),
        }
        yield from judge(parent, Step(methods.SUBAGENT_START, payload))
        self._spawn_allowed = True
        yield from join_session(self.sender, identity)
        yield from self._send_turn_start(restartable=False)

    def _close(self) -> Flow[None]:
        yield from super()._close()
        outcome = _ENDINGS[self.outcome][1] if self._spawn_allowed else "denied_at_spawn"
        payload = {
            "subagent_session_id": self.session.id,
            "outcome": outcome,
            "subagent_step_count": self.session.step_count,
        }
        yield from tell(self.parent.sender, methods.SUBAGENT_STOP, payload, outcome)


class StandInTurn(Turn):
    """Takes a turn's place for steps that belong to a session and to no turn. It never closes.

    `in_callback` keeps the model calls of an application's callback from calling that callback again.
    """

    is_stand_in = True

    def __init__(
        self, harness: Harness, session: Session, *, detached: bool = False, in_callback: bool = False
    ) -> None:
        name = session.name
        super().__init__(harness, Identity(user=name.user, tenant=name.tenant) if name else Identity())
        self.detached = detached
        self._speak_in(session)
        self.sender.queues = False
        if in_callback:
            self._outbox.muted, self.sender.approver = True, None
        if session.started:
            self.sender.agree(session.terms)
            self._state = "open"

    def ask(self, step: Step) -> Flow[Decision | None]:
        # No earlier step bears on a new call here, so it can start over in a session that was lost.
        step.restartable = step.method == methods.MODEL_CALL_REQUEST
        try:
            return (yield from super().ask(step))
        except StaleSession:
            step.restartable = False
            self._move("lose_session")
        return (yield from super().ask(step))

    def release(self) -> Flow[None]:
        yield from self._outbox.deliver()

    def _start(self, *, lost_before: bool) -> Flow[None]:
        yield from join_session(self.sender, self.identity)
