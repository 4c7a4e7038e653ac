"""Takes a 2xx response to its verdict, and decides when the caller may read it."""

from __future__ import annotations

from acs_harness.calls.model_call import ModelCall
from acs_harness.errors import CannotApply
from acs_harness.formats.codec import WireAnswer, WireRequest
from acs_harness.protocol import methods
from acs_harness.runtime.flow import Flow
from acs_harness.wire.exchange import Body, Headers, Reply, Upstream, without
from acs_harness.wire.live import FilteredBody, LiveBody, WatchedBody
from acs_harness.wire.reading import Reading
from acs_harness.wire.refusal import own_refusal
from acs_harness.wire.relay import Relay

_OF_THE_OLD_BODY = ("content-length", "content-encoding", "content-md5", "content-digest", "x-amz-crc32")


def unchanged(upstream: Upstream) -> Reply:
    return _reply(upstream, Relay(upstream=upstream) if upstream.native is None else None)


def judge_answer(
    call: ModelCall, codec: WireRequest, upstream: Upstream, *, asked_usage: bool
) -> Flow[Reply]:
    """Raises `Denied` if the answer is refused before the caller has any of it."""
    reading = Reading(codec, upstream)
    if call.passive:
        return _reply(upstream, WatchedBody(call, upstream, reading))
    if reading.can_be_filtered and call.rewriters and not call.holds:
        return _reply(
            upstream, FilteredBody(call, upstream, reading), without(upstream.headers, _OF_THE_OLD_BODY)
        )
    if reading.is_stream and not (call.holds or call.rewriters):
        differs = asked_usage or reading.decompresses
        headers = without(upstream.headers, _OF_THE_OLD_BODY) if differs else None
        return _reply(upstream, LiveBody(call, upstream, reading), headers)
    return (yield from _hold(call, upstream, reading))


def _hold(call: ModelCall, upstream: Upstream, reading: Reading) -> Flow[Reply]:
    chunks: list[bytes] = []
    passed: list[bytes] = []
    unread: Upstream | None = upstream
    broke: Exception | None = None
    try:
        while reading.fault is None and (chunk := (yield from upstream.next_chunk())):
            chunks.append(chunk)
            passed.append(reading.feed(chunk))
        unread = None if reading.fault is None else upstream
    except GeneratorExit:
        raise
    except Exception as error:
        unread, broke = None, error
    except BaseException as cancellation:
        yield from call.fail(cancellation, reading.partial_answer())
        raise
    if broke is not None and not reading.is_stream:
        # Half a document cannot be judged, so the caller gets only the error, where it reads the body.
        yield from call.fail(broke)
        return _reply(upstream, Relay(error=broke))

    answer = reading.answer()
    try:
        redacted = yield from call.finish(answer, error=broke)
    except GeneratorExit:
        raise
    except BaseException:
        if unread is not None:
            yield from unread.hang_up()
        raise
    if redacted:
        try:
            if not isinstance(answer, WireAnswer):
                raise CannotApply("the answer cannot be read")
            passed = [answer.encode()]
        except Exception as error:
            refusal = own_refusal(methods.MODEL_CALL_RESULT, error)
            call.refuse(refusal, final=True)
            raise refusal from None
    elif reading.is_stream and reading.fault is None:
        passed.append(reading.rest())
    size = sum(map(len, passed))
    if not redacted and (not reading.is_stream or reading.fault is not None or size == reading.size):
        return _reply(upstream, Relay(chunks, unread, broke))
    headers = without(upstream.headers, _OF_THE_OLD_BODY)
    if upstream.header("content-length") and broke is None:
        headers.append(("content-length", str(size)))
    return _reply(upstream, Relay(passed, error=broke), headers)


def _reply(upstream: Upstream, body: Body | None, headers: Headers | None = None) -> Reply:
    return Reply(
        upstream.status,
        upstream.reason,
        upstream.headers if headers is None else headers,
        body,
        upstream.native,
        new_headers=headers is not None,
    )
