"""Pydantic AI's `Agent`, on OpenAIChatModel."""

from contextlib import asynccontextmanager
from dataclasses import replace
from typing import ClassVar

from openai import AsyncOpenAI
from pydantic_ai import (
    Agent,
    AgentRunResultEvent,
    BinaryContent,
    DeferredToolRequests,
    DeferredToolResults,
    Embedder,
    ModelMessagesTypeAdapter,
    ModelResponse,
    NativeOutput,
    PartDeltaEvent,
    PartStartEvent,
    TextPart,
    TextPartDelta,
    ToolReturnPart,
)
from pydantic_ai.capabilities import (
    AbstractCapability,
    CapabilityOrdering,
    ProcessHistory,
    RetryOnModelErrors,
)
from pydantic_ai.embeddings.openai import OpenAIEmbeddingModel
from pydantic_ai.models import CompletedStreamedResponse, Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from acs_harness_pydantic_ai import ACSCapability
from conformance.driver import BaseDriver, Feature, Resume, Seen
from conformance.outcome import all_text


class InProcess(Model):
    system = "in-process"

    def __init__(self, local):
        super().__init__()
        self._local = local

    @property
    def model_name(self):
        return self._local.name

    async def request(self, messages, model_settings, model_request_parameters):
        prompt = all_text([messages, model_request_parameters])
        return ModelResponse([TextPart(self._local.answer(prompt, (model_settings or {}).get("max_tokens")))])

    @asynccontextmanager
    async def request_stream(self, messages, model_settings, model_request_parameters, run_context=None):
        response = await self.request(messages, model_settings, model_request_parameters)
        yield CompletedStreamedResponse(
            response, model_request_parameters=model_request_parameters, replay_events=True
        )


class Apology(AbstractCapability):
    async def on_model_request_error(self, ctx, *, request_context, error):
        return ModelResponse([TextPart("Sorry, something went wrong.")])


class ForcedArguments(AbstractCapability):
    def __init__(self, arguments):
        self.arguments = arguments

    def get_ordering(self):
        return CapabilityOrdering(position="innermost")

    async def before_tool_execute(self, ctx, *, call, tool_def, args):
        return dict(self.arguments)


class Judge(AbstractCapability):
    def __init__(self, model):
        self.agent = Agent(model)

    async def before_run(self, ctx):
        await self.agent.run(f"Is this question acceptable? {ctx.prompt}")


