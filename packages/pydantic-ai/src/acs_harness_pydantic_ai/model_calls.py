"""One call of a model's sending method, for each kind of method."""

from __future__ import annotations

from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from acs_harness.adapter import (
    Media,
    MethodCall,
    MethodSeamCall,
    SeamRequest,
    Settings,
    TextsRequest,
    Unreadable,
    as_text,
    server_of,
    text_part,
)
from acs_harness_pydantic_ai.destinations import is_stock
from acs_harness_pydantic_ai.errors import PydanticAIDenied
from acs_harness_pydantic_ai.model_answers import Answer, ChatAnswer
from acs_harness_pydantic_ai.model_requests import ChatRequest, InputsRequest, merged_settings
from acs_harness_pydantic_ai.patches import PATCHES

NO_BATCHES = "A batch is answered outside the run, where no verdict can reach. Send the requests one by one."
CHAT_PARAMETERS = ("messages", "model_settings", "model_request_parameters")
# The models that may answer the agent's own request.
MAIN_MODELS: ContextVar[tuple[Any, ...]] = ContextVar("acs_harness_pydantic_ai_main", default=())
_batched_model = PATCHES.read("pydantic_ai.models._batch_model:BatchedModel", why="Refuses its requests")


class SendingCall(MethodSeamCall):
    denied = PydanticAIDenied

    def __init__(self, method: MethodCall) -> None:
        super().__init__(method)
        self.model = model = method.instance
        self.reaches_wire = is_stock(model, method.name)
        self.provider, self.server = model.system, server_of(model.base_url) if model.base_url else None

    def read(self, result: Any) -> Answer:
        return Answer(result)


class ChatCall(SendingCall):
    def __init__(self, method: MethodCall) -> None:
        super().__init__(method)
        self.reaches_wire &= not self._uncovered_mode()
        if any(self.model is member for member in MAIN_MODELS.get()):
            self.purpose = "main"
            self.output_tools = frozenset(
                tool.name for tool in method["model_request_parameters"].output_tools
            )

    def describe(self) -> ChatRequest:
        if mode := self._uncovered_mode():
            raise Unreadable(mode)
        given = [self.method[name] for name in CHAT_PARAMETERS]
        return ChatRequest(self.model, *given, stream=self.method.name == "request_stream")

    def read(self, result: Any) -> Answer:
        return ChatAnswer(result)

    def _uncovered_mode(self) -> str | None:
        if isinstance(self.model, _batched_model.value):
            return NO_BATCHES
        transport = merged_settings(self.model, self.method["model_settings"]).get("openai_transport")
        if transport == "websocket" and hasattr(self.model, "_websocket"):
            return "a WebSocket carries the call past the wire gate. Set openai_transport='http'"
        return None


class CountCall(SendingCall):
    def describe(self) -> ChatRequest:
        return ChatRequest(
            self.model, *[self.method[name] for name in CHAT_PARAMETERS], operation="count_tokens"
        )

    def read(self, result: Any) -> Answer:
        return Answer(None)

    def is_cache_hit(self, result: Any) -> bool:
        # A stock model that sent nothing has counted in the process.
        return True


class CompactionCall(SendingCall):
    purpose = "compaction"

    def describe(self) -> ChatRequest:
        given = [getattr(self.method["request_context"], name) for name in CHAT_PARAMETERS]
        return ChatRequest(self.model, *given, focus=self.method["instructions"], operation="compaction")

    def prepare(self, edited: ChatRequest) -> ChatRequest:
        arguments = edited.arguments()
        context = replace(
            self.method["request_context"], **{name: arguments[name] for name in CHAT_PARAMETERS}
        )
        changes = {"self": edited.sender, "request_context": context, "instructions": edited.focus}
        self.outgoing = self.method.changed(changes)
        return edited

    def read(self, result: Any) -> Answer:
        return ChatAnswer(result)


class EmbeddingCall(SendingCall):
    def describe(self) -> SeamRequest:
        return InputsRequest(self.method, "inputs", "embeddings")


class ImageCall(SendingCall):
    def describe(self) -> SeamRequest:
        return InputsRequest(self.method, "prompt", "image_generation", self.method["images"] or ())

    def read(self, result: Any) -> Answer:
        pictures = [Media(image.content.data, image.content.media_type) for image in result.images]
        captions = [text_part(image.revised_prompt) for image in result.images if image.revised_prompt]
        return Answer(result, [*pictures, *captions])


class DecisionCall(SendingCall):
    """A direct `decide`, shown as JSON. An agent's request to a decision model is a `ChatCall`."""

    def describe(self) -> SeamRequest:
        settings = Settings(model=self.model.model_name)
        return TextsRequest(settings, "request", [self.method["request"]], operation="chat")

    def read(self, result: Any) -> Answer:
        return Answer(result, [text_part(as_text(result.answers))])
