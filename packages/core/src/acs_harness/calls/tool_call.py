"""One toolCallRequest and its one toolCallResult."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from acs_harness.calls.permits import Permit, obtain_permit
from acs_harness.calls.tool_traces import remember_output
from acs_harness.errors import CannotApply, Denied, is_timeout
from acs_harness.formats.content import Editable, plain, redact_all
from acs_harness.judging.step import Step
from acs_harness.protocol import methods
from acs_harness.protocol.envelope import known, new_id
from acs_harness.protocol.modifications import Modifications
from acs_harness.protocol.projection import to_json
from acs_harness.protocol.questions import Resume
from acs_harness.runs.run import Frame, Run
from acs_harness.runs.turn import Turn
from acs_harness.runtime.context import entered
from acs_harness.runtime.flow import Flow


class ToolCall:
    """One call of a tool and its result, put to every Guard around it.

    Call `request`. If it gives arguments, run the tool under `running()`, then `result` or `failed`.

    After any of the three, a `refusal` means that the model must read the neutral sentence instead. One
    that is a `Pending` waits for an approval, which only a call with the framework's `call_id` can have.
    """

    def __init__(
        self,
        run: Run,
        name: str,
        arguments: Mapping[str, Any],
        *,
        call_id: str | None = None,
        resume: Resume | None = None,
    ) -> None:
        self.name = name
        # Whether a Guardian has kept a question for this call, whatever became of it.
        self.had_question = False
        self._call_id, self._resume = call_id, resume
        # Guards that share a Guardian each ask about the call, and one yes must serve them all.
        self._attempt = new_id() if call_id and len(run.turns) > 1 else None
        self.refusal: Denied | None = None
        self._run = run
        self._arguments = dict(arguments)
        self._permits: list[Permit] = []
        self._started = 0.0

    def request(self) -> Flow[dict[str, Any] | None]:
        """The arguments that the tool must run with, or None if it must not run.

        Raises `Denied` only if the Run has already been ended by a refusal.
        """
        self._run.raise_if_ended()
        try:
            for turn in self._run.turns:
                self._permits.append((yield from obtain_permit(turn, self._ask_request(turn))))
        except GeneratorExit:
            raise
        except BaseException as error:
            yield from self.result([], status="blocked")
            if not isinstance(error, Denied):
                raise
            self.refusal = error
            return None
        self._started = time.perf_counter()
        return self._arguments

    def drop(self) -> Flow[None]:
        """Closes the question, if there is one, of a call that the framework will not run."""
        self._resume = Resume.DROP
        for turn in self._run.turns:
            if self._call_id and turn.enforces and turn.keeps_questions:
                with suppress(Denied):
                    yield from self._ask_request(turn)

    def running(self) -> entered:
        """Model calls made in this block have the purpose `tool`, and agents are this call's subagents."""
        request_id = self._permits[0].request_id if self._permits else None
        return entered(Frame(self._run, "tool", tool_request_id=request_id))

    def result(self, outputs: Sequence[Any], *, status: str = "success") -> Flow[list[Any] | None]:
        """Returns the redacted outputs, or None if they are unchanged. Only the first call counts.

        An output that was changed comes back as JSON values. `modified_content` makes them one text.
        """
        permits, self._permits = self._permits, []
        current = list(outputs)
        edited = False
        while permits:
            turn, request_id, _ = permits.pop()
            try:
                # Once one Guard has withheld the outputs, the others only learn how the call ended.
                edited |= yield from self._ask_result(
                    turn, request_id, [] if self.refusal else current, status
                )
            except Denied as refusal:
                self.refusal = self.refusal or refusal
            except GeneratorExit:
                raise
            except BaseException:
                yield from turn.release()
                self._permits = permits
                yield from self.result([], status=status)
                raise
            yield from turn.release()
        return current if edited and self.refusal is None else None

    def failed(self, error: BaseException, *, status: str | None = None) -> Flow[list[Any] | None]:
        """Like `result`, with the error's text as the output, since frameworks show that to the model."""
        outputs = [to_json(error)] if isinstance(error, Exception) else []
        return (
            yield from self.result(outputs, status=status or ("timeout" if is_timeout(error) else "failure"))
        )

    def _ask_request(self, turn: Turn) -> Flow[Step]:
        step = Step(methods.TOOL_CALL_REQUEST, {}, {"tool": self.name})
        try:
            shown = to_json(self._arguments)
        except Exception as error:
            shown = {}
            yield from turn.cannot_ask(step, error)
        # An argument that the Guardian leaves alone keeps its Python value.
        tree = {
            name: {"value": Editable(value, partial(self._arguments.__setitem__, name))}
            for name, value in shown.items()
        }

        def apply(change: Modifications) -> None:
            if change.content is not None:
                raise CannotApply("modified_content has no meaning for a tool call")
            redact_all({"arguments": tree}, change.redactions)
            self._arguments.update(change.overrides)

        step.payload, step.apply = {"tool": {"name": self.name}, "arguments": plain(tree)}, apply
        if self._call_id and turn.keeps_questions:
            step.payload["x_harness"] = known(
                call_id=self._call_id, resume=self._resume and self._resume.value, attempt=self._attempt
            )
        # Where no Guardian answered the handshake, it may be one that keeps questions.
        step.was_paused = self._resume is not None and (turn.keeps_questions or turn.terms is None)
        turn.tool_call_count += 1
        try:
            yield from turn.ask(step)
        finally:
            self.had_question |= bool(step.approval)
        return step

    def _ask_result(self, turn: Turn, request_id: str | None, outputs: list[Any], status: str) -> Flow[bool]:
        outcome = known(request_id_ref=request_id, exit_status=status)
        duration_ms = round((time.perf_counter() - self._started) * 1000) if self._started else None
        payload = {"tool": {"name": self.name}, "outputs": [], **outcome, **known(duration_ms=duration_ms)}
        step = Step(
            methods.TOOL_CALL_RESULT,
            payload,
            {"tool": self.name, "request_id_ref": request_id, "exit_status": status},
        )
        try:
            shown = to_json(outputs)
        except Exception as error:
            yield from turn.ask(step)
            yield from turn.cannot_ask(step, error)
            return False
        tree = [
            {"value": Editable(value, partial(outputs.__setitem__, index))}
            for index, value in enumerate(shown)
        ]
        edited = False

        def apply(change: Modifications) -> None:
            nonlocal edited
            if change.overrides:
                raise CannotApply("a tool's result has no parameters to override")
            redact_all({"outputs": tree}, change.redactions)
            if change.content is not None:
                outputs[:] = [change.content]
            edited = True

        payload["outputs"], step.apply = plain(tree), apply
        # Even a refused output is remembered, since the tool may have put it into a prompt's template.
        remember_output(turn.session, self.name, shown)
        yield from turn.ask(step)
        return edited
