"""genai objects as the JSON that the Gemini codec reads, and back."""

from __future__ import annotations

import json
from typing import Any, TypeVar

from google.genai import types
from pydantic import BaseModel

from acs_harness.adapter import to_json

Json = dict[str, Any]
M = TypeVar("M", bound=BaseModel)

# These hold whatever a model or a tool made, which need not be JSON.
_VALUES = {"function_call": "args", "function_response": "response"}


def dumped(model: BaseModel) -> Json:
    return model.model_dump(mode="json", exclude_none=True, fallback=to_json)


def loaded(kind: type[M], data: Json) -> M:
    """Through JSON text, which is how base64 becomes bytes again."""
    return kind.model_validate_json(json.dumps(data))


def dumped_content(content: types.Content) -> Json:
    return {"role": content.role, "parts": [_dumped_part(part) for part in content.parts or ()]}


def edited_content(content: types.Content, data: Json) -> types.Content:
    """A part that was not edited stays the object that it was. An edit may also leave parts out."""
    given = [(_dumped_part(part), part) for part in parts_of(content)]
    parts = [
        next((part for shown, part in given if shown == edited), None) or loaded(types.Part, edited)
        for edited in data["parts"]
    ]
    return content if parts == parts_of(content) else content.model_copy(update={"parts": parts})


def parts_of(content: types.Content | None) -> list[types.Part]:
    return content.parts or [] if content else []


def text_of(content: types.Content | None, *, thought: bool = False) -> str:
    return "".join(part.text or "" for part in parts_of(content) if bool(part.thought) == thought)


def like(value: Any, text: str) -> Any:
    """The text as JSON, if that is what `value` is and what the text still spells."""
    try:
        return text if isinstance(value, str) else json.loads(text)
    except ValueError:
        return text


def _dumped_part(part: types.Part) -> Json:
    data = part.model_dump(
        mode="json",
        exclude_none=True,
        exclude={"text": True, **{member: {value} for member, value in _VALUES.items()}},
        fallback=to_json,
    )
    if part.text is not None:
        data["text"] = to_json(part.text)
    for member, name in _VALUES.items():
        if (value := getattr(getattr(part, member), name, None)) is not None:
            data[member][name] = to_json(value)
    return data
