"""A `Model`'s answer or stream as Responses data, and back again after a redaction."""

from __future__ import annotations

import copy
from typing import Any

from agents import ModelResponse, OpenAIResponsesModel

from acs_harness.adapter import ModelAnswer
from acs_harness.adapter.codecs import EventsAnswer, ResponsesAnswer
from acs_harness_openai_agents.content import plain_copy

_PLACEHOLDER_ID = "__fake_id__"


class _Label:
    """Hides from the codec a name that the SDK notes on an item, and that would pass for the model's text."""

    def __init__(self, value: Any) -> None:
        self.value = value


def without_labels(node: Any) -> Any:
    for labels, key in _label_slots(node):
        labels[key] = _Label(labels[key])
    return node


def with_labels(node: Any) -> Any:
    for labels, key in _label_slots(node):
        if isinstance(labels[key], _Label):
            labels[key] = labels[key].value
    return node


def _label_slots(node: Any) -> list[tuple[dict[str, Any], str]]:
    if isinstance(node, list):
        return [slot for member in node for slot in _label_slots(member)]
    if not isinstance(node, dict):
        return []
    labels = node.get("provider_data")
    own = [(labels, key) for key in ("model", "response_id") if isinstance(labels, dict) and key in labels]
    return own + _label_slots([node.get(key) for key in ("item", "response", "output")])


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
    return _without_guesses(model, ResponsesAnswer(without_labels(body)))


def rebuilt_response(response: ModelResponse, answer: ResponsesAnswer) -> ModelResponse:
    rebuilt = copy.copy(response)
    rebuilt.output = rebuilt_items(response.output, answer)
    return rebuilt


def rebuilt_items(items: list[Any], answer: ResponsesAnswer) -> list[Any]:
    return [_rebuilt(*pair) for pair in zip(items, with_labels(answer.body["output"]), strict=True)]


class _StreamedAnswer(EventsAnswer):
    def __init__(self, events: list[Any]) -> None:
        self.dumps = without_labels(plain_copy(events))
        super().__init__(self.dumps)


def read_events(model: Any, events: list[Any]) -> ModelAnswer:
    return _without_guesses(model, _StreamedAnswer(events))


def rebuilt_events(events: list[Any], answer: _StreamedAnswer) -> list[Any]:
    originals = {id(dump): event for dump, event in zip(answer.dumps, events, strict=True)}
    return [_rebuilt(originals[id(dump)], with_labels(dump)) for dump in answer.edited_events()]


def _counted(details: Any) -> dict[str, Any]:
    return {name: count for name, count in (plain_copy(details) or {}).items() if count}


def _without_guesses(model: Any, answer: ModelAnswer) -> ModelAnswer:
    """Other models make up these fields: they echo the request, and every answer ends well."""
    if not isinstance(model, OpenAIResponsesModel):
        answer.model = None
        if not answer.error_type:
            answer.finish_reasons = ()
    if answer.response_id == _PLACEHOLDER_ID:
        answer.response_id = None
    return answer


def _rebuilt(original: Any, edited: dict[str, Any]) -> Any:
    if isinstance(original, dict):
        return edited
    if edited == plain_copy(original):
        return original
    rebuilt = type(original).model_construct(**edited)
    if (response := getattr(original, "response", None)) is not None:
        # The SDK notes the request's id and its raw usage on the response.
        vars(rebuilt.response).update({name: note for name, note in vars(response).items() if name[0] == "_"})
    return rebuilt
