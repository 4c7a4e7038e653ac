"""OpenAI's Responses API, and the endpoints beside it that carry a prompt or return an answer.

The codec also works on parsed dicts. It edits them in place, so pass a copy of what the caller keeps:

    request = ResponsesRequest({"model": name, "instructions": text, "input": items, "tools": tools})
    answer = ResponsesAnswer({"output": items, "usage": usage})

After the verdict, `request.body` and `answer.body` are what to send and to deliver. For a list of parsed
stream events, `EventsAnswer(events)` is the answer, and its `edited_events()` is what to deliver.
"""

from __future__ import annotations

from functools import partial
from typing import Any

from acs_harness.errors import CannotApply
from acs_harness.formats import known_models
from acs_harness.formats.codec import StreamReader, WireAnswer
from acs_harness.formats.content import Content, Part, drop_if_redacted
from acs_harness.formats.json_body import JsonObject, as_count, as_object, objects_at, remove
from acs_harness.formats.model import NothingGenerated
from acs_harness.formats.openai import sealed
from acs_harness.formats.openai.base import (
    GeneratingRequest,
    JsonAnswer,
    parse_answer,
    request_content,
)
from acs_harness.formats.openai.chat import ChatAnswer
from acs_harness.formats.openai.items import item_parts, kind_of, role_of
from acs_harness.formats.openai.parts import (
    check_no_stored_files,
    content_parts,
    setting_parts,
    tool_definitions,
)
from acs_harness.formats.openai.responses_answer import RESPONSES_SETTINGS, ResponsesAnswer
from acs_harness.formats.openai.responses_stream import EventsAnswer, ResponsesReader

__all__ = [
    "CompactRequest",
    "ConversationUpload",
    "EventsAnswer",
    "ResponsesAnswer",
    "ResponsesRequest",
    "StoredAnswerRequest",
    "TokenCountRequest",
]

_REQUEST_MEMBERS = RESPONSES_SETTINGS | {"instructions", "tools", "prompt", "text"}
_LEAST_OUTPUT_TOKENS = 16


