"""Requests of the Gemini API and of Vertex AI. Most name their model in the path."""

from __future__ import annotations

import re
from functools import partial
from typing import Any
from urllib.parse import parse_qs, quote, unquote

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats import blocks
from acs_harness.formats.codec import StreamReader, WireAnswer
from acs_harness.formats.content import Content, drop_if_redacted
from acs_harness.formats.gemini import signatures
from acs_harness.formats.gemini.answer import GeminiAnswer
from acs_harness.formats.gemini.parts import content_parts, function_declarations, tool_definitions
from acs_harness.formats.gemini.proto import field, key_of, message, number, repeated, spellings
from acs_harness.formats.gemini.stream import ArraySplitter, GeminiStream
from acs_harness.formats.json_body import (
    JsonObject,
    JsonRequest,
    as_count,
    as_number,
    as_object,
    as_text,
    parse_object,
)
from acs_harness.formats.leftovers import leftover_parts
from acs_harness.formats.model import NothingGenerated
from acs_harness.formats.sse import is_event_stream

MODEL_PATH = re.compile(
    r"^(?P<prefix>.*)/(?P<collection>models|tunedModels|endpoints)/(?P<name>.+)(?::|%3[Aa])(?P<verb>[A-Za-z]+)/*$"
)
_REQUEST_MEMBERS = spellings(
    "model contents systemInstruction tools toolConfig generationConfig safetySettings cachedContent labels "
    "generateContentRequest serviceTier modelArmorConfig continuationToken displayName ttl expireTime name "
    "encryptionSpec kmsKeyName"
)
_DECLARATION_MEMBERS = spellings("parameters parametersJsonSchema behavior")
_OUTPUT_SCHEMAS = spellings("responseSchema responseJsonSchema responseFormat")
_EMBEDDING_MEMBERS = spellings("model content taskType mimeType requests instances parameters labels")
_ANSWER = "the answer"


class _GoogleRequest(JsonRequest):
    def __init__(self, body: JsonObject, path: str = "", query: str = "") -> None:
        super().__init__(body, path, query)
        found = self._found = MODEL_PATH.search(path)
        self.route_path = path[found.end("prefix") :] if found else ""
        self._verb = found["verb"] if found else ""
        if found:
            name = unquote(found["name"])
            self.model = name if found["collection"] == "models" else f"{found['collection']}/{name}"
        elif self.model:
            self.model = self.model.rpartition("models/")[2]

    def set_model(self, name: str) -> None:
        name = name.removeprefix("models/")
        if found := self._found:
            publisher = "/publishers/google" if found["collection"] == "endpoints" else ""
            self.route_path = f"/models/{quote(name, safe='@')}:{self._verb}"
            self.path = found["prefix"] + publisher + self.route_path
        for owner in (
            self.body,
            message(self.body, "generateContentRequest"),
            *repeated(self.body, "requests"),
        ):
            if old := as_text(owner.get("model")):
                owner["model"] = "".join(old.rpartition("models/")[:2]) + name
        if not found:
            self.body.setdefault("model", name)

    def for_route(self, api_key: str | None) -> tuple[str, dict[str, str]]:
        if not self.route_path:
            raise CannotApply("this call cannot be moved to another server")
        # The rest of the query stays behind, since `key` is a credential.
        query = "?alt=sse" if self.wants_events() else ""
        return self.route_path + query, {"x-goog-api-key": api_key} if api_key else {}

    def wants_events(self) -> bool:
        parameters = parse_qs(self.query)
        return "sse" in (*parameters.get("alt", ()), *parameters.get("$alt", ()))


