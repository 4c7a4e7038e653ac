"""Bodies that the caller reads before their verdict."""

from __future__ import annotations

import threading
import weakref
from abc import abstractmethod
from contextlib import suppress

from acs_harness.calls.model_call import ModelCall
from acs_harness.errors import Denied
from acs_harness.filtering.stream_filter import StreamFilter
from acs_harness.formats.codec import WireAnswer
from acs_harness.formats.sse import Event
from acs_harness.protocol import methods
from acs_harness.runtime import forks
from acs_harness.runtime.flow import Flow, in_thread, run_sync
from acs_harness.wire.exchange import Body, Upstream
from acs_harness.wire.reading import Reading
from acs_harness.wire.refusal import own_refusal
from acs_harness.wire.relay import Relay

_FROZEN = "the answer's text was passed on as it came. Hold the stream to redact it"


class _OpenBody(Body):
    """Sends the call's one result: at the end of the body, or when the caller closes or drops it."""

    def __init__(self, call: ModelCall, upstream: Upstream, reading: Reading) -> None:
        self._call, self._upstream, self._reading = call, upstream, reading
        # What is left for the caller to read. None until the call's result is being sent.
        self._rest: Relay | None = None
        self._on_collection = weakref.finalize(self, _abandon, call, reading, forks.generation)
        call.go_live()

    @abstractmethod
    def _take(self, chunk: bytes) -> Flow[bytes]:
        """Returns what the caller gets for this chunk."""

    @abstractmethod
    def _conclude(self, error: Exception | None) -> Flow[None]:
        """The server has no more to send."""

    def read(self) -> Flow[bytes]:
        while self._rest is None:
            try:
                chunk = yield from self._upstream.next_chunk()
            except GeneratorExit:
                raise
            except Exception as error:
                if self._settle(Relay(error=error)):
                    yield from self._conclude(error)
            except BaseException as cancellation:
                if self._settle(Relay(error=ConnectionAbortedError("An earlier read was cancelled."))):
                    yield from self._call.fail(cancellation, self._reading.partial_answer())
                raise
            else:
                if not chunk:
                    if self._settle(Relay()):
                        yield from self._conclude(None)
                elif passing := (yield from self._take(chunk)):
                    return passing
        return (yield from self._rest.read())

    def close(self) -> Flow[None]:
        if self._settle(Relay()):
            yield from self._upstream.hang_up()
            yield from self._closed_early()
        elif self._rest is not None:
            yield from self._rest.close()

    def _closed_early(self) -> Flow[None]:
        yield from self._call.fail("abandoned", self._reading.partial_answer())

    def _settle(self, rest: Relay) -> bool:
        """True for the one caller that must send the result."""
        first = self._on_collection.detach() is not None
        if first or self._rest is None:
            self._rest = rest
        return first


class LiveBody(_OpenBody):
    """Text goes on as it comes. Tool calls and closing events wait for the verdict."""

    def _take(self, chunk: bytes) -> Flow[bytes]:
        passing = self._passing(chunk)
        if self._reading.fault is not None and self._settle(Relay()):
            yield from self._judge(None, self._upstream)
        return passing

    def _conclude(self, error: Exception | None) -> Flow[None]:
        yield from self._judge(error, None)

    def _passing(self, chunk: bytes) -> bytes:
        return self._reading.feed(chunk)

    def _judged_rest(self, error: Exception | None, unread: Upstream | None) -> Flow[bytes]:
        reading = self._reading
        yield from self._call.finish(reading.answer(), error=error, frozen=_FROZEN)
        # An unreadable answer gets here if the Guardian judges no answers. The rest then goes on unread,
        # which it cannot once the caller has been told that it is not compressed.
        if reading.fault is not None and unread is not None and reading.decompresses:
            raise reading.fault
        return reading.rest()

    def _judge(self, error: Exception | None, unread: Upstream | None) -> Flow[None]:
        try:
            self._rest = Relay([(yield from self._judged_rest(error, unread))], unread, error)
        except GeneratorExit:
            raise
        except BaseException as stop:
            if unread is not None:
                yield from unread.hang_up()
            if not isinstance(stop, Exception):
                raise
            refusal = stop if isinstance(stop, Denied) else own_refusal(methods.MODEL_CALL_RESULT, stop)
            self._rest = Relay(error=refusal)


class FilteredBody(LiveBody):
    """Text goes on as soon as it is final, with placeholders restored and redactions made."""

    def __init__(self, call: ModelCall, upstream: Upstream, reading: Reading) -> None:
        super().__init__(call, upstream, reading)
        self._filter = StreamFilter(call.rewriters, _bytes_of)

    def _passing(self, chunk: bytes) -> bytes:
        self._reading.feed(chunk)
        return self._reading.filtered(self._filter)

    def _judged_rest(self, error: Exception | None, unread: Upstream | None) -> Flow[bytes]:
        reading = self._reading
        # Taking the answer reads a last event that the stream did not close.
        reading.answer()
        passing = reading.filtered(self._filter)
        answer = reading.answer()
        edited = yield from self._call.finish(answer, error=error)
        try:
            if reading.fault is not None:
                raise reading.fault
            if edited and isinstance(answer, WireAnswer):
                # Some formats write their edits back to the events only when they are encoded.
                answer.encode()
            return passing + b"".join(self._filter.finish())
        except Exception as problem:
            refusal = own_refusal(methods.MODEL_CALL_RESULT, problem)
            self._call.refuse(refusal, final=True)
            raise refusal from None


def _bytes_of(event: Event, changed: bool) -> bytes:
    return event.encode() if changed else event.raw


class WatchedBody(_OpenBody):
    """Every byte goes on at once, whatever it is and whatever the verdict."""

    def _take(self, chunk: bytes) -> Flow[bytes]:
        self._reading.feed(chunk)
        yield from ()
        return chunk

    def _conclude(self, error: Exception | None) -> Flow[None]:
        if error is not None:
            yield from self._call.fail(error, self._reading.partial_answer())
            return
        with suppress(Denied):
            yield from self._call.finish(self._reading.answer())

    def _closed_early(self) -> Flow[None]:
        # Clients stop reading at the closing event, or once they have the promised length.
        answer = self._reading.answer()
        if self._reading.fault is None and (answer.finish_reasons or not self._reading.is_stream):
            yield from self._conclude(None)
        else:
            yield from super()._closed_early()


def _abandon(call: ModelCall, reading: Reading, fork_generation: int) -> None:
    def report() -> None:
        run_sync(call.fail("abandoned", reading.partial_answer()))

    if fork_generation != forks.generation:
        return
    if threading.main_thread().is_alive():
        # The collector may have stopped any code, an event loop or our own exchange with the Guardian too.
        in_thread(report)
    else:
        report()
