"""One call of a chat or embedding client."""

from __future__ import annotations

from typing import Any

from agent_framework import ChatResponse

from acs_harness.adapter import (
    MethodCall,
    MethodSeamCall,
    Released,
    SeamRequest,
    call_model,
    run_async,
    server_of,
)
from acs_harness_agent_framework.content import text_of
from acs_harness_agent_framework.destinations import reaches_wire
from acs_harness_agent_framework.model_answers import Answer, ChatAnswer
from acs_harness_agent_framework.model_requests import EmbeddingRequest, MessagesRequest


class ClientCall(MethodSeamCall):
    """`released` is the record of the Run whose main call this is."""

    def __init__(self, method: MethodCall, released: Released | None = None) -> None:
        super().__init__(method)
        self.released, self.purpose = released, "main" if released else None
        self.reaches_wire = reaches_wire(method)

    def describe(self) -> SeamRequest:
        # Only the seam gate needs the destination, so it is looked up here.
        client = self.method.instance
        provider, service_url = (
            getattr(client, name, None) for name in ("OTEL_PROVIDER_NAME", "service_url")
        )
        self.provider = provider if isinstance(provider, str) and provider != "unknown" else None
        self.server = server_of(service_url()) if callable(service_url) else None
        return (EmbeddingRequest if self.method.name == "get_embeddings" else MessagesRequest)(self.method)

    def read(self, result: Any) -> Answer:
        if self.method.name != "get_embeddings":
            return ChatAnswer(result)
        model = getattr(result[0], "model", None) if result else None
        return Answer(model=model, usage=getattr(result, "usage", None))

    async def chat_response(self) -> ChatResponse[Any]:
        response: ChatResponse[Any] = await run_async(call_model(self))
        # Text beside a tool call has had no agentResponse, and the run's `text` will hold it too.
        if not any(
            content.type == "function_call" for each in response.messages for content in each.contents
        ):
            self.note_answer(response)
        return response

    def note_answer(self, response: ChatResponse[Any]) -> None:
        if self.released is not None:
            for message in response.messages:
                self.released.answered(text_of(message.contents))
