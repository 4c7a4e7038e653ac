"""A streamed call. The Guardian judges the client's own final response, which the updates must add up to."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from contextlib import aclosing
from typing import Any

from agent_framework import ChatResponse, ChatResponseUpdate, ResponseStream

from acs_harness.adapter import Chunk, astream_model
from acs_harness_agent_framework.content import assistant_text, reworded, text_of
from acs_harness_agent_framework.model_answers import ChatAnswer
from acs_harness_agent_framework.model_calls import ClientCall

_TEXTS = ("text", "text_reasoning")


class StreamedCall(ClientCall):
    _final: ChatResponse[Any] | None = None
    _is_released = _is_rewritten = False

    def stream(self) -> ResponseStream[ChatResponseUpdate, ChatResponse[Any]]:
        return ResponseStream(self._judged_updates(), finalizer=self._finalize)

    async def send(self, edited: Any) -> AsyncIterator[ChatResponseUpdate]:
        stream = self.outgoing()
        async with stream if isinstance(stream, ResponseStream) else await stream as updates:
            async for update in updates:
                yield update
            self._final = await updates.get_final_response()

    def read(self, result: list[ChatResponseUpdate]) -> ChatAnswer:
        self._final = self._final or ChatResponse.from_updates(result)
        return ChatAnswer(self._final)

    def rebuild(self, result: Any, answer: ChatAnswer) -> list[ChatResponseUpdate]:
        self._final = answer.rebuilt()
        return self._final.to_updates()

    def as_judged(self, items: list[ChatResponseUpdate]) -> list[ChatResponseUpdate]:
        if self._final is None:
            return items
        streamed = [content for update in items for content in update.contents]
        whole = [content for message in self._final.messages for content in message.contents]
        # The tool loop gives a call its id as the update passes, and looks for it in the final response.
        shared = set(map(id, streamed))
        keeps_ids = all(each.id or id(each) in shared for each in whole if each.type == "function_call")
        return items if keeps_ids and text_of(streamed) == text_of(whole) else self._final.to_updates()

    def read_chunk(self, item: ChatResponseUpdate) -> Chunk:
        kinds = {content.type for content in item.contents}
        # The Responses client sends each text once more when it is whole, in place of its pieces.
        added = [each for each in item.contents if each.type not in _TEXTS or each.merge_mode != "replace"]
        replaces = item.merge_mode == "replace" or len(added) < len(item.contents)
        calls = any(kind.endswith(("_call", "_request")) for kind in kinds)
        return Chunk(
            text_of(added),
            text_of(added, "text_reasoning"),
            waits=bool(item.finish_reason) or calls or replaces,
            fixed=bool(kinds - {"text", "usage"}) or any(content.annotations for content in item.contents),
            part=item.message_id or None,
        )

    def with_text(self, item: Any, text: str, reasoning: str, *, alone: bool) -> ChatResponseUpdate:
        self._is_rewritten = True
        update: ChatResponseUpdate = reworded(reworded(item, text), reasoning, "text_reasoning")
        update.contents = [each for each in update.contents if not alone or each.type in _TEXTS]
        return update

    async def _judged_updates(self) -> AsyncIterator[ChatResponseUpdate]:
        async with aclosing(astream_model(self)) as updates:
            async for update in updates:
                if self._is_rewritten:
                    # A provider's own event can repeat the text so far.
                    for holder in (update, *update.contents):
                        holder.raw_representation = None
                if self.released is not None:
                    self.released.streamed(assistant_text(update))
                yield update
        self._is_released = True
        self.note_answer(self._final or ChatResponse())

    def _finalize(self, updates: Sequence[ChatResponseUpdate]) -> ChatResponse[Any]:
        # The client's own final response may hold what a refusal kept back.
        return self._final if self._final and self._is_released else ChatResponse.from_updates(updates)
