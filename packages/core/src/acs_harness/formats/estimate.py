"""`estimated_input_tokens`, from counts of byte classes in a sample of the text. See docs/token-estimate.md."""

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

# UTF-8 bytes by class. A character outside ASCII is classed by its first byte, which tells its script.
_CLASSES = {
    b"a": string.ascii_lowercase.encode(),
    b"A": string.ascii_uppercase.encode(),
    b"0": string.digits.encode(),
    b".": string.punctuation.encode(),
    b" ": b" \t",
    b"\n": b"\r\n",
    b"2": bytes(range(0xC0, 0xE0)),
    b"3": bytes(range(0xE0, 0xE3)),
    b"C": bytes(range(0xE3, 0xF0)),
    b"4": bytes(range(0xF0, 0x100)),
}
_CLASS_OF_BYTE = bytes(
    next((name[0] for name, members in _CLASSES.items() if byte in members), ord(".")) for byte in range(256)
)
_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))

# Tokens per occurrence of a class, or of one class followed by another.
_WEIGHTS = {
    b"a": 0.22,
    b"A": 0.5,
    b"0": 0.5,
    b".": 0.6,
    b"\n": 0.6,
    b"2": 0.3,
    b"3": 0.4,
    b"C": 0.8,
    b"4": 1.5,
}


def estimate_tokens(content: Content) -> int:
    """The tokens of a request's instructions, messages and tool definitions. Media counts for nothing."""
    tree = content.tree
    texts: list[str] = []
    messages = tree.get("input_messages", ())
    framing = _MESSAGE_TOKENS * len(messages)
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
                framing += _CALL_TOKENS
            else:
                texts.append(_as_text(part))
    if tools := tree.get("tool_definitions"):
        texts.append(_as_text(tools))
    return framing + estimate_text("\n".join(texts))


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
    step = len(text) // _WINDOWS
    return "".join([text[start : start + _WINDOW_LENGTH] for start in range(0, step * _WINDOWS, step)])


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
