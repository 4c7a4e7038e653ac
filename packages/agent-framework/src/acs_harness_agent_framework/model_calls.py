"""One call of a chat or embedding client, in the kit's terms."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping, Sequence
from contextlib import aclosing
from typing import Any, TypeVar

from agent_framework import (
    ChatResponse,
    ChatResponseUpdate,
    Message,
    ResponseStream,
)

from acs_harness.adapter import (
    SeamCall,
    astream_model,
    call_model,
    run_async,
    server_of,
)
from acs_harness_agent_framework.content import text_of
from acs_harness_agent_framework.destinations import reaches_wire
from acs_harness_agent_framework.model_answers import ChatClientAnswer, EmbeddingAnswer
from acs_harness_agent_framework.model_requests import ChatClientRequest, EmbeddingRequest
from acs_harness_agent_framework.responses import Responses

T = TypeVar("T")


def with_options(named: dict[str, Any], options: Any) -> dict[str, Any]:
    return {**named, "options": options} if options else named


class _ClientCall(SeamCall[T]):
    purpose: str | None = None

    def __init__(self, client: object) -> None:
        self._client = client

    def _name_destination(self) -> None:
        # Only the seam gate needs these, so `describe` fills them in.
        provider = getattr(self._client, "OTEL_PROVIDER_NAME", None)
        self.provider = provider if isinstance(provider, str) and provider != "unknown" else None
        service_url = getattr(self._client, "service_url", None)
        self.server = server_of(service_url()) if callable(service_url) else None


class _ChatCall(_ClientCall[T]):
    _streams = False

    def __init__(
        self,
        client: object,
        send_with: Callable[..., Any],
        messages: Sequence[Message],
        options: Mapping[str, Any] | None,
        kwargs: Mapping[str, Any],
        responses: Responses | None,
        on_wire: bool,
    ) -> None:
        super().__init__(client)
        self._send_with, self._messages, self._options, self._kwargs = send_with, messages, options, kwargs
        self._responses = responses
        self.purpose = None if responses is None else "main"
        self.reaches_wire = on_wire

    def describe(self) -> ChatClientRequest:
        self._name_destination()
        return ChatClientRequest(
            self._client, self._messages, self._options, self._kwargs, stream=self._streams
        )

    def _start(self, edited: ChatClientRequest | None) -> Any:
        if edited is None:
            return self._send_with(self._messages, self._options, self._kwargs)
        return self._send_with(edited.messages, edited.options, edited.kwargs)


class PlainCall(_ChatCall[ChatResponse[Any]]):
    async def result(self) -> ChatResponse[Any]:
        response = await run_async(call_model(self))
        # Text beside a tool call has had no agentResponse, and the run's `text` will hold it too.
        contents = (content for message in response.messages for content in message.contents)
        if self._responses is not None and not any(content.type == "function_call" for content in contents):
            self._responses.answered(response)
        return response

    def send(self, edited: ChatClientRequest | None) -> Any:
        return self._start(edited)

    def read(self, result: ChatResponse[Any]) -> ChatClientAnswer:
        return ChatClientAnswer(result)

    def rebuild(self, result: ChatResponse[Any], answer: ChatClientAnswer) -> ChatResponse[Any]:
        return answer.redacted()


class StreamedCall(_ChatCall[list[ChatResponseUpdate]]):
    _streams = True
    _final: ChatResponse[Any]
    _released = False

    def result(self) -> ResponseStream[ChatResponseUpdate, ChatResponse[Any]]:
        return ResponseStream(self._judged_updates(), finalizer=self._finalize)

    async def send(self, edited: ChatClientRequest | None) -> AsyncIterator[ChatResponseUpdate]:
        stream = self._start(edited)
        async with stream if isinstance(stream, ResponseStream) else await stream as updates:
            async for update in updates:
                yield update
            self._final = await updates.get_final_response()

    def read(self, result: list[ChatResponseUpdate]) -> ChatClientAnswer:
        if not _adds_up_to(result, self._final):
            result[:] = self._final.to_updates()
        return ChatClientAnswer(self._final)

    def rebuild(self, result: list[ChatResponseUpdate], answer: ChatClientAnswer) -> list[ChatResponseUpdate]:
        self._final = answer.redacted()
        return self._final.to_updates()

    async def _judged_updates(self) -> AsyncGenerator[ChatResponseUpdate, None]:
        responses = self._responses
        async with aclosing(astream_model(self)) as updates:
            async for update in updates:
                if responses is not None:
                    responses.streamed(update)
                yield update
        self._released = True
        if responses is not None:
            responses.answered(self._final)

    def _finalize(self, updates: Sequence[ChatResponseUpdate]) -> ChatResponse[Any]:
        # The client's own final response may hold what a refusal kept back.
        return self._final if self._released else ChatResponse.from_updates(updates)


def _adds_up_to(updates: list[ChatResponseUpdate], final: ChatResponse[Any]) -> bool:
    """Whether a held stream may be replayed as it came, given that `final` is what the Guardian judges."""
    streamed = [content for update in updates for content in update.contents]
    whole = [content for message in final.messages for content in message.contents]
    # The tool loop gives a call its id as the update passes, and expects to find it in the final response.
    shared = set(map(id, streamed))
    return text_of(streamed) == text_of(whole) and all(
        content.id or id(content) in shared for content in whole if content.type == "function_call"
    )


class EmbeddingCall(_ClientCall[Any]):
    def __init__(self, client: object, send: Callable[..., Any], values: Any, named: dict[str, Any]) -> None:
        super().__init__(client)
        self._send, self._values, self._named = send, values, named
        self.reaches_wire = reaches_wire(client, "get_embeddings")

    def describe(self) -> EmbeddingRequest:
        self._name_destination()
        return EmbeddingRequest(self._client, self._values, self._named.get("options"), {})

    def send(self, edited: EmbeddingRequest | None) -> Any:
        if edited is None:
            return self._send(self._values, **self._named)
        return self._send(edited.values, **with_options(self._named, edited.options))

    def read(self, result: Any) -> EmbeddingAnswer:
        return EmbeddingAnswer(result)

    def rebuild(self, result: Any, answer: EmbeddingAnswer) -> Any:
        # Vectors hold no text, so no redaction can have applied.
        return result
