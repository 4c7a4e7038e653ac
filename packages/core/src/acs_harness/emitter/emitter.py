"""Sends one step of one session, and says what a failure means under the configured posture."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from acs_harness.emitter.channels import Answer, RemoteChannel, open_channel, sign
from acs_harness.emitter.sessions import Session, table_for
from acs_harness.emitter.step_queue import Queued
from acs_harness.errors import Unreadable
from acs_harness.protocol import batches, failures, methods, stream_filter
from acs_harness.protocol.canonical import NotCanonical
from acs_harness.protocol.decisions import Decision, read_decision
from acs_harness.protocol.envelope import Json, new_id, request_envelope
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.protocol.handshake import Terms, client_hello, read_server_hello
from acs_harness.protocol.projection import to_json
from acs_harness.runtime.flow import Blocking, Flow
from acs_harness.settings import Settings

# Sockets cannot wait for any time that a Guardian might name.
_LONGEST_WAIT_SECONDS = 3600.0


@dataclass(repr=False)
class Message:
    """One request to a Guardian. `metadata` is what the envelope holds beside the agent and the session."""

    method: str
    payload: Json
    metadata: Json = field(default_factory=dict)
    tenant: str | None = None
    request_id: str = field(default_factory=new_id)
    # Set if the payload held values that canonical JSON cannot encode, and they were substituted.
    normalized: bool = False


class Emitter:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.channel = open_channel(settings)
        self.sends_content = settings.send_content or self.channel.needs_content
        self.offered = methods.HOOK_SETS[settings.hooks]
        additions = {"content": self.sends_content, "routes": sorted(settings.routes), "mode": settings.mode}
        if settings.mode == "watch":
            additions["can_enforce"] = True
        additions |= {"mask": True, stream_filter.MEMBER: True}
        servers = {name: route.server._asdict() for name, route in sorted(settings.routes.items())}
        additions |= {"remembers": True, "route_servers": servers}
        if settings.remote:
            additions[batches.MEMBER] = True
        self.hello = client_hello(self.offered, self.channel.transport, additions)
        self.sessions = table_for((self.channel.identity, repr(self.hello), settings.require))

    def shake_hands(self, session: Session, metadata: Json, tenant: str | None) -> Flow[Terms]:
        hello = self.hello
        if session.name is not None:
            named = {"name": session.name.name, "generation": session.generation}
            hello = {**hello, "x_harness": {**hello["x_harness"], "session": named}}
        message = Message(methods.HELLO, hello, session.touched.added_to(metadata), tenant)
        session.hello_id = message.request_id
        try:
            result = yield from self._exchange(session, message, self.settings.handshake_timeout)
            return read_server_hello(result, self.hello)
        except DecisionFailure as failure:
            if not failure.follows_posture:
                raise
            detail = f"The handshake got no answer. {failure.detail}"
            raise DecisionFailure(
                failures.HANDSHAKE_FAILURE, detail, follows_posture=True, reason=failure.failure
            ) from None

    def check_terms(self, terms: Terms) -> None:
        if missing := self.settings.require - terms.evaluated:
            raise DecisionFailure(
                failures.HANDSHAKE_FAILURE,
                f"The Guardian does not evaluate {', '.join(sorted(missing))}. Use one that does, such as "
                '`acs-harness serve`. To go on without, set hooks="standard" (ACS_HARNESS_HOOKS), or take '
                "the method out of require (ACS_HARNESS_REQUIRE).",
            )
        if self.settings.require_profiles:
            raise DecisionFailure(
                failures.HANDSHAKE_FAILURE,
                "ACS_REQUIRE_PROFILES is set, but this harness claims no ACS profile. Unset it to go on.",
            )

    def send(self, session: Session, terms: Terms, message: Message) -> Flow[Decision]:
        """Whatever the session has queued goes first, in the same post if it can."""
        _add_what_is_known(session, terms, message)
        result = yield from self._exchange(session, message, terms.seconds_for(message.method))
        return _read(session, terms, message.request_id, result)

    def queue(
        self,
        session: Session,
        terms: Terms,
        message: Message,
        settle: Callable[[Decision | DecisionFailure], None],
    ) -> bool:
        """Leaves the message to go with a later one. False if it must be sent by `send` after all."""

        def settle_answer(answer: Answer) -> None:
            try:
                if isinstance(answer, DecisionFailure):
                    raise answer
                outcome: Decision | DecisionFailure = _read(session, terms, message.request_id, answer)
            except DecisionFailure as failure:
                outcome = failure.with_traceback(None)
            settle(outcome)

        if not isinstance(self.channel, RemoteChannel):
            return False
        _add_what_is_known(session, terms, message)
        try:
            # It is signed now, since the application may yet change the objects in its payload.
            seconds = self._capped(terms.seconds_for(message.method))
            request = sign(_envelope(session, message), session.signer, seconds)
        except NotCanonical:
            return False
        return session.queue.add(self.channel, Queued(request, settle_answer))

    def flush(self, session: Session) -> Flow[None]:
        """Returns once each step that the session has queued is settled."""
        if session.queue.is_busy:
            yield Blocking(session.queue.send)

    def ping(self) -> Flow[bool]:
        """Whether the Guardian is alive. A ping is unsigned, so it says nothing about the secret."""
        echo = new_id()
        metadata = {"agent_id": self.settings.agent_id or "acs-harness", "session_id": new_id()}
        envelope = request_envelope(methods.PING, new_id(), metadata, {"echo": echo}, None)
        try:
            result = yield from self.channel.exchange(
                envelope, None, self._capped(self.settings.handshake_timeout)
            )
        except DecisionFailure:
            return False
        payload: Any = result.get("payload")
        return isinstance(payload, dict) and payload.get("status") == "ok" and payload.get("echo") == echo

    def proceeds_after(self, failure: DecisionFailure, terms: Terms | None) -> bool:
        if not failure.follows_posture:
            return False
        if terms is None:
            return self.settings.on_startup_failure == "proceed"
        return self.settings.on_failure == "proceed" and not terms.denies_on_failure

    def _capped(self, seconds: float) -> float:
        return min(seconds, self.settings.timeout or _LONGEST_WAIT_SECONDS)

    def _exchange(self, session: Session, message: Message, seconds: float) -> Flow[Json]:
        envelope = _envelope(session, message)
        seconds = self._capped(seconds)
        try:
            return (yield from self._after_the_queue(session, envelope, seconds))
        except NotCanonical:
            message.normalized = True
        try:
            envelope = to_json(envelope)
        except Unreadable as error:
            raise DecisionFailure(
                failures.OBSERVED_AGENT_ERROR, f"The step cannot be sent: {error}."
            ) from None
        return (yield from self._after_the_queue(session, envelope, seconds))

    def _after_the_queue(self, session: Session, envelope: Json, seconds: float) -> Flow[Json]:
        if session.queue.is_busy:
            request = sign(envelope, session.signer, seconds)
            answer: Answer | None = yield Blocking(partial(session.queue.send, request))
            if isinstance(answer, DecisionFailure):
                raise answer
            if answer is not None:
                return answer
        return (yield from self.channel.exchange(envelope, session.signer, seconds))


def _envelope(session: Session, message: Message) -> Json:
    metadata = {"agent_id": session.agent, "session_id": session.id, **message.metadata}
    return request_envelope(message.method, message.request_id, metadata, message.payload, message.tenant)


def _add_what_is_known(session: Session, terms: Terms, message: Message) -> None:
    if terms.additions.get("remembers") is True:
        message.metadata = session.touched.added_to(message.metadata)


def _read(session: Session, terms: Terms, request_id: str, result: Json) -> Decision:
    decision = read_decision(result, request_id)
    if terms.additions.get("remembers") is True:
        session.touched.learn(decision.policy_data)
    return decision
