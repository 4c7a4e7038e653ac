"""Gemini's Interactions API, in which a conversation is a list of typed steps."""

from __future__ import annotations

import re

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats import blocks
from acs_harness.formats.codec import StreamReader, WireAnswer
from acs_harness.formats.content import Content
from acs_harness.formats.gemini.interaction_answer import InteractionAnswer, InteractionStream
from acs_harness.formats.gemini.interaction_steps import ROLES, SETTINGS, item_parts, items_at, parts_at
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
from acs_harness.formats.sse import is_event_stream

_HELD_BY_PROVIDER = (
    "previous_interaction_id",
    "cached_content",
    "continuation_token",
    "environment",
    "agent",
    "background",
)
_VERSIONED = re.compile(r"/(?:v1(?:alpha|beta)?\d*|projects/[^/]+/locations/[^/]+)/interactions$")


class InteractionRequest(JsonRequest):
    operation = "generate_content"
    route_path = "/interactions"
    known_members = SETTINGS

    def __init__(self, body: JsonObject, path: str = "", query: str = "") -> None:
        super().__init__(body, path, query)
        if body.get("background") and not _VERSIONED.search(path):
            raise Unreadable(
                "under this path a background interaction's answer might be fetched unjudged: "
                "use Google's own path, or unset `background`"
            )
        self.model = self.model.removeprefix("models/") if self.model else as_text(body.get("agent"))
        config = object_at(body, "generation_config")
        self.max_tokens = as_count(config.get("max_output_tokens")) or None
        self.temperature = as_number(config.get("temperature"))

    def content(self) -> Content:
        body = self.body
        instructions = parts_at(body, "system_instruction")
        messages: list[JsonObject] = []
        is_text = isinstance(body.get("input"), str)
        if is_text:
            messages.append({"role": "user", "parts": blocks.text_parts(body, "input")})
        for step in () if is_text else items_at(body, "input"):
            parts = item_parts(step)
            kind = blocks.name_of(step, "type")
            role = step.get("role") or ("assistant" if kind.endswith("_call") else ROLES.get(kind))
            if role == "system":
                instructions += parts
            else:
                messages.append({"role": blocks.role_of(role, parts), "parts": parts})
        tools = [
            blocks.function_definition(tool, blocks.value_at(tool, "parameters"))
            if (kind := blocks.name_of(tool, "type")) == "function"
            else {"type": kind, "name": blocks.name_of(tool) or kind}
            for tool in objects_at(body, "tools")
        ]
        messages += blocks.leftover_messages(body, self.known_members)
        functions = [tool for tool in objects_at(body, "tools") if tool.get("type") == "function"]
        messages += blocks.leftover_tool_messages(functions, ("parameters",))
        return Content(system_instructions=instructions, input_messages=messages, tool_definitions=tools)

    def set_model(self, name: str) -> None:
        self._refuse_agent()
        super().set_model(name)

    def set_max_tokens(self, limit: int) -> None:
        self._configure(max_output_tokens=limit)

    def set_temperature(self, temperature: float) -> None:
        self._configure(temperature=temperature)

    def check_movable(self) -> None:
        if held := [name for name in _HELD_BY_PROVIDER if self.body.get(name)]:
            raise CannotApply(f"this call depends on what the first provider holds ({held[0]})")

    def for_route(self, api_key: str | None) -> tuple[str, dict[str, str]]:
        return self.route_path, {"x-goog-api-key": api_key} if api_key else {}

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        return InteractionAnswer([parse_object(body, "the answer")])

    def stream_reader(self, content_type: str) -> StreamReader | None:
        return InteractionStream() if is_event_stream(content_type) else None

    def _configure(self, **settings: float) -> None:
        self._refuse_agent()
        self.body["generation_config"] = object_at(self.body, "generation_config") | settings

    def _refuse_agent(self) -> None:
        if self.body.get("agent"):
            raise CannotApply("the provider chooses the model and settings of its own agents")


class StoredInteractionRequest(InteractionRequest):
    """Fetches or cancels an interaction that was made earlier. It carries no prompt."""

    stored_answer = True

    def __init__(self, path: str, query: str) -> None:
        super().__init__({}, path, query)
        self.stream = "stream=true" in query.lower().split("&")

    def set_model(self, name: str) -> None:
        """The model and its settings were chosen by the call that made the answer."""

    def _configure(self, **settings: float) -> None:
        pass

    def check_movable(self) -> None:
        raise CannotApply("a stored answer can only be fetched from the provider that holds it")

    def encode(self) -> bytes:
        return b""

    def stream_reader(self, content_type: str) -> StreamReader | None:
        resumed = "last_event_id=" in self.query
        return InteractionStream(resumed=resumed) if is_event_stream(content_type) else None
