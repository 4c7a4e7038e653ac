"""The messages and generations that a LangChain model gave, as an answer for the seam gate."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from langchain_core.messages import BaseMessage

from acs_harness.adapter import SeamAnswer
from acs_harness_langchain.content import MessageView, without_copies

_FINISH_REASONS = ("finish_reason", "stop_reason", "done_reason")


class Answer(SeamAnswer):
    """`facts` are metadata that hold for all of the messages."""

    usage_names: ClassVar = {
        "input_tokens": "input_tokens prompt_tokens",
        "output_tokens": "output_tokens completion_tokens",
        "cache_read_input_tokens": "input_token_details.cache_read",
        "cache_write_input_tokens": "input_token_details.cache_creation",
        "reasoning_output_tokens": "output_token_details.reasoning",
        "input_audio_tokens": "input_token_details.audio",
        "output_audio_tokens": "output_token_details.audio",
        "cache_write_1h_tokens": "input_token_details.ephemeral_1h_input_tokens",
    }

    def __init__(
        self, messages: Sequence[BaseMessage], *facts: Mapping[str, Any] | None, usage: Any = None
    ) -> None:
        self.views = [MessageView(message) for message in messages]
        known = {name: value for layer in facts for name, value in (layer or {}).items()}
        each = [{**known, **message.response_metadata} for message in messages]
        first = each[0] if each else known
        super().__init__(
            (view.parts() for view in self.views),
            finish_reasons=list(map(finish_reason_in, each)),
            model=first.get("model_name") or first.get("model"),
            response_id=first.get("id"),
            usage=usage or (getattr(messages[0], "usage_metadata", None) if messages else None),
            service_tier=first.get("service_tier"),
        )

    def without_copies(self, metadata: Mapping[str, Any] | None) -> Any:
        """Metadata of the answer, less each entry that repeats what a redaction removed."""
        return metadata and without_copies(metadata, [text for view in self.views for text in view.removed])


def finish_reason_in(metadata: Mapping[str, Any] | None) -> Any:
    return next(filter(None, map((metadata or {}).get, _FINISH_REASONS)), None)
