"""Judges an answer from LangChain's cache for its new reader, since the first may have had other rights."""

from __future__ import annotations

from contextvars import ContextVar
from functools import partial
from typing import Any

from langchain_core.outputs import ChatResult, LLMResult

from acs_harness.adapter import Flow, Function, Invoke, current_run, judge_stored_answer, setting
from acs_harness_langchain.model_calls import ChatCall, CompletionCall
from acs_harness_langchain.models import LLM, chat_gate, completion_gate
from acs_harness_langchain.patches import CHAT_MODEL, PATCHES

# The model that is about to look in its cache, and its call's arguments.
_ASKING: ContextVar[tuple[Any, tuple[Any, ...], dict[str, Any]]] = ContextVar("acs_harness_langchain_asking")


@PATCHES.wrap_flow(f"{LLM}.{{,a}}generate(prompts)", why="Notes the model that a cached text stands in for")
@PATCHES.wrap_flow(
    f"{CHAT_MODEL}._{{,a}}generate_with_cache(messages)", why="Notes the request of a cached answer"
)
def _note_request(generate: Function, model: Any, /, *args: Any, **kwargs: Any) -> Flow[Any]:
    with setting(_ASKING, (model, args, kwargs)):
        return (yield Invoke(partial(generate, model, *args, **kwargs)))


@PATCHES.wrap_flow(
    f"{CHAT_MODEL}._{{,a}}replay_v2_events_for_cache_hit(generations)",
    why="Judges a cached answer, before it is streamed or returned",
)
def _judge_chat_hit(replay: Function, model: Any, generations: list[Any], **kwargs: Any) -> Flow[Any]:
    if current_run() is not None:
        _, args, named = _ASKING.get((model, ([],), kwargs))
        call = ChatCall(chat_gate.call_of(model, "_generate", args, named))
        # In place, since LangChain returns this very list.
        generations[:] = (
            yield from judge_stored_answer(call, ChatResult(generations=generations))
        ).generations
    return (yield Invoke(partial(replay, model, generations, **kwargs)))


@PATCHES.wrap_flow(
    "langchain_core.language_models.llms:{,a}get_prompts(params, prompts)", why="Judges cached texts"
)
def _judge_text_hits(
    look_up: Function, params: Any, prompts: list[str], *args: Any, **kwargs: Any
) -> Flow[Any]:
    found = yield Invoke(partial(look_up, params, prompts, *args, **kwargs))
    hits: dict[int, list[Any]] = found[0]
    model, _, named = _ASKING.get((None, (), {}))
    for index in hits if model is not None and current_run() is not None else ():
        call = CompletionCall(
            completion_gate.call_of(model, "_generate", (), {**named, "prompts": [prompts[index]]})
        )
        [hits[index]] = (
            yield from judge_stored_answer(call, LLMResult(generations=[hits[index]]))
        ).generations
    return found
