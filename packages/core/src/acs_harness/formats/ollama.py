"""Ollama's own API. Its streams are JSON lines, and a whole answer is read as a stream of one line."""

from __future__ import annotations

import re
from typing import Any

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats import blocks
from acs_harness.formats.codec import StreamReader, WireAnswer, WireRequest
from acs_harness.formats.content import (
    Content,
    item_of,
    reasoning_part,
    text_part,
    tool_call_part,
    tool_response_part,
)
from acs_harness.formats.json_body import (
    JsonObject,
    JsonRequest,
    as_count,
    as_number,
    as_text,
    object_at,
    objects_at,
    parse_object,
)
from acs_harness.formats.leftovers import leftover_parts, text_slots
from acs_harness.formats.model import NothingGenerated
from acs_harness.formats.openai.parts import tool_arguments
from acs_harness.formats.pieces import EventText, Kind, pieces_at
from acs_harness.formats.sse import Event, EventReader, Flow, Splitter, is_event_stream, joined

PATH_HINT = re.compile(r"/api/(chat|generate|embed|embeddings)/*$")

# One of these makes a request at such a path Ollama's, beside a `model`. With none it only loads a model.
_PROMPTS = {
    "chat": ("messages",),
    "generate": ("prompt", "suffix", "system", "template", "images"),
    "embed": ("input",),
    "embeddings": ("prompt",),
}
_SETTINGS = ("model", "options", "format", "keep_alive", "think", "tools", "messages", "system", "images")
_MESSAGE_MEMBERS = ("content", "thinking", "images", "tool_calls", "tool_name", "tool_call_id")
_LINE_MEMBERS = (
    *("model", "remote_model", "remote_host", "created_at", "done_reason", "error", "logprobs"),
    *("message", "response", "thinking", "image"),
)
_LINE_LABELS = frozenset({"model", "remote_model", "remote_host", "created_at", "image", "images"})


def match(path: str, query: str, body: blocks.Body) -> WireRequest | None:
    found = PATH_HINT.search(path)
    parsed = body() if found else None
    if found is None or parsed is None or "jsonrpc" in parsed or not as_text(parsed.get("model")):
        return None
    endpoint = found[1]
    if not any(name in parsed for name in _PROMPTS[endpoint]):
        return None
    request = (_EmbeddingRequest if endpoint.startswith("embed") else OllamaRequest)(parsed, path, query)
    request.route_path = f"/api/{endpoint}"
    if endpoint == "generate":
        request.operation = "text_completion"
    return request


class OllamaRequest(JsonRequest):
    route_path = "/api/chat"

    def __init__(self, body: JsonObject, path: str = "", query: str = "") -> None:
        super().__init__(body, path, query)
        options = object_at(body, "options")
        # A limit below one means none.
        self.max_tokens = as_count(options.get("num_predict")) or None
        self.temperature = as_number(options.get("temperature"))
        self.stream = self.stream is not False

    def content(self) -> Content:
        body = self.body
        instructions = blocks.text_parts(body, "system")
        messages = []
        for message in objects_at(body, "messages"):
            role = blocks.name_of(message, "role").lower() or "user"
            parts = blocks.reasoning_parts(message, "thinking")
            if role == "tool":
                call_id, name = as_text(message.get("tool_call_id")), as_text(message.get("tool_name"))
                parts.append(tool_response_part(call_id, blocks.value_at(message, "content"), name))
            else:
                parts += blocks.text_parts(message, "content")
            parts += _attachments(message)
            if role == "system":
                instructions += parts
            else:
                messages.append({"role": role, "parts": parts})
        if isinstance(context := body.get("context"), list) and context:
            messages.append({"role": "user", "parts": [{"type": "token_ids", "count": len(context)}]})
        # A prompt, a suffix, a template and the input to embed are all plain text.
        if parts := leftover_parts(body, _SETTINGS) + _images(body):
            messages.append({"role": "user", "parts": parts})
        if isinstance(body.get("format"), dict):
            messages += blocks.leftover_messages({"format": body["format"]}, ())
        functions = [object_at(tool, "function") for tool in objects_at(body, "tools")]
        messages += blocks.leftover_tool_messages(functions, ("parameters",))
        tools = [blocks.function_definition(tool, blocks.value_at(tool, "parameters")) for tool in functions]
        return Content(system_instructions=instructions, input_messages=messages, tool_definitions=tools)

    def set_max_tokens(self, limit: int) -> None:
        self.body["options"] = object_at(self.body, "options") | {"num_predict": limit}

    def set_temperature(self, temperature: float) -> None:
        self.body["options"] = object_at(self.body, "options") | {"temperature": temperature}

    def check_movable(self) -> None:
        if self.body.get("context"):
            raise CannotApply("this call's history is in the first model's own tokens (context)")

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        return OllamaAnswer(parse_object(body, "the answer"))

    def stream_reader(self, content_type: str) -> StreamReader | None:
        if is_event_stream(content_type):
            return _OllamaStream()
        return _OllamaStream(Splitter()) if self.stream or "ndjson" in content_type.lower() else None


