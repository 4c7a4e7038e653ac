"""The seam gate: judges one call at a framework's model seam, unless the wire gate is known to see it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, Generic, TypeVar

from acs_harness.adapter.seam_call import SeamCall
from acs_harness.adapter.seam_request import StoredRequest
from acs_harness.calls.incoming import UnreadableAnswer
from acs_harness.calls.model_call import ModelCall, UnreadableRequest
from acs_harness.errors import CannotApply, Denied
from acs_harness.formats.model import ModelAnswer, ModelRequest
from acs_harness.judging.refusing import own_failure
from acs_harness.protocol import failures, methods
from acs_harness.runs.current import current_frame
from acs_harness.runs.refusals import SeamMark
from acs_harness.runtime.context import entered
from acs_harness.runtime.flow import Flow, Invoke

T = TypeVar("T")


class SeamGate(Generic[T]):
    """The steps of `call_model`, for a seam that has another shape. `SeamStream` takes a stream through it.

    Call `before`, then the model under `active()`, then `after`. If any of them raises, call `failed`.
    `stored` says that the answer comes from the framework's cache, and so costs nothing.
    """

    def __init__(self, call: SeamCall[T], *, stored: bool = False) -> None:
        frame = current_frame()
        if frame is None:
            raise (call.denied or Denied)(
                method=methods.MODEL_CALL_REQUEST,
                reasoning="The adapter met a model call outside any run, so no Guard is known for it.",
                failure=failures.OBSERVED_AGENT_ERROR,
            )
        self.call, self._run, self._stored = call, frame.run, stored
        purpose = call.purpose or frame.purpose
        self._mark = SeamMark(
            frame.seam if purpose == frame.purpose else None, frozenset(call.output_tools), call.timed_out
        )
        self._frame = frame._replace(purpose=purpose, seam=self._mark)
        # Whether the call is left to the wire gate.
        self.on_wire = call.reaches_wire and self._run.uses_wire and not stored
        # Set once this gate has put the call to the Guardian.
        self.judged: ModelCall | None = None

    @property
    def passes_through(self) -> bool:
        """Whether all of a stream's items may go on as they come. Ask once the first has come."""
        if self.judged is not None:
            return self.judged.passive
        return self._run.watching or (self._mark.exchanges > 0 and self._mark.refusals.standing is None)

    @property
    def passes_text(self) -> bool:
        """Whether a stream's text may go on before the verdict on the answer, as it would at the wire."""
        return self.judged is not None and not self.judged.holds and self._mark.refusals.standing is None

    @property
    def needs_result(self) -> bool:
        """Whether `after` will read the result. If not, a stream's items need not be kept."""
        return self.judged is not None or self._mark.exchanges == 0

    @contextmanager
    def active(self) -> Iterator[None]:
        with entered(self._frame), self.call.sending():
            yield

    def before(self) -> Flow[Any]:
        """Returns what to give to `send`: None unless the request was changed."""
        if self.on_wire:
            self._run.raise_if_ended()
            return None
        request, self.judged = self._model_call("seam")
        yield from self.judged.begin()
        try:
            # A cancellation that came while the Guardian decided lands here, before the model is called.
            yield Invoke(lambda: None)
            return self._prepare(request) if self.judged.edited and not self._stored else None
        except GeneratorExit:
            raise
        except BaseException:
            yield from self.judged.fail("not_sent")
            raise

    def after(
        self,
        result: T,
        *,
        read: Callable[[T], ModelAnswer] | None = None,
        error: BaseException | None = None,
        frozen: str | None = None,
    ) -> Flow[T]:
        """Returns the result to use. `error` cut it short, and `frozen` says why it cannot be changed."""
        if (refusal := self._mark.refusals.standing) is not None:
            # Something below made an ordinary answer of a refusal.
            raise refusal.as_type(Denied)
        if self.judged is None:
            if self._mark.exchanges or self.call.is_cache_hit(result):
                return result
            _, self.judged = self._model_call("late")
            yield from self.judged.begin()
        try:
            answer = (read or self.call.read)(result)
        except Exception as problem:
            if error is not None:
                # Half an answer that cannot be read is not delivered, so there is nothing to refuse.
                raise error from error.__cause__
            answer = UnreadableAnswer(problem)
        if self._stored:
            answer.usage = answer.billing = answer.response_id = None
        if not (yield from self.judged.finish(answer, error=error, frozen=frozen)):
            return result
        try:
            return self.call.rebuild(result, answer)
        except Exception as problem:
            reason = _reason_for(problem)
        raise self.refusal(methods.MODEL_CALL_RESULT, reason)

    def failed(self, error: BaseException, partial_result: T | None = None) -> Flow[None]:
        """Sends the result that is owed. Raises `Denied` if the error is what an SDK made of a refusal."""
        if self.judged is not None:
            answer = None
            if partial_result and not self._stored:
                with suppress(Exception):
                    answer = self.call.read(partial_result)
            yield from self.judged.fail(error, answer)
        kind = self.call.denied or self._run.denied
        if isinstance(error, Denied):
            if not isinstance(error, kind):
                raise error.as_type(kind) from None
        elif isinstance(error, Exception) and (refusal := self._mark.refusals.standing) is not None:
            raise refusal.as_type(kind) from error

    def refusal(self, method: str, reason: str) -> Denied:
        """Records and returns the refusal of a modify that turned out not to fit the framework's objects."""
        assert self.judged is not None
        reasoning = f"The modify cannot be applied: {reason.rstrip('.')}."
        refusal = Denied(method=method, reasoning=reasoning, reason_codes=["modify_unsupported"])
        self.judged.refuse(refusal, final=method == methods.MODEL_CALL_RESULT)
        return refusal

    def rewritten(self, item: Any, text: str, reasoning: str, *, alone: bool = False) -> Any:
        """A stream's item with other text, or a refusal."""
        try:
            return self.call.with_text(item, text, reasoning, alone=alone)
        except Exception as problem:
            reason = _reason_for(problem)
        raise self.refusal(methods.MODEL_CALL_RESULT, reason)

    def _prepare(self, request: ModelRequest) -> Any:
        try:
            return self.call.prepare(request)
        except Exception as problem:
            # Refused outside this block, since a framework's error can quote the prompt.
            reason = _reason_for(problem)
        raise self.refusal(methods.MODEL_CALL_REQUEST, reason)

    def _model_call(self, gate: str) -> tuple[ModelRequest, ModelCall]:
        call = self.call
        try:
            request = call.describe()
        except Exception as error:
            request = UnreadableRequest(error)
        judged = ModelCall(
            self._frame,
            StoredRequest(request) if self._stored else request,
            gate=gate,
            identify=self._identify,
            server=call.server,
            provider=call.provider,
        )
        return request, judged

    def _identify(self) -> bytes:
        call = self.call
        try:
            request = call.describe()
            content = request.content()
            parts = (request.model, request.max_tokens, request.temperature, content and content.to_json())
        except Exception:
            parts = (None, None, None, None)
        return ascii((type(call), call.provider, call.server, parts)).encode()


def call_model(call: SeamCall[T]) -> Flow[T]:
    """One model call that is not a stream. Raises the adapter's `Denied`."""
    return _through_gate(call, call.send, stored=False)


def judge_stored_answer(call: SeamCall[T], result: T) -> Flow[T]:
    """An answer from the framework's cache, as the current caller may have it. `call` is never sent."""
    return _through_gate(call, lambda _: result, stored=True)


def _through_gate(call: SeamCall[T], send: Callable[[Any], Any], *, stored: bool) -> Flow[T]:
    gate = SeamGate(call, stored=stored)
    try:
        edited = yield from gate.before()
        with gate.active():
            result = yield Invoke(partial(send, edited))
        return (yield from gate.after(result))
    except GeneratorExit:
        raise
    except BaseException as error:
        yield from gate.failed(error)
        raise


def _reason_for(problem: Exception) -> str:
    return str(problem) if isinstance(problem, CannotApply) else own_failure(problem).detail
