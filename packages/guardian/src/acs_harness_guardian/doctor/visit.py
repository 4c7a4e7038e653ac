"""One short session with the Guardian, through the harness's own emitter."""

from __future__ import annotations

from contextlib import suppress
from typing import Any, Self, TypeVar

import orjson

from acs_harness.emitter.emitter import Emitter, Message
from acs_harness.emitter.sessions import Session
from acs_harness.protocol import methods
from acs_harness.protocol.decisions import Decision
from acs_harness.protocol.envelope import Json
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.protocol.handshake import Terms
from acs_harness.runtime.flow import Flow
from acs_harness.settings import Settings

AGENT = "acs-harness-doctor"

T = TypeVar("T")


class Visit:
    """Leaving the `with` block ends the session. Nothing is written to the audit file."""

    def __init__(self, settings: Settings, tenant: str | None = None) -> None:
        self._tenant = tenant
        self.emitter = Emitter(settings)
        # This asks the Guardian for warnings about its store.
        self.emitter.hello["x_harness"]["diagnose"] = True
        self.terms: Terms | None = None
        # The last reply as it came, verified or not. It only ever serves to explain a failure.
        self.reply: Json = {}
        self._session = Session(self.emitter.channel, settings.agent_id or AGENT)
        self._is_open = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            if self._is_open and (self.terms is None or methods.SESSION_END in self.terms.evaluated):
                with suppress(DecisionFailure):
                    self.send(Message(methods.SESSION_END, {"reason": "completed"}))
        finally:
            self.emitter.channel.close()

    def ping(self) -> bool:
        return self._run(self.emitter.ping())

    def shake_hands(self) -> Terms:
        try:
            self.terms = self._run(self.emitter.shake_hands(self._session, {}, self._tenant))
            return self.terms
        finally:
            # A Guardian whose hello we reject has opened a session all the same.
            self._is_open = self.terms is not None or "result" in self.reply

    def send(self, message: Message) -> Decision:
        message.tenant = self._tenant
        milliseconds = round(self.emitter.settings.handshake_timeout * 1000)
        terms = self.terms or Terms(frozenset(), milliseconds, {}, denies_on_failure=True)
        return self._run(self.emitter.send(self._session, terms, message))

    def _run(self, flow: Flow[T]) -> T:
        """`run_sync`, but it keeps the reply, which the emitter drops when it cannot verify it."""
        self.reply = {}
        try:
            effect = next(flow)
            while True:
                try:
                    outcome = effect.run()
                except Exception as error:
                    effect = flow.throw(error)
                else:
                    self.reply = _reply_in(outcome)
                    effect = flow.send(outcome)
        except StopIteration as finished:
            result: T = finished.value
            return result


def _reply_in(outcome: Any) -> Json:
    """A remote exchange gives a status and a body, and an embedded one the reply itself."""
    if isinstance(outcome, tuple):
        with suppress(orjson.JSONDecodeError):
            outcome = orjson.loads(outcome[1])
    return outcome if isinstance(outcome, dict) else {}
