"""One attempt at a model call, inside LiteLLM's retries and fallbacks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from acs_harness.adapter import Chunk, ModelAnswer, SeamCall, Unreadable, codecs
from acs_harness_litellm.content import as_edited, document_of
from acs_harness_litellm.destinations import TEXT_SHAPES, destination_of
from acs_harness_litellm.diverting import Arguments
from acs_harness_litellm.errors import LiteLLMDenied
from acs_harness_litellm.model_answers import BYTE_STREAMS, as_bytes, read_result, read_stream
from acs_harness_litellm.model_requests import Request
from acs_harness_litellm.patches import PATCHES
from acs_harness_litellm.runs import current_purpose

_EVENTS = {
    "chat": codecs.CHAT_EVENTS,
    "text_completion": codecs.CHAT_EVENTS,
    "responses": codecs.RESPONSES_EVENTS,
    "messages": codecs.ANTHROPIC_EVENTS,
    "generate_content": codecs.GEMINI_EVENTS,
}
_in_mirrored_call = PATCHES.read(
    "litellm._internal_context:in_mirrored_call",
    why="The Router's copy for `silent_model` is a helper, so its refusal does not end the call",
)


class Attempt(SeamCall[Any]):
    denied = LiteLLMDenied
    # False where LiteLLM applies prompt templates below this seam, and no gate is sure to follow.
    sees_prompt = True
    # Gemini's functions say this in their name, and take no `stream` argument.
    always_streams = False

    def __init__(self, shape: str, arguments: Arguments, send: Callable[[Any], Any]) -> None:
        self.shape, self.arguments, self._send = shape, arguments, send
        # The shape of the answer, which a cache may have stored in another API's form.
        self.answer_shape = shape
        self.answer_changed = False
        self.purpose = "helper" if _in_mirrored_call() else current_purpose()
        if self.purpose == "main" and shape not in (*TEXT_SHAPES, "text_completion"):
            self.purpose = "helper"
        self.destination = destination_of(shape, arguments)
        _, self.reaches_wire, self.server, self.provider, *_ = self.destination

    def describe(self) -> Request:
        if not self.sees_prompt and any(map(self.arguments.get, ("prompt_id", "vector_store_ids"))):
            raise Unreadable("LiteLLM would add to this prompt after the verdict. Use the async function")
        request = Request(self.shape, self.arguments, self.destination)
        request.stream = self.always_streams or request.stream
        return request

    def prepare(self, edited: Request) -> Arguments:
        return edited.arguments()

    def send(self, edited: Arguments | None) -> Any:
        return self._send(edited)

    def read(self, result: Any) -> ModelAnswer:
        answer, self._rebuilt = (read_stream if isinstance(result, list) else read_result)(
            self.answer_shape, result
        )
        # LiteLLM fills in the name that was asked for where the provider gives none.
        if f"/{answer.model}".endswith(f"/{self.destination.model}"):
            answer.model = None
        return answer

    def rebuild(self, result: Any, answer: Any) -> Any:
        self.answer_changed = True
        return self._rebuilt()

    def read_chunk(self, item: Any) -> Chunk:
        if self.shape not in BYTE_STREAMS:
            return _EVENTS[self.answer_shape].chunk_of(document_of(item))
        event = codecs.ServerSentEvent(as_bytes(item))
        return _EVENTS[self.shape].chunk_of(event.json()) if event.data else Chunk()

    def with_text(self, item: Any, text: str, reasoning: str, *, alone: bool) -> Any:
        self.answer_changed = True
        rewrite = _EVENTS[self.answer_shape].rewrite
        if self.shape not in BYTE_STREAMS:
            return as_edited(item, rewrite(document_of(item), text, reasoning, alone=alone))
        event = codecs.ServerSentEvent(as_bytes(item))
        rewrite(event.json(), text, reasoning, alone=alone)
        return event.encode()