class ResponsesRequest(GeneratingRequest):
    route_path = "/responses"
    items_member = "input"

    def __init__(self, body: JsonObject, path: str = "", query: str = "") -> None:
        super().__init__(body, path, query)
        self.max_tokens = as_count(body.get("max_output_tokens")) or None

    def content(self) -> Content:
        body = self.body
        instructions = content_parts(body, "instructions")
        messages: list[Part] = []
        if isinstance(body.get(self.items_member), str):
            messages.append({"role": "user", "parts": content_parts(body, self.items_member)})
        tools = list(objects_at(body, "tools"))
        for item in self._items():
            role = role_of(item)
            if kind_of(item) == "additional_tools":
                tools += objects_at(item, "tools")
            elif role in ("system", "developer"):
                instructions += item_parts(item, in_answer=False)
            else:
                parts = item_parts(item, in_answer=False)
                if kind_of(item) == "reasoning":
                    drop_if_redacted(parts, partial(sealed.drop_item, body[self.items_member], item))
                messages.append({"role": role, "parts": parts})
        other_text = self._text_outside_the_input()
        return request_content(instructions, messages, tool_definitions(tools, other_text), other_text)

    def _items(self) -> list[JsonObject]:
        is_text = isinstance(self.body.get(self.items_member), str)
        return [] if is_text else objects_at(self.body, self.items_member)

    def _text_outside_the_input(self) -> list[Any]:
        parts = setting_parts(self.body, _REQUEST_MEMBERS | {self.items_member})
        for key, known in (("prompt", ("version", "variables")), ("text", ("verbosity",))):
            member = self.body.get(key)
            is_object = isinstance(member, dict)
            parts += setting_parts(self.body[key], known) if is_object else content_parts(self.body, key)
        variables = as_object(as_object(self.body.get("prompt")).get("variables"))
        for name in variables:
            if isinstance(variables[name], (str, dict, list)):
                parts += content_parts(variables, name)
        return parts

    def set_max_tokens(self, limit: int) -> None:
        if limit < _LEAST_OUTPUT_TOKENS and not self.translated:
            raise CannotApply(f"the Responses API takes no output limit below {_LEAST_OUTPUT_TOKENS} tokens")
        self.body["max_output_tokens"] = min(as_count(self.body.get("max_output_tokens")) or limit, limit)

    def takes_temperature(self, model: str | None) -> bool:
        return known_models.takes_temperature(model, as_object(self.body.get("reasoning")).get("effort"))

    def suit_model(self, name: str) -> None:
        if known_models.lacks_reasoning(name):
            remove(self.body, "reasoning")
            remove(as_object(self.body.get("text")), "verbosity")
            sealed.drop_all_items(self._items())
            if isinstance(wanted := self.body.get("include"), list):
                self.body["include"] = [extra for extra in wanted if extra != "reasoning.encrypted_content"]
        super().suit_model(name)

    def for_route(self, api_key: str | None) -> tuple[str, dict[str, str]]:
        sealed.drop_all_items(self._items())
        return super().for_route(api_key)

    def check_movable(self) -> None:
        for key in ("previous_response_id", "conversation", "prompt"):
            if self.body.get(key):
                advice = "" if key == "prompt" else ". Have the client send the history (`store=False`)"
                raise CannotApply(
                    f"the call's `{key}` names something that only the first provider holds{advice}"
                )
        if self.body.get("background"):
            raise CannotApply("the caller would ask the first provider for the answer of a background call")
        if any(kind_of(item) in ("item_reference", "compaction") for item in self._items()):
            raise CannotApply("the call's history has items that only the first provider can read")
        for tool in objects_at(self.body, "tools"):
            if tool.get("vector_store_ids"):
                raise CannotApply("the call searches files that only the first provider holds")
            if tool.get("authorization") or tool.get("headers"):
                raise CannotApply(
                    "the call holds credentials for a hosted tool, meant for the first provider"
                )
        check_no_stored_files(self._items())

    def plain_answer(self, body: JsonObject) -> WireAnswer:
        return ResponsesAnswer(body)

    def new_reader(self) -> StreamReader:
        return ResponsesReader()


class CompactRequest(NothingGenerated, ResponsesRequest):
    """The model does write here, but the endpoint takes neither a limit nor a temperature."""

    operation = "compaction"
    route_path = "/responses/compact"


class TokenCountRequest(NothingGenerated, ResponsesRequest):
    operation = "count_tokens"
    route_path = "/responses/input_tokens"


class ConversationUpload(NothingGenerated, ResponsesRequest):
    """Items put into a conversation that the provider holds, for later calls to read."""

    operation = "store_conversation"
    items_member = "items"

    def set_model(self, name: str) -> None:
        """No model is named, or run, until a call uses the conversation."""

    def check_movable(self) -> None:
        raise CannotApply("a stored conversation stays with its provider")

    def read_answer(self, content_type: str, body: bytes) -> WireAnswer:
        return JsonAnswer(parse_answer(body))


class StoredAnswerRequest(NothingGenerated, ResponsesRequest):
    """Fetches an answer that was made earlier, as background mode does. It carries no prompt."""

    stored_answer = True

    def __init__(self, path: str, query: str) -> None:
        super().__init__({}, path, query)
        self.stream = "stream=true" in query.lower().split("&")

    def set_model(self, name: str) -> None:
        """The model was chosen by the call that made the answer."""

    def check_movable(self) -> None:
        raise CannotApply("a stored answer can only be fetched from the provider that holds it")

    def encode(self) -> bytes:
        return b""

    def plain_answer(self, body: JsonObject) -> WireAnswer:
        return ChatAnswer(body) if "choices" in body else ResponsesAnswer(body)
