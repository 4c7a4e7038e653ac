"""What a model gave, as an answer for the seam gate."""

from __future__ import annotations

from collections.abc import Iterable
from copy import copy
from typing import Any, ClassVar

from pydantic_ai import ModelResponse

from acs_harness.adapter import SeamAnswer, member_at
from acs_harness_pydantic_ai import content


class Answer(SeamAnswer):
    usage_names: ClassVar = {
        "input_tokens": "input_tokens",
        "output_tokens": "output_tokens",
        "cache_read_input_tokens": "cache_read_tokens",
        "cache_write_input_tokens": "cache_write_tokens",
        "reasoning_output_tokens": "output_reasoning_tokens",
        "input_audio_tokens": "input_audio_tokens",
        "output_audio_tokens": "output_audio_tokens",
    }

    def __init__(self, result: Any, parts: Iterable[Any] = ()) -> None:
        super().__init__(
            filter(None, [list(parts)]),
            finish_reasons=[member_at(result, "finish_reason")],
            model=member_at(result, "model_name") or None,
            response_id=member_at(result, "provider_response_id"),
            usage=member_at(result, "usage"),
            service_tier=member_at(result, "provider_details.service_tier"),
        )


class ChatAnswer(Answer):
    def __init__(self, response: ModelResponse) -> None:
        self._copy: ModelResponse = content.editable_copy(response)
        super().__init__(response, content.response_parts(self._copy))

    def rebuilt(self) -> ModelResponse:
        response = copy(self._copy)
        # Log probabilities, grounding and a refusal's text can spell out what was taken away.
        details = {
            name: value
            for name, value in (response.provider_details or {}).items()
            if name in ("finish_reason", "conversation_id")
            or not isinstance(value, str | list | tuple | dict)
        }
        response.provider_details = details or None
        return response
