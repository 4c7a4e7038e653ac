"""The object that an application holds."""

from __future__ import annotations

import atexit
import os
from collections.abc import Awaitable, Callable, Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, Literal

from acs_harness.calls.retrieval import judge_retrieval
from acs_harness.emitter.tracing import flush_spans, is_tracing
from acs_harness.emitter.verdict import Verdict
from acs_harness.errors import ConfigError
from acs_harness.judging.approvals import ApprovalRequest
from acs_harness.judging.callbacks import Notice
from acs_harness.judging.harness import Harness
from acs_harness.judging.questions import Question, answer_question, waiting_questions
from acs_harness.routes import ModelRoute
from acs_harness.runs.current import install, run_under, uninstall
from acs_harness.runs.identity import Identity, make_identity
from acs_harness.runs.nesting import AgentRun, ScopeRun
from acs_harness.runs.run import Run
from acs_harness.runs.sessions import end_named_session, end_session
from acs_harness.runs.turn import StandInTurn
from acs_harness.runtime.collector import protect_context
from acs_harness.runtime.flow import Blocking, Flow, run_async, run_sync
from acs_harness.runtime.threads import follow_threads
from acs_harness.scope import Scope
from acs_harness.settings import load_settings
from acs_harness.wire import install_wire_gate
from acs_harness.wire.native_clients import warn_of_native_clients
from acs_harness.wire.route_pools import pool_of

if TYPE_CHECKING:
    import ssl

Approver = Callable[[ApprovalRequest], bool | Awaitable[bool]]


