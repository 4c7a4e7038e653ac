"""Puts the seam gate on the sending methods of every model class, present or yet to be defined."""

from __future__ import annotations

from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing
from typing import Any

from langchain_core.language_models import BaseChatModel, BaseLLM

from acs_harness.adapter import Flow, MethodCall, astream_model, call_model, run_async, run_sync, stream_model
from acs_harness_langchain.model_calls import (
    ChatCall,
    ChatEventsCall,
    CompletionCall,
    DecisionCall,
    EmbeddingCall,
    SendingCall,
)
from acs_harness_langchain.patches import CHAT_MODEL, PATCHES

LLM = "langchain_core.language_models.llms:BaseLLM"
_WHY = "The seam gate: below wrappers and token callbacks, so each attempt is seen as it is made"


def _needs_no_gate(kind: type, definition: Any) -> bool:
    # LangChain tells that a model cannot stream by its having the base class's `_stream`.
    if any(definition is vars(base)["_stream"] for base in (BaseChatModel, BaseLLM)):
        return True
    # `CacheBackedEmbeddings` only passes its misses on, to a model that has a gate of its own.
    return kind.__module__ == "langchain_classic.embeddings.cache"


@PATCHES.gate(
    f"{CHAT_MODEL}._{{,a}}{{generate,stream}}(messages)",
    why=_WHY,
    also=("_stream_chat_model_events", "_astream_chat_model_events"),
    skip=_needs_no_gate,
)
def chat_gate(method: MethodCall) -> Any:
    return _send(ChatEventsCall(method) if method.name.endswith("_events") else ChatCall(method))


@PATCHES.gate(f"{LLM}._{{,a}}generate(prompts)", why=_WHY)
def completion_gate(method: MethodCall) -> Any:
    return _send(CompletionCall(method))


PATCHES.gate(f"{LLM}._{{,a}}stream(prompt)", why=_WHY, skip=_needs_no_gate)(completion_gate.handler)
for _method in ("embed_documents(texts)", "embed_query(text)"):

    @PATCHES.gate(f"langchain_core.embeddings:Embeddings.{{,a}}{_method}", why=_WHY, skip=_needs_no_gate)
    def _embed(method: MethodCall) -> Any:
        return _send(EmbeddingCall(method))


@PATCHES.gate("langchain_core.decisions.base:BaseDecisionModel._{,a}classify(state, questions)", why=_WHY)
def _classify(method: MethodCall) -> Any:
    return _send(DecisionCall(method))


def _send(call: SendingCall) -> Any:
    is_async = call.method.name.lstrip("_").startswith("a")
    if "stream" in call.method.name:
        return _astream(call) if is_async else _stream(call)
    return (run_async if is_async else run_sync)(_answer(call))


def _answer(call: SendingCall) -> Flow[Any]:
    result = yield from call_model(call)
    yield from call.release_tokens(result)
    return result


def _stream(call: SendingCall) -> Iterator[Any]:
    with closing(stream_model(call)) as items:
        for item in items:
            run_sync(call.release_tokens(item))
            yield item


async def _astream(call: SendingCall) -> AsyncIterator[Any]:
    async with aclosing(astream_model(call)) as items:
        async for item in items:
            await run_async(call.release_tokens(item))
            yield item
