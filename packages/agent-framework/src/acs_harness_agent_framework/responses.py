"""The final response. A model's answer has its verdict already; text that middleware wrote has not."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterable
from typing import Any

from agent_framework import AgentResponse, AgentResponseUpdate

from acs_harness.adapter import Released, run_async
from acs_harness_agent_framework.content import assistant_text, drop_copies, removed_words, reworded


async def judge_response(released: Released, response: AgentResponse[Any]) -> bool:
    """Redacts the response in place, so that history gets what the caller gets. True if it changed."""
    released.run.raise_if_refused()
    texts = list(map(assistant_text, response.messages))
    if (allowed := await run_async(released.judge(texts))) == texts:
        return False
    response.messages = [
        message if new == old else reworded(message, new)
        for message, old, new in zip(response.messages, texts, allowed, strict=True)
    ]
    drop_copies(response, removed_words(" ".join(texts), " ".join(allowed)))
    return True


async def judged_updates(
    released: Released, updates: AsyncIterable[AgentResponseUpdate]
) -> AsyncGenerator[AgentResponseUpdate, None]:
    """The model's own text passes at once. From the first other text on, all waits for a verdict."""
    shown: list[AgentResponseUpdate] = []
    held: list[AgentResponseUpdate] = []
    foreign = False
    async for update in updates:
        if text := assistant_text(update):
            released.run.raise_if_refused()
            foreign = foreign or not released.was_streamed(text)
        if foreign and (held or released.run.holds_response):
            held.append(update)
        else:
            shown.append(update)
            yield update
    for update in await _release(released, shown, held) if foreign else ():
        yield update


async def _release(
    released: Released, shown: list[AgentResponseUpdate], held: list[AgentResponseUpdate]
) -> list[AgentResponseUpdate]:
    whole: AgentResponse[Any] = AgentResponse.from_updates([*shown, *held])
    # An update can replace earlier ones, whose text the Guardian would then not see.
    is_complete = assistant_text(*whole.messages) == assistant_text(*shown, *held)
    if not await judge_response(released, whole) and (is_complete or not held):
        return held
    before, allowed = assistant_text(*shown), assistant_text(*whole.messages)
    if not held or not allowed.startswith(before):
        released.run.refuse_response("it changes a part that the caller has already been given")
    rest = iter([allowed[len(before) :]])
    return [reworded(update, next(rest, "")) if assistant_text(update) else update for update in held]
