"""`estimated_input_tokens`, from classes of characters in a sample of the text: docs/token-estimate.md."""

from __future__ import annotations

import json
import string
from typing import Any

import orjson

from acs_harness.formats.content import Content, Editable

_MESSAGE_TOKENS = 4
_CALL_TOKENS = 4
_WINDOWS = 48
_WINDOW_LENGTH = 64
# One window in each equal stretch of the text, at an irregular place, so that repeated records cannot fall in
# step with the windows.
_PLACES = [(window + window * 0.618034 % 1) / _WINDOWS for window in range(_WINDOWS)]

# UTF-8 bytes by class. A character outside ASCII is classed by its first byte, which tells its script.
_CLASSES = {
    b"a": string.ascii_lowercase.encode(),
    b"A": string.ascii_uppercase.encode(),
    b"0": string.digits.encode(),
    b".": string.punctuation.encode(),
    b" ": b" \t",
    b"\n": b"\r\n",
    b"L": bytes(range(0xC0, 0xCE)),  # accented Latin
    b"R": b"\xd0\xd1",  # Cyrillic
    b"G": b"\xce\xcf" + bytes(range(0xD2, 0xE0)),  # Greek, Hebrew, Arabic
    b"I": b"\xe0\xe1",  # the scripts of India and South-East Asia
    b"C": bytes(range(0xE3, 0xF0)),  # Chinese, Japanese, Korean
    b"E": bytes(range(0xF0, 0x100)),  # emoji
}
_CLASS_OF_BYTE = bytes(
    next((name[0] for name, members in _CLASSES.items() if byte in members), ord(".")) for byte in range(256)
)
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))

# Tokens per occurrence of a class, or of one class followed by another.
_WEIGHTS = {
    b"a": 0.07,
    b"A": 0.43,
    b"0": 0.39,
    b".": 0.15,
    b"\n": 1.03,
    b"L": 0.72,
    b"R": 0.33,
    b"G": 0.41,
    b"I": 0.42,
    b"C": 0.87,
    b"E": 1.5,
    b" a": 0.68,
    b" 0": 1.33,
    b" .": 1.15,
    b".a": 0.98,
    b"Aa": 0.96,
    b"0a": 2.19,
    b"0.": 0.97,
}


def estimate_tokens(content: Content) -> int:
    """The tokens of a request's instructions, messages and tool definitions. Media counts for nothing."""
    tree = content.tree
    texts: list[str] = []
    messages = tree.get("input_messages", ())
    counted = _MESSAGE_TOKENS * len(messages)
    for parts in (tree.get("system_instructions", ()), *(message["parts"] for message in messages)):
        for part in parts:
            if type(part) is not dict:
                continue
            kind = part["type"]
            if kind == "text" or kind == "reasoning":
                texts.append(_as_text(part["content"]))
            elif kind == "tool_call_response":
                texts.append(_as_text(part["response"]))
            elif kind == "tool_call":
                texts += _as_text(part["name"]), _as_text(part["arguments"])
                counted += _CALL_TOKENS
            elif kind == "token_ids":
                counted += part["count"]
            else:
                texts.append(_as_text(part))
    if tools := tree.get("tool_definitions"):
        texts.append(_as_text(tools))
    return counted + estimate_text("\n".join(texts))


def estimate_text(text: str) -> int:
    if not text:
        return 0
    sample = _sample(text)
    classes = sample.encode(errors="replace").translate(_CLASS_OF_BYTE, _CONTINUATION_BYTES)
    tokens = sum([weight * classes.count(pattern) for pattern, weight in _WEIGHTS.items()])
    return max(1, round(tokens * len(text) / len(sample)))


def _sample(text: str) -> str:
    if len(text) <= _WINDOWS * _WINDOW_LENGTH:
        return text
    room = len(text) - _WINDOW_LENGTH
    return "".join([text[(start := int(place * room)) : start + _WINDOW_LENGTH] for place in _PLACES])


def _as_text(value: Any) -> str:
    if type(value) is Editable:
        value = value.value
    if type(value) is str:
        return value
    try:
        return orjson.dumps(value, default=_unwrap, option=orjson.OPT_PASSTHROUGH_DATACLASS).decode()
    except orjson.JSONEncodeError:  # huge integers, lone surrogates, keys that are not text
        return json.dumps(value, default=_unwrap, ensure_ascii=False, separators=(",", ":"), skipkeys=True)


def _unwrap(node: object) -> Any:
    return node.value if isinstance(node, Editable) else None
