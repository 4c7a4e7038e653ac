"""Judges an answer from LiteLLM's cache for its new reader, since the first may have had other rights."""

from __future__ import annotations

from functools import partial
from typing import Any

import litellm

from acs_harness.adapter import Content, Flow, Function, Invoke, current_run
from acs_harness_litellm import runs
from acs_harness_litellm.model_calls import Attempt
from acs_harness_litellm.model_requests import Request
from acs_harness_litellm.model_streams import Gate
from acs_harness_litellm.patches import PATCHES
from acs_harness_litellm.stand_ins import within

# The shape of each function that can be cached, by a word in its name.
_SHAPES = {
    **{word: word for word in ("text_completion", "responses", "messages", "generate_content")},
    "completion": "chat",
    "embedding": "embeddings",
    "rerank": "rerank",
    "transcription": "transcription",
}
_arguments_by_name = PATCHES.read(
    "litellm.caching.caching_handler:convert_args_to_kwargs", why="Names the arguments of a cached call"
)


@PATCHES.wrap_flow(
    "litellm.caching.caching_handler:LLMCachingHandler.{,a}sync_get_cache(original_function, kwargs, args)",
    why="Judges a cached answer for its new reader",
)
def _judge_hit(look_up: Function, handler: Any, /, **named: Any) -> Flow[Any]:
    found = yield Invoke(partial(look_up, handler, **named))
    # Embeddings are cached one by one. If any is missing, the call for it is judged as usual.
    has_embeddings = getattr(found, "embedding_all_elements_cache_hit", False)
    member = "final_embedding_cached_response" if has_embeddings else "cached_result"
    if (stored := getattr(found, member, None)) is None or runs.installed is None or current_run() is None:
        return found
    function = named["original_function"]
    shape = next((shape for word, shape in _SHAPES.items() if word in function.__name__), "questions")
    call = _Hit(shape, _arguments_by_name(function, named["args"]) | named["kwargs"], lambda _: stored)
    if shape == "responses" and isinstance(stored, litellm.ModelResponse | litellm.CustomStreamWrapper):
        call.answer_shape = "chat"
    setattr(found, member, (yield from within(Gate(call, stored=True), lambda: stored)))
    return found


class _Hit(Attempt):
    def describe(self) -> Request:
        request = super().describe()
        if request.prompt() is None:
            # A recording cannot be shown as text. That is no reason to refuse, since it is not sent.
            request.prompt = lambda: Content(input_messages=[])  # type: ignore[method-assign]
        return request
