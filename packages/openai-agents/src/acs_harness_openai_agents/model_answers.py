"""A `Model`'s answer as Responses data, and back again after a redaction."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from agents import ModelResponse, OpenAIResponsesModel

from acs_harness.adapter import ModelAnswer, plain_copy
from acs_harness.adapter.codecs import ResponsesAnswer
from acs_harness_openai_agents.content import rebuilt, with_labels, without_labels

_PLACEHOLDER_ID = "__fake_id__"


def read_response(model: Any, response: ModelResponse) -> ModelAnswer:
    usage = response.usage
    counts = {
        "input_tokens": usage.input_tokens,
        "output_tokens": usage.output_tokens,
        # The SDK fills in a zero for a detail that the server left out.
        "input_tokens_details": _counted(usage.input_tokens_details),
        "output_tokens_details": _counted(usage.output_tokens_details),
    }
    body = {"id": response.response_id, "output": plain_copy(response.output), "usage": counts}
    return without_guesses(model, ResponsesAnswer(without_labels(body)))


def rebuilt_response(response: ModelResponse, answer: ResponsesAnswer) -> ModelResponse:
    return replace(response, output=rebuilt_items(response.output, answer))


def rebuilt_items(items: list[Any], answer: ResponsesAnswer) -> list[Any]:
    return [rebuilt(*pair) for pair in zip(items, with_labels(answer.body["output"]), strict=True)]


def _counted(details: Any) -> dict[str, Any]:
    return {name: count for name, count in (plain_copy(details) or {}).items() if count}


def without_guesses(model: Any, answer: ModelAnswer) -> ModelAnswer:
    """Other models make up these fields: they echo the request, and every answer ends well."""
    if not isinstance(model, OpenAIResponsesModel):
        answer.model = None
        if not answer.error_type:
            answer.finish_reasons = ()
    if answer.response_id == _PLACEHOLDER_ID:
        answer.response_id = None
    return answer
