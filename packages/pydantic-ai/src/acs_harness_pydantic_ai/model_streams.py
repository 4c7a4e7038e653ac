"""The seam gate around `request_stream`, which is a context manager rather than an iterator."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from typing import Any

from pydantic_ai import FinalResultEvent, ModelResponse, PartStartEvent
from pydantic_ai.models import CompletedStreamedResponse, ModelRequestParameters, StreamedResponse

from acs_harness.adapter import SeamGate, run_async, setting
from acs_harness_pydantic_ai.model_calls import PLACE, LeafCall, Place


@asynccontextmanager
async def gated_stream(call: LeafCall) -> AsyncIterator[StreamedResponse]:
    gate = SeamGate(call)

    @contextmanager
    def sending() -> Iterator[None]:
        with gate.active(), setting(PLACE, Place(sending=call.model)):
            yield

    try:
        edited = await run_async(gate.before())
        async with AsyncExitStack() as stack:
            with sending():
                stream: StreamedResponse = await stack.enter_async_context(call.invoke(edited))
            if passing := gate.passes_through:
                yield stream
            else:
                with sending():
                    events = [event async for event in stream]
                    await stack.aclose()
        if passing and not stream._finished:
            await run_async(gate.failed(GeneratorExit()))
            return
        response = stream.get()
        allowed = await run_async(gate.after(response))
    except BaseException as error:
        await run_async(gate.failed(error))
        raise
    if not passing:
        parameters = stream.model_request_parameters
        if allowed is not response or _replaces_a_part(events):
            whole = CompletedStreamedResponse(
                allowed, model_request_parameters=parameters, replay_events=True
            )
            events = [event async for event in whole]
        yield _Replay(allowed, parameters, events)


def _replaces_a_part(events: list[Any]) -> bool:
    """The part that was replaced is not in the response, so the Guardian has not seen it."""
    starts = [event.index for event in events if isinstance(event, PartStartEvent)]
    return len(set(starts)) < len(starts)


class _Replay(CompletedStreamedResponse):
    def __init__(
        self, response: ModelResponse, parameters: ModelRequestParameters, events: list[Any]
    ) -> None:
        super().__init__(response, model_request_parameters=parameters, replay_events=events)
        self.final_result_event = next(
            (event for event in events if isinstance(event, FinalResultEvent)), None
        )

    def get(self) -> ModelResponse:
        response = super().get()
        # A model can add to its parts without an event.
        return replace(response, parts=self.response.parts) if self._finished else response
