"""One modelCallRequest and its one modelCallResult. The wire gate and the seam gate both come here."""

from __future__ import annotations

from collections.abc import Callable

from acs_harness.calls.incoming import Incoming
from acs_harness.calls.linking import Linking, gateways_refusal
from acs_harness.calls.masks import restorer_for
from acs_harness.calls.messages import judge_message, response_parts, text_of
from acs_harness.calls.outgoing import Outgoing
from acs_harness.calls.permits import Permit, give_back, obtain_permit
from acs_harness.calls.retries import RetryCheck
from acs_harness.calls.stream_plan import StreamPlan
from acs_harness.calls.uploads import judges_of_uploads
from acs_harness.errors import Denied, is_timeout
from acs_harness.filtering.restoring import Restoring
from acs_harness.filtering.stream_filter import Rewriters
from acs_harness.formats.content import Content
from acs_harness.formats.model import GENERATIVE_OPERATIONS, UPLOAD, ModelAnswer, ModelRequest
from acs_harness.judging.step import Facts, Step
from acs_harness.masking.answers import Restorer
from acs_harness.protocol import failures, methods
from acs_harness.protocol.envelope import known
from acs_harness.protocol.links import GATEWAY_PROVIDER, read_link
from acs_harness.protocol.modifications import Modifications
from acs_harness.routes import ModelRoute, Server
from acs_harness.runs.run import Frame
from acs_harness.runs.turn import Turn
from acs_harness.runtime.flow import Flow
from acs_harness.translation import Translation


class UnreadableRequest(ModelRequest):
    """Stands in for a request that could not be described. `begin` refuses it wherever it would be judged."""

    def __init__(self, error: Exception) -> None:
        self._error = error

    def content(self) -> Content | None:
        raise self._error


