"""Passes each call of a `BaseLlm` through the seam, and says which one is the main call."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial
from typing import Any

from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse

from acs_harness import Denied
from acs_harness.adapter import SeamCall, Unreadable, aread_under, astream_model, current_run, with_purpose
from acs_harness_google_adk import hooks
from acs_harness_google_adk.destinations import Backend, backend_of
from acs_harness_google_adk.interception import defined_by, intercept
from acs_harness_google_adk.invocation import INVOCATIONS
from acs_harness_google_adk.model_answers import Answer
from acs_harness_google_adk.model_requests import Request
from acs_harness_google_adk.responses import text_of
from acs_harness_google_adk.services import refusing_live

Responses = AsyncGenerator[LlmResponse, None]

# They only hand the call to other models, each of which is gated.
_DELEGATORS = ("FallbackModel", "CascadeLive")


def install() -> None:
    intercept({hooks.GENERATE: _gated, hooks.CONNECT: lambda _, connect: refusing_live(connect)})
    hooks.MAIN_CALL.wrap(_marking_main)
    hooks.COMPACTION.wrap(_marking_compaction)


class _Call(SeamCall[list[LlmResponse]]):
    purpose = None
    output_tools = frozenset({"set_model_response"})

    def __init__(self, llm: BaseLlm, method: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._method, self._args, self._kwargs = method, args, kwargs
        self._request = next(
            (item for item in (*args, *kwargs.values()) if isinstance(item, LlmRequest)), None
        )
        self._stream = bool(args[1] if len(args) > 1 else kwargs.get("stream"))
        self._backend: Backend = backend_of(llm, method, self._request or LlmRequest())
        self.reaches_wire = self._backend.reaches_wire
        self.provider, self.server = self._backend.provider, self._backend.server

    def describe(self) -> Request:
        if self._request is None:
            raise Unreadable("generate_content_async was not given an LlmRequest")
        return Request(self._request, self._backend, stream=self._stream)

    def send(self, edited: Request | None) -> Any:
        if edited is None:
            return self._method(*self._args, **self._kwargs)
        request = edited.rebuilt()
        args = [request if item is self._request else item for item in self._args]
        kwargs = {name: request if item is self._request else item for name, item in self._kwargs.items()}
        return self._method(*args, **kwargs)

    def read(self, result: list[LlmResponse]) -> Answer:
        return Answer(result, self._backend)

    def rebuild(self, result: list[LlmResponse], answer: Answer) -> list[LlmResponse]:
        return answer.rebuilt()


def _gated(llm: BaseLlm, method: Callable[..., Responses]) -> Callable[..., Responses]:
    if defined_by(method) in _DELEGATORS:
        return method

    async def generate(*args: Any, **kwargs: Any) -> Responses:
        unguarded = current_run() is None
        responses = method(*args, **kwargs) if unguarded else astream_model(_Call(llm, method, args, kwargs))
        async with aclosing(responses):
            async for response in responses:
                yield response

    return generate


def _marking_main(original: Callable[..., Responses]) -> Callable[..., Responses]:
    """The original reads the agent's model, fallbacks included, and gives any error to the callbacks."""

    async def wrapper(self: Any, response_generator: Responses, *args: Any, **kwargs: Any) -> Responses:
        run = current_run()
        invocation = INVOCATIONS.get(run) if run else None

        async def main_call() -> Responses:
            assert run is not None and invocation is not None
            marked = aread_under(partial(with_purpose, "main"), lambda: response_generator)
            try:
                async with aclosing(marked):
                    async for response in marked:
                        text = text_of(response.content)
                        if response.partial:
                            invocation.streamed.add(text)
                        elif not response.get_function_calls():
                            invocation.released[text] = text
                        yield response
            except Denied as refusal:
                # No fallback is left. No error callback, retry or parent agent may go on from here.
                run.end_with(refusal)

        # With `support_cfc` the generator is a whole live session, which `connect` refuses.
        responses = original(self, main_call() if invocation else response_generator, *args, **kwargs)
        async with aclosing(responses):
            async for response in responses:
                if run and invocation:
                    run.raise_if_ended()
                yield response

    return wrapper


def _marking_compaction(original: Callable[..., Any]) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        with with_purpose("compaction"):
            return await original(*args, **kwargs)

    return wrapper
