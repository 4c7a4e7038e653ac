"""One translated call: which formats can be translated, and what the wire gate needs of each."""

from __future__ import annotations

import secrets
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import orjson

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats.anthropic import AnthropicRequest
from acs_harness.formats.bedrock import ConverseRequest
from acs_harness.formats.bedrock.request import BedrockRequest
from acs_harness.formats.gemini import GeminiRequest
from acs_harness.formats.json_body import JsonObject, JsonRequest, dump
from acs_harness.formats.model import ModelRequest
from acs_harness.formats.ollama import OllamaRequest
from acs_harness.formats.openai.chat import ChatRequest
from acs_harness.formats.openai.responses import ResponsesRequest
from acs_harness.translation.answers import completion
from acs_harness.translation.answers.anthropic import AnthropicWriter, ClaudeOnBedrockWriter
from acs_harness.translation.answers.converse import ConverseWriter
from acs_harness.translation.answers.gemini import GeminiWriter
from acs_harness.translation.answers.ollama import OllamaWriter
from acs_harness.translation.answers.responses import ResponsesWriter
from acs_harness.translation.answers.stream import StreamTranslator
from acs_harness.translation.answers.writer import Asked, RouteFailure, Writer
from acs_harness.translation.requests import anthropic, converse, gemini, ollama, responses
from acs_harness.translation.requests.chat import ChatBuilder

_JSON = "application/json"


class Translated(NamedTuple):
    """A whole response for the caller."""

    status: int
    headers: list[tuple[str, str]]
    body: bytes


class _Format(NamedTuple):
    body: JsonObject
    translate: Callable[[JsonObject, ChatBuilder], None]
    writer: Callable[[Asked], Writer]


class Translation:
    """A request as it now stands, in Chat Completions. `CannotApply` names what has no place there."""

    header_additions: tuple[tuple[str, str], ...] = ()

    def __init__(self, request: ModelRequest, model: str | None) -> None:
        native, chat = _format_of(request), ChatBuilder()
        try:
            native.translate(native.body, chat)
        except Unreadable as error:
            raise CannotApply(f"the call cannot be translated, since {error}") from None
        if model is None:
            raise CannotApply("the call names no model, so the reroute must name one")
        self.stream = bool(request.stream)
        self.body = chat.finish(model, stream=self.stream)
        self._writer = native.writer
        self._asked = Asked(native.body, model, frozenset(chat.call_ids), secrets.token_hex(12))

    @staticmethod
    def is_needed(request: ModelRequest, api: str | None) -> bool:
        """`api` is the route's."""
        return api is not None and not isinstance(request, ChatRequest)

    def for_route(self, api_key: str | None) -> tuple[str, dict[str, str]]:
        headers = {"content-type": _JSON, "accept": "text/event-stream" if self.stream else _JSON}
        if api_key:
            headers["authorization"] = f"Bearer {api_key}"
        return "/chat/completions", headers

    def ask_for_usage(self) -> bool:
        if self.stream:
            self.body["stream_options"] = {"include_usage": True}
        return self.stream

    def encode(self) -> bytes:
        try:
            return orjson.dumps(self.body)
        except orjson.JSONEncodeError:  # A lone surrogate, or an integer of more than 64 bits.
            return dump(self.body)

    def new_stream(self) -> StreamTranslator:
        """For a route's 2xx event stream, if the caller asked for a stream."""
        return StreamTranslator(self._writer(self._asked))

    def whole(self, status: int, body: bytes) -> Translated:
        """For any other response, read to its end."""
        writer = self._writer(self._asked)
        try:
            if not 200 <= status < 300:
                raise completion.failure_in(body, status)
            answer = completion.from_body(body, self._asked)
            if not self.stream:
                return Translated(200, [("content-type", _JSON)], dump(writer.whole(answer)))
            events = writer.start(answer) + writer.pieces(answer.reasoning, answer.text) + writer.end(answer)
            return Translated(200, [("content-type", writer.stream_type)], events)
        except RouteFailure as failure:
            return self._failed(failure)

    def unreadable(self, error: Unreadable) -> Translated:
        """For a response whose body cannot be decompressed, or is too long."""
        return self._failed(completion.unreadable(error))

    def _failed(self, failure: RouteFailure) -> Translated:
        writer = self._writer(self._asked)
        headers = [("content-type", _JSON), *writer.error_headers(failure)]
        return Translated(failure.status, headers, dump(writer.error(failure)))


def _format_of(request: ModelRequest) -> _Format:
    inner = request.inner if isinstance(request, BedrockRequest) else request
    generates = request.operation in ("chat", "generate_content") and not request.stored_answer
    if generates and isinstance(inner, JsonRequest):
        if isinstance(inner, AnthropicRequest):
            writer = AnthropicWriter if inner is request else ClaudeOnBedrockWriter
            return _Format(inner.body, anthropic.translate, writer)
        if isinstance(request, BedrockRequest):
            if isinstance(inner, ConverseRequest) and request.is_converse:
                return _Format(inner.body, converse.translate, ConverseWriter)
        elif isinstance(inner, GeminiRequest):
            return _Format(
                inner.body, gemini.translate, partial(GeminiWriter, as_events=inner.wants_events())
            )
        elif isinstance(inner, ResponsesRequest):
            return _Format(inner.body, responses.translate, ResponsesWriter)
        elif isinstance(inner, OllamaRequest):
            return _Format(inner.body, ollama.translate, OllamaWriter)
    what = "a call in this format" if generates else f"a call whose operation is `{request.operation}`"
    raise CannotApply(f"the route speaks only Chat Completions, and {what} is never translated")
