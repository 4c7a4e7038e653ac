"""Builds a Chat Completions request that strict servers and chat templates accept.

Messages of one role in a row become one, and tool results come straight after the calls that they answer.
"""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from typing import Any

from acs_harness.formats import known_models
from acs_harness.formats.json_body import JsonObject, remove
from acs_harness.translation.requests.members import Piece, json_text, untranslatable

_BREAK = "\n\n"
# OpenAI rejects a longer one.
LONGEST_CALL_ID = 40
# The sampling settings that OpenAI lacks.
LLAMA_CPP_SAMPLERS = frozenset(
    {"top_k", "min_p", "typical_p", "tfs_z", "repeat_penalty", "repeat_last_n"}
    | {"mirostat", "mirostat_tau", "mirostat_eta"}
)
_IMAGES_FOLLOW = "The images of this result are in the next message."


class ChatBuilder:
    def __init__(self) -> None:
        self.call_ids: set[str] = set()
        self._messages: list[JsonObject] = []
        self._settings: JsonObject = {}
        self._tools: list[JsonObject] = []
        self._choice: Any = None
        # What the user has said since the last other message. It waits for the tool results beside it.
        self._user: list[Piece] = []
        # The name of each call that has no result yet, by its id.
        self._open_calls: dict[str, str] = {}

    def say(self, role: object, pieces: Sequence[Piece]) -> None:
        """`role` is `system`, `user` or `assistant`."""
        if role == "user":
            self._user += pieces
            return
        if role not in ("system", "assistant"):
            raise untranslatable("a message with the role", role)
        try:
            # The assistant's pieces are one text that was cut up, as citations cut it.
            text = ("" if role == "assistant" else _BREAK).join(pieces)  # type: ignore[arg-type]
        except TypeError:
            raise untranslatable(f"an image in a message of the {role}") from None
        if text:
            message = self._message_of(str(role))
            message["content"] = f"{message['content']}{_BREAK}{text}" if message["content"] else text

    def call(self, call_id: str, name: str, arguments: Any) -> None:
        """`arguments` is JSON, or its text. An empty `call_id` is made up from the call's position."""
        message = self._message_of("assistant")
        if "tool_calls" not in message:
            message["tool_calls"] = []
            self._open_calls.clear()
        # Mistral's templates take only ids of nine letters and digits.
        call_id = _fitted(call_id) if call_id else f"call{len(self.call_ids):05}"
        self.call_ids.add(call_id)
        self._open_calls[call_id] = name
        text = arguments if type(arguments) is str else json_text(arguments or {})
        function = {"name": name, "arguments": text or "{}"}
        message["tool_calls"].append({"id": call_id, "type": "function", "function": function})

    def result(self, call_id: str, pieces: Sequence[Piece], *, name: str = "", failed: bool = False) -> None:
        """With no id that a call has, it answers the first open call of that name."""
        call_id = _fitted(call_id)
        if self._open_calls.pop(call_id, None) is None and (name or not call_id):
            call_id = self._first_open_call(name)
        texts = [piece for piece in pieces if type(piece) is str]
        if len(texts) < len(pieces):
            # A tool's message can hold only text.
            self._user += (piece for piece in pieces if type(piece) is not str)
            texts.append(_IMAGES_FOLLOW)
        text = _BREAK.join(texts)
        if failed and not text.lower().startswith("error"):
            text = f"Error: {text}"
        self._messages.append({"role": "tool", "tool_call_id": call_id, "content": text})

    def tool(self, name: str, description: str, parameters: Any, strict: object = None, **notes: Any) -> None:
        """`notes` are parts of a definition, such as examples, that can only go into its description."""
        function: JsonObject = {"name": name}
        lines = [f"{title.capitalize()}: {json_text(note)}" for title, note in notes.items() if note]
        if description or lines:
            function["description"] = _BREAK.join(filter(None, (description, *lines)))
        function["parameters"] = parameters or {"type": "object", "properties": {}}
        if strict:
            function["strict"] = True
        self._tools.append({"type": "function", "function": function})

    def choose(self, mode: str, names: Sequence[str] = ()) -> None:
        """`mode` is `auto`, `required` or `none`, and `names` narrows it. Call it after `tool`."""
        self._choice = mode
        if mode == "required" and len(names) == 1:
            self._choice = {"type": "function", "function": {"name": names[0]}}
        elif names:
            self._tools = [tool for tool in self._tools if tool["function"]["name"] in names]

    def answer_in_json(self, schema: Any = None, **details: Any) -> None:
        """`details` are the schema's `name`, `description` and `strict`."""
        if schema is None:
            self.set(response_format={"type": "json_object"})
        else:
            described = {"name": "response", **{key: value for key, value in details.items() if value}}
            self.set(response_format={"type": "json_schema", "json_schema": {**described, "schema": schema}})

    def set(self, **settings: Any) -> None:
        self._settings.update((name, value) for name, value in settings.items() if value not in (None, []))

    def refuse_prefill(self) -> None:
        """For the formats in which the model goes on from a last message of its own."""
        if not self._user and self._messages and self._messages[-1]["role"] == "assistant":
            raise untranslatable("a prefilled answer (a last message that is the assistant's)")

    def finish(self, model: str, *, stream: bool) -> JsonObject:
        self._add_user_message()
        body = {"model": model, "messages": self._messages, **self._settings}
        if known_models.is_openais(model):
            _suit_openai(body, model)
        if self._tools:
            body["tools"] = self._tools
            if self._choice is not None:
                body["tool_choice"] = self._choice
        else:
            body.pop("parallel_tool_calls", None)
        if stream:
            body["stream"] = True
        return body

    def _message_of(self, role: str) -> JsonObject:
        if self._user:
            self._add_user_message()
        messages = self._messages
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": None})
        return messages[-1]

    def _add_user_message(self) -> None:
        pieces, self._user = self._user, []
        content: Any
        try:
            content = _BREAK.join(pieces)  # type: ignore[arg-type]
        except TypeError:
            content = [
                {"type": "text", "text": piece} if type(piece) is str else piece for piece in pieces if piece
            ]
        if pieces:
            self._messages.append({"role": "user", "content": content})

    def _first_open_call(self, name: str) -> str:
        for call_id, called in self._open_calls.items():
            if name in ("", called):
                del self._open_calls[call_id]
                return call_id
        raise untranslatable("a tool's result that answers no call")


def _suit_openai(body: JsonObject, model: str) -> None:
    """A route may be the user's own deployment of an OpenAI model, which rejects what it does not know."""
    if "max_tokens" in body:
        body["max_completion_tokens"] = body.pop("max_tokens")
    remove(body, *LLAMA_CPP_SAMPLERS)
    if not known_models.takes_temperature(model):
        remove(body, "temperature", "top_p", "presence_penalty", "frequency_penalty")


def _fitted(call_id: str) -> str:
    if len(call_id) <= LONGEST_CALL_ID:
        return call_id
    return "call_" + hashlib.sha256(call_id.encode(errors="replace")).hexdigest()[:24]
