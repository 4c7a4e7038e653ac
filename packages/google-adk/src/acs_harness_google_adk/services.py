"""Model work that no `BaseLlm` does: classifiers, Vertex AI's memory, hosted agents and live sessions."""

from __future__ import annotations

import json
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from functools import cache, partial
from typing import Any

from google.genai import types

from acs_harness.adapter import (
    CannotApply,
    Content,
    ModelAnswer,
    ModelRequest,
    SeamCall,
    call_model,
    current_run,
    run_async,
    server_of,
    text_part,
    to_json,
    when_imported,
)
from acs_harness.adapter.codecs import GeminiRequest
from acs_harness_google_adk import hooks
from acs_harness_google_adk.content import dumped_content
from acs_harness_google_adk.interception import defined_by, intercept

LIVE = "A live session cannot be judged call by call. Use run_async without support_cfc."
_WIRE_CLASSIFIERS = ("GeminiDecisionsClassifier", "OpenAIDecisionsClassifier")
_ELSEWHERE = "calls its model from another process, where no call can be judged. Use an LlmAgent."


def install() -> None:
    hooks.GENAI_LIVE.wrap(refusing_live)
    _install_lazy_gates()


@cache
def _install_lazy_gates() -> None:
    when_imported(hooks.module_of(hooks.CLASSIFY), partial(intercept, {hooks.CLASSIFY: _gated_classifier}))
    for hook, make_wrapper in (
        (hooks.MANAGED_AGENT, _refusing_agent),
        (hooks.ANTIGRAVITY_AGENT, _refusing_agent),
        *((hook, _judging_generation) for hook in hooks.MEMORY_GENERATION),
        *((hook, _judging_embedding) for hook in hooks.MEMORY_EMBEDDING),
    ):
        when_imported(hooks.module_of(hook), partial(hook.wrap, make_wrapper))


class _Request(ModelRequest):
    """The Guardian may read it, and can change none of it."""

    def __init__(self, operation: str, model: str | None, inputs: Callable[[], list[Any]]) -> None:
        self.operation, self.model, self._inputs = operation, model, inputs

    def content(self) -> Content:
        body = {"contents": [dumped_content(_as_content(item)) for item in self._inputs()]}
        return Content(**GeminiRequest(body).content().to_json())

    def set_max_tokens(self, limit: int) -> None:
        if self.operation != "classify":
            raise CannotApply("the service chooses this call's output limit")


class _Answer(ModelAnswer):
    def __init__(self, result: Any) -> None:
        self.model = getattr(result, "model_version", None)
        self._said = getattr(result, "answers", None) or getattr(result, "memories", None)

    def content(self) -> Content:
        message = {"role": "assistant", "parts": [text_part(_as_text(self._said))], "finish_reason": "stop"}
        return Content(output_messages=[message] if self._said else [])


class _ServiceCall(SeamCall[Any]):
    purpose = None

    def __init__(self, request: _Request, send: Callable[[], Any]) -> None:
        self._request, self._send = request, send

    def describe(self) -> ModelRequest:
        return self._request

    def send(self, edited: Any) -> Any:
        return self._send()

    def read(self, result: Any) -> ModelAnswer:
        return _Answer(result)

    def rebuild(self, result: Any, answer: Any) -> Any:
        raise CannotApply("a service's answer cannot be edited")


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(to_json(value), ensure_ascii=False)


def _as_content(value: Any) -> types.Content:
    return value if isinstance(value, types.Content) else types.UserContent(_as_text(value))


def _refuse(reasoning: str) -> None:
    if (run := current_run()) is not None:
        run.refuse_unjudgeable(reasoning)


def refusing_live(connect: Callable[..., Any]) -> Callable[..., Any]:
    @asynccontextmanager
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
        _refuse(LIVE)
        async with connect(*args, **kwargs) as connection:
            yield connection

    return wrapper


def _refusing_agent(original: Callable[..., Any]) -> Callable[..., Any]:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, None]:
        _refuse(f"{original.__qualname__.partition('.')[0]} {_ELSEWHERE}")
        async with aclosing(original(*args, **kwargs)) as events:
            async for event in events:
                yield event

    return wrapper


def _gated_classifier(classifier: Any, method: Callable[..., Any]) -> Callable[..., Any]:
    # It asks a BaseLlm, which is gated.
    if defined_by(method) == "LlmClassifier":
        return method

    async def classify(**arguments: Any) -> Any:
        if current_run() is None:
            return await method(**arguments)
        model = getattr(classifier.model, "model", classifier.model)
        request = _Request("classify", model, lambda: [arguments["input"], arguments["questions"]])
        call = _ServiceCall(request, partial(method, **arguments))
        call.reaches_wire = defined_by(method) in _WIRE_CLASSIFIERS
        call.server = server_of(getattr(classifier, "base_url", None))
        return await run_async(call_model(call))

    return classify


def _judging_memory(operation: str, original: Callable[..., Any]) -> Callable[..., Any]:
    async def wrapper(self: Any, *args: Any, **kwargs: Any) -> Any:
        if current_run() is None:
            return await original(self, *args, **kwargs)

        def inputs() -> list[Any]:
            if "query" in kwargs:
                return [kwargs["query"]]
            session = args[0] if args else kwargs.get("session")
            items = session.events if session else kwargs.get("events") or kwargs.get("memories") or ()
            return [item.content for item in items if item.content]

        call = _ServiceCall(_Request(operation, None, inputs), partial(original, self, *args, **kwargs))
        call.provider = "gcp.vertex_ai"
        return await run_async(call_model(call))

    return wrapper


def _judging_generation(original: Callable[..., Any]) -> Callable[..., Any]:
    return _judging_memory("generate_content", original)


def _judging_embedding(original: Callable[..., Any]) -> Callable[..., Any]:
    return _judging_memory("embeddings", original)
