"""Puts the seam gate on the sending methods of every model class, present or yet to be defined."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

from acs_harness.adapter import Function, MethodCall, MethodGate, call_model, current_run, run_async, setting
from acs_harness_pydantic_ai import model_calls
from acs_harness_pydantic_ai.destinations import members, only_forwards
from acs_harness_pydantic_ai.invocation import guarded_context
from acs_harness_pydantic_ai.model_streams import StreamCall, gated_stream
from acs_harness_pydantic_ai.patches import PATCHES

_WHY = "The seam gate: below fallbacks, retries and wrappers, so each attempt is seen as it is made"
_MAIN = "Tells the agent's own call from a helper's"
_CHAT = f"({', '.join(model_calls.CHAT_PARAMETERS)})"


def _gate(target: str, kind: type[model_calls.SendingCall]) -> MethodGate:
    @PATCHES.gate(f"pydantic_ai.{target}", why=_WHY, skip=only_forwards)
    async def send(method: MethodCall) -> Any:
        return await run_async(call_model(kind(method)))

    return send


_request_gate = _gate(f"models:Model.request{_CHAT}", model_calls.ChatCall)
_gate(f"models:Model.count_tokens{_CHAT}", model_calls.CountCall)
_gate("models:Model.compact_messages(request_context)", model_calls.CompactionCall)
_gate("models.decision:DecisionModel.decide(request)", model_calls.DecisionCall)
_gate("embeddings:EmbeddingModel.embed(inputs)", model_calls.EmbeddingCall)
_gate("images:ImageGenerationModel.generate(prompt)", model_calls.ImageCall)
PATCHES.refuse("pydantic_ai.models:Model.batch_{create,results}", model_calls.NO_BATCHES, position="first")
PATCHES.mark(
    "pydantic_ai._agent_graph:ModelRequestNode._compact_attempt", "compaction", why="Marks compaction"
)


@PATCHES.gate(f"pydantic_ai.models:Model.request_stream{_CHAT}", why=_WHY, skip=only_forwards)
@asynccontextmanager
async def _stream_gate(method: MethodCall) -> AsyncIterator[Any]:
    async with gated_stream(StreamCall(method)) as stream:
        yield stream


@PATCHES.wrap("pydantic_ai._agent_graph:model_request(model, run_context)", why=_MAIN)
async def _mark_request(request: Function, model: Any, **options: Any) -> Any:
    with _request_of(model, options["run_context"]):
        return await request(model, **options)


@PATCHES.wrap("pydantic_ai.models._continuation:_ContinuationStreamedResponse._opening_segment", why=_MAIN)
@contextmanager
def _mark_stream(opening: Function, stream: Any) -> Iterator[None]:
    with _request_of(stream.model, stream.run_context), opening(stream):
        yield


def _request_of(model: Any, run_context: Any) -> Any:
    """An agent's own request. It is a main call only if that agent carries the capability."""
    candidates = tuple(members(model)) if current_run() is not None else ()
    for candidate in candidates:
        _request_gate.cover(candidate)
        _stream_gate.cover(candidate)
    return setting(model_calls.MAIN_MODELS, candidates if guarded_context(run_context) else ())