class _EmbeddingRequest(NothingGenerated, OllamaRequest):
    operation = "embeddings"

    def __init__(self, body: JsonObject, path: str = "", query: str = "") -> None:
        super().__init__(body, path, query)
        self.stream = self.max_tokens = self.temperature = None

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        answer = blocks.ParsedAnswer(parse_object(body, "the answer"))
        answer.model = as_text(answer.body.get("model"))
        answer.usage = blocks.usage_of(input_tokens=answer.body.get("prompt_eval_count"))
        return answer

    def stream_reader(self, content_type: str) -> None:
        return None


def _images(owner: JsonObject) -> list[Any]:
    images = owner.get("images") or []
    if not isinstance(images, list):
        raise Unreadable("`images` is not a list")
    return [blocks.media_at(images, position) for position in range(len(images))]


def _attachments(message: JsonObject) -> list[Any]:
    """All that a message holds besides its text and thinking."""
    parts = _images(message)
    for call in objects_at(message, "tool_calls"):
        function = object_at(call, "function")
        arguments = tool_arguments(item_of(function, "arguments")) if "arguments" in function else None
        parts.append(tool_call_part(as_text(call.get("id")), blocks.name_of(function), arguments))
        parts += leftover_parts(function, ("name", "arguments")) + leftover_parts(call, ("function",))
    return parts + leftover_parts(message, _MESSAGE_MEMBERS)


class OllamaAnswer(blocks.ParsedAnswer):
    """`body` is a whole answer, or the list of a stream's lines."""

    def __init__(self, body: JsonObject | list[JsonObject]) -> None:
        super().__init__(body)
        self._lines = body if isinstance(body, list) else [body]
        self._messages = [object_at(line, "message") for line in self._lines]
        latest = {key: value for line in self._lines for key, value in line.items() if value is not None}
        self.model = as_text(latest.get("model"))
        self.usage = blocks.usage_of(
            input_tokens=latest.get("prompt_eval_count"), output_tokens=latest.get("eval_count")
        )
        self.error_type = "provider_error" if latest.get("error") else None
        self._reason = as_text(latest.get("done_reason")) or ("stop" if latest.get("done") else None)
        if self._reason == "stop" and any(message.get("tool_calls") for message in self._messages):
            self._reason = "tool_call"
        self.finish_reasons = [self._reason] if self._reason else []

    def content(self) -> Content:
        parts: list[Any] = []
        for describe, owners, key in (
            (reasoning_part, self._messages, "thinking"),
            (reasoning_part, self._lines, "thinking"),
            (text_part, self._messages, "content"),
            (text_part, self._lines, "response"),
        ):
            if fragments := [(owner, key) for owner in owners if owner.get(key)]:
                parts.append(describe(blocks.followed_by(joined(fragments), self._remove_copies)))
        for line, message in zip(self._lines, self._messages, strict=True):
            parts += _attachments(message)
            if line.get("image"):
                parts.append(blocks.media_at(line, "image"))
        for part in parts:
            if type(part) is dict and part.get("arguments"):
                part["arguments"] = blocks.followed_by(part["arguments"], self._remove_copies)
        blocks.with_other_text(
            parts, (slot for line in self._lines for slot in text_slots(line, _LINE_MEMBERS))
        )
        return Content(output_messages=[self.output_message(parts, self._reason)])

    def _remove_copies(self) -> None:
        """Both spell the answer out again, in tokens."""
        for line in self._lines:
            line.pop("logprobs", None)
            line.pop("context", None)


class _OllamaStream(EventReader):
    def __init__(self, splitter: Splitter | None = None) -> None:
        super().__init__(splitter)
        self._lines: list[JsonObject] = []

    def read(self, event: Event) -> Flow:
        if event.data == b"[DONE]":
            return Flow.WITHHOLD
        line = event.json()
        self._lines.append(line)
        closing = line.get("done") or line.get("error") or object_at(line, "message").get("tool_calls")
        return Flow.WITHHOLD if closing else Flow.PASS

    def text_in(self, data: JsonObject, name: str | None) -> EventText:
        message = object_at(data, "message")
        pieces = pieces_at(message or data, ["thinking"], Kind.REASONING)
        pieces += pieces_at(message, ["content"]) + pieces_at(data, ["response"])
        return EventText(pieces).add_wholes(data, _LINE_LABELS)

    def answer(self) -> WireAnswer:
        answer = OllamaAnswer(self._lines)
        answer.rebuild = self.rebuilt
        return answer
