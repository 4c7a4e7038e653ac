"""One modelCallRequest and its one modelCallResult. The wire gate and the seam gate both come here."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from acs_harness.calls.incoming import Incoming
from acs_harness.calls.messages import judge_message, response_parts, text_of
from acs_harness.calls.outgoing import Outgoing
from acs_harness.errors import Denied, is_timeout
from acs_harness.formats.content import Content
from acs_harness.formats.model import GENERATIVE_OPERATIONS, ModelAnswer, ModelRequest
from acs_harness.judging.records import record_own_refusal
from acs_harness.judging.step import Step
from acs_harness.protocol import failures, methods
from acs_harness.protocol.envelope import Json, known
from acs_harness.protocol.modifications import Modifications
from acs_harness.routes import ModelRoute, Server
from acs_harness.runs.refusals import Refusals
from acs_harness.runs.run import Frame
from acs_harness.runs.turn import Turn
from acs_harness.runtime.flow import Flow


class UnreadableRequest(ModelRequest):
    """Stands in for a request that could not be described. `begin` refuses it wherever it would be judged."""

    def __init__(self, error: Exception) -> None:
        self._error = error

    def content(self) -> Content | None:
        raise self._error


@dataclass(slots=True)
class _Leg:
    """One Guard's part in a call that it has let go."""

    turn: Turn
    request_id: str | None
    facts: Json


