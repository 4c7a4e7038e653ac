"""A chat or embedding answer, as the seam gate sees it."""

from __future__ import annotations

import copy
import json
from collections.abc import Mapping
from typing import Any, cast

from agent_framework import ChatResponse

from acs_harness.adapter import Content, ModelAnswer, Usage, text_part, to_json
from acs_harness_agent_framework.content import Draft, drop_copies
from acs_harness_agent_framework.hooks import forget_value, given_value

_USAGE_NAMES = {
    "input_token_count": "input_tokens",
    "output_token_count": "output_tokens",
    "cache_read_input_token_count": "cache_read_input_tokens",
    "cache_creation_input_token_count": "cache_write_input_tokens",
    "reasoning_output_token_count": "reasoning_output_tokens",
}


class ChatClientAnswer(ModelAnswer):
    def __init__(self, response: ChatResponse[Any]) -> None:
        self._response = response
        self._draft = Draft(response.messages)
        self.model = response.model
        self.response_id = response.response_id
        self.usage = _usage_of(response.usage_details)
        if reason := response.finish_reason:
            self.finish_reasons = ["tool_call" if reason == "tool_calls" else str(reason)]

    def content(self) -> Content:
        reason = self.finish_reasons[0] if self.finish_reasons else "stop"
        described = [(message.role, self._draft.parts(message)) for message in self._draft.messages]
        if (value := given_value(self._response)) is not None and not self._response.text:
            described.append(("assistant", [text_part(json.dumps(to_json(value), ensure_ascii=False))]))
        return Content(
            output_messages=[
                {"role": role, "parts": parts, "finish_reason": reason} for role, parts in described
            ]
        )

    def redacted(self) -> ChatResponse[Any]:
        response = copy.copy(self._response)
        response.messages = self._draft.messages
        forget_value(response)
        drop_copies(response, self._draft.removed)
        for message in response.messages:
            # One raw object, such as a whole choice, often stands behind several contents.
            for holder in (message, *message.contents):
                drop_copies(holder, self._draft.removed)
        return response


class EmbeddingAnswer(ModelAnswer):
    def __init__(self, embeddings: Any) -> None:
        self.model = getattr(embeddings[0], "model", None) if embeddings else None
        self.usage = _usage_of(getattr(embeddings, "usage", None))

    def content(self) -> Content:
        return Content(output_messages=[])


def _usage_of(details: Mapping[str, Any] | None) -> Usage | None:
    counts = {ours: (details or {}).get(theirs) for theirs, ours in _USAGE_NAMES.items()}
    usage = {name: count for name, count in counts.items() if type(count) is int and count >= 0}
    return cast(Usage, usage) or None
