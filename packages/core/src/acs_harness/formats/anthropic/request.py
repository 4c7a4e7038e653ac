"""A Messages request: Anthropic's own, or Vertex AI's, which has the model in the path."""

from __future__ import annotations

import re
from functools import partial
from typing import Any
from urllib.parse import parse_qs, quote, unquote

from acs_harness.errors import CannotApply
from acs_harness.formats import blocks, known_models
from acs_harness.formats.anthropic import thinking
from acs_harness.formats.anthropic.answer import AnthropicAnswer, AnthropicStream
from acs_harness.formats.anthropic.parts import other_text, parts_at, tool_definitions, tool_examples
from acs_harness.formats.codec import StreamReader, WireAnswer
from acs_harness.formats.content import Content, drop_if_redacted
from acs_harness.formats.json_body import (
    JsonObject,
    JsonRequest,
    as_count,
    as_object,
    object_at,
    objects_at,
    parse_object,
)
from acs_harness.formats.model import NothingGenerated
from acs_harness.formats.sse import is_event_stream

VERTEX_PATH = re.compile(r"/publishers/anthropic/models/(?P<name>[^/]+)(?::|%3[Aa])(?:r|streamR)awPredict/*$")
# These hold no prompt, and `mcp_servers` holds credentials.
_SETTINGS = frozenset(
    {"model", "messages", "system", "tools", "tool_choice", "stop_sequences", "thinking", "metadata", "speed"}
    | {"output_config", "service_tier", "inference_geo", "container", "mcp_servers", "thread"}
    | {"anthropic_version", "anthropic_beta", "betas", "fallbacks", "fallback_credit_token", "resumption"}
    | {"diagnostics", "billing_policy", "user_profile_id", "workspace_id"}
)


class AnthropicRequest(JsonRequest):
    route_path = "/messages"

    def __init__(self, body: JsonObject, path: str = "", query: str = "") -> None:
        super().__init__(body, path, query)
        # Vertex AI has `count-tokens` where the model would be.
        self._vertex = VERTEX_PATH.search(path) if self.operation == "chat" else None
        if self._vertex:
            self.model = unquote(self._vertex["name"])
        self._model_to_send = self.model
        limits = [as_count(owner.get("max_tokens")) for owner in (body, *self._fallbacks())]
        self.max_tokens = max(filter(None, limits), default=limits[0])

    def content(self) -> Content:
        body = self.body
        instructions = parts_at(body, "system") + tool_examples(body)
        messages: list[JsonObject] = []
        for message in objects_at(body, "messages"):
            parts = parts_at(message, "content", in_history=True) + other_text(message, "content")
            if thinking.can_drop_from(message):
                drop_if_redacted(parts, partial(thinking.drop_from, body["messages"], message))
            if message.get("role") == "system":
                instructions += parts
            else:
                messages.append({"role": blocks.role_of(message.get("role"), parts), "parts": parts})
        messages += blocks.leftover_messages(body, _SETTINGS)
        functions = [tool for tool in objects_at(body, "tools") if "input_schema" in tool]
        messages += blocks.leftover_tool_messages(
            functions, ("input_schema", "input_examples", "allowed_callers")
        )
        messages += blocks.leftover_messages(object_at(body, "output_config"), ("effort",))
        return Content(
            system_instructions=instructions, input_messages=messages, tool_definitions=tool_definitions(body)
        )

    def set_model(self, name: str) -> None:
        # With these the provider could still answer from a model that the Guardian did not choose.
        self.body.pop("fallbacks", None)
        self._model_to_send = name
        if found := self._vertex:
            self.path = (
                found.string[: found.start("name")]
                + quote(name, safe="@")
                + found.string[found.end("name") :]
            )
        if not found or "model" in self.body:
            self.body["model"] = name

    def set_max_tokens(self, limit: int) -> None:
        for owner in (self.body, *self._fallbacks()):
            own = as_count(owner.get("max_tokens"))
            if own is not None or owner is self.body:
                owner["max_tokens"] = limit if own is None else min(own, limit)
            thinking.fit_to_limit(owner, owner.get("max_tokens") or limit)

    def takes_temperature(self, model: str | None) -> bool:
        return super().takes_temperature(model) and (self.translated or not thinking.is_on(self.body))

    def set_temperature(self, temperature: float) -> None:
        super().set_temperature(temperature)
        if not self.translated:
            # Claude takes one of the two, and the temperature is the one that the Guardian chose.
            self.body.pop("top_p", None)

    def suit_model(self, name: str) -> None:
        thinking.fit_to_model(self.body, name)
        super().suit_model(name)

    def text_changed(self, model: str | None) -> None:
        messages = objects_at(self.body, "messages")
        if not known_models.binds_thinking(model) or not any(map(thinking.has_thinking, messages)):
            return
        on_bedrock = str(self.body.get("anthropic_version")).startswith("bedrock")
        # A request with no path was described at a seam, where no header can be added.
        if not (on_bedrock or self.path) or not thinking.let_provider_drop(self.body):
            thinking.drop_all(messages)
        elif on_bedrock:
            thinking.name_beta_in_body(self.body)
        else:
            self.header_additions = (("anthropic-beta", thinking.BINDING_BETA),)

    def check_movable(self) -> None:
        body = self.body
        container = body.get("container")
        if (
            as_object(body.get("thread")).get("previous_message_id")
            or as_object(body.get("resumption")).get("token")
            or (as_object(container).get("id") if isinstance(container, dict) else container)
        ):
            raise CannotApply("the first provider holds this call's history (a thread or a container)")
        if _names_a_file(body.get("messages")):
            raise CannotApply("this call names a file that the first provider holds")
        if any(server.get("authorization_token") for server in objects_at(body, "mcp_servers")):
            raise CannotApply("this call holds credentials for MCP servers, meant for the first provider")

    def for_route(self, api_key: str | None) -> tuple[str, dict[str, str]]:
        if self._vertex:
            self.body["model"] = self._model_to_send
        self.body.pop("anthropic_version", None)
        query = "?beta=true" if "true" in parse_qs(self.query).get("beta", ()) else ""
        headers = {"anthropic-version": "2023-06-01"}
        return self.route_path + query, headers | {"x-api-key": api_key} if api_key else headers

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        if self.stream and body.lstrip().startswith((b"event:", b"data:")):
            reader = AnthropicStream()
            reader.feed(body)
            return reader.finish()
        return AnthropicAnswer(parse_object(body, "the answer"))

    def stream_reader(self, content_type: str) -> StreamReader | None:
        # The SDK reads events whatever the type says, and some gateways say text/plain.
        streamed = is_event_stream(content_type) or (self.stream and "json" not in content_type.lower())
        return AnthropicStream() if streamed else None

    def _fallbacks(self) -> list[JsonObject]:
        return objects_at(self.body, "fallbacks") if isinstance(self.body.get("fallbacks"), list) else []


def _names_a_file(node: Any) -> bool:
    if isinstance(node, dict):
        if node.get("type") in ("file", "container_upload") and "file_id" in node:
            return True
        return _names_a_file(node.get("content")) or _names_a_file(node.get("source"))
    return isinstance(node, list) and any(map(_names_a_file, node))


class CountTokensRequest(NothingGenerated, AnthropicRequest):
    operation = "count_tokens"
    route_path = "/messages/count_tokens"

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        return blocks.ParsedAnswer(parse_object(body, "the answer"))
