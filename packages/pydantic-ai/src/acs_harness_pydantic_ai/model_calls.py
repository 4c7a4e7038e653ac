"""One call of a model's sending method, for the seam gate."""

from __future__ import annotations

import inspect
import json
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

from pydantic_ai.models import ModelRequestParameters

from acs_harness.adapter import (
    CannotApply,
    Content,
    Media,
    ModelAnswer,
    ModelRequest,
    SeamCall,
    Unreadable,
    server_of,
    setting,
    text_part,
    to_json,
)
from acs_harness_pydantic_ai import hooks
from acs_harness_pydantic_ai.destinations import is_stock
from acs_harness_pydantic_ai.errors import PydanticAIDenied
from acs_harness_pydantic_ai.model_requests import Answer, ChatAnswer, ChatRequest, TextsRequest

_NO_BATCHES = "a batch is answered outside the run, where no verdict can reach. Send the requests one by one"


@dataclass(frozen=True)
class Place:
    # The models that may answer the agent's own request.
    main: tuple[Any, ...] = ()
    # The model whose call has been judged, and which may now use its other methods and `super()`.
    sending: Any = None


PLACE: ContextVar[Place] = ContextVar("acs_harness_pydantic_ai_place", default=Place())  # noqa: B039


class LeafCall(SeamCall[Any]):
    denied = PydanticAIDenied
    purpose: str | None = None
    # The base class's names for the method's leading parameters.
    parameters: tuple[str, ...] = ()

    def __init__(
        self, model: Any, name: str, method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self.model, self.name = model, name
        self._method, self._args, self._kwargs = method, args, kwargs
        self.reaches_wire = is_stock(model, name)
        self.provider = model.system
        self.server = server_of(model.base_url) if model.base_url else None

    def argument(self, name: str) -> Any:
        if name in self.parameters[: len(self._args)]:
            return self._args[self.parameters.index(name)]
        return self._kwargs.get(name)

    def changes(self, edited: Any) -> dict[str, Any]:
        """The arguments that carry an edited request."""
        raise CannotApply("this call cannot be changed")

    def invoke(self, edited: Any) -> Any:
        args, kwargs = list(self._args), dict(self._kwargs)
        for name, value in self.changes(edited).items() if edited is not None else ():
            if name in self.parameters[: len(args)]:
                args[self.parameters.index(name)] = value
            else:
                kwargs[name] = value
        return self._method(self.model, *args, **kwargs)

    async def send(self, edited: Any) -> Any:
        with setting(PLACE, Place(sending=self.model)):
            result = self.invoke(edited)
            return await result if inspect.isawaitable(result) else result

    def read(self, result: Any) -> ModelAnswer:
        return Answer(result)

    def rebuild(self, result: Any, answer: Any) -> Any:
        raise CannotApply("this answer cannot be changed")


class ChatCall(LeafCall):
    parameters = ("messages", "model_settings", "model_request_parameters")

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        given = self._request()[1]
        self._settings = {**(self.model.settings or {}), **(given or {})}
        if self._uncovered_mode():
            self.reaches_wire = False
        if self.name.startswith("request") and any(self.model is member for member in PLACE.get().main):
            self.purpose = "main"
            self.output_tools = frozenset(tool.name for tool in self._request()[2].output_tools)

    def describe(self) -> ChatRequest:
        if mode := self._uncovered_mode():
            raise Unreadable(mode)
        request = ChatRequest(self.model, *self._request())
        request.stream = self.name == "request_stream"
        return request

    def changes(self, edited: ChatRequest) -> dict[str, Any]:
        return dict(zip(self.parameters, (edited.messages, edited.settings, edited.parameters), strict=True))

    def read(self, result: Any) -> ModelAnswer:
        return ChatAnswer(result)

    def rebuild(self, result: Any, answer: ChatAnswer) -> Any:
        return answer.redacted()

    def _request(self) -> tuple[Any, Any, ModelRequestParameters]:
        messages, settings, parameters = map(self.argument, self.parameters)
        return messages, settings, parameters

    def _uncovered_mode(self) -> str | None:
        if not self.name.startswith("request"):
            return None
        if isinstance(self.model, hooks.BATCHED_MODEL.check()):
            return _NO_BATCHES
        if self._settings.get("openai_transport") == "websocket" and hasattr(self.model, "_websocket"):
            return "a WebSocket carries the call past the wire gate. Set openai_transport='http'"
        return None


class CountCall(ChatCall):
    def describe(self) -> ChatRequest:
        request = super().describe()
        request.operation, request.stream = "count_tokens", None
        return request

    def read(self, result: Any) -> ModelAnswer:
        return Answer(None)

    def is_cache_hit(self, result: Any) -> bool:
        # A stock model that sent nothing has counted in the process.
        return True


class CompactionCall(ChatCall):
    purpose = "compaction"
    parameters = ("request_context",)  # type: ignore[assignment]

    def describe(self) -> ChatRequest:
        request = super().describe()
        request.operation, request.focus = "compaction", self.argument("instructions")
        return request

    def changes(self, edited: ChatRequest) -> dict[str, Any]:
        context = replace(
            self.argument("request_context"),
            messages=edited.messages,
            model_settings=edited.settings,
            model_request_parameters=edited.parameters,
        )
        return {
            "request_context": context,
            **({"instructions": edited.focus} if edited.focus is not None else {}),
        }

    def _request(self) -> tuple[Any, Any, ModelRequestParameters]:
        context = self.argument("request_context")
        return context.messages, context.model_settings, context.model_request_parameters


class BatchCall(LeafCall):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.reaches_wire = False

    def describe(self) -> ModelRequest:
        raise Unreadable(_NO_BATCHES)


class EmbeddingCall(LeafCall):
    parameters = ("inputs",)

    def describe(self) -> TextsRequest:
        inputs = self.argument("inputs")
        texts = [inputs] if isinstance(inputs, str) else inputs
        return TextsRequest(self.model, "embeddings", texts, self.argument("settings"))

    def changes(self, edited: TextsRequest) -> dict[str, Any]:
        return {"inputs": edited.items[0] if isinstance(self.argument("inputs"), str) else edited.items}


class ImageCall(LeafCall):
    parameters = ("prompt",)

    def describe(self) -> TextsRequest:
        items = [self.argument("prompt"), *(self.argument("images") or ())]
        return TextsRequest(self.model, "image_generation", items, self.argument("settings"))

    def changes(self, edited: TextsRequest) -> dict[str, Any]:
        return {"prompt": edited.items[0]}

    def read(self, result: Any) -> ModelAnswer:
        pictures = [Media(image.content.data, image.content.media_type) for image in result.images]
        captions = [text_part(image.revised_prompt) for image in result.images if image.revised_prompt]
        return Answer(result, [*pictures, *captions])


class DecisionCall(LeafCall):
    """A direct `decide`. An agent's request to a decision model is a `ChatCall`."""

    parameters = ("request",)

    def describe(self) -> ModelRequest:
        return _Questions(self.model.model_name, self.argument("request"))

    def read(self, result: Any) -> ModelAnswer:
        return Answer(result, [text_part(json.dumps(to_json(result.answers), ensure_ascii=False))])


class _Questions(ModelRequest):
    def __init__(self, model: str, request: Any) -> None:
        self.model, self._request = model, request

    def content(self) -> Content:
        text = json.dumps(to_json(self._request), ensure_ascii=False)
        return Content(input_messages=[{"role": "user", "parts": [text_part(text)]}])
