"""What a format's writer is given, and what it must write."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Literal

from acs_harness.errors import Unreadable
from acs_harness.formats.json_body import JsonObject, dump, parse_object
from acs_harness.formats.model import Usage

BAD_GATEWAY = 502
Finish = Literal["stop", "tool_calls", "length", "content_filter"]


class RouteFailure(Exception):
    """An error that the route reported, or an answer that cannot be given to the caller."""

    def __init__(self, message: str, status: int = BAD_GATEWAY, code: str | None = None) -> None:
        super().__init__(status)
        self.message, self.status, self.code = message, status, code


@dataclass(frozen=True, slots=True, repr=False)
class Asked:
    """What an answer needs of its request."""

    body: JsonObject
    model: str
    # The ids of the tool calls in the history, which a new call must not have.
    call_ids: frozenset[str]
    # Random letters and digits, for the ids that are made up.
    serial: str


@dataclass(frozen=True, slots=True, repr=False)
class Call:
    id: str
    name: str
    arguments: str

    def parsed(self) -> JsonObject:
        try:
            return parse_object(self.arguments.encode(errors="surrogatepass"), "the arguments")
        except Unreadable:
            raise RouteFailure("The route's model wrote tool arguments that are not a JSON object.") from None


@dataclass(slots=True, repr=False)
class Completion:
    """The route's answer. As a stream starts, only `model` and `created` are known."""

    model: str
    created: int
    text: str = ""
    reasoning: str = ""
    refusal: str = ""
    calls: list[Call] = field(default_factory=list)
    finish: Finish = "stop"
    # The stop sequence that ended it, where the server tells.
    stopped_at: str | None = None
    usage: Usage = field(default_factory=lambda: Usage())


class Writer(ABC):
    """Writes one answer. A stream is `start`, any number of `pieces`, and `end` or `broken`.

    Tool calls are written whole at the end. They wait for the verdict in any case, and no other format can
    interleave them as Chat Completions does.
    """

    stream_type = "text/event-stream"

    def __init__(self, asked: Asked) -> None:
        self.asked = asked

    @abstractmethod
    def whole(self, answer: Completion) -> JsonObject: ...

    @abstractmethod
    def error(self, failure: RouteFailure) -> JsonObject: ...

    def error_headers(self, failure: RouteFailure) -> list[tuple[str, str]]:
        return []

    @abstractmethod
    def start(self, answer: Completion) -> bytes: ...

    def pieces(self, reasoning: str, text: str) -> bytes:
        return (self.reasoning(reasoning) if reasoning else b"") + (self.text(text) if text else b"")

    def reasoning(self, piece: str) -> bytes:
        """Left out where the first provider would later reject reasoning that it has not signed."""
        return b""

    @abstractmethod
    def text(self, piece: str) -> bytes: ...

    @abstractmethod
    def end(self, answer: Completion) -> bytes:
        """All but the text and the reasoning. It may raise `RouteFailure`."""

    @abstractmethod
    def broken(self, failure: RouteFailure) -> bytes: ...


def server_sent(data: JsonObject, name: str | None = None) -> bytes:
    return (f"event: {name}\n".encode() if name else b"") + b"data: " + dump(data) + b"\n\n"


def uncached_input(usage: Usage) -> int:
    """Anthropic and Bedrock count the tokens of the cache apart from the input."""
    cached = usage.get("cache_read_input_tokens", 0) + usage.get("cache_write_input_tokens", 0)
    return max(usage.get("input_tokens", 0) - cached, 0)


def total_tokens(usage: Usage) -> int:
    return usage.get("input_tokens", 0) + usage.get("output_tokens", 0)
