"""Requests and answers, in no provider's format."""

import itertools
import json
import re
import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

# A format's stream yields this after its first piece of text. `Answer.pause` takes effect there.
PAUSE = object()

_serial = itertools.count(1)


@dataclass
class ToolCall:
    name: str
    arguments: dict[str, Any] = field(default_factory=dict)
    id: str = field(default_factory=lambda: f"call_{next(_serial)}")


@dataclass(frozen=True)
class Usage:
    """As the Guardian should hear it: `input` includes `cached`, and `output` includes `reasoning`."""

    input: int = 11
    output: int = 7
    cached: int = 0
    reasoning: int = 0


@dataclass
class Answer:
    text: str | None = None
    tool_calls: Sequence[ToolCall] = ()
    model: str | None = None  # default: the model asked for, plus "-2026"
    usage: Usage = field(default_factory=Usage)
    id: str = field(default_factory=lambda: f"answer_{next(_serial)}")
    status: int = 200  # any other sends an error, with `text` as its message
    headers: dict[str, str] = field(default_factory=dict)
    raw: bytes | Sequence[Any] | None = None  # the whole body, or a stream's chunks (and PAUSE)
    delay: float = 0
    gate: threading.Event | None = None  # nothing is sent until this is set
    pause: threading.Event | None = None  # a stream waits for this after its first piece of text
    cut: bool = False  # hang up: a stream after its first piece of text, else at once

    @property
    def pieces(self):
        """The text as a stream delivers it: word by word."""
        return re.findall(r"\s*\S+|\s+", self.text or "")


@dataclass
class Received:
    method: str
    path: str
    query: str
    headers: dict[str, str]  # names in lower case
    body: bytes
    format: str | None = None
    answer: Answer | None = None

    @cached_property
    def json(self):
        """The body, or {} if that is not a JSON object."""
        try:
            parsed = json.loads(self.body)
        except ValueError:
            return {}
        return parsed if isinstance(parsed, dict) else {}

    @property
    def text(self):
        """The whole body, to search for a word in."""
        return json.dumps(self.json, ensure_ascii=False) if self.json else self.body.decode(errors="replace")

    @property
    def model(self):
        in_path = re.search(r"/(?:models?|deployments)/([^/:]+)", self.path)
        return self.json.get("model") or (in_path and in_path[1])

    @property
    def stream(self):
        return bool(self.json.get("stream")) or "stream" in self.path.rpartition("/")[2].lower()

    @property
    def max_tokens(self):
        """The highest limit that the body names, or None."""
        limits = [self.json.get(key) for key in ("max_tokens", "max_completion_tokens", "max_output_tokens")]
        limits.append((self.json.get("generationConfig") or {}).get("maxOutputTokens"))
        return max((limit for limit in limits if limit is not None), default=None)

    @property
    def api_key(self):
        keys = (
            self.headers.get(name) for name in ("authorization", "x-api-key", "x-goog-api-key", "api-key")
        )
        return next((key.removeprefix("Bearer ") for key in keys if key), None)


def sse(data, event=None):
    text = data if isinstance(data, str) else json.dumps(data)
    return (f"event: {event}\n" if event else "").encode() + f"data: {text}\n\n".encode()


def text_events(answer, event_for):
    for index, piece in enumerate(answer.pieces):
        yield event_for(piece)
        if index == 0:
            yield PAUSE


def argument_pieces(call):
    text = json.dumps(call.arguments)
    return text[: len(text) // 2], text[len(text) // 2 :]