class GeminiRequest(_GoogleRequest):
    """generateContent and streamGenerateContent. With no path, the model is the body's `model`."""

    operation = "generate_content"

    def __init__(self, body: JsonObject, path: str = "", query: str = "") -> None:
        super().__init__(body, path, query)
        self.stream = self._verb == "streamGenerateContent" if self._verb else None
        config = message(body, "generationConfig")
        # Zero is a protocol buffer's way of giving no limit.
        self.max_tokens = as_count(number(config, "maxOutputTokens")) or None
        self.temperature = as_number(number(config, "temperature"))

    def content(self) -> Content:
        instructions: list[Any] = []
        messages: list[JsonObject] = []
        tools: list[Any] = []
        for request in self._requests():
            key = key_of(request, "systemInstruction")
            if isinstance(request.get(key), str):
                instructions += blocks.text_parts(request, key)
            else:
                instructions += content_parts(message(request, "systemInstruction"))
            for turn in repeated(request, "contents"):
                parts = content_parts(turn)
                if turn.get("role") == "model":
                    drop_if_redacted(parts, partial(signatures.drop_thoughts, request, turn))
                if turn.get("role") == "system":
                    instructions += parts
                else:
                    messages.append({"role": blocks.role_of(turn.get("role"), parts), "parts": parts})
            messages += blocks.leftover_messages(request, _REQUEST_MEMBERS)
            config = message(request, "generationConfig")
            messages += blocks.leftover_messages(config, config.keys() - _OUTPUT_SCHEMAS)
            messages += blocks.leftover_tool_messages(function_declarations(request), _DECLARATION_MEMBERS)
            tools += tool_definitions(request)
        return Content(system_instructions=instructions, input_messages=messages, tool_definitions=tools)

    def set_max_tokens(self, limit: int) -> None:
        self._configure("maxOutputTokens", limit)

    def set_temperature(self, temperature: float) -> None:
        self._configure("temperature", temperature)

    def check_movable(self) -> None:
        for request in self._requests():
            if field(request, "cachedContent") or field(request, "continuationToken"):
                raise CannotApply("the first provider holds this call's history (cachedContent)")
            if any(field(tool, "fileSearch") or tool.get("retrieval") for tool in repeated(request, "tools")):
                raise CannotApply("this call searches documents that the first provider holds")
            for turn in repeated(request, "contents"):
                for part in repeated(turn, "parts"):
                    uri = as_text(field(message(part, "fileData"), "fileUri")) or ""
                    if uri.startswith(("files/", "https://generativelanguage.googleapis.com/")):
                        raise CannotApply("this call names a file that the first provider holds")

    def for_route(self, api_key: str | None) -> tuple[str, dict[str, str]]:
        for request in self._requests():
            signatures.void_all(request)
        return super().for_route(api_key)

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        return GeminiAnswer(parse_object(body, _ANSWER))

    def stream_reader(self, content_type: str) -> StreamReader | None:
        if is_event_stream(content_type) or (self.stream and self.wants_events()):
            return GeminiStream()
        return GeminiStream(ArraySplitter()) if self.stream else None

    def _requests(self) -> list[JsonObject]:
        """countTokens can wrap a whole request."""
        return [self.body, message(self.body, "generateContentRequest")]

    def _configure(self, name: str, value: float) -> None:
        key = key_of(self.body, "generationConfig")
        config = self.body[key] = message(self.body, "generationConfig")
        config[key_of(config, name)] = value


class CountTokensRequest(NothingGenerated, GeminiRequest):
    """countTokens and computeTokens, which carry the prompt and generate nothing."""

    operation = "count_tokens"

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        return blocks.ParsedAnswer(parse_object(body, _ANSWER))


class CacheRequest(CountTokensRequest):
    """An upload to cachedContents."""

    operation = "create_cache"

    def check_movable(self) -> None:
        raise CannotApply("a cache on another server could not be used by the calls that follow")

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        answer = blocks.ParsedAnswer(parse_object(body, _ANSWER))
        tokens = number(as_object(field(answer.body, "usageMetadata")), "totalTokenCount")
        answer.usage = blocks.usage_of(input_tokens=tokens, cache_write_input_tokens=tokens)
        answer.response_id = as_text(answer.body.get("name"))
        answer.model = as_text(answer.body.get("model"))
        return answer


class EmbeddingRequest(NothingGenerated, _GoogleRequest):
    """embedContent, batchEmbedContents, and Vertex AI's predict on a text embedding model."""

    operation = "embeddings"

    def __init__(self, body: JsonObject, path: str = "", query: str = "") -> None:
        super().__init__(body, path, query)
        named = {as_text(request.get("model")) for request in repeated(body, "requests")}
        if len({name.rpartition("/")[2] for name in (*named, self.model) if name}) > 1:
            raise Unreadable("one batchEmbedContents request names more than one model")

    def content(self) -> Content:
        messages = []
        for item in (self.body, *repeated(self.body, "requests"), *repeated(self.body, "instances")):
            if isinstance(item.get("content"), str):
                parts = blocks.text_parts(item, "content")
            else:
                parts = content_parts(message(item, "content"))
            config = key_of(item, "embedContentConfig")
            parts += leftover_parts(message(item, "embedContentConfig"), spellings("taskType"))
            parts += leftover_parts(item, {*_EMBEDDING_MEMBERS, config})
            if parts:
                messages.append({"role": "user", "parts": parts})
        return Content(input_messages=messages)

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        parsed = parse_object(body, _ANSWER)
        predictions = repeated(parsed, "predictions")
        if any("embeddings" not in prediction for prediction in predictions):
            raise Unreadable(
                "a predict request that looked like an embedding was answered with something else"
            )
        counts = [
            as_count(field(as_object(as_object(prediction["embeddings"]).get("statistics")), "tokenCount"))
            for prediction in predictions
        ]
        answer = blocks.ParsedAnswer(parsed)
        if counts and None not in counts:
            answer.usage = blocks.usage_of(input_tokens=blocks.total(*counts))
        else:
            usage = as_object(field(parsed, "usageMetadata"))
            answer.usage = blocks.usage_of(input_tokens=number(usage, "promptTokenCount"))
        return answer
