"""One call of a model's sending method, for each kind of model."""

from __future__ import annotations

from contextvars import ContextVar
from functools import cached_property
from typing import Any, ClassVar

from langchain_core.language_models import BaseLanguageModel
from langchain_core.language_models._compat_bridge import message_to_events
from langchain_core.language_models.chat_model_stream import ChatModelStream
from langchain_core.messages import AIMessage
from langchain_core.outputs import GenerationChunk, LLMResult
from langchain_core.outputs.chat_generation import merge_chat_generation_chunks

from acs_harness.adapter import (
    CannotApply,
    Chunk,
    Flow,
    MethodCall,
    MethodSeamCall,
    SeamRequest,
    Server,
    TextsRequest,
    as_text,
    current_run,
    sending_instance,
    text_part,
)
from acs_harness_langchain.destinations import is_stock, server_of_model
from acs_harness_langchain.errors import LangChainDenied
from acs_harness_langchain.model_answers import Answer, finish_reason_in
from acs_harness_langchain.model_requests import MessagesRequest, Parameters
from acs_harness_langchain.model_streams import HeldTokens, chat_chunk_with, read_chat_chunk, read_event

# Set between an agent's model node and its model: the names of the agent's structured-output tools.
MAIN_CALL: ContextVar[frozenset[str] | None] = ContextVar("acs_harness_langchain_main_call", default=None)


class SendingCall(MethodSeamCall):
    operation: ClassVar[str] = "chat"
    # All the sending methods of this kind of model.
    senders: ClassVar[tuple[str, ...]] = ("_generate", "_agenerate", "_stream", "_astream")
    denied = LangChainDenied

    def __init__(self, method: MethodCall) -> None:
        super().__init__(method)
        self.reaches_wire = is_stock(method.instance, self.senders)
        self._tokens: HeldTokens | None = None
        self._judged_here = self._edited = False

    @cached_property
    def server(self) -> Server | None:  # type: ignore[override]
        return server_of_model(self.method.instance)

    @cached_property
    def provider(self) -> str | None:  # type: ignore[override]
        """LangChain says "openai" for any compatible server, so a known address speaks for itself."""
        describe = getattr(self.method.instance, "_get_ls_params", None)
        return None if self.server or describe is None else describe().get("ls_provider")

    def describe(self) -> SeamRequest:
        self._judged_here = True
        method, remote = self.method, self.reaches_wire or self.server is not None
        return self._request(
            Parameters(method.instance, method.kwargs, remote=remote), "stream" in method.name
        )

    def send(self, edited: Any) -> Any:
        # The base classes pass the callback manager third, or by name.
        call = self.outgoing
        manager = call.args[2] if len(call.args) > 2 else call.kwargs.get("run_manager")
        if (
            self._judged_here
            and getattr(manager, "handlers", None)
            and not ((run := current_run()) and run.watching)
        ):
            self._tokens = HeldTokens(manager)
            call = call.replacing(manager, self._tokens.manager)
        return call()

    def rebuild(self, result: Any, answer: Any) -> Any:
        self._edited = True
        return self._rebuilt(result, answer)

    def with_text(self, item: Any, text: str, reasoning: str, *, alone: bool) -> Any:
        self._edited = True
        if isinstance(item, dict):
            kind, new = ("text", text) if "text" in item["delta"] else ("reasoning", reasoning)
            return {**item, "delta": {**item["delta"], kind: new}}
        if isinstance(item, GenerationChunk):
            return GenerationChunk(text=text)
        return chat_chunk_with(item, text, reasoning, alone)

    def release_tokens(self, item: Any) -> Flow[None]:
        if self._tokens is not None:
            yield from self._tokens.release(item, edited=self._edited)

    def _request(self, parameters: Parameters, stream: bool) -> SeamRequest:
        name = self.method.parameters[0]
        options = {"operation": self.operation, "stream": stream, "others": parameters.arguments}
        return TextsRequest(parameters.settings, name, self.method[name], **options)  # type: ignore[arg-type]

    def _rebuilt(self, result: Any, answer: Answer) -> Any:
        raise CannotApply("this kind of model's answer cannot be redacted")


