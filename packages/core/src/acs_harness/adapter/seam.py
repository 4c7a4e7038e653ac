"""The seam gate: one call at a framework's model seam."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Generator
from functools import partial
from typing import Any, Generic, TypeVar

from acs_harness.adapter.reading import aread_under, read_under
from acs_harness.calls.incoming import UnreadableAnswer
from acs_harness.calls.model_call import ModelCall, UnreadableRequest
from acs_harness.errors import Denied
from acs_harness.formats.model import ModelAnswer, ModelRequest
from acs_harness.judging.judge import own_failure
from acs_harness.protocol import failures, methods
from acs_harness.routes import Server
from acs_harness.runs.current import current_frame
from acs_harness.runs.refusals import SeamMark
from acs_harness.runtime.context import entered
from acs_harness.runtime.flow import Flow, Invoke, run_async, run_sync

T = TypeVar("T")


class SeamCall(ABC, Generic[T]):
    """An adapter's translation of one model call. `T` is the answer, or the list of a stream's items.

    `describe`, `read` and `rebuild` are called only if the wire gate does not judge the call. An error in
    any of them is a refusal.
    """

    # "main", "compaction" or "helper". None keeps the purpose of the code around the call.
    purpose: str | None = "main"
    # True only if this exact class, provider and settings are known to reach the wire gate.
    reaches_wire: bool = False
    # The framework's word for the provider, and the server, where known.
    provider: str | None = None
    server: Server | None = None
    # Tools whose call is the structured final response, not something to run.
    output_tools: frozenset[str] = frozenset()
    # The type to raise a refusal as, if not the Run's.
    denied: type[Denied] | None = None

    @abstractmethod
    def describe(self) -> ModelRequest:
        """The request, over a copy: its setters and redactions must not reach the caller's history."""

    @abstractmethod
    def send(self, edited: Any) -> Any:
        """Call the model with the caller's own arguments, or with `edited`, which `describe` gave.

        Returns the answer or a stream. An async caller may get an awaitable of either.
        """

    @abstractmethod
    def read(self, result: T) -> ModelAnswer: ...

    @abstractmethod
    def rebuild(self, result: T, answer: Any) -> T:
        """The result after a redaction of what `read` gave, with no copy of the original text left in it."""

    def is_cache_hit(self, result: T) -> bool:
        """True only where the framework says that no model was called."""
        return False

    def timed_out(self) -> bool:
        """Asked as the call is cancelled: True if the framework's own time limit is the cause."""
        return False


