"""LangChain's `create_agent`, on ChatOpenAI."""

from contextlib import aclosing, closing
from typing import Any, ClassVar

from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    LLMToolSelectorMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    SummarizationMiddleware,
    dynamic_prompt,
)
from langchain.agents.structured_output import ProviderStrategy
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from acs_harness_langchain import ACSMiddleware
from conformance.driver import BaseDriver, Feature, Resume, Seen, chat_content

STREAM_MODES = ["messages", "updates", "values", "custom", "tools", "debug"]


class InProcess(BaseChatModel):
    local: Any
    model: str
    max_tokens: int | None = None

    @property
    def _llm_type(self):
        return "in-process"

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        return ChatResult(generations=[ChatGeneration(message=AIMessage(self._answer(messages)))])

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        for index, word in enumerate(self._answer(messages).split(" ")):
            yield ChatGenerationChunk(message=AIMessageChunk(f" {word}" if index else word))

    def _answer(self, messages):
        return self.local.answer("\n".join(message.text for message in messages), self.max_tokens)


class ForcedArguments(AgentMiddleware):
    def __init__(self, arguments):
        self.arguments = arguments

    def wrap_tool_call(self, request, handler):
        return handler(request.override(tool_call={**request.tool_call, "args": dict(self.arguments)}))

    async def awrap_tool_call(self, request, handler):
        return await self.wrap_tool_call(request, handler)


class Driver(BaseDriver):
    api = "chat"
    judge_answer = '{"tools": ["clock"]}'
    lacks: ClassVar = {
        Feature.OVER_LITELLM: "LangChain ships no LiteLLM model class",
        Feature.TOOL_TIMEOUT: "`create_agent` has no time limit for a tool",
    }

    def __init__(self, spec):
        super().__init__(spec)
        self._config = {"configurable": {"thread_id": spec.session}} if spec.session else {}
        self._options = {"config": self._config, "context": {"user_id": spec.user} if spec.user else None}
        self._agent = None if spec.mcp_server else self._build()

    async def run(self, prompt):
        return self._result(await (await self._ready()).ainvoke(self._input(prompt), **self._options))

    def run_sync(self, prompt):
        return self._result(self._agent.invoke(self._input(prompt), **self._options))

    async def stream(self, prompt):
        parts = (await self._ready()).astream(self._input(prompt), stream_mode=STREAM_MODES, **self._options)
        async with aclosing(parts):
            async for part in parts:
                yield self._seen(*part)

    def stream_sync(self, prompt):
        with closing(
            self._agent.stream(self._input(prompt), stream_mode=STREAM_MODES, **self._options)
        ) as parts:
            for part in parts:
                yield self._seen(*part)

    async def history(self):
        return (await self._agent.aget_state(self._config)).values.get("messages", [])

    async def pauses(self):
        return [pause.value for pause in self._interrupts()]

    def _interrupts(self):
        tasks = self._agent.get_state(self._config).tasks
        return [pause for task in tasks for pause in task.interrupts]

    def _input(self, prompt):
        if isinstance(prompt, Resume):
            return Command(resume={pause.id: prompt.approve for pause in self._interrupts()})
        return {"messages": [{"role": "user", "content": chat_content(prompt, self.spec.image)}]}

    def _result(self, state):
        if self.spec.output_type:
            return Seen(state["structured_response"].model_dump_json(), state)
        return Seen(state["messages"][-1].text, state)

    def _seen(self, mode, data):
        if self.spec.output_type:
            response = data.get("structured_response") if mode == "values" else None
            return Seen(response.model_dump_json() if response else "", data)
        is_answer = mode == "messages" and isinstance(data[0], AIMessage)
        return Seen(data[0].text if is_answer and data[1]["langgraph_node"] == "model" else "", data)

    async def _ready(self):
        if self._agent is None:
            from fastmcp import Client
            from fastmcp.client.transports import StdioTransport
            from langchain.mcp import MCPAdapter

            command, *arguments = self.spec.mcp_server
            client = Client(StdioTransport(command, arguments, keep_alive=False))
            self._agent = self._build(await MCPAdapter(client).list_tools())
        return self._agent

    def _build(self, mcp_tools=()):
        spec = self.spec
        if spec.local_model:
            model = InProcess(local=spec.local_model, model=spec.local_model.name, max_tokens=spec.max_tokens)
        else:
            model = self._chat(spec.model, max_tokens=spec.max_tokens, extra_body=spec.extra_body)
        return create_agent(
            model,
            [*spec.tools, *mcp_tools, *self._own_tools()],
            system_prompt=spec.instructions,
            # First is the worst place: all other middleware would act after it.
            middleware=[*([ACSMiddleware(spec.guard)] if spec.guard else []), *self._other_middleware()],
            response_format=spec.output_type and ProviderStrategy(spec.output_type),
            checkpointer=self._checkpointer() if spec.session else None,
        )

    def _checkpointer(self):
        return ({} if self.spec.saved is None else self.spec.saved).setdefault("saver", InMemorySaver())

    def _chat(self, model, **settings):
        if self.spec.not_chat:
            from langchain_anthropic import ChatAnthropic

            return ChatAnthropic(
                model=model.name, base_url=model.url, api_key=model.api_key, max_tokens=self.spec.max_tokens
            )
        return ChatOpenAI(
            model=model.name,
            base_url=model.base_url,
            api_key=model.api_key,
            max_retries=self.spec.retries,
            timeout=self.spec.timeout,
            **settings,
        )

    def _own_tools(self):
        spec = self.spec
        if spec.embedder:
            embeddings = OpenAIEmbeddings(
                model=spec.embedder.name,
                base_url=spec.embedder.base_url,
                api_key=spec.embedder.api_key,
                max_retries=spec.retries,
                check_embedding_ctx_length=False,
            )

            def search(query: str) -> str:
                """Search the documents."""
                embeddings.embed_query(query)
                return "Nothing found."

            yield search
        if spec.subagent:
            helper = Driver(spec.subagent)

            def delegate(input: str) -> str:
                """Ask another agent."""
                return helper.run_sync(input).text

            async def adelegate(input: str) -> str:
                return (await helper.run(input)).text

            yield StructuredTool.from_function(delegate, adelegate)

    def _other_middleware(self):
        spec = self.spec
        if spec.forgiving:
            yield ModelRetryMiddleware(retry_on=lambda error: True, initial_delay=0, on_failure="continue")
        if spec.fallback:
            yield ModelFallbackMiddleware(self._chat(spec.fallback))
        if spec.compaction:
            yield SummarizationMiddleware(
                self._chat(spec.compaction), trigger=("messages", 3), keep=("messages", 1)
            )
        if spec.judge:
            yield LLMToolSelectorMiddleware(model=self._chat(spec.judge))
        if spec.forced_arguments:
            yield ForcedArguments(spec.forced_arguments)
        if spec.tool_text_in_instructions:

            @dynamic_prompt
            def with_tool_text(request):
                results = (message.text for message in request.messages if isinstance(message, ToolMessage))
                return "\n".join([spec.instructions, *results])

            yield with_tool_text