class ChatCall(SendingCall):
    senders = (*SendingCall.senders, "_stream_chat_model_events", "_astream_chat_model_events")

    def __init__(self, method: MethodCall) -> None:
        super().__init__(method)
        if (output_tools := MAIN_CALL.get()) is not None:
            self.purpose, self.output_tools = "main", output_tools

    def read(self, result: Any) -> Answer:
        generations = _generations(result)
        facts = [getattr(result, "llm_output", None), *(each.generation_info for each in generations[:1])]
        return Answer([generation.message for generation in generations], *facts)

    def read_chunk(self, item: Any) -> Chunk:
        return read_chat_chunk(item)

    def _request(self, parameters: Parameters, stream: bool) -> SeamRequest:
        return MessagesRequest(parameters, self.method["messages"], stream=stream)

    def _rebuilt(self, result: Any, answer: Answer) -> Any:
        generations = [
            type(old)(message=view.result(), generation_info=answer.without_copies(old.generation_info))
            for old, view in zip(_generations(result), answer.views, strict=True)
        ]
        if isinstance(result, list):
            return generations
        return result.model_copy(
            update={"generations": generations, "llm_output": answer.without_copies(result.llm_output)}
        )


class ChatEventsCall(ChatCall):
    """A model that streams protocol events of its own."""

    def read(self, result: Any) -> Answer:
        stream = ChatModelStream()
        for event in result:
            stream.dispatch(event)
        if not stream.done:
            stream.dispatch({"event": "message-finish"})
        assert stream.output_message is not None
        return Answer([stream.output_message])

    def read_chunk(self, item: Any) -> Chunk:
        return read_event(item)

    def _rebuilt(self, result: Any, answer: Answer) -> Any:
        message = answer.views[0].result()
        return list(message_to_events(message, message_id=message.id))


class CompletionCall(SendingCall):
    operation = "text_completion"

    def read(self, result: Any) -> Answer:
        if not isinstance(result, LLMResult):
            return Answer([AIMessage("".join(chunk.text for chunk in result))])
        texts = [AIMessage(each.text) for candidates in result.generations for each in candidates]
        return Answer(texts, usage=(result.llm_output or {}).get("token_usage"))

    def read_chunk(self, item: Any) -> Chunk:
        return Chunk(item.text, waits=bool(finish_reason_in(item.generation_info)))

    def _rebuilt(self, result: Any, answer: Answer) -> Any:
        texts = (view.result().content for view in answer.views)

        def redacted(generation: Any) -> Any:
            info = answer.without_copies(generation.generation_info)
            return generation.model_copy(update={"text": next(texts), "generation_info": info})

        if not isinstance(result, LLMResult):
            return [redacted(result[-1])]
        generations = [[redacted(each) for each in candidates] for candidates in result.generations]
        return LLMResult(generations=generations, llm_output=answer.without_copies(result.llm_output))


class EmbeddingCall(SendingCall):
    operation = "embeddings"
    senders = ("embed_documents", "aembed_documents", "embed_query", "aembed_query")

    def __init__(self, method: MethodCall) -> None:
        super().__init__(method)
        # An embedding that a language model makes is not that model's own call.
        if isinstance(sending_instance(), BaseLanguageModel):
            self.purpose = "helper"

    def is_cache_hit(self, result: Any) -> bool:
        """With no texts, the stock classes send nothing."""
        return isinstance(result, list) and not result

    def read(self, result: Any) -> Answer:
        return Answer([])


class DecisionCall(SendingCall):
    """A classifier. Its questions and answers are shown as JSON. Only a text state can be redacted."""

    senders = ("_classify", "_aclassify")

    def read(self, result: Any) -> Answer:
        return Answer([AIMessage(as_text(result.answers))], {"model": result.model}, usage=result.usage)

    def _request(self, parameters: Parameters, stream: bool) -> SeamRequest:
        return _Questions(parameters, self.method["state"], self.method["questions"])


class _Questions(TextsRequest):
    def __init__(self, parameters: Parameters, state: Any, questions: Any) -> None:
        super().__init__(parameters.settings, "state", [state], operation="chat", others=parameters.arguments)
        self._questions = questions

    def parts_at(self, index: int) -> list[Any]:
        return [*super().parts_at(index), text_part(as_text(self._questions))]

    def arguments(self) -> dict[str, Any]:
        return {**super().arguments(), "state": self.inputs[0]}


def _generations(result: Any) -> list[Any]:
    if not isinstance(result, list):
        return list(result.generations)
    return list(filter(None, [merge_chat_generation_chunks(result)]))
