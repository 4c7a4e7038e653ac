"""One call of a `BaseLlm`. Its answer is the list of the responses that it yields."""

from __future__ import annotations

from typing import Any

from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.genai import types

from acs_harness.adapter import Chunk, MethodCall, MethodSeamCall, Unreadable, spread
from acs_harness_google_adk.content import parts_of, text_of
from acs_harness_google_adk.destinations import backend_of
from acs_harness_google_adk.model_answers import COPIES, Answer
from acs_harness_google_adk.model_requests import Request


class LlmCall(MethodSeamCall):
    output_tools = frozenset({"set_model_response"})

    def __init__(self, method: MethodCall) -> None:
        super().__init__(method)
        self._request = given if isinstance(given := method["llm_request"], LlmRequest) else None
        self._backend = backend_of(method.instance, method.definition, self._request or LlmRequest())
        _, self.reaches_wire, self.server, self.provider, *_ = self._backend.destination

    def describe(self) -> Request:
        if self._request is None:
            raise Unreadable("generate_content_async was not given an LlmRequest")
        return Request(self.method.instance, self._request, self._backend, stream=bool(self.method["stream"]))

    def read(self, result: list[LlmResponse]) -> Answer:
        answer = Answer(result)
        # Other classes than Gemini may echo the name that was asked for.
        if not self._backend.is_gemini and (answer.model or "").endswith(
            self._backend.destination.model or ""
        ):
            answer.model = None
        return answer

    def read_chunk(self, item: LlmResponse) -> Chunk:
        if not item.partial:
            return Chunk(waits=True)
        parts, reasoning = parts_of(item.content), text_of(item.content, thought=True)
        ends = bool(item.finish_reason or item.error_code) or any(part.function_call for part in parts)
        echoes = item.grounding_metadata or item.citation_metadata or item.logprobs_result
        fixed = bool(reasoning or echoes) or any(part.text is None for part in parts)
        return Chunk(text_of(item.content), reasoning, waits=ends, fixed=fixed)

    def with_text(self, item: Any, text: str, reasoning: str, *, alone: bool) -> LlmResponse:
        texts, parts = [part for part in parts_of(item.content) if part.text is not None], []
        pieces = {
            thought: iter(spread(whole, [part.text or "" for part in texts if bool(part.thought) == thought]))
            for thought, whole in ((False, text), (True, reasoning))
        }
        for part in parts_of(item.content):
            new = None if part.text is None else next(pieces[bool(part.thought)])
            parts += [part.model_copy(update={"text": new})] if new or not alone else []
        content = types.Content(role=item.content.role, parts=parts)
        return (
            LlmResponse(content=content, partial=True)
            if alone
            else item.model_copy(update=COPIES | {"content": content})
        )
