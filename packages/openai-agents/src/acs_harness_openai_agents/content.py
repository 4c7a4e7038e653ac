"""The SDK's items as the plain data that the codecs read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from acs_harness.adapter import Media, inline_media, plain_copy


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


def rebuilt(original: Any, edited: dict[str, Any]) -> Any:
    """The SDK's object for an edited `plain_copy` of it."""
    if isinstance(original, dict):
        return edited
    if edited == plain_copy(original):
        return original
    copy = type(original).model_construct(**edited)
    if (response := getattr(original, "response", None)) is not None:
        # The SDK notes the request's id and its raw usage on the response.
        vars(copy.response).update({name: note for name, note in vars(response).items() if name[0] == "_"})
    return copy


def source_of(part: Mapping[str, Any]) -> Media | str:
    """What an image or a file holds: its inline data, else its address or id."""
    data = part.get("file_data")
    source = str(data or part.get("image_url") or part.get("file_url") or part.get("file_id") or "")
    return inline_media(source) or (Media(source) if data else source)
