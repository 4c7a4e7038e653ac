"""A Run: a stretch of code whose calls are judged, and the places that code can have in it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, NoReturn, Protocol

from acs_harness.errors import Denied, Pending
from acs_harness.judging.harness import Harness
from acs_harness.protocol import failures, methods
from acs_harness.runs.identity import Identity
from acs_harness.runs.refusals import Refusals, SeamMark, refusal_behind
from acs_harness.runs.turn import Turn
from acs_harness.runtime import forks
from acs_harness.runtime.context import entered
from acs_harness.runtime.flow import Flow, Invoke


class Frame(NamedTuple):
    """A place in a Run."""

    run: Run
    purpose: str | None = None
    seam: SeamMark | None = None
    # The toolCallRequest whose tool is running.
    tool_request_id: str | None = None

    def for_new_thread(self) -> Detached:
        return Detached(tuple(turn.harness for turn in self.run.inherited_turns))


class Detached(NamedTuple):
    """The place of a thread that a Run started: under its Guards, but outside its turns."""

    guards: tuple[Harness, ...]

    def for_new_thread(self) -> Detached:
        return self


class Waiting(NamedTuple):
    """What an application is told of a tool call that waits for an approval."""

    approval_id: str
    question: str
    tool: str
    tool_call_id: str | None


class OpenStream(Protocol):
    """A model call whose answer the caller is still reading."""

    def fail(self, error: BaseException | str) -> Flow[None]: ...


class Run(ABC):
    """An agent's invocation, a scope, or a stand-in for code that has neither. It remembers their refusals.

    `framework` is None unless an adapter opened it. `responds` is false where no answer is a final response.
    """

    def __init__(
        self,
        harness: Harness,
        identity: Identity,
        *,
        denied: type[Denied] = Denied,
        responds: bool = True,
    ) -> None:
        self.harness = harness
        self.identity = identity
        self.framework = identity.platform
        self.denied = denied
        self.responds = responds
        # The purpose that its main calls are reported with. A guardrail's agent makes only `helper` calls.
        self.main_purpose = "main"
        # One for each Guard around this code, this Run's own first. All of them must allow.
        self.turns: tuple[Turn, ...] = ()
        self.outer: Run | None = None
        self.refusals = Refusals()
        self.latest_refusal: Denied | None = None
        # The tool calls that have come to wait for an approval, here or in a Run inside this one.
        self.waiting: list[Waiting] = []
        # The text of the last final response that got its verdict, as it was released.
        self.response: str | None = None
        self.live_streams: set[OpenStream] = set()
        # Whether a Run of the same Guard was opened inside this one, and took on its identity.
        self.has_inner_run = False
        self._live = False
        self._fork_generation = forks.generation

    @property
    def live(self) -> bool:
        return self._live and self._fork_generation == forks.generation

    @property
    def is_subagent(self) -> bool:
        """Whether an agent started this Run. A scope in a scope can have a parent turn and no such agent."""
        run = self.outer if self.turns[0].parent is not None else None
        while run is not None and not (run.framework and run.harness is self.harness):
            run = run.outer
        return run is not None

    @property
    def is_process_wide(self) -> bool:
        """Whether this only stands for `guard.install()`, and no agent or scope started the code."""
        return self.turns[0].is_stand_in and not self.turns[0].detached

    @property
    def inherited_turns(self) -> list[Turn]:
        """The turns that work started here stays under. `guard.install()` is only for work under no Run."""
        return [turn for turn in self.turns if turn.detached or not turn.is_stand_in]

    @property
    def watching(self) -> bool:
        """Whether every Guard here is in watch mode, so that nothing may be changed, held or refused."""
        return all(turn.harness.watching for turn in self.turns)

    @property
    def uses_wire(self) -> bool:
        return all(turn.harness.settings.wire for turn in self.turns)

    @property
    def holds_response(self) -> bool:
        """Whether text that may become the final response must wait for agentResponse."""
        return any(
            turn.evaluates(methods.AGENT_RESPONSE)
            and not turn.harness.watching
            and turn.harness.settings.streaming != "live"
            for turn in self.turns
        )

    def active(self) -> entered:
        """Sets this Run for a block."""
        return entered(Frame(self, "helper" if self.framework else None))

    @abstractmethod
    def attach(self) -> None:
        """Take a place among the Runs around this code. The turn itself opens at its first step."""

    def start(self) -> Flow[None]:
        """Attach, and open an agent's turn. Whatever this raises, `finish` must follow."""
        if not self.live:
            self.attach()
        yield from ()

    def finish(self, error: BaseException | None = None, *, paused: bool = False) -> Flow[None]:
        """End the Run, once. Raises the `Denied` that must take the place of `error`, or of an answer."""
        if not self.live:
            return
        self._live = False
        refusal = self._ending_refusal(error)
        own = self.turns[0]
        if own.outcome == "completed":
            if error is not None and not isinstance(error, Exception):
                own.outcome = "interrupted"
            elif isinstance(refusal, Pending):
                own.outcome = "deferred"
            elif refusal is not None or (error is not None and not paused):
                own.outcome = "error"
            elif paused:
                own.outcome = "deferred"
        if error is not None:
            for call in list(self.live_streams):
                yield from call.fail("abandoned" if isinstance(error, Exception) else error)
        for turn in self.turns:
            yield from turn.release()
            late = yield from turn.settle_queued_steps()
            if error is None:
                refusal = refusal or late
        if refusal is not None and not isinstance(error, self.denied):
            raise refusal.as_type(self.denied) from (None if isinstance(error, Denied) else error)

    def call(self, function: Callable[[], Any]) -> Flow[Any]:
        """The whole Run around one call."""
        try:
            yield from self.start()
            with self.active():
                result = yield Invoke(function)
        except GeneratorExit:
            raise
        except BaseException as error:
            yield from self.finish(error)
            raise
        yield from self.finish()
        return result

    def raise_if_refused(self) -> None:
        """Call where an answer is about to be used, to catch one that an error hook made of a refusal."""
        if (refusal := self.refusals.standing) is not None:
            raise refusal.as_type(self.denied)

    def raise_if_ended(self) -> None:
        """Like `raise_if_refused`, but leaves room for a fallback model that may yet answer."""
        if (refusal := self.refusals.final) is not None:
            raise refusal.as_type(self.denied)

    def refuse_unjudgeable(self, reasoning: str) -> None:
        """For what cannot be judged call by call, such as a live session. Returns only in watch mode."""
        refusal = Denied(
            method=methods.MODEL_CALL_REQUEST, reasoning=reasoning, failure=failures.OBSERVED_AGENT_ERROR
        )
        self._record(refusal)
        if not self.watching:
            raise refusal.as_type(self.denied)

    def refuse_response(self, problem: str) -> NoReturn:
        """Ends the Run, because a redacted final response cannot be put back in the framework's form."""
        refusal = Denied(
            method=methods.AGENT_RESPONSE,
            reasoning=f"The modify cannot be applied: {problem}.",
            reason_codes=["modify_unsupported"],
        )
        self._record(refusal)
        self.end_with(refusal)

    def end_with(self, refusal: Denied) -> NoReturn:
        """Raises the refusal, and lets no retry, fallback or error hook go on from it."""
        self.refusals.final = self.refusals.final or refusal
        raise refusal.as_type(self.denied) from None

    def refusal_behind(self, error: BaseException) -> Denied | None:
        """The refusal that an SDK made this error of, as this Run's type."""
        refusal = refusal_behind(error, self.latest_refusal)
        return None if refusal is None else refusal.as_type(self.denied)

    def note_refusal(self, refusal: Denied) -> None:
        run: Run | None = self
        while run is not None:
            run.latest_refusal, run = refusal, run.outer

    def note_waiting(self, waiting: Waiting) -> None:
        run: Run | None = self
        while run is not None and not run.turns[0].is_stand_in:
            run.waiting.append(waiting)
            run = run.outer

    def nearest(self, harness: Harness) -> Run | None:
        """The innermost live Run of one Guard, from this one outward."""
        run: Run | None = self
        while run is not None and not (run.live and run.harness is harness and not run.turns[0].is_stand_in):
            run = run.outer
        return run

    def _go_live(self, turns: tuple[Turn, ...]) -> None:
        self.turns, self._fork_generation, self._live = turns, forks.generation, True

    def _record(self, refusal: Denied) -> None:
        for turn in self.turns:
            turn.record_refusal(refusal)
        self.note_refusal(refusal)

    def _ending_refusal(self, error: BaseException | None) -> Denied | None:
        if error is None:
            return self.refusals.standing
        if not isinstance(error, Exception):
            return None
        if isinstance(error, Denied):
            return error
        return self.refusals.final or refusal_behind(error, self.latest_refusal) or self.refusals.unanswered
