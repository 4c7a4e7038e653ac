"""userMessage: the prompt, or the end of the history where a UI adapter puts the new message."""

from __future__ import annotations

from itertools import takewhile
from typing import Any

from pydantic_ai import ModelMessage, ModelRequest, UserPromptPart

from acs_harness.adapter import Run, judge_user_parts, run_async
from acs_harness_pydantic_ai.content import editable_copy, request_parts


async def judge_new_message(
    run: Run, prompt: Any, history: list[ModelMessage], unsaved: list[ModelMessage]
) -> Any:
    """Returns the prompt to use. A redacted message replaces the original in the two lists."""
    if prompt is not None:
        part = UserPromptPart(prompt)
        return part.content if await _judge(run, [part]) else prompt
    requests = list(takewhile(lambda message: isinstance(message, ModelRequest), reversed(history)))[::-1]
    copies = {id(request): editable_copy(request) for request in requests}
    if await _judge(run, [part for request in copies.values() for part in request.parts]):
        for messages in (history, unsaved):
            messages[:] = [copies.get(id(message), message) for message in messages]
    return None


async def _judge(run: Run, parts: list[Any]) -> bool:
    shown = [each for part in parts if isinstance(part, UserPromptPart) for each in request_parts(part)]
    return await run_async(judge_user_parts(run, shown))
