"""A model's `LlmResponse`s for the seam gate, read and edited as Gemini's chunks."""

from __future__ import annotations

from google.adk.models.llm_response import LlmResponse
from google.genai import types

from acs_harness.adapter.codecs import GeminiAnswer
from acs_harness_google_adk.content import (
    Json,
    dumped,
    dumped_content,
    edited_content,
    loaded,
    parts_of,
    text_of,
)

_METADATA: Json = {"grounding_metadata": types.GroundingMetadata, "citation_metadata": types.CitationMetadata}
# Each can hold a copy of the text. `custom_metadata` has the raw response in some classes.
COPIES = dict.fromkeys(("logprobs_result", "custom_metadata", "output_transcription"))


class Answer(GeminiAnswer):
    """A stream says everything twice: in partial responses, and then whole. The Guardian is shown it once."""

    def __init__(self, responses: list[LlmResponse]) -> None:
        whole = [response for response in responses if not response.partial]
        partials = [response for response in responses if response.partial]
        self._repeated = bool(partials) and _repeats(whole, partials)
        self._shown = whole if self._repeated else responses
        # Partials that say something else are a message of their own.
        apart = any(parts_of(response.content) for response in whole)
        self._candidates_shown = [
            _candidate(response, index=int(apart and bool(response.partial))) for response in self._shown
        ]
        counts = [dumped(response.usage_metadata) for response in responses if response.usage_metadata]
        chunks: list[Json] = [{"candidates": [candidate]} for candidate in self._candidates_shown]
        super().__init__([*chunks, {"usage_metadata": counts[-1] if counts else {}}])

        last = (whole or responses or [LlmResponse()])[-1]
        self.model = last.model_version
        if last.error_code and not last.finish_reason and not any(parts_of(r.content) for r in responses):
            self.error_type = last.error_code
        if self.usage is not None and last.cache_creation_token_count is not None:
            self.usage["cache_write_input_tokens"] = last.cache_creation_token_count

    def rebuilt(self) -> list[LlmResponse]:
        responses = []
        for response in map(_edited, self._shown, self._candidates_shown):
            # A client that shows only the partials still gets the text.
            texts = [part.model_copy() for part in parts_of(response.content) if part.text]
            if self._repeated and texts:
                responses.append(LlmResponse(content=types.Content(role="model", parts=texts), partial=True))
            responses.append(response)
        return responses


def _candidate(response: LlmResponse, index: int) -> Json:
    candidate: Json = {"index": index}
    if response.content is not None:
        candidate["content"] = dumped_content(response.content)
    if response.finish_reason is not None:
        candidate["finish_reason"] = response.finish_reason.value
    # For a malformed call, this is what the model wrote.
    if response.error_message and not parts_of(response.content):
        candidate["finish_message"] = response.error_message
    return candidate | {name: dumped(value) for name in _METADATA if (value := getattr(response, name))}


def _edited(response: LlmResponse, candidate: Json) -> LlmResponse:
    changes: Json = COPIES | {
        name: loaded(kind, candidate[name]) for name, kind in _METADATA.items() if name in candidate
    }
    if response.content is not None:
        changes["content"] = edited_content(response.content, candidate["content"])
    if "finish_message" in candidate:
        changes["error_message"] = candidate["finish_message"]
    return response.model_copy(update=changes)


def _repeats(whole: list[LlmResponse], partials: list[LlmResponse]) -> bool:
    said, pieces = (
        types.Content(parts=[part for response in group for part in parts_of(response.content)])
        for group in (whole, partials)
    )
    has_call = any(part.function_call for part in parts_of(said))
    return all(
        text_of(pieces, thought=kind) in text_of(said, thought=kind) for kind in (False, True)
    ) and all(
        part.text is not None or (has_call and part.function_call) or part in parts_of(said)
        for part in parts_of(pieces)
    )