class ModelCall:
    """Call `begin`. If that returns, call `finish` or `fail`. Only the first of those sends a result.

    `gate` is "wire", "seam" or "late". `identify` gives bytes that are equal for equal requests.
    """

    def __init__(
        self,
        frame: Frame,
        request: ModelRequest,
        *,
        gate: str,
        identify: Callable[[], bytes],
        server: Server | None = None,
        path: str = "",
        provider: str | None = None,
    ) -> None:
        self._run = frame.run
        self._gate = gate
        self._identify = identify
        self._outgoing = Outgoing(request, server, path, provider, movable=gate == "wire")
        self._turns = [turn for turn in self._run.turns if gate != "wire" or turn.harness.settings.wire]
        # An embedding or a token count made below the main seam is not the main call.
        aside = frame.purpose == "main" and request.operation not in GENERATIVE_OPERATIONS
        self._purpose = "helper" if aside else frame.purpose
        self._marks = [] if (aside and gate == "wire") or frame.seam is None else list(frame.seam.chain())
        self._memories: list[Refusals] = [mark.refusals for mark in self._marks]
        if self._purpose == "main":
            self._memories.append(self._run.refusals)
        # Those that are still owed a result, and all.
        self._legs: list[_Leg] = []
        self._allowed_by: list[_Leg] = []
        self._made_up_for: list[tuple[Refusals, Denied]] = []
        # Whether a streamed answer must be read to its end and judged before any of it is passed on.
        self.holds = False

    @property
    def edited(self) -> bool:
        return self._outgoing.edited

    @property
    def route(self) -> ModelRoute | None:
        """Where the call must go instead."""
        return self._outgoing.route

    @property
    def passive(self) -> bool:
        """After `begin`: no verdict can stop or change anything, so nothing may be edited or kept back."""
        return all(turn.harness.watching or turn.terms is None for turn in self._turns)

    def begin(self) -> Flow[None]:
        """Raises `Denied` unless the request may leave."""
        # At a seam, the first mark is the call's own.
        for mark in self._marks if self._gate == "wire" else self._marks[1:]:
            mark.exchanges += 1
        try:
            self._raise_if_refused_before()
            for turn in self._turns:
                yield from self._ask_request(turn)
        except GeneratorExit:
            raise
        except BaseException as error:
            yield from self.fail("not_sent")
            if isinstance(error, Denied):
                self._remember(error, final=False)
            raise
        for memory in self._memories:
            if memory.unanswered is not None:
                self._made_up_for.append((memory, memory.unanswered))
                memory.unanswered = None

    def go_live(self) -> None:
        """The caller now reads the stream. If the Run breaks off first, the call is failed as abandoned."""
        self._run.live_streams.add(self)

    def finish(
        self,
        answer: ModelAnswer,
        *,
        error: BaseException | str | None = None,
        frozen: str | None = None,
    ) -> Flow[bool]:
        """Raises `Denied` unless the answer may be used. True if it was redacted.

        `error` cut the answer short. `frozen` says why it can no longer be changed. If `answer.content()`
        raises, the answer is refused.
        """
        legs = self._take_legs()
        if not legs:
            raise Denied(
                method=methods.MODEL_CALL_RESULT,
                reasoning="The run broke off before this answer was judged.",
                failure=failures.OBSERVED_AGENT_ERROR,
            )
        incoming = Incoming(answer, error_type_of(error), frozen, counts=not self._superseded)
        untold = legs.copy()
        try:
            while untold:
                leg = untold.pop()
                yield from incoming.judge(leg.turn, leg.request_id, leg.facts)
            # Also where it was cut short, since the caller gets the part that came.
            yield from self._ask_final_response(incoming)
        except GeneratorExit:
            raise
        except BaseException as stop:
            if isinstance(stop, Denied):
                self._remember(stop, final=True)
            for leg in reversed(untold):
                yield from incoming.report(leg.turn, leg.request_id, leg.facts)
            yield from _release(legs)
            raise
        if incoming.error_type is None:
            for memory in self._memories:
                memory.answered()
        else:
            self._restore_unanswered()
        yield from _release(legs)
        return incoming.edited

    def fail(self, error: BaseException | str, answer: ModelAnswer | None = None) -> Flow[None]:
        """Nothing more reaches the caller, so there is nothing to refuse. `answer` is what came before."""
        legs = self._take_legs()
        if legs:
            self._restore_unanswered()
            error_type = error_type_of(error)
            if error_type in ("cancelled", "abandoned") and any(mark.timed_out() for mark in self._marks):
                error_type = "timeout"
            incoming = Incoming(answer or ModelAnswer(), error_type, None, counts=not self._superseded)
            for leg in reversed(legs):
                yield from incoming.report(leg.turn, leg.request_id, leg.facts)
            yield from _release(legs)

    def _ask_request(self, turn: Turn) -> Flow[None]:
        turn.hold()
        try:
            yield from turn.open()
            step = yield from self._request_step(turn)
            decision = yield from turn.ask(step)
        except GeneratorExit:
            raise
        except BaseException:
            yield from turn.release()
            raise
        self._legs.append(_Leg(turn, step.request_id, step.facts))
        self._allowed_by = self._legs.copy()
        if self._gate == "seam" and self._marks and step.request_id:
            self._marks[0].request_ids[turn] = step.request_id
        if not turn.harness.watching and turn.terms is not None:
            streaming = turn.harness.settings.streaming
            judged = turn.evaluates(methods.MODEL_CALL_RESULT) or turn.evaluates(methods.AGENT_RESPONSE)
            waived = decision is not None and decision.policy_data.get("stream") == "live"
            self.holds = self.holds or streaming == "hold" or (streaming == "auto" and judged and not waived)

    def _request_step(self, turn: Turn) -> Flow[Step]:
        outgoing, routes = self._outgoing, turn.harness.settings.routes
        additions = known(
            purpose=self._purpose,
            gate=self._gate,
            detached=turn.detached or None,
            supersedes=next(
                (mark.request_ids[turn] for mark in self._marks if turn in mark.request_ids), None
            ),
        )
        destination = outgoing.destination(routes)
        facts = {
            **additions,
            "operation": outgoing.request.operation,
            "asked": destination,
            "sent": destination,
        }
        approved = any(not leg.turn.harness.watching for leg in self._legs)
        fixed = "another Guard has already approved the destination" if approved else None
        frozen = "the call had already been made" if self._gate == "late" else None

        def apply(change: Modifications) -> None:
            facts["changes"] = outgoing.apply(change, turn, fixed, frozen)
            facts["sent"] = outgoing.destination(routes)

        step = Step(methods.MODEL_CALL_REQUEST, {}, facts, apply)
        if turn.evaluates(step.method):
            try:
                step.payload = outgoing.payload(turn, additions)
            except Exception as error:
                yield from turn.cannot_ask(step, error)
                step.payload = outgoing.payload(turn, additions, with_content=False)
        return step

    def _ask_final_response(self, incoming: Incoming) -> Flow[None]:
        run = self._run
        if self._purpose != "main" or not run.responds:
            return
        content = incoming.readable_content()
        output_tools = self._marks[0].output_tools if self._marks else frozenset()
        parts = response_parts(content, output_tools) if content else []
        if parts and not (self._superseded and text_of(parts) == run.response):
            incoming.edited |= yield from judge_message(run, methods.AGENT_RESPONSE, parts, incoming.frozen)
            run.response = text_of(parts)

    @property
    def _superseded(self) -> bool:
        """A gate below this seam judged the call again, and reported its usage."""
        return self._gate == "seam" and bool(self._marks) and self._marks[0].exchanges > 0

    @cached_property
    def _fingerprint(self) -> bytes:
        return hashlib.sha256(self._identify()).digest()

    def _raise_if_refused_before(self) -> None:
        refusal = self._run.refusals.final
        for memory in self._memories:
            if refusal is None and memory.by_request:
                refusal = memory.by_request.get(self._fingerprint)
        if refusal is not None:
            raise refusal.as_type(Denied)

    def refuse(self, refusal: Denied, *, final: bool) -> None:
        """For what goes wrong after a verdict let the call go. `final` if the answer is refused."""
        self._remember(refusal, final=final)
        for leg in self._allowed_by:
            step = Step(refusal.method, {}, leg.facts, request_id=leg.request_id)
            record_own_refusal(leg.turn, step, refusal)

    def _remember(self, refusal: Denied, *, final: bool) -> None:
        refusal = refusal.as_type(Denied)
        self._run.note_refusal(refusal)
        for memory in self._memories:
            memory.unanswered = memory.by_request[self._fingerprint] = refusal
        if final and self._purpose == "main":
            self._run.refusals.final = refusal

    def _restore_unanswered(self) -> None:
        for memory, refusal in self._made_up_for:
            memory.unanswered = memory.unanswered or refusal

    def _take_legs(self) -> list[_Leg]:
        self._run.live_streams.discard(self)
        with self._turns[0].lock:
            legs, self._legs = self._legs, []
        return legs


def _release(legs: list[_Leg]) -> Flow[None]:
    for leg in legs:
        yield from leg.turn.release()


def error_type_of(error: BaseException | str | None) -> str | None:
    if error is None or isinstance(error, str):
        return error
    if isinstance(error, GeneratorExit):
        return "abandoned"
    if not isinstance(error, Exception):
        return "cancelled"
    return "timeout" if is_timeout(error) else type(error).__name__
