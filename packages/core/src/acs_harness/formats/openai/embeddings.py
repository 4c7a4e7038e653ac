"""OpenAI embeddings. `EmbeddingsRequest(body)` and `JsonAnswer(body)` also work on parsed dicts."""

from __future__ import annotations

from typing import Any

from acs_harness.errors import Unreadable
from acs_harness.formats.codec import WireAnswer
from acs_harness.formats.content import Content, Part, item_of, text_part
from acs_harness.formats.json_body import JsonObject, as_count, as_object
from acs_harness.formats.model import NothingGenerated
from acs_harness.formats.openai.base import (
    SETTINGS,
    JsonAnswer,
    OpenAIRequest,
    parse_answer,
    request_content,
)
from acs_harness.formats.openai.parts import content_parts, setting_parts


class EmbeddingsRequest(NothingGenerated, OpenAIRequest):
    operation = "embeddings"
    route_path = "/embeddings"

    def content(self) -> Content:
        other_text = setting_parts(self.body, SETTINGS | {"input"})
        return request_content([], prompt_messages(self.body, "input"), [], other_text)

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        answer = JsonAnswer(parse_answer(body))
        # With no output, the total is all input. Some servers give nothing else.
        total = as_count(as_object(answer.body.get("usage")).get("total_tokens"))
        if answer.usage is None and total:
            answer.usage = {"input_tokens": total}
        return answer


def prompt_messages(body: JsonObject, key: str) -> list[Part]:
    """One user message for each input, be it text or token ids."""
    prompts = body.get(key)
    if prompts is None:
        return []
    if isinstance(prompts, list) and not _is_tokens(prompts):
        return [{"role": "user", "parts": _prompt_parts(prompts, index)} for index in range(len(prompts))]
    return [{"role": "user", "parts": _prompt_parts(body, key)}]


def _prompt_parts(container: Any, key: str | int) -> list[Any]:
    prompt = container[key]
    if isinstance(prompt, str):
        return [text_part(item_of(container, key))]
    if _is_tokens(prompt):
        # Only the provider's tokenizer could turn these back into text.
        return [{"type": "token_ids", "count": len(prompt)}]
    if isinstance(prompt, (dict, list)):
        return content_parts({"input": prompt}, "input")
    raise Unreadable("an input is neither text nor token ids")


def _is_tokens(value: Any) -> bool:
    return isinstance(value, list) and set(map(type, value)) == {int}
