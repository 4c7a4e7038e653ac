"""Passes each call of a `BaseLlm` through the seam gate, and says which one is the main call."""

from __future__ import annotations

from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import partial
from typing import Any

from google.adk.models.llm_response import LlmResponse

from acs_harness import Denied
from acs_harness.adapter import (
    Function,
    MethodCall,
    Released,
    Run,
    aread_under,
    astream_model,
    current_run,
    with_purpose,
)
from acs_harness_google_adk.content import text_of
from acs_harness_google_adk.model_calls import LlmCall
from acs_harness_google_adk.patches import FRAMEWORK, PATCHES, defined_by

Responses = AsyncGenerator[LlmResponse, None]

PATCHES.mark(
    "google.adk.apps.compaction:_summarize_events_with_trace(events_to_compact)",
    "compaction",
    why="Marks compaction",
)


@PATCHES.gate(
    "google.adk.models.base_llm:BaseLlm.generate_content_async(llm_request, stream)",
    why="The seam gate, in every subclass, mixin and instance",
    position="lookup",
    # These only hand the call to other models, each of which is gated.
    skip=lambda _, definition: defined_by(definition) in ("FallbackModel", "CascadeLive"),
)
async def _generate(method: MethodCall) -> Responses:
    async with aclosing(astream_model(LlmCall(method))) as responses:
        async for response in responses:
            yield response


@PATCHES.wrap(
    "google.adk.flows.llm_flows.base_llm_flow:BaseLlmFlow._run_and_handle_error(response_generator)",
    why="Marks the main call, and keeps error callbacks and retries from undoing a refusal",
)
async def _mark_main(
    handle: Function, flow: Any, response_generator: Responses, *args: Any, **kwargs: Any
) -> Responses:
    run = run if (run := current_run()) and run.framework == FRAMEWORK else None
    source = _main_call(run, response_generator) if run else response_generator
    async with aclosing(handle(flow, source, *args, **kwargs)) as responses:
        async for response in responses:
            if run:
                run.raise_if_ended()
            yield response


async def _main_call(run: Run, source: Responses) -> Responses:
    released = Released(run)
    try:
        async with aclosing(aread_under(partial(with_purpose, "main"), lambda: source)) as responses:
            async for response in responses:
                if response.partial:
                    released.streamed(text_of(response.content))
                elif not response.get_function_calls():
                    released.answered(text_of(response.content))
                yield response
    except Denied as refusal:
        # No fallback is left. No error callback, retry or parent agent may go on from here.
        run.end_with(refusal)
