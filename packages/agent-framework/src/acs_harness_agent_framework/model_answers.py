"""A chat answer, as the seam gate sees it."""

from __future__ import annotations

import copy
from typing import Any, ClassVar

from agent_framework import ChatResponse

from acs_harness.adapter import SeamAnswer, as_text, text_part
from acs_harness_agent_framework.content import Draft, drop_copies


class Answer(SeamAnswer):
    usage_names: ClassVar = {
        "input_tokens": "input_token_count",
        "output_tokens": "output_token_count",
        "cache_read_input_tokens": "cache_read_input_token_count",
        "cache_write_input_tokens": "cache_creation_input_token_count",
        "reasoning_output_tokens": "reasoning_output_token_count",
    }


class ChatAnswer(Answer):
    def __init__(self, response: ChatResponse[Any]) -> None:
        self._response, self._draft = response, Draft(response.messages)
        parts = [part for message in self._draft.messages for part in self._draft.parts(message)]
        # Reading `value` would parse one and keep it.
        if response._value is not None and not response.text:
            parts.append(text_part(as_text(response._value)))
        super().__init__(
            [parts],
            finish_reasons=[response.finish_reason],
            model=response.model,
            response_id=response.response_id,
            usage=response.usage_details,
        )

    def rebuilt(self) -> ChatResponse[Any]:
        response, messages = copy.copy(self._response), self._draft.messages
        response.messages = messages
        # One raw object, such as a whole choice, often stands behind several contents.
        for holder in (response, *messages, *(content for each in messages for content in each.contents)):
            drop_copies(holder, self._draft.removed)
        return response
