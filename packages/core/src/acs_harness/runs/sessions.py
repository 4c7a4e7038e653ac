"""Finds a caller's session, and sends the steps that begin and end it."""

from __future__ import annotations

from contextlib import suppress

from acs_harness.emitter.sessions import Session, SessionName
from acs_harness.errors import Denied
from acs_harness.judging.harness import DEFAULT_AGENT, Harness
from acs_harness.judging.judge import judge, tell
from acs_harness.judging.refusing import own_failure, settle_failure
from acs_harness.judging.sender import Sender
from acs_harness.judging.sending import StaleSession
from acs_harness.judging.step import Step
from acs_harness.protocol import failures, methods
from acs_harness.protocol.envelope import known
from acs_harness.protocol.failures import DecisionFailure
from acs_harness.runs.identity import Identity
from acs_harness.runtime.flow import Blocking, Flow, run_sync


def session_for(harness: Harness, identity: Identity, name: str | None) -> Session:
    """The caller's session of this name, or a new one if there is no name."""
    emitter = harness.emitter
    agent = harness.settings.agent_id or identity.agent or identity.platform or DEFAULT_AGENT
    if name is None:
        return Session(emitter.channel, agent)
    return emitter.sessions.get(emitter.channel, SessionName(agent, identity.tenant, identity.user, name))


def join_session(sender: Sender, identity: Identity) -> Flow[None]:
    """Gives the sender its terms. The first to join shakes hands and sends sessionStart."""
    session, attempts_seen = sender.session, sender.session.attempts
    with session.opening:
        if session.started:
            sender.agree(session.terms)
            return
        # Those who waited through a failed handshake share its outcome, and do not queue up for their own.
        if session.attempts == attempts_seen or session.last_refusal is None:
            session.last_refusal = yield from _shake_hands(sender)
            session.attempts += 1
        if (failure := session.last_refusal) is not None:
            if failure.reason == failures.SESSION_CLOSED and session.name is not None:
                raise StaleSession(closed=True, successor=failure.successor)
            sender.terms = None
            settle_failure(sender, Step(methods.HELLO, {}, request_id=session.hello_id), failure)
            return
        sender.agree(session.terms)
        # Only the turn that has just shaken hands knows what the hello says to be up to date.
        sender.renew_queueing(session.terms.additions if session.terms else {})
        payload = known(user_identity=identity.user_context() or None)
        yield from judge(sender, Step(methods.SESSION_START, payload, restartable=session.name is not None))
        session.started = True


def end_session(sender: Sender, reason: str) -> Flow[None]:
    session = sender.session
    if session.started:
        summary = {"step_count": session.step_count, "decision_failures": dict(session.failures)}
        yield from tell(sender, methods.SESSION_END, {"reason": reason, "summary": summary}, reason)
        session.started = False


def end_named_session(sender: Sender, identity: Identity) -> Flow[None]:
    """Gives the name a clean session, if this process has used the present one."""
    session, emitter = sender.session, sender.harness.emitter
    if not (session.terms or session.touched.entries) or not emitter.sessions.retire(
        emitter.channel, session
    ):
        return
    if session.terms is None:
        # The session had fallen out of the table, so the Guardian may still have it open.
        with suppress(StaleSession, Denied):
            yield Blocking(lambda: run_sync(join_session(sender, identity)))
    yield from end_session(sender, "completed")


def _shake_hands(sender: Sender) -> Flow[DecisionFailure | None]:
    emitter = sender.harness.emitter
    try:
        terms = yield from emitter.shake_hands(sender.session, sender.metadata, sender.tenant)
        emitter.check_terms(terms)
        if "link" in sender.metadata.get("x_harness", ()) and "caller" not in terms.additions:
            detail = "The Guardian cannot continue an application's call. Use the application's Guardian."
            raise DecisionFailure(failures.HANDSHAKE_FAILURE, detail)
    except DecisionFailure as failure:
        return failure.with_traceback(None)
    except Exception as error:
        return own_failure(error)
    sender.session.terms = terms
    return None
