"""What OpenAI's endpoints have in common: Azure's paths, request settings, usage and errors."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from typing import Any
from urllib.parse import quote, unquote

from acs_harness.formats import blocks
from acs_harness.formats.codec import StreamReader, WireAnswer
from acs_harness.formats.content import Content, Part
from acs_harness.formats.json_body import (
    JsonObject,
    JsonRequest,
    as_count,
    as_object,
    as_text,
    dump,
    parse_object,
)
from acs_harness.formats.model import Usage
from acs_harness.formats.openai.billing import read_billing
from acs_harness.formats.sse import is_event_stream

# Request members that hold a choice or an identifier. The text of all others is shown to the Guardian.
SETTINGS = frozenset(
    {"model", "user", "safety_identifier", "service_tier", "stop", "stream_options", "tool_choice"}
    | {"prompt_cache_key", "prompt_cache_options", "prompt_cache_retention", "moderation", "verbosity"}
    | {"reasoning", "reasoning_effort", "modalities", "encoding_format", "input_type"}
)

_DEPLOYMENT = re.compile(r"/(?:openai/deployments|engines)/([^/]+)/")
_API_VERSION = re.compile(r"(?:^|&)(api-version=[^&]*)")
_ERROR_CODE = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_OPENS_JSON = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{")


def deployment_in(path: str) -> str | None:
    """The model that the path names. Azure serves that one, whatever the body says."""
    match = _DEPLOYMENT.search(path)
    return unquote(match[1]) if match else None


class OpenAIRequest(JsonRequest, ABC):
    def __init__(self, body: JsonObject, path: str = "", query: str = "") -> None:
        super().__init__(body, path, query)
        self.model = deployment_in(path) or self.model

    def set_model(self, name: str) -> None:
        super().set_model(name)
        if match := _DEPLOYMENT.search(self.path):
            self.path = self.path[: match.start(1)] + quote(name, safe="") + self.path[match.end(1) :]

    def for_route(self, api_key: str | None) -> tuple[str, dict[str, str]]:
        path, headers = super().for_route(api_key)
        if deployment := deployment_in(self.path):
            self.body["model"] = deployment
        # The rest of the query is left behind, as it may hold the first provider's key.
        if version := _API_VERSION.search(self.query):
            path += "?" + version[1]
            if api_key:
                headers["api-key"] = api_key
        return path, headers


class GeneratingRequest(OpenAIRequest, ABC):
    """A call whose answer is one JSON object or a stream of events, whatever its content type says."""

    @abstractmethod
    def plain_answer(self, body: JsonObject) -> WireAnswer: ...

    @abstractmethod
    def new_reader(self) -> StreamReader: ...

    def stream_reader(self, content_type: str) -> StreamReader | None:
        if is_event_stream(content_type) or (self.stream and "json" not in content_type.lower()):
            return self.new_reader()
        return None

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        if self.stream and not _OPENS_JSON.match(body):
            reader = self.new_reader()
            reader.feed(body)
            return reader.finish()
        return self.plain_answer(parse_answer(body))


class JsonAnswer(WireAnswer):
    """An answer that holds no text, such as vectors or a count. Subclasses add theirs."""

    def __init__(self, body: JsonObject) -> None:
        self.body = body
        self.model = as_text(body.get("model"))
        self.response_id = as_text(body.get("id"))
        self.usage = usage_of(body.get("usage"))
        self.billing = read_billing(body)
        self.error_type = error_type_of(body.get("error"))

    def content(self) -> Content | None:
        return Content(output_messages=[])

    def encode(self) -> bytes:
        return dump(self.body)


def parse_answer(body: bytes) -> JsonObject:
    return parse_object(body, "the answer") if body.strip() else {}


def request_content(
    instructions: list[Any], messages: list[Part], tools: list[Part], other_text: list[Any]
) -> Content:
    """Text from outside the messages, such as a predicted output, follows them under the role `request`."""
    if other_text:
        messages.append({"role": "request", "parts": other_text})
    return Content(system_instructions=instructions, input_messages=messages, tool_definitions=tools)


def usage_of(reported: Any) -> Usage | None:
    """From the names of either API. A figure that is missing or is no count stays unknown."""
    usage = as_object(reported)
    read = as_object(usage.get("prompt_tokens_details") or usage.get("input_tokens_details"))
    written = as_object(usage.get("completion_tokens_details") or usage.get("output_tokens_details"))
    input_tokens = _first_count(usage.get("prompt_tokens"), usage.get("input_tokens"))
    output_tokens = _first_count(usage.get("completion_tokens"), usage.get("output_tokens"))
    reasoning = _first_count(written.get("reasoning_tokens"), usage.get("reasoning_tokens"))
    total = as_count(usage.get("total_tokens"))
    if input_tokens is not None and output_tokens is not None:
        # xAI counts reasoning outside the completion, and Gemini has it in the total alone.
        uncounted = total - input_tokens - output_tokens if total else 0
        if uncounted > 0 and reasoning in (None, uncounted):
            output_tokens += uncounted
        elif reasoning and reasoning > output_tokens and total != input_tokens + output_tokens:
            output_tokens += reasoning
    return blocks.usage_of(
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cache_read_input_tokens=_first_count(
            read.get("cached_tokens"), usage.get("prompt_cache_hit_tokens"), usage.get("cached_tokens")
        ),
        cache_write_input_tokens=_first_count(
            read.get("cache_write_tokens"), usage.get("cache_creation_input_tokens")
        ),
        reasoning_output_tokens=reasoning,
    )


def _first_count(*values: Any) -> int | None:
    return next((count for count in map(as_count, values) if count is not None), None)


def error_type_of(error: Any) -> str | None:
    """The provider's code for an error. Never its message, which can quote the prompt."""
    if not error:
        return None
    for key in ("code", "type"):
        code = as_object(error).get(key)
        if type(code) in (str, int) and _ERROR_CODE.fullmatch(str(code)):
            return str(code)
    return "provider_error"
