"""Puts a Run around each of LiteLLM's entry points, and the seam gate around each attempt."""

from __future__ import annotations

import asyncio
import inspect
from contextlib import nullcontext
from contextvars import ContextVar
from functools import partial
from typing import Any

from acs_harness.adapter import Flow, Invoke, current_run, run_async, run_sync, setting
from acs_harness_litellm.diverting import Arguments, Original
from acs_harness_litellm.model_calls import Attempt
from acs_harness_litellm.model_streams import Gate
from acs_harness_litellm.patches import LITELLM, PATCHES
from acs_harness_litellm.runs import divert_names, guard_functions, same_call
from acs_harness_litellm.stand_ins import within

_MESSAGES = "llms.anthropic.messages.native.handler"
# The functions that send one attempt, by the shape of their arguments. The async entry points of the first
# four call these too, once they have applied prompts and fallbacks.
_ATTEMPTS = {
    "chat": "main:completion(model, messages)",
    "embeddings": "main:embedding(model, input)",
    "responses": "responses.main:responses(model, input)",
    "messages": f"{_MESSAGES}:anthropic_messages_handler(messages)",
    "generate_content": "google_genai.main:{,a}generate_content{,_stream}(model, contents, config)",
    "image_generation": "images.main:{,a}image_{generation,edit,variation}",
    "video_generation": "videos.main:{,a}video_{generation,remix,edit,extension}",
    **{name: f"main:{{,a}}{name}" for name in ("speech", "transcription", "moderation")},
    "rerank": "rerank_api.main:{,a}rerank",
    "ocr": "ocr.dispatch:{,a}ocr",
}
# The argument with which an async entry point has the sync function return a coroutine.
_ASYNC_FLAGS = {
    "chat": "acompletion",
    "embeddings": "aembedding",
    "responses": "aresponses",
    "messages": "is_async",
}
# What LiteLLM can send from Rust. The first kinds also have Python code.
_KEPT_IN_PYTHON = frozenset({"chat_completions", "embeddings", "messages", "responses"})
_LEFT_TO_RUST = frozenset({"transcription", "ocr", "token_counter", "tokenizer"})

# The shape and id of the call that an async function has judged, and may yet pass to its sync twin.
_judged_by_twin: ContextVar[tuple[str, object] | None] = ContextVar("acs_harness_litellm_twin", default=None)
_uses_fallbacks = PATCHES.read(
    "litellm.litellm_core_utils.fallback_utils:uses_fallbacks", why="Tells an attempt from the call around it"
)
_RUST = PATCHES.read(
    "litellm.rust_bridge.catalog:{Rollout.PYTHON_ONLY,Route}",
    why="A new kind of call from Rust is a `ConfigError`",
)


def _attempt(shape: str, original: Original, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    arguments = original.by_name(args, kwargs)
    twin = (shape, arguments.get("litellm_call_id"))
    # Such a call sends nothing itself. It calls LiteLLM again for each model.
    delegates = shape == "chat" and (arguments.get("model_list") is not None or _uses_fallbacks(arguments))
    if delegates or (not original.is_async and _judged_by_twin.get() == twin):
        return original.call(*args, **kwargs)
    flagged = bool(arguments.get(_ASYNC_FLAGS.get(shape, "")))

    def send(edited: Arguments | None) -> Any:
        with nullcontext() if shape == "chat" else same_call():
            return original.call(*args, **kwargs) if edited is None else original.call(**edited)

    async def send_async(edited: Arguments | None) -> Any:
        if flagged:
            # Some providers block in the sync function, so LiteLLM too calls it in a thread.
            result = await asyncio.to_thread(send, edited)
            return await result if inspect.iscoroutine(result) else result
        with setting(_judged_by_twin, twin):
            return await send(edited)

    is_async, run = flagged or original.is_async, current_run()
    call = Attempt(shape, arguments, send_async if is_async else send)
    call.sees_prompt = is_async or bool(run and run.uses_wire and call.destination.model_prefix == "bedrock/")
    call.always_streams = original.name.endswith("_stream")
    gate = Gate(call)
    return (run_async if is_async else run_sync)(within(gate, lambda: call.send(gate.edited)))


def _retry(original: Original, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    def flow() -> Flow[Any]:
        with same_call():
            return (yield Invoke(partial(original.call, *args, **kwargs)))

    return original.drive(flow())


def _keep_to_python(rollout: Original, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    is_kept = rollout.by_name(args, kwargs)["context"].route.value in _KEPT_IN_PYTHON
    return _RUST.value if is_kept else rollout.call(*args, **kwargs)


@PATCHES.also_check
def _check_rust_routes() -> None:
    if unknown := {route.value for route in _RUST.hooks[1].check()} - _KEPT_IN_PYTHON - _LEFT_TO_RUST:
        raise LITELLM.changed(f"it can send more kinds of call from Rust: {', '.join(sorted(unknown))}")


_QUESTIONS = [("questions", f"{name}.main:{{,a}}{name}") for name in ("decisions", "systemone", "extraction")]
for _shape, _target in (*_ATTEMPTS.items(), *_QUESTIONS):
    guard_functions(
        [_target],
        partial(_attempt, _shape),
        why="The Run and the seam gate. LiteLLM's own hooks miss sync calls, and its retries skip them",
    )
guard_functions(
    [
        "main:{acompletion,aembedding,text_completion,atext_completion}",
        "responses.main:aresponses(model)",
        f"{_MESSAGES}:anthropic_messages(model)",
    ],
    None,
    why="One turn for a call with all its attempts",
)
guard_functions(
    ["main:{,a}{completion,responses}_with_retries"],
    _retry,
    why="One turn for all tries, so that a refusal is not tried again",
)
divert_names(
    "rust_bridge.catalog:rollout(context)",
    _keep_to_python,
    why="Keeps calls in LiteLLM's Python clients, since no gate can see its Rust one",
)
