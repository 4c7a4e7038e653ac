"""One call of a model's sending method, for each kind of model and method."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from langchain_core.language_models import BaseLanguageModel
from langchain_core.language_models._compat_bridge import message_to_events
from langchain_core.language_models.chat_model_stream import ChatModelStream
from langchain_core.messages import AIMessage
from langchain_core.outputs import LLMResult
from langchain_core.outputs.chat_generation import merge_chat_generation_chunks

from acs_harness.adapter import (
    CannotApply,
    Flow,
    ModelAnswer,
    SeamCall,
    Server,
    aread_under,
    current_run,
    read_under,
    setting,
    to_json,
)
from acs_harness_langchain.content import MessageView, without_copies
from acs_harness_langchain.destinations import is_stock, server_of_model
from acs_harness_langchain.errors import LangChainDenied
from acs_harness_langchain.model_requests import Answer, MessagesRequest, Request, TextsRequest, usage_of
from acs_harness_langchain.model_streams import HeldTokens
from acs_harness_langchain.parameters import Parameters


@dataclass(frozen=True, repr=False)
class Place:
    """Where the current code is, on the way from an agent to a model."""

    # Between the agent's model node and its model: the names of the structured-output tools.
    main: frozenset[str] | None = None
    # Inside this model's sending method. Its other methods and its base classes are part of the same call.
    sending: Any = None


NOWHERE = Place()
PLACE: ContextVar[Place] = ContextVar("acs_harness_langchain_place", default=NOWHERE)


class LeafCall(SeamCall[Any]):
    """`args` starts with the input. `shape` is how the method answers: plain, async, stream or astream."""

    operation: ClassVar[str] = "chat"
    request_type: ClassVar[type[Request]] = MessagesRequest
    # All the sending methods of this kind of model.
    methods: ClassVar[tuple[str, ...]]
    denied = LangChainDenied

    def __init__(
        self,
        method: Callable[..., Any],
        shape: str,
        model: Any,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
    ) -> None:
        self._method, self._shape, self._model = method, shape, model
        self._args, self._kwargs = args, kwargs
        self._described = False
        self._tokens: HeldTokens | None = None
        self.reaches_wire = is_stock(model, self.methods)
        self.purpose = self._purpose(PLACE.get())

    @cached_property
    def server(self) -> Server | None:  # type: ignore[override]
        return server_of_model(self._model)

    @cached_property
    def provider(self) -> str | None:  # type: ignore[override]
        """LangChain says "openai" for any compatible server, so a known address speaks for itself."""
        describe = getattr(self._model, "_get_ls_params", None)
        return None if self.server or describe is None else describe().get("ls_provider")

    def describe(self) -> Request:
        self._described = True
        request = self.request_type(
            Parameters(self._model, self._kwargs),
            operation=self.operation,
            stream=self._shape.endswith("stream"),
            remote=self.reaches_wire or self.server is not None,
        )
        request.read(self._input())
        return request

    def send(self, edited: Request | None) -> Any:
        model, args, kwargs = self._model, list(self._args), dict(self._kwargs)
        if edited is not None:
            model, kwargs = edited.parameters.model, edited.parameters.kwargs
            args[0] = self._edited_input(edited)
        if self._described and not ((run := current_run()) and run.watching):
            # The base classes pass the callback manager third, or by name.
            holder, key = (args, 2) if len(args) > 2 else (kwargs, "run_manager")
            self._hold_tokens(holder, key)

        def enter() -> AbstractContextManager[None]:
            return setting(PLACE, Place(sending=model))

        def start() -> Any:
            return self._method(model, *args, **kwargs)

        if self._shape == "stream":
            return read_under(enter, start)
        if self._shape == "astream":
            return aread_under(enter, start)
        if self._shape == "async":
            return _await_under(enter, start)
        with enter():
            return start()

    def release_tokens(self) -> Flow[None]:
        if self._tokens is not None:
            yield from self._tokens.release()

    def _hold_tokens(self, holder: Any, key: str | int) -> None:
        manager = holder[key] if isinstance(key, int) else holder.get(key)
        if getattr(manager, "handlers", None):
            self._tokens = HeldTokens(manager)
            holder[key] = self._tokens.manager

    def _replace_tokens(self, text: str = "", chunk: Any = None) -> None:
        if self._tokens is not None:
            self._tokens.replace(text, chunk)

    def _purpose(self, place: Place) -> str | None:
        return None

    def _input(self) -> Any:
        return self._args[0]

    def _edited_input(self, edited: Request) -> Any:
        return edited.input()


class ChatCall(LeafCall):
    methods = (
        "_generate",
        "_agenerate",
        "_stream",
        "_astream",
        "_stream_chat_model_events",
        "_astream_chat_model_events",
    )

    def _purpose(self, place: Place) -> str | None:
        self.output_tools = place.main or frozenset()
        return None if place.main is None else "main"

    def read(self, result: Any) -> ModelAnswer:
        generations = self._generations(result)
        facts = [getattr(result, "llm_output", None), *(each.generation_info for each in generations[:1])]
        return Answer([generation.message for generation in generations], facts)

    def rebuild(self, result: Any, answer: Answer) -> Any:
        pairs = zip(self._generations(result), answer.views, strict=True)
        generations = [_with_message(generation, view) for generation, view in pairs]
        if isinstance(result, list):
            self._replace_tokens(generations[0].text, generations[0])
            return generations
        self._replace_tokens()
        removed = [text for view in answer.views for text in view.removed]
        llm_output = result.llm_output and without_copies(result.llm_output, removed)
        return result.model_copy(update={"generations": generations, "llm_output": llm_output})

    def _generations(self, result: Any) -> list[Any]:
        if not isinstance(result, list):
            return list(result.generations)
        merged = merge_chat_generation_chunks(result)
        return [] if merged is None else [merged]


class ChatEventsCall(ChatCall):
    """A model that streams protocol events of its own."""

    def read(self, result: Any) -> ModelAnswer:
        stream = ChatModelStream()
        for event in result:
            stream.dispatch(event)
        if not stream.done:
            stream.dispatch({"event": "message-finish"})
        assert stream.output_message is not None
        return Answer([stream.output_message])

    def rebuild(self, result: Any, answer: Answer) -> Any:
        self._replace_tokens()
        message = answer.views[0].result()
        return list(message_to_events(message, message_id=message.id))


class CompletionCall(LeafCall):
    operation = "text_completion"
    request_type = TextsRequest
    methods = ("_generate", "_agenerate", "_stream", "_astream")

    def read(self, result: Any) -> ModelAnswer:
        if not isinstance(result, LLMResult):
            return Answer([AIMessage("".join(chunk.text for chunk in result))])
        texts = [AIMessage(each.text) for candidates in result.generations for each in candidates]
        answer = Answer(texts)
        answer.usage = usage_of((result.llm_output or {}).get("token_usage"))
        return answer

    def rebuild(self, result: Any, answer: Answer) -> Any:
        removed = [text for view in answer.views for text in view.removed]
        texts = (view.result().content for view in answer.views)

        def redacted(generation: Any) -> Any:
            info = generation.generation_info and without_copies(generation.generation_info, removed)
            return generation.model_copy(update={"text": next(texts), "generation_info": info})

        if not isinstance(result, LLMResult):
            chunk = redacted(result[-1])
            self._replace_tokens(chunk.text, chunk)
            return [chunk]
        self._replace_tokens()
        return LLMResult(
            generations=[[redacted(each) for each in candidates] for candidates in result.generations],
            llm_output=result.llm_output and without_copies(result.llm_output, removed),
        )


class EmbeddingCall(LeafCall):
    operation = "embeddings"
    request_type = TextsRequest
    methods = ("embed_documents", "aembed_documents", "embed_query", "aembed_query")

    def _purpose(self, place: Place) -> str | None:
        return "helper" if isinstance(place.sending, BaseLanguageModel) else None

    def is_cache_hit(self, result: Any) -> bool:
        """With no texts, the stock classes send nothing."""
        return isinstance(result, list) and not result

    def read(self, result: Any) -> ModelAnswer:
        return Answer([])

    def rebuild(self, result: Any, answer: Any) -> Any:
        raise CannotApply("embeddings hold no text to redact")


class DecisionCall(LeafCall):
    """A classifier. The Guardian sees its state and its answers as JSON text."""

    request_type = TextsRequest
    methods = ("_classify", "_aclassify")

    def _input(self) -> list[str]:
        state = self._args[0]
        questions = self._args[1] if len(self._args) > 1 else self._kwargs.get("questions")
        return [state if isinstance(state, str) else _json_text(state), _json_text(questions)]

    def describe(self) -> Request:
        request = super().describe()
        assert isinstance(request, TextsRequest)
        # Only a state that is text can be written back.
        request.fixed = {1} if isinstance(self._args[0], str) else {0, 1}
        return request

    def _edited_input(self, edited: Request) -> Any:
        return edited.input()[0] if isinstance(self._args[0], str) else self._args[0]

    def read(self, result: Any) -> ModelAnswer:
        answer = Answer([AIMessage(_json_text(result.answers))], [{"model": result.model}])
        answer.usage = usage_of(result.usage)
        return answer

    def rebuild(self, result: Any, answer: Any) -> Any:
        raise CannotApply("a classifier's answers cannot be redacted")


def _with_message(generation: Any, view: MessageView) -> Any:
    info = generation.generation_info and without_copies(generation.generation_info, view.removed)
    return type(generation)(message=view.result(), generation_info=info)


def _json_text(value: Any) -> str:
    return json.dumps(to_json(value), ensure_ascii=False)


async def _await_under(enter: Callable[[], AbstractContextManager[None]], start: Callable[[], Any]) -> Any:
    with enter():
        return await start()
