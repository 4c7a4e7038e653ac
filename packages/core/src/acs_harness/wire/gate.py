"""The gate itself, written once for every HTTP library, sync or async."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from acs_harness.calls.linking import warn_of_unguarded_gateway
from acs_harness.calls.model_call import ModelCall
from acs_harness.calls.uploads import judges_of_uploads
from acs_harness.errors import CannotApply, Denied
from acs_harness.formats.codec import WireRequest
from acs_harness.formats.generic.request import GenericRequest
from acs_harness.formats.model import UPLOAD, ModelRequest
from acs_harness.formats.opaque import Opaque
from acs_harness.protocol import methods
from acs_harness.protocol.links import LINK_HEADER, LINK_REFUSED
from acs_harness.routes import Server, server_of
from acs_harness.runs.current import current_frame
from acs_harness.runs.run import Frame
from acs_harness.runtime.flow import Flow, Invoke
from acs_harness.wire.answers import judge_answer, unchanged
from acs_harness.wire.exchange import Edit, Exchange, Reply, Retrying, Upstream
from acs_harness.wire.layers import cleared, is_cleared
from acs_harness.wire.refusal import own_refusal, refusal_reply
from acs_harness.wire.spotting import model_request_in, must_load_body
from acs_harness.wire.translated import translated
from acs_harness.wire.unsent import never_left

_REJECTIONS = (400, 422)
# The latest servers to have rejected `stream_options`.
_not_to_ask_for_usage: deque[Server | None] = deque(maxlen=256)


def gate(exchange: Exchange) -> Flow[Reply | None] | None:
    """None, now or as the flow's result, for traffic that the library is to send as it is."""
    if exchange.body is None and must_load_body(exchange):
        return _load_and_judge(exchange)
    return _judge_if_model_call(exchange)


def _load_and_judge(exchange: Exchange) -> Flow[Reply | None]:
    if frame_on_wire() is None:
        return None
    yield Invoke(exchange.load_body)
    flow = _judge_if_model_call(exchange)
    return None if flow is None else (yield from flow)


def _judge_if_model_call(exchange: Exchange) -> Flow[Reply | None] | None:
    if is_cleared(exchange) or (request := model_request_in(exchange)) is None:
        return None
    if (frame := frame_on_wire()) is None:
        return None
    return (_judge_upload if request.operation == UPLOAD else _judge)(exchange, frame, request)


def _judge_upload(exchange: Exchange, frame: Frame, request: ModelRequest) -> Flow[Reply | None]:
    """A streamed file is read only once it is known that some Guardian judges uploads."""
    if not (yield from judges_of_uploads(frame.run.turns)):
        return None
    if exchange.body is not None:
        return (yield from _judge(exchange, frame, request))
    yield Invoke(exchange.load_body)
    loaded = model_request_in(exchange)
    return None if loaded is None else (yield from _judge(exchange, frame, loaded))


def frame_on_wire() -> Frame | None:
    frame = current_frame()
    if frame is None or not any(turn.harness.settings.wire for turn in frame.run.turns):
        return None
    return frame


def _judge(exchange: Exchange, frame: Frame, request: ModelRequest) -> Flow[Reply | None]:
    try:
        attempt = _Attempt(exchange, frame, request)
        upstream = yield from attempt.send(may_ask_usage=True)
        if attempt.asked_usage and upstream.status in _REJECTIONS:
            yield from upstream.hang_up()
            yield from attempt.call.fail(str(upstream.status))
            asked = attempt.destination
            attempt = _Attempt(exchange, frame, model_request_in(exchange) or request)
            upstream = yield from attempt.send(may_ask_usage=False)
            # If the caller's own request is rejected as well, asking was not the cause.
            if upstream.status not in _REJECTIONS and asked not in _not_to_ask_for_usage:
                _not_to_ask_for_usage.append(asked)
        return (yield from attempt.receive(upstream))
    except Denied as refusal:
        return refusal_reply(refusal, exchange.target.partition("?")[0])


def _unread(path: str) -> WireRequest:
    """Reads the answer to a request that could not be read, which only watch mode lets go."""
    return GenericRequest(Opaque("chat"), path, "", None)


