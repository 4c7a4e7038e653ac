"""Text in members and parts that a codec does not know. The Guardian sees it as text, and can redact it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from typing import Any

from acs_harness.formats.content import Editable, Media, Part, item_of, text_part
from acs_harness.formats.inline_files import file_part
from acs_harness.text.files import data_url, is_text_type

# At any depth these hold a tag, an id or an opaque token, which an edit could only break.
TAGS = frozenset(
    {"type", "id", "call_id", "item_id", "role", "status"}
    | {"signature", "thought_signature", "thoughtSignature", "encrypted_content"}
)
_CACHE_MARKS = ("cache_control", "prompt_cache_breakpoint")

# A container, and the key or index of a string in it.
Slot = tuple[Any, Any]


def text_slots(container: Any, known: Collection[str] = (), hidden: Collection[str] = ()) -> Iterator[Slot]:
    """Each string in an object or list, outside its `known` members and those `hidden` at any depth."""
    for key, value in container.items() if isinstance(container, dict) else enumerate(container):
        if key in known or not value or key in hidden:
            continue
        if isinstance(value, str):
            if key not in TAGS:
                yield container, key
        elif isinstance(value, (dict, list)) and key not in _CACHE_MARKS:
            yield from text_slots(value, (), hidden)


def leftover_parts(container: Any, known: Collection[str] = ()) -> list[Any]:
    """One part for each of `text_slots`."""
    return [string_part(item_of(owner, key)) for owner, key in text_slots(container, known)]


def string_part(text: Editable) -> Media | Part:
    """The part for a string that may be a `data:` URL."""
    return inline_media(text.value) or (file_part(text) if data_url(text.value) else text_part(text))


def inline_media(url: str) -> Media | None:
    """The media in a base64 `data:` URL. None for a text file, and for prose that starts like such a URL."""
    if not url.startswith("data:"):
        return None
    header, marker, data = url.partition(";base64,")
    if not marker or len(header) > 200 or " " in url or is_text_type(header[5:]):
        return None
    return Media(data, header[5:].partition(";")[0] or None)