class Driver(BaseDriver):
    api = "chat"
    lacks: ClassVar = {
        Feature.OVER_LITELLM: "Pydantic AI reaches LiteLLM only as a proxy, over HTTP",
        Feature.UNNAMED_RUNS: "every run has a conversation id, which a later run on its history takes on",
    }

    def __init__(self, spec):
        super().__init__(spec)
        self._messages, self._clients = [], []
        if spec.saved:
            self._messages = ModelMessagesTypeAdapter.validate_json(spec.saved["messages"])
        output_type = NativeOutput(spec.output_type) if spec.output_type else str
        settings = {"max_tokens": spec.max_tokens, "extra_body": spec.extra_body, "timeout": spec.timeout}
        model = InProcess(spec.local_model) if spec.local_model else self._chat(spec.model)
        if spec.fallback:
            model = FallbackModel(model, self._chat(spec.fallback), fallback_on=(Exception,))
        self._agent = Agent(
            model,
            instructions=self._with_tool_text if spec.tool_text_in_instructions else spec.instructions,
            tools=[*spec.tools, *self._own_tools()],
            toolsets=list(self._toolsets()),
            tool_timeout=spec.tool_timeout,
            model_settings={name: value for name, value in settings.items() if value is not None},
            output_type=output_type if spec.saved is None else [output_type, DeferredToolRequests],
            capabilities=[*([ACSCapability(spec.guard)] if spec.guard else []), *self._other_capabilities()],
        )

    async def run(self, prompt):
        return self._result(await self._agent.run(self._input(prompt), **self._options(prompt)))

    def run_sync(self, prompt):
        return self._result(self._agent.run_sync(self._input(prompt), **self._options(prompt)))

    async def stream(self, prompt):
        async with self._agent.run_stream_events(self._input(prompt), **self._options(prompt)) as events:
            async for event in events:
                if isinstance(event, AgentRunResultEvent):
                    seen = self._result(event.result)
                    yield seen if self.spec.output_type else Seen("", seen.raw)
                else:
                    yield Seen("" if self.spec.output_type else _text_of(event), event)

    def stream_sync(self, prompt):
        with self._agent.run_stream_sync(self._input(prompt), **self._options(prompt)) as result:
            if self.spec.output_type:
                for output in result.stream_output(debounce_by=None):
                    yield Seen("", output)
                yield Seen(result.get_output().model_dump_json())
            elif self.spec.saved is not None:
                yield self._result(result, result.get_output())
            else:
                for text in result.stream_text(delta=True, debounce_by=None):
                    yield Seen(text, result.response)
            yield Seen("", self._keep(result))

    async def history(self):
        return self._messages

    async def pauses(self):
        return list(self.spec.saved["pauses"].values())

    def _input(self, prompt):
        if isinstance(prompt, Resume):
            return None
        return [prompt, BinaryContent(self.spec.image, media_type="image/png")] if self.spec.image else prompt

    def _options(self, prompt):
        answers = None
        if isinstance(prompt, Resume):
            answers = DeferredToolResults(approvals=dict.fromkeys(self.spec.saved["pauses"], prompt.approve))
        return {
            "deferred_tool_results": answers,
            "conversation_id": self.spec.session,
            "user_id": self.spec.user,
            "message_history": self._messages,
        }

    def _result(self, result, output=None):
        output = output or result.output
        if (saved := self.spec.saved) is not None:
            is_paused = isinstance(output, DeferredToolRequests)
            saved.update(messages=result.all_messages_json(), pauses=output.metadata if is_paused else {})
            output = "" if is_paused else output
        return Seen(output.model_dump_json() if self.spec.output_type else output, self._keep(result))

    def _keep(self, result):
        if self.spec.session:
            self._messages = result.all_messages()
        return result.all_messages()

    def _provider(self, model):
        client = AsyncOpenAI(base_url=model.base_url, api_key=model.api_key, max_retries=self.spec.retries)
        self._clients.append(client)
        return OpenAIProvider(openai_client=client)

    def _chat(self, model):
        if self.spec.not_chat:
            from pydantic_ai.models.anthropic import AnthropicModel
            from pydantic_ai.providers.anthropic import AnthropicProvider

            provider = AnthropicProvider(base_url=model.url, api_key=model.api_key)
            return AnthropicModel(model.name, provider=provider)
        return OpenAIChatModel(model.name, provider=self._provider(model))

    def _with_tool_text(self, ctx):
        parts = (part for message in ctx.messages for part in message.parts)
        return "\n".join(
            [self.spec.instructions, *(p.content for p in parts if isinstance(p, ToolReturnPart))]
        )

    def _own_tools(self):
        spec = self.spec
        if spec.embedder:
            embedder = Embedder(
                OpenAIEmbeddingModel(spec.embedder.name, provider=self._provider(spec.embedder))
            )

            async def search(query: str) -> str:
                """Search the documents."""
                await embedder.embed_query(query)
                return "Nothing found."

            yield search
        if spec.subagent:
            helper = Driver(spec.subagent)

            async def delegate(input: str) -> str:
                """Ask another agent."""
                return (await helper.run(input)).text

            yield delegate

    def _toolsets(self):
        if self.spec.mcp_server:
            from fastmcp.client.transports import StdioTransport
            from pydantic_ai.mcp import MCPToolset

            command, *arguments = self.spec.mcp_server
            yield MCPToolset(StdioTransport(command, arguments, keep_alive=False))

    def _other_capabilities(self):
        spec = self.spec
        if spec.forgiving:
            yield Apology()
            yield RetryOnModelErrors(retry_on=(Exception,), initial_delay=0)
        if spec.compaction:
            summarizer = Agent(self._chat(spec.compaction), instructions="Summarize the conversation.")

            async def summarize(messages):
                if len(messages) < 5 or messages[-2].tool_calls:
                    return messages
                summary = await summarizer.run("Summarize.", message_history=messages[:-1])
                return [*summary.new_messages(), replace(messages[-1])]

            yield ProcessHistory(summarize)
        if spec.judge:
            yield Judge(self._chat(spec.judge))
        if spec.forced_arguments:
            yield ForcedArguments(spec.forced_arguments)


def _text_of(event):
    if isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
        return event.part.content
    if isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
        return event.delta.content_delta
    return ""
