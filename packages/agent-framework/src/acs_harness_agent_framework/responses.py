"""The final response. A model's answer has its verdict already; text that middleware wrote has not."""

from __future__ import annotations

import copy
from collections.abc import AsyncGenerator, AsyncIterable
from typing import Any

from agent_framework import AgentResponse, AgentResponseUpdate, ChatResponse, ChatResponseUpdate, Content

from acs_harness.adapter import Run, judge_final_response, run_async
from acs_harness_agent_framework.content import drop_copies, removed_words, text_of, with_text
from acs_harness_agent_framework.hooks import forget_value


class Responses:
    """Which texts of one run have had a verdict."""

    def __init__(self, run: Run) -> None:
        self.run = run
        # Each message's text, and what may be shown in its place.
        self._judged: dict[str, str] = {"": ""}
        # What the model has streamed and the caller has not been given yet.
        self._on_its_way = ""

    def answered(self, answer: ChatResponse[Any]) -> None:
        for message in answer.messages:
            text = text_of(message.contents)
            self._judged[text] = text

    def streamed(self, update: ChatResponseUpdate) -> None:
        if update.role in (None, "assistant"):
            self._on_its_way += text_of(update.contents)

    async def judge(self, response: AgentResponse[Any]) -> bool:
        """Redacts the response in place, so that history gets what the caller gets. True if it changed."""
        self.run.raise_if_refused()
        texts = [text_of(m.contents) if m.role == "assistant" else "" for m in response.messages]
        if fresh := list(dict.fromkeys(text for text in texts if text not in self._judged)):
            allowed = [str(text) for text in await run_async(judge_final_response(self.run, fresh)) or fresh]
            self._judged |= zip(allowed, allowed, strict=True)
            self._judged |= zip(fresh, allowed, strict=True)
        changed = False
        for index, text in enumerate(texts):
            if (new := self._judged[text]) != text:
                removed, changed = removed_words(text, new), True
                message = copy.copy(response.messages[index])
                message.contents = _reworded(message.contents, new)
                response.messages = [*response.messages[:index], message, *response.messages[index + 1 :]]
                drop_copies(message, removed)
                drop_copies(response, removed)
                forget_value(response)
        return changed

    async def judged_updates(
        self, updates: AsyncIterable[AgentResponseUpdate]
    ) -> AsyncGenerator[AgentResponseUpdate, None]:
        """The model's own text passes at once. From the first other text on, all waits for a verdict."""
        shown: list[AgentResponseUpdate] = []
        held: list[AgentResponseUpdate] = []
        foreign = False
        async for update in updates:
            if text := _assistant_text(update):
                self.run.raise_if_refused()
                if not foreign and self._on_its_way.startswith(text):
                    self._on_its_way = self._on_its_way[len(text) :]
                else:
                    foreign = True
            if foreign and (held or self.run.holds_response):
                held.append(update)
            else:
                shown.append(update)
                yield update
        if foreign:
            for update in await self._release(shown, held):
                yield update

    async def _release(
        self, shown: list[AgentResponseUpdate], held: list[AgentResponseUpdate]
    ) -> list[AgentResponseUpdate]:
        whole: AgentResponse[Any] = AgentResponse.from_updates([*shown, *held])
        # An update can replace earlier ones, whose text the Guardian would then not see.
        is_complete = _assistant_texts(whole.to_updates()) == _assistant_texts([*shown, *held])
        if not await self.judge(whole) and (is_complete or not held):
            return held
        before, allowed = _assistant_texts(shown), _assistant_texts(whole.to_updates())
        if not held or not allowed.startswith(before):
            self.run.refuse_response("it changes a part that the caller has already been given")
        rest, released = allowed[len(before) :], []
        for update in held:
            if text := _assistant_text(update):
                update = copy.copy(update)
                update.contents = _reworded(update.contents, rest)
                drop_copies(update, removed_words(text, rest))
                rest = ""
            released.append(update)
        return released


def _reworded(contents: list[Content], text: str) -> list[Content]:
    """With `text` in the first text's place, and no other text."""
    first = next(content for content in contents if content.type == "text")
    return [
        with_text(content, text) if content is first else content
        for content in contents
        if content is first or content.type != "text"
    ]


def _assistant_text(update: AgentResponseUpdate) -> str:
    return text_of(update.contents) if update.role in (None, "assistant") else ""


def _assistant_texts(updates: list[AgentResponseUpdate]) -> str:
    return "".join(map(_assistant_text, updates))
