"""The seam gate around each attempt, inside LiteLLM's cache, retries and fallbacks."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from litellm.exceptions import MidStreamFallbackError

from acs_harness.adapter import (
    Flow,
    ModelAnswer,
    ModelRequest,
    SeamCall,
    SeamGate,
    Unreadable,
    current_run,
    is_timeout,
)
from acs_harness_litellm import hooks
from acs_harness_litellm.brackets import Bracket
from acs_harness_litellm.destinations import TEXT_SHAPES, destination_of
from acs_harness_litellm.diverting import Arguments
from acs_harness_litellm.errors import LiteLLMDenied
from acs_harness_litellm.model_answers import Reading, forget_text, hidden_params, read_result, read_stream
from acs_harness_litellm.model_requests import ArgumentsRequest
from acs_harness_litellm.runs import current_purpose

_ADDS_TO_THE_PROMPT = ("prompt_id", "vector_store_ids")


def wire_is_on() -> bool:
    run = current_run()
    return run is not None and run.uses_wire


class _Items(list[Any]):
    """All of a stream."""


class ModelAttempt(SeamCall[Any]):
    """`prompt_is_final` is false where LiteLLM applies prompt templates below this seam."""

    denied = LiteLLMDenied

    def __init__(
        self,
        shape: str,
        arguments: Arguments,
        send: Callable[[Arguments | None], Any],
        *,
        prompt_is_final: bool,
    ) -> None:
        self.arguments = arguments
        # A refusal of the Router's copy for `silent_model` must not end the call that it copies.
        self.purpose = "helper" if hooks.IN_MIRRORED_CALL.check()() else current_purpose()
        if self.purpose == "main" and shape not in TEXT_SHAPES:
            self.purpose = "helper"
        self._shape, self._send = shape, send
        self._destination = destination = destination_of(arguments)
        self.provider, self.server = destination.provider_name, destination.server
        self.reaches_wire = destination.reaches_wire(shape)
        self._prompt_is_seen = prompt_is_final or (wire_is_on() and not destination.in_process)
        self._reading: Reading | None = None

    def describe(self) -> ModelRequest:
        if not self._prompt_is_seen and any(map(self.arguments.get, _ADDS_TO_THE_PROMPT)):
            raise Unreadable("LiteLLM would add to this prompt after the verdict. Use the async function")
        return ArgumentsRequest(self._shape, self.arguments, self._destination)

    def send(self, edited: ArgumentsRequest | None) -> Any:
        return self._send(edited.edited_arguments() if edited else None)

    def read(self, result: Any) -> ModelAnswer:
        read = read_stream if isinstance(result, _Items) else read_result
        self._reading = read(self._shape, result, self._destination.model)
        return self._reading.answer

    def rebuild(self, result: Any, answer: Any) -> Any:
        assert self._reading is not None
        return self._reading.rebuild()

    def is_cache_hit(self, result: Any) -> bool:
        # Of a call that this one was translated into. Its own hits never come this far.
        details = getattr(self.arguments.get("litellm_logging_obj"), "caching_details", None) or {}
        return bool(hidden_params(result).get("cache_hit") or details.get("cache_hit"))


class Gate(Bracket):
    def __init__(self, call: ModelAttempt) -> None:
        self._call = call
        self._gate = SeamGate(call)
        self._edited: Any = None
        self._on_wire = call.reaches_wire and wire_is_on()
        self._stream: Any = None
        self._items = _Items()
        self._passing = False

    def begin(self) -> Flow[None]:
        self._edited = yield from self._gate.before()

    def send(self) -> Any:
        return self._call.send(self._edited)

    def active(self) -> AbstractContextManager[object]:
        return self._gate.active()

    def answered(self, result: Any) -> Flow[Any]:
        return self._gate.after(result)

    def streaming(self, stream: Any) -> None:
        self._stream = stream
        logging = self._call.arguments.get("litellm_logging_obj")
        if logging is not None and not self._on_wire and not self._gate.passes_through:
            # The stream would cache its text before the verdict, and a cache hit is not judged.
            logging.llm_caching_handler = None

    def take(self, item: Any) -> list[Any]:
        if self._gate.needs_result or not self._passing:
            self._items.append(item)
        if self._passing:
            return [item]
        self._passing = self._gate.passes_through
        return list(self._items) if self._passing else []

    def ended(self) -> Flow[list[Any]]:
        released: list[Any] = yield from self._gate.after(self._items)
        if released is not self._items:
            forget_text(self._stream, released)
        return [] if self._passing else released

    def failed(self, error: BaseException) -> Flow[None]:
        if self._items and not self._passing:
            forget_text(self._stream, [])
            if isinstance(error, MidStreamFallbackError):
                error.generated_content, error.is_pre_first_chunk = "", True
        # Its clients raise errors of their own in a timeout's place, and name no cause.
        timed_out = isinstance(error, Exception) and error.__context__ and is_timeout(error.__context__)
        return self._gate.failed(TimeoutError() if timed_out else error)


async def off_the_loop(function: Callable[[], Any]) -> Any:
    """Call a sync function that its flag made async, as LiteLLM does: some providers block in it."""
    result = await asyncio.to_thread(function)
    return await result if inspect.iscoroutine(result) else result
