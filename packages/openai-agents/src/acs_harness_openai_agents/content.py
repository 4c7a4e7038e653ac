"""The SDK's items as the plain data that the codecs read."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel

from acs_harness.adapter import Media


def plain_copy(value: Any) -> Any:
    """Shares no container with the original, so that a redaction cannot reach the caller's history."""
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_none=True, by_alias=True, warnings=False)
    if isinstance(value, Mapping):
        return {key: plain_copy(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_copy(item) for item in value]
    return value


def source_of(part: Mapping[str, Any]) -> Media | str:
    """What an image, file or audio part holds: its inline data, else its address or id."""
    inner = part.get("input_audio")
    if data := part.get("file_data") or (inner.get("data") if isinstance(inner, Mapping) else None):
        source, inline = str(data), True
    else:
        source, inline = (
            str(part.get("image_url") or part.get("file_url") or part.get("file_id") or ""),
            False,
        )
    header, marker, encoded = source.partition(";base64,")
    if marker and header.startswith("data:"):
        return Media(encoded, header.removeprefix("data:") or None)
    return Media(source) if inline else source