class Guard:
    """Puts model calls, and an agent's other steps, before one Guardian.

    Each argument falls back to its environment variable; docs/configuration.md lists them. One Guard serves
    many threads and event loops, and survives a fork.
    """

    def __init__(
        self,
        *,
        url: str | None = None,
        policy_file: str | os.PathLike[str] | None = None,
        secret: str | bytes | None = None,
        key_id: str | None = None,
        verify: str | os.PathLike[str] | ssl.SSLContext | None = None,
        agent_id: str | None = None,
        mode: Literal["enforce", "watch"] | None = None,
        send_content: bool | None = None,
        hooks: Literal["all", "model", "standard"] | None = None,
        require: Iterable[str] | None = None,
        on_failure: Literal["deny", "proceed"] | None = None,
        on_startup_failure: Literal["refuse", "proceed"] | None = None,
        timeout: float | None = None,
        streaming: Literal["auto", "hold", "live"] | None = None,
        wire: bool | None = None,
        routes: Mapping[str, ModelRoute] | None = None,
        gateways: Iterable[str] | None = None,
        audit_file: str | os.PathLike[str] | None = None,
        approver: Approver | None = None,
        on_notice: Callable[[Notice], object] | None = None,
        on_verdict: Callable[[Verdict], object] | None = None,
    ) -> None:
        settings = load_settings(
            url=url,
            policy_file=policy_file,
            secret=secret,
            key_id=key_id,
            verify=verify,
            agent_id=agent_id,
            mode=mode,
            send_content=send_content,
            hooks=hooks,
            require=require,
            on_failure=on_failure,
            on_startup_failure=on_startup_failure,
            timeout=timeout,
            streaming=streaming,
            wire=wire,
            routes=routes,
            gateways=gateways,
            audit_file=audit_file,
        )
        self._harness = Harness(settings, approver=approver, on_notice=on_notice, on_verdict=on_verdict)
        warn_of_native_clients()

    def __deepcopy__(self, memo: dict[int, Any]) -> Guard:
        """A copy of an agent stays under the same Guard, with its sessions and connections."""
        return self

    def scope(
        self,
        *,
        session: str | None = None,
        user: str | None = None,
        roles: Iterable[str] | None = None,
        tenant: str | None = None,
        context: Mapping[str, Any] | None = None,
        labels: Iterable[str] | None = None,
        on_notice: Callable[[Notice], object] | None = None,
        approver: Approver | None = None,
    ) -> Scope:
        """One turn, in which every model call is judged. These values win over an adapter's own."""
        identity = make_identity(
            session=session,
            user=user,
            roles=roles,
            tenant=tenant,
            context=context,
            labels=labels,
            on_notice=on_notice,
            approver=approver,
        )
        return Scope(new_run(self, identity))

    def retrieved(self, source: str, texts: Iterable[str], *, query: str | None = None) -> list[str]:
        """Puts retrieved texts to the Guardian, and returns them as its verdict leaves them."""
        return run_sync(self._judge_retrieved(source, texts, query))

    async def aretrieved(self, source: str, texts: Iterable[str], *, query: str | None = None) -> list[str]:
        return await run_async(self._judge_retrieved(source, texts, query))

    def approvals(self) -> list[Question]:
        """The tool calls that wait for an answer. On a server, this and `answer` need an admin key."""
        return run_sync(waiting_questions(self._harness))

    async def aapprovals(self) -> list[Question]:
        return await run_async(waiting_questions(self._harness))

    def answer(self, id: str, *, approve: bool, by: str) -> None:
        """Records a person's answer, for the paused run to find when it resumes. Raises `NotWaiting`."""
        run_sync(answer_question(self._harness, id, approve, by))

    async def aanswer(self, id: str, *, approve: bool, by: str) -> None:
        await run_async(answer_question(self._harness, id, approve, by))

    def install(self) -> None:
        """Also judge the model calls that belong to no Run. This replaces any Guard installed before."""
        _prepare_process(self._harness)
        install(self._harness)
        # Not `close`: threads and other exit handlers may still call a model.
        atexit.unregister(self._at_exit)
        atexit.register(self._at_exit)

    def ping(self) -> bool:
        """Whether the Guardian is alive. A ping is unsigned, so it does not check the secret."""
        return run_sync(self._harness.emitter.ping())

    async def aping(self) -> bool:
        return await run_async(self._harness.emitter.ping())

    def end_session(self, name: str, *, user: str | None = None, tenant: str | None = None) -> None:
        """End the sessions of this name that this process has used: all, or those of one user or tenant."""
        run_sync(self._end_named(name, user, tenant))

    async def aend_session(self, name: str, *, user: str | None = None, tenant: str | None = None) -> None:
        await run_async(self._end_named(name, user, tenant))

    def close(self) -> None:
        """Undo `install`, end the process's own session and close connections. Named sessions stay open."""
        self._uninstall()
        run_sync(self._end_process_sessions())
        self._harness.emitter.channel.close()
        for route in self._harness.settings.routes.values():
            pool_of(route).close()

    async def aclose(self) -> None:
        self._uninstall()
        await run_async(self._end_process_sessions())
        await self._harness.emitter.channel.aclose()
        for route in self._harness.settings.routes.values():
            await pool_of(route).aclose()

    def _judge_retrieved(self, source: str, texts: Iterable[str], query: str | None) -> Flow[list[str]]:
        if not (isinstance(source, str) and source and isinstance(query, str | None)):
            raise ConfigError('source must be a name, such as "contracts", and query a string or None.')
        found = list(texts) if isinstance(texts, Iterable) and not isinstance(texts, str | dict) else None
        if found is None or not all(isinstance(text, str) for text in found):
            raise ConfigError("texts must be a list of strings. For documents, pass the text of each.")
        return judge_retrieval(run_under(self._harness), source, found, query)

    def _end_named(self, name: str, user: str | None, tenant: str | None) -> Flow[None]:
        emitter, wanted = self._harness.emitter, make_identity(session=name, user=user, tenant=tenant)
        for used in emitter.sessions.named(wanted.session or ""):
            if wanted.user in (None, used.user) and wanted.tenant in (None, used.tenant):
                turn = StandInTurn(self._harness, emitter.sessions.get(emitter.channel, used))
                yield from end_named_session(turn.sender, turn.identity)

    def _uninstall(self) -> None:
        uninstall(self._harness)
        atexit.unregister(self._at_exit)

    def _at_exit(self) -> None:
        run_sync(self._end_process_sessions())

    def _end_process_sessions(self) -> Flow[None]:
        for session in self._harness.take_process_sessions():
            yield from end_session(StandInTurn(self._harness, session).sender, "completed")
        if is_tracing():
            yield Blocking(flush_spans)


def new_run(guard: Guard, identity: Identity, **options: Any) -> Run:
    _prepare_process(guard._harness)
    kind = ScopeRun if identity.platform is None else AgentRun
    return kind(guard._harness, identity, **options)


def _prepare_process(harness: Harness) -> None:
    _keep_track_of_runs_once()
    if harness.settings.wire:
        _install_wire_gate_once()


@cache
def _keep_track_of_runs_once() -> None:
    follow_threads()
    protect_context()


@cache
def _install_wire_gate_once() -> None:
    install_wire_gate()
