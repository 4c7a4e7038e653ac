"""What Cohere's two chat APIs have in common: settings, usage, finish reasons and citations."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from acs_harness.errors import CannotApply
from acs_harness.formats import blocks
from acs_harness.formats.codec import WireAnswer
from acs_harness.formats.json_body import JsonObject, JsonRequest, as_count, as_object
from acs_harness.formats.openai.parts import setting_parts
from acs_harness.formats.sse import Event, EventReader, Flow, Splitter

SETTINGS = frozenset(
    {"model", "stop_sequences", "safety_mode", "tool_choice", "thinking", "citation_options"}
    | {"citation_quality", "prompt_truncation", "conversation_id", "tools", "documents"}
)
_FINISH_REASONS = {
    **dict.fromkeys(("COMPLETE", "STOP_SEQUENCE"), "stop"),
    **dict.fromkeys(("ERROR", "ERROR_LIMIT", "TIMEOUT"), "error"),
    "MAX_TOKENS": "length",
    "TOOL_CALL": "tool_call",
    "ERROR_TOXIC": "content_filter",
}


class CohereAnswer(blocks.ParsedAnswer):
    """`body` is a whole answer, or the list of a stream's events. Neither names the model."""

    def __init__(self, body: JsonObject | list[JsonObject]) -> None:
        super().__init__(body)
        self.events = body if isinstance(body, list) else [body]
        self.reason: str | None = None

    def conclude(self, reason: Any, counts: JsonObject) -> None:
        self.reason = blocks.finish_reason(reason, _FINISH_REASONS)
        self.finish_reasons = [self.reason] if self.reason else []
        self.error_type = "provider_error" if self.reason == "error" else None
        # `tokens` takes in Cohere's own preamble, which is not paid for.
        tokens = as_object(counts.get("billed_units") or counts.get("tokens"))
        self.usage = blocks.usage_of(
            input_tokens=tokens.get("input_tokens"), output_tokens=tokens.get("output_tokens")
        )


class CohereRequest(JsonRequest, ABC):
    route_path = "/chat"

    def __init__(self, body: JsonObject, path: str = "", query: str = "") -> None:
        super().__init__(body, path, query)
        self.max_tokens = as_count(body.get("max_tokens"))

    def other_text(self, shown: set[str]) -> list[Any]:
        """A document's members are the caller's own, so none of them counts as a label."""
        return blocks.all_text(self.body, "documents") + setting_parts(self.body, SETTINGS | shown)

    def set_max_tokens(self, limit: int) -> None:
        self.body["max_tokens"] = limit
        thinking = as_object(self.body.get("thinking"))
        if (as_count(thinking.get("token_budget")) or 0) >= limit:
            # Thinking counts against the limit, and would leave no room for the answer.
            thinking["token_budget"] = max(limit // 2, 1)

    def check_movable(self) -> None:
        if self.body.get("conversation_id") or self.body.get("connectors"):
            raise CannotApply("the call names a conversation or connectors that only the first provider has")


class CohereReader(EventReader, ABC):
    answer_type: type[CohereAnswer]

    def __init__(self, splitter: Splitter | None = None) -> None:
        super().__init__(splitter)
        self._read: list[JsonObject] = []

    @abstractmethod
    def must_wait(self, event: JsonObject) -> bool:
        """True for a tool call and for the closing event."""

    def read(self, event: Event) -> Flow:
        if event.data == b"[DONE]":
            return Flow.WITHHOLD
        self._read.append(event.json())
        return Flow.WITHHOLD if self.must_wait(event.json()) else Flow.PASS

    def answer(self) -> WireAnswer:
        answer = self.answer_type(self._read)
        answer.rebuild = self.rebuilt
        return answer


def drop_citations(owner: JsonObject) -> None:
    """Citations quote the text and point into it. An event that is one citation stays, empty."""
    citations = owner.get("citations")
    if isinstance(citations, dict):
        owner["citations"] = {"start": 0, "end": 0, "text": "", "sources": []}
    elif citations:
        owner["citations"] = []
