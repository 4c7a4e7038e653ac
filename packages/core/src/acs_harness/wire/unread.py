"""Judges a call that no codec gets to read, by where it goes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from acs_harness.calls.model_call import ModelCall
from acs_harness.errors import Denied
from acs_harness.formats.model import ModelAnswer, ModelRequest
from acs_harness.routes import Server
from acs_harness.runs.run import Frame
from acs_harness.runtime.context import accounted_for
from acs_harness.runtime.flow import Flow, Invoke
from acs_harness.wire.gate import frame_on_wire


def unjudged_frame() -> Frame | None:
    """The current frame, unless no Guard is to judge it or a seam gate has judged the call under way."""
    frame = frame_on_wire()
    if frame is None or (frame.seam is not None and any(mark.request_ids for mark in frame.seam.chain())):
        return None
    # A seam above must not take this for a reading of its call. It still judges the call if no gate does.
    return frame._replace(seam=None)


class UnreadCall:
    """A call of which only the destination is known, and perhaps the model."""

    def __init__(
        self,
        frame: Frame,
        server: Server | None,
        *,
        operation: str = "chat",
        model: str | None = None,
        provider: str | None = None,
    ) -> None:
        request = ModelRequest()
        request.operation, request.model = operation, model
        identity = ascii((server, operation, model, provider)).encode()
        self._call = ModelCall(
            frame, request, gate="wire", identify=lambda: identity, server=server, provider=provider
        )

    def make(self, send: Callable[[], Any]) -> Flow[Any]:
        """Gives what `send` does, or raises `Denied`."""
        yield from self._call.begin()
        try:
            with accounted_for():
                result = yield Invoke(send)
        except GeneratorExit:
            raise
        except BaseException as error:
            yield from self._call.fail(self.failure_for(error))
            raise
        try:
            yield from self._call.finish(ModelAnswer())
        except Denied:
            self.discard(result)
            raise
        return result

    def failure_for(self, error: BaseException) -> BaseException | str:
        return error

    def discard(self, result: Any) -> None:
        """Frees a result that the caller will not get."""
