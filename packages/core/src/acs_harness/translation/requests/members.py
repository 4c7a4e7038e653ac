"""Reads a native request strictly: what is neither carried nor safe to drop is refused by name."""

from __future__ import annotations

import base64
from collections.abc import Set
from typing import Any

import orjson

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats.json_body import JsonObject, dump

# One piece of a message: its text, or the `image_url` part of Chat Completions.
Piece = str | JsonObject

_TEXT_TYPES = ("application/json", "application/xml", "application/yaml", "application/x-yaml")
_LONGEST_NAME = 60


def untranslatable(what: str, name: object = None) -> CannotApply:
    named = "" if name is None else f" `{str(name)[:_LONGEST_NAME]}`"
    return CannotApply(f"the route speaks only Chat Completions, which has no place for {what}{named}")


def only(owner: JsonObject, known: Set[str], what: str = "the member") -> None:
    """Refuse any other member, unless it is empty or off."""
    if not owner.keys() <= known:
        for name, value in owner.items():
            if value and name not in known:
                raise untranslatable(what, name)


def text_at(owner: JsonObject, key: str) -> str:
    text = owner.get(key)
    if type(text) is str:
        return text
    if text is None:
        return ""
    raise Unreadable(f"`{key}` is not text")


def texts_at(owner: JsonObject, key: str) -> list[str]:
    texts = owner.get(key) or []
    texts = [texts] if isinstance(texts, str) else texts
    if not isinstance(texts, list) or not all(isinstance(text, str) for text in texts):
        raise Unreadable(f"`{key}` is not a list of texts")
    return texts


def json_text(value: Any) -> str:
    try:
        return orjson.dumps(value).decode()
    except orjson.JSONEncodeError:  # A lone surrogate, or an integer of more than 64 bits.
        return dump(value).decode()


def image_at(url: str, detail: object = None) -> JsonObject:
    if not url.startswith(("data:", "http://", "https://")):
        raise untranslatable("an image that is neither inline nor at a web address")
    image = {"url": url, "detail": detail} if detail in ("low", "high") else {"url": url}
    return {"type": "image_url", "image_url": image}


def inline_file(mime_type: str, data: str, *headings: str) -> Piece:
    """An image or a text document that came in base64."""
    kind = mime_type.partition(";")[0].strip().lower()
    # Google's SDK writes the alphabet for URLs, which a `data:` URL does not take.
    data = data.replace("-", "+").replace("_", "/")
    if kind.startswith("image/"):
        return image_at(f"data:{kind};base64,{data}")
    if not kind.startswith("text/") and kind not in _TEXT_TYPES:
        raise untranslatable("a file of the type", kind)
    try:
        return document(base64.b64decode(data + "==").decode("utf-8-sig"), *headings)
    except ValueError:
        raise untranslatable("a text document that is not UTF-8 in base64") from None


def document(text: str, *headings: str) -> str:
    """Chat Completions has no text documents, so one is text under its title and its context."""
    heading = "\n".join(filter(None, headings))
    return f"{heading}\n\n{text}" if heading else text