class ModelCall:
    """One request to a model and its answer, put to every Guard around the call.

    Call `begin`. If that returns, call `finish` or `fail`. Only the first of those sends a result.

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
        # A call with no path is one that no gate has read, so nothing can put the link into it.
        self.linking = Linking(self._run.turns if gate == "wire" and path else (), server, path)
        provider = GATEWAY_PROVIDER if self.linking.asks_gateway else provider
        self._outgoing = Outgoing(request, server, path, provider, movable=gate == "wire")
        self._turns = [turn for turn in self._run.turns if gate != "wire" or turn.harness.settings.wire]
        # An embedding or a token count made below the main seam is not the main call.
        aside = frame.purpose == "main" and request.operation not in GENERATIVE_OPERATIONS
        self._purpose = "helper" if aside else frame.purpose
        self._marks = [] if (aside and gate == "wire") or frame.seam is None else list(frame.seam.chain())
        self._retries = RetryCheck(self._run, self._marks, identify, main=self._purpose == "main")
        # One for each Guard that has allowed the request.
        self._permits: list[Permit] = []
        self._result_sent = False
        self._restorer: Restorer | None = None
        self._stream_plan = StreamPlan()

    @property
    def holds(self) -> bool:
        """After `begin`: a streamed answer must be judged whole before any of it is passed on."""
        return self._stream_plan.holds

    @property
    def rewriters(self) -> Rewriters:
        """After `begin`: what the text of a stream that is not held must pass through. False if nothing."""
        restore = [Restoring(self.restorer.restore)] if self.restorer else []
        return Rewriters(restore, self._stream_plan.of_result, self._stream_plan.of_response)

    @property
    def edited(self) -> bool:
        return self._outgoing.edited

    @property
    def route(self) -> ModelRoute | None:
        """Where the call must go instead."""
        return self._outgoing.route

    @property
    def translation(self) -> Translation | None:
        """The request in the route's format, if that is not its own."""
        return self._outgoing.translation

    @property
    def restorer(self) -> Restorer | None:
        """After `begin`: what puts masked values back in a piece of the answer. None if there are none."""
        return self._restorer if self._restorer is not None and self._restorer.has_values else None

    @property
    def passive(self) -> bool:
        """After `begin`: no verdict can stop or change anything, so nothing may be edited or kept back."""
        return not any(turn.enforces for turn in self._turns)

    def begin(self) -> Flow[None]:
        """Raises `Denied` unless the request may leave."""
        # Each model seam above this call counts it. At a seam gate, the first mark is the call's own.
        for mark in self._marks if self._gate == "wire" else self._marks[1:]:
            mark.exchanges += 1
        try:
            self._retries.raise_if_refused_before()
            if self._outgoing.request.operation == UPLOAD:
                self._turns = yield from judges_of_uploads(self._turns)
            for turn in self._turns:
                self._permits.append((yield from obtain_permit(turn, self._ask_request(turn))))
        except GeneratorExit:
            raise
        except BaseException as error:
            yield from self.fail("not_sent")
            if isinstance(error, Denied):
                self._retries.refused(error, final=False)
            raise
        self._retries.allowed()
        self._restorer = restorer_for(self._turns)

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
        """Raises `Denied` unless the answer may be used. True if it was redacted or restored.

        `error` cut the answer short. `frozen` says why it can no longer be changed. If `answer.content()`
        raises, the answer is refused.
        """
        permits = self._take_permits()
        if not permits:
            raise Denied(
                method=methods.MODEL_CALL_RESULT,
                reasoning="The run broke off before this answer was judged.",
                failure=failures.OBSERVED_AGENT_ERROR,
            )
        incoming = Incoming(answer, error_type_of(error), frozen, counts=not self._superseded)
        untold = permits.copy()
        try:
            # Values are restored before the verdicts, so that no rule can be passed by a placeholder.
            refusal = incoming.restore(self._restorer, self._output_tools) if self._restorer else None
            while untold:
                yield from incoming.judge(untold.pop())
            if refusal is not None:
                self.refuse(refusal, final=True)
                raise refusal
            # An answer that was cut short is judged as a response too, since the caller gets what came.
            yield from self._ask_final_response(incoming)
        except GeneratorExit:
            raise
        except BaseException as stop:
            if isinstance(stop, Denied):
                self._retries.refused(stop, final=True)
            for permit in reversed(untold):
                yield from incoming.report(permit)
            yield from give_back(permits)
            raise
        if incoming.error_type is None:
            self._retries.answered()
        else:
            self._retries.failed()
        yield from give_back(permits)
        return incoming.edited

    def fail(self, error: BaseException | str, answer: ModelAnswer | None = None) -> Flow[None]:
        """Nothing more reaches the caller, so there is nothing to refuse. `answer` is what came before."""
        error_type = error_type_of(error)
        if error_type in ("cancelled", "abandoned") and any(mark.timed_out() for mark in self._marks):
            error_type = "timeout"
        yield from self._report(
            Incoming(answer or ModelAnswer(), error_type, None, counts=not self._superseded)
        )

    def fail_at_gateway(self) -> Flow[Denied]:
        """For a 403 that is the gateway's own refusal. Gives what the caller must get."""
        incoming = Incoming(ModelAnswer(), "403", None, counts=False)
        yield from self._report(incoming)
        refusal = gateways_refusal(incoming.reported)
        self.refuse(refusal, final=refusal.method == methods.MODEL_CALL_RESULT)
        return refusal

    def refuse(self, refusal: Denied, *, final: bool) -> None:
        """For what goes wrong after a verdict let the call go. `final` if the answer is refused."""
        for permit in self._permits:
            permit.turn.record_refusal(refusal, permit.request_id, permit.facts)
        self._retries.refused(refusal, final=final)

    def _report(self, incoming: Incoming) -> Flow[None]:
        if permits := self._take_permits():
            self._retries.failed()
            for permit in reversed(permits):
                yield from incoming.report(permit)
            yield from give_back(permits)

    def _ask_request(self, turn: Turn) -> Flow[Step]:
        step = yield from self._request_step(turn)
        for mark in self._marks:
            step.approved |= mark.take_approvals(turn, self._outgoing.tuning.model)
        decision = yield from turn.ask(step)
        self.linking.take(turn, decision)
        if self._gate == "seam" and self._marks and step.request_id:
            self._marks[0].request_ids[turn] = step.request_id
            self._marks[0].approvals[turn] = (self._outgoing.tuning.model, step.approved)
        if turn.enforces:
            hooks = [methods.MODEL_CALL_RESULT, *([methods.AGENT_RESPONSE] if self._may_respond else [])]
            judged = [method for method in hooks if turn.evaluates(method)]
            policy_data = decision.policy_data if decision else {}
            held_by = self._stream_plan.add(turn.harness.settings.streaming, judged, policy_data)
            if self._outgoing.request.stream:
                step.facts["held_by"] = held_by
        return step

    def _request_step(self, turn: Turn) -> Flow[Step]:
        outgoing, routes = self._outgoing, turn.harness.settings.routes
        supersedes = next((mark.request_ids[turn] for mark in self._marks if turn in mark.request_ids), None)
        if supersedes is None and (link := read_link(turn.identity.link)):
            supersedes = link.request_id
        detached = turn.detached or None
        purpose = self._run.main_purpose if self._purpose == "main" else self._purpose
        additions = known(purpose=purpose, gate=self._gate, detached=detached, supersedes=supersedes)
        if tier := dict(outgoing.request.tier or ()):
            additions["tier"] = tier
        destination = outgoing.destination(routes)
        if outgoing.request.operation != UPLOAD and (
            linked := self.linking.providers(turn, destination["provider"])
        ):
            additions["gateways"] = linked
        facts: Facts = {
            "purpose": purpose,
            "gate": self._gate,
            "detached": detached,
            "supersedes": supersedes,
            "operation": outgoing.request.operation,
            "asked": destination,
            "sent": destination,
            "billing": {"asked_tier": tier} if tier else None,
        }
        approved = any(not permit.turn.harness.watching for permit in self._permits)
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
        if not self._may_respond:
            return
        content = incoming.readable_content()
        parts = response_parts(content, self._output_tools) if content else []
        if parts and not (self._superseded and text_of(parts) == run.response):
            incoming.edited |= yield from judge_message(run, methods.AGENT_RESPONSE, parts, incoming.frozen)
            run.response = text_of(parts)

    @property
    def _output_tools(self) -> frozenset[str]:
        return self._marks[0].output_tools if self._marks else frozenset()

    @property
    def _may_respond(self) -> bool:
        """The answer is the run's final response, unless it calls a tool."""
        return self._purpose == "main" and self._run.responds

    @property
    def _superseded(self) -> bool:
        """A gate below this seam judged the call again, and reported its usage."""
        return self._gate == "seam" and bool(self._marks) and self._marks[0].exchanges > 0

    def _take_permits(self) -> list[Permit]:
        """The permits that are owed a result. Only the first to ask gets any."""
        self._run.live_streams.discard(self)
        with self._turns[0].lock:
            sent, self._result_sent = self._result_sent, True
        return [] if sent else self._permits


def error_type_of(error: BaseException | str | None) -> str | None:
    if error is None or isinstance(error, str):
        return error
    if isinstance(error, GeneratorExit):
        return "abandoned"
    if not isinstance(error, Exception):
        return "cancelled"
    return "timeout" if is_timeout(error) else type(error).__name__
