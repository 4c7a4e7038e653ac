"""Puts the seam gate on every `Model`, present or yet to be defined, and on a session's compaction."""

from __future__ import annotations

from functools import partial
from typing import Any

from agents.retry import ModelRetryAdvice, ModelRetryNormalizedError

from acs_harness import Denied
from acs_harness.adapter import (
    Function,
    MethodCall,
    astream_model,
    call_model,
    current_run,
    run_async,
    with_purpose,
)
from acs_harness_openai_agents.invocation import current_invocation
from acs_harness_openai_agents.model_calls import CompactionCall, ResponseCall, StreamCall
from acs_harness_openai_agents.patches import INTERNAL, PATCHES

_SESSION_ARGUMENTS = frozenset({"model", "input", "previous_response_id", "instructions"})


@PATCHES.gate(
    "agents:Model.{get,stream}_response(system_instructions, input, model_settings, tools, output_schema, "
    "handoffs, tracing, previous_response_id, conversation_id, prompt)",
    why="The seam gate, also for a tool's own calls and those of a model that wraps others",
)
def _gate(method: MethodCall) -> Any:
    return _send(method, None)


def _send(method: MethodCall, purpose: str | None) -> Any:
    if method.name == "stream_response":
        return astream_model(StreamCall(method, purpose))
    return run_async(call_model(ResponseCall(method, purpose)))


@PATCHES.wrap(
    f"{INTERNAL}.run_loop:get_model(agent, run_config)",
    why="Marks the main call, and stops a retry policy from retrying a refusal",
)
def _mark_main_model(get_model: Function, /, *args: Any, **kwargs: Any) -> Any:
    model = get_model(*args, **kwargs)
    return _MainModel(model) if current_invocation() else model


class _MainModel:
    """Stands in for an agent's model in the SDK's loop. That model need not be a subclass of `Model`."""

    def __init__(self, model: Any) -> None:
        self._acs_model = model

    def __getattr__(self, name: str) -> Any:
        return getattr(self._acs_model, name)

    async def get_response(self, *args: Any, **kwargs: Any) -> Any:
        return await self._call("get_response", args, kwargs)

    def stream_response(self, *args: Any, **kwargs: Any) -> Any:
        return self._call("stream_response", args, kwargs)

    def get_retry_advice(self, request: Any) -> Any:
        if isinstance(request.error, Denied):
            return ModelRetryAdvice(suggested=False, normalized=ModelRetryNormalizedError(is_abort=True))
        return self._acs_model.get_retry_advice(request)

    def _call(self, name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return _send(_gate.call_of(self._acs_model, name, args, kwargs), "main")


@PATCHES.wrap(
    "openai.resources.responses:AsyncResponses.compact(model, input)",
    why="A compaction session calls it on a client of its own, and not through a `Model`",
)
async def _compact(compact: Function, responses: Any, /, **arguments: Any) -> Any:
    if current_invocation() is None or current_run() is None:
        return await compact(responses, **arguments)
    if arguments.keys() <= _SESSION_ARGUMENTS:
        call = CompactionCall(responses._client, partial(compact, responses), arguments)
        return await run_async(call_model(call))
    # Request options can change what is sent and what comes back, which only the wire gate sees.
    with with_purpose("compaction"):
        return await compact(responses, **arguments)