class _Attempt:
    """One request and its one result."""

    def __init__(self, exchange: Exchange, frame: Frame, request: ModelRequest) -> None:
        self._exchange = exchange
        self._path, _, self._query = exchange.target.partition("?")
        self._codec = request if isinstance(request, WireRequest) else _unread(self._path)
        self._server = server_of(exchange.origin)
        self.asked_usage = False

        def identify() -> bytes:
            return ascii((exchange.origin, exchange.target)).encode() + (exchange.body or b"")

        self.call = ModelCall(
            frame, request, gate="wire", identify=identify, server=self._server, path=self._path
        )

    @property
    def destination(self) -> Server | None:
        return self._server if self.call.route is None else self.call.route.server

    @property
    def _link(self) -> tuple[tuple[str, str], ...]:
        return self.call.linking.headers(self.call.route)

    def send(self, *, may_ask_usage: bool) -> Flow[Upstream]:
        call = self.call
        try:
            yield from call.begin()
            send, edit = self._prepare(may_ask_usage)
        except Denied:
            raise
        except Exception as error:
            refusal = own_refusal(methods.MODEL_CALL_REQUEST, error)
            call.refuse(refusal, final=False)
            yield from call.fail("not_sent")
            raise refusal from None
        started = False

        def start() -> Any:
            nonlocal started
            started = True
            return send()

        try:
            with cleared(self._exchange, edit):
                upstream: Upstream = yield Invoke(start)
            if call.translation is not None:
                upstream = yield from translated(upstream, call.translation)
        except GeneratorExit:
            raise
        except BaseException as error:
            cause = error.cause if isinstance(error, Retrying) else error
            unsent = not started or (isinstance(cause, BaseException) and never_left(cause))
            yield from call.fail("not_sent" if unsent else cause)
            raise
        return upstream

    def receive(self, upstream: Upstream) -> Flow[Reply]:
        if not 200 <= upstream.status < 300:
            try:
                if self._link and upstream.header(LINK_HEADER) == LINK_REFUSED and not self.call.passive:
                    raise (yield from self.call.fail_at_gateway())
                yield from self.call.fail(str(upstream.status))
                # A cancellation that came meanwhile lands here, where the connection can still be freed.
                yield Invoke(lambda: None)
            except GeneratorExit:
                raise
            except BaseException:
                yield from upstream.hang_up()
                raise
            return unchanged(upstream)
        if self._link and not upstream.header(LINK_HEADER) and (gateway := self.destination):
            warn_of_unguarded_gateway(gateway)
        try:
            return (yield from judge_answer(self.call, self._codec, upstream, asked_usage=self.asked_usage))
        except Denied:
            raise
        except Exception as error:
            refusal = own_refusal(methods.MODEL_CALL_RESULT, error)
        self.call.refuse(refusal, final=True)
        yield from upstream.hang_up()
        yield from self.call.fail("unreadable")
        raise refusal

    def _prepare(self, may_ask_usage: bool) -> tuple[Callable[[], Any], Edit | None]:
        call, codec, exchange = self.call, self._codec, self._exchange
        leaving = call.translation or codec
        if may_ask_usage and codec.stream and not call.passive and (call.route or exchange.editable):
            self.asked_usage = self.destination not in _not_to_ask_for_usage and leaving.ask_for_usage()
        if call.route is not None:
            # Imported here, since it loads httpx.
            from acs_harness.wire.reroute import sender_for

            return sender_for(call.route, exchange, leaving, self._link), None
        edit = None
        if call.edited or self.asked_usage:
            if not exchange.editable:
                raise CannotApply(
                    "the client has signed this request's body, and only a botocore client's request can be "
                    "signed again. Use a bearer token or boto3, or reroute the call"
                )
            target = f"{codec.path}?{self._query}" if self._query else codec.path
            edit = Edit(target, codec.encode(), exchange.headers_with(codec.header_additions) + self._link)
        elif self._link:
            edit = exchange.with_headers(self._link)
            if edit is None and not call.passive:
                raise CannotApply("the request's body is too large to be sent on to a gateway with its link")
        if edit is not None:
            exchange.sign(edit)
        return partial(exchange.send, edit), edit