class SeamGate(Generic[T]):
    """The steps of `call_model` and `stream_model`, for a seam that has neither shape.

    Call `before`, then the model under `active()`, then `after`. If any of them raises, call `failed`.
    """

    def __init__(self, call: SeamCall[T]) -> None:
        frame = current_frame()
        if frame is None:
            raise (call.denied or Denied)(
                method=methods.MODEL_CALL_REQUEST,
                reasoning="The adapter met a model call outside any run, so no Guard is known for it.",
                failure=failures.OBSERVED_AGENT_ERROR,
            )
        self._call, self._run = call, frame.run
        purpose = call.purpose or frame.purpose
        self._mark = SeamMark(
            frame.seam if purpose == frame.purpose else None, frozenset(call.output_tools), call.timed_out
        )
        self._frame = frame._replace(purpose=purpose, seam=self._mark)
        self._on_wire = call.reaches_wire and self._run.uses_wire
        self._judged: ModelCall | None = None

    @property
    def passes_through(self) -> bool:
        """Whether a stream's items may go on as they come. Ask once the first has come."""
        if self._judged is not None:
            return self._judged.passive
        return self._run.watching or (self._mark.exchanges > 0 and self._mark.refusals.standing is None)

    @property
    def needs_result(self) -> bool:
        """Whether `after` will read the result. If not, a stream's items need not be kept."""
        return self._judged is not None or self._mark.exchanges == 0

    def active(self) -> entered:
        return entered(self._frame)

    def before(self) -> Flow[Any]:
        """Returns the edited request to send, or None to send the caller's own."""
        if self._on_wire:
            self._run.raise_if_ended()
            return None
        request, self._judged = self._model_call("seam")
        yield from self._judged.begin()
        try:
            # A cancellation that came while the Guardian decided lands here, before the model is called.
            yield Invoke(lambda: None)
        except GeneratorExit:
            raise
        except BaseException:
            yield from self._judged.fail("not_sent")
            raise
        return request if self._judged.edited else None

    def after(self, result: T) -> Flow[T]:
        """Returns the result to use."""
        if (refusal := self._mark.refusals.standing) is not None:
            # Something below made an ordinary answer of a refusal.
            raise refusal.as_type(Denied)
        if self._judged is None:
            if self._mark.exchanges or self._call.is_cache_hit(result):
                return result
            _, self._judged = self._model_call("late")
            yield from self._judged.begin()
        try:
            answer = self._call.read(result)
        except Exception as error:
            answer = UnreadableAnswer(error)
        if not (yield from self._judged.finish(answer)):
            return result
        try:
            return self._call.rebuild(result, answer)
        except Exception as error:
            refusal = Denied(
                method=methods.MODEL_CALL_RESULT,
                reasoning=f"The redacted answer cannot be rebuilt. {own_failure(error).detail}",
                reason_codes=["modify_unsupported"],
            )
        self._judged.refuse(refusal, final=True)
        raise refusal

    def failed(self, error: BaseException) -> Flow[None]:
        """Sends the result that is owed. Raises `Denied` if the error is what an SDK made of a refusal."""
        if self._judged is not None:
            yield from self._judged.fail(error)
        kind = self._call.denied or self._run.denied
        if isinstance(error, Denied):
            if not isinstance(error, kind):
                raise error.as_type(kind) from None
        elif isinstance(error, Exception) and (refusal := self._mark.refusals.standing) is not None:
            raise refusal.as_type(kind) from error

    def _model_call(self, gate: str) -> tuple[ModelRequest, ModelCall]:
        call = self._call
        try:
            request = call.describe()
        except Exception as error:
            request = UnreadableRequest(error)
        judged = ModelCall(
            self._frame,
            request,
            gate=gate,
            identify=self._identify,
            server=call.server,
            provider=call.provider,
        )
        return request, judged

    def _identify(self) -> bytes:
        call = self._call
        try:
            request = call.describe()
            content = request.content()
            parts = (request.model, request.max_tokens, request.temperature, content and content.to_json())
        except Exception:
            parts = (None, None, None, None)
        return ascii((type(call), call.provider, call.server, parts)).encode()


def call_model(call: SeamCall[T]) -> Flow[T]:
    """One model call that is not a stream. Raises the adapter's `Denied`."""
    gate = SeamGate(call)
    try:
        edited = yield from gate.before()
        with gate.active():
            result = yield Invoke(partial(call.send, edited))
        return (yield from gate.after(result))
    except GeneratorExit:
        raise
    except BaseException as error:
        yield from gate.failed(error)
        raise


def stream_model(call: SeamCall[list[T]]) -> Generator[T, None, None]:
    """One streamed model call. Unless the wire gate has seen it, it is held until its verdict."""
    gate = SeamGate(call)
    buffer: _StreamBuffer[T] = _StreamBuffer(gate)
    try:
        edited = run_sync(gate.before())
        items = read_under(gate.active, partial(call.send, edited))
        try:
            for item in items:
                if buffer.lets_through(item):
                    yield item
        finally:
            items.close()
        held = run_sync(buffer.release())
    except BaseException as error:
        run_sync(gate.failed(error))
        raise
    yield from held


async def astream_model(call: SeamCall[list[T]]) -> AsyncGenerator[T, None]:
    gate = SeamGate(call)
    buffer: _StreamBuffer[T] = _StreamBuffer(gate)
    try:
        edited = await run_async(gate.before())
        items = aread_under(gate.active, partial(call.send, edited))
        try:
            async for item in items:
                if buffer.lets_through(item):
                    yield item
        finally:
            await items.aclose()
        held = await run_async(buffer.release())
    except BaseException as error:
        await run_async(gate.failed(error))
        raise
    for item in held:
        yield item


class _StreamBuffer(Generic[T]):
    def __init__(self, gate: SeamGate[list[T]]) -> None:
        self._gate = gate
        self._items: list[T] = []
        # Settled by the first item, so that the order never changes.
        self._passing: bool | None = None

    def lets_through(self, item: T) -> bool:
        if self._passing is None:
            self._passing = self._gate.passes_through
        if not self._passing or self._gate.needs_result:
            self._items.append(item)
        return self._passing

    def release(self) -> Flow[list[T]]:
        items = yield from self._gate.after(self._items)
        return [] if self._passing else items
