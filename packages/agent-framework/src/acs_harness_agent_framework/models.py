"""The model seam: the method in which a chat or embedding client sends."""

from __future__ import annotations

from typing import Any

from agent_framework import BaseChatClient

from acs_harness.adapter import (
    Function,
    MethodCall,
    Released,
    call_model,
    current_run,
    run_async,
    with_purpose,
)
from acs_harness_agent_framework.model_calls import ClientCall
from acs_harness_agent_framework.model_streams import StreamedCall
from acs_harness_agent_framework.patches import PATCHES

# In `client_kwargs`, on an agent's own calls. It holds that Run's `Released`, and no client receives it.
MAIN_CALL = "_acs_harness_main_call"
_WHY = "The seam gate. Chat middleware misses compaction, helpers, `Raw` clients and embeddings"


@PATCHES.gate(
    "agent_framework:BaseChatClient._inner_get_response(messages, stream, options)",
    why=_WHY,
    position="lookup",
)
def _send(method: MethodCall) -> Any:
    return _chat(method, method.kwargs.pop(MAIN_CALL, None))


@PATCHES.gate(
    "agent_framework:BaseChatClient.get_response(messages, stream, options, client_kwargs)",
    why="The seam gate, for a client that sends from a `get_response` of its own",
    position="last",
    skip=lambda kind, _: kind is BaseChatClient,
)
def _own_senders(method: MethodCall) -> Any:
    kwargs = dict(method["client_kwargs"] or {})
    released = kwargs.pop(MAIN_CALL, None)
    return _chat(method.changed({"client_kwargs": kwargs}) if released else method, released)


def _chat(method: MethodCall, released: Released | None) -> Any:
    released = released if released and released.run is current_run() else None
    return (
        StreamedCall(method, released).stream()
        if method["stream"]
        else ClientCall(method, released).chat_response()
    )


@PATCHES.gate(
    "agent_framework:BaseEmbeddingClient.get_embeddings(values, options)", why=_WHY, position="lookup"
)
async def _embed(method: MethodCall) -> Any:
    return await (run_async(call_model(ClientCall(method))) if len(method["values"]) else method())


def gate_client(client: Any) -> None:
    """For a client that only has the protocol's shape. Subclasses of `BaseChatClient` are gated already."""
    if not isinstance(client, BaseChatClient):
        _own_senders.cover(client)


@PATCHES.wrap(
    "agent_framework:SummarizationStrategy.__call__(messages)", why="Marks compaction, and finds its client"
)
async def _summarize(summarize: Function, strategy: Any, /, *args: Any, **kwargs: Any) -> Any:
    if current_run() is not None:
        gate_client(strategy.client)
    with with_purpose("compaction"):
        return await summarize(strategy, *args, **kwargs)


@PATCHES.wrap(
    "agent_framework._harness._loop:_build_judge_condition(judge_client)",
    why="Finds a judge's client, which is kept in a closure that can be made before the one line runs",
    when="import",
)
def _build_judge(build: Function, judge_client: Any, *args: Any, **kwargs: Any) -> Any:
    judge, next_message = build(judge_client, *args, **kwargs)

    async def gated_judge(**state: Any) -> Any:
        if current_run() is not None:
            gate_client(judge_client)
        return await judge(**state)

    return gated_judge, next_message
