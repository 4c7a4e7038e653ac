"""Microsoft Agent Framework, on its OpenAI Chat Completions client."""

import json
from contextlib import AsyncExitStack, suppress
from typing import ClassVar

import openai
from agent_framework import (
    Agent,
    AgentLoopMiddleware,
    AgentResponse,
    AgentSession,
    BaseChatClient,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    MCPStdioTool,
    Message,
    ResponseStream,
    SummarizationStrategy,
    agent_middleware,
    chat_middleware,
    function_middleware,
)
from agent_framework.openai import OpenAIChatClient, OpenAIChatCompletionClient, OpenAIEmbeddingClient

from acs_harness_agent_framework import acs_middleware
from conformance.driver import BaseDriver, Feature, Resume, Seen


class Driver(BaseDriver):
    api = "chat"
    subagent_argument = "task"
    judge_answer = json.dumps({"answered": True, "reasoning": "Complete."})
    lacks: ClassVar = {
        Feature.SYNC: "it runs only with asyncio",
        Feature.SYNC_STREAM: "it runs only with asyncio",
        Feature.OVER_LITELLM: "it has no LiteLLM client",
        Feature.TOOL_TIMEOUT: "it sets no time limit on a function tool",
    }

    def __init__(self, spec):
        super().__init__(spec)
        self._closing = AsyncExitStack()
        self._session = AgentSession(session_id=spec.session) if spec.session else None
        if spec.saved:
            self._session = AgentSession.from_dict(json.loads(spec.saved["session"]))
        self._agent = self._build(spec)

    async def run(self, prompt):
        response = await self._agent.run(self._input(prompt), session=self._session)
        self._save(response)
        return Seen(response.value.model_dump_json() if self.spec.output_type else response.text, response)

    async def stream(self, prompt):
        async with self._agent.run(self._input(prompt), session=self._session, stream=True) as stream:
            async for update in stream:
                # The Responses client sends each text once more when it is whole.
                repeats = any(
                    part.type == "text" and part.merge_mode == "replace" for part in update.contents
                )
                yield Seen("" if self.spec.output_type or repeats else update.text, update)
            final = await stream.get_final_response()
        self._save(final)
        yield Seen(final.value.model_dump_json() if self.spec.output_type else "", final)

    async def history(self):
        return self._session.state.get("in_memory", {}).get("messages", [])

    async def aclose(self):
        await self._closing.aclose()

    async def pauses(self):
        return [request.additional_properties for request in self._requests()]

    def _save(self, response):
        if self.spec.saved is not None:
            self.spec.saved["session"] = json.dumps(self._session.to_dict())
            self.spec.saved["requests"] = json.dumps(
                [each.to_dict() for each in response.user_input_requests]
            )

    def _requests(self):
        return [Content.from_dict(each) for each in json.loads(self.spec.saved["requests"])]

    def _input(self, prompt):
        if isinstance(prompt, Resume):
            return Message(
                "user", [each.to_function_approval_response(prompt.approve) for each in self._requests()]
            )
        image = self.spec.image
        return Message("user", [prompt, Content.from_data(image, "image/png")]) if image else prompt

    def _build(self, spec):
        tools, middleware = list(spec.tools), []
        if spec.embedder:
            tools.append(self._search_tool(spec.embedder))
        if spec.subagent:
            tools.append(self._build(spec.subagent).as_tool(name="delegate"))
        if spec.mcp_server:
            command, *arguments = spec.mcp_server
            tools.append(MCPStdioTool("customers", command, args=arguments, load_prompts=False))
        if spec.judge:
            middleware.append(AgentLoopMiddleware.with_judge(self._client(spec.judge)))
        if spec.guard:
            middleware += acs_middleware(spec.guard)
        if spec.fallback:
            middleware.append(_falling_back_to(self._client(spec.fallback), spec.fallback.name))
        if spec.forgiving:
            middleware += [_forgive_run, _forgive_call]
        if spec.forced_arguments:
            middleware.append(_forcing(spec.forced_arguments))
        if spec.tool_text_in_instructions:
            middleware += _templating_tool_text()
        options = {
            "max_tokens": spec.max_tokens,
            "user": spec.user,
            "extra_body": spec.extra_body,
            "response_format": spec.output_type,
        }
        options = {name: value for name, value in options.items() if value}
        if spec.not_chat:
            # By default this client leaves the history with OpenAI, and such a call cannot be moved.
            options["store"] = False
        kind = OpenAIChatClient if spec.not_chat else OpenAIChatCompletionClient
        agent = Agent(
            _LocalClient(spec.local_model) if spec.local_model else self._client(spec.model, kind),
            spec.instructions,
            tools=tools,
            middleware=middleware,
            default_options=options,
            compaction_strategy=spec.compaction
            and SummarizationStrategy(client=self._client(spec.compaction), target_count=2, threshold=1),
        )
        self._closing.push_async_callback(agent.close)
        return agent

    def _client(self, model, kind=OpenAIChatCompletionClient):
        sdk = openai.AsyncOpenAI(
            base_url=model.base_url,
            api_key=model.api_key,
            max_retries=self.spec.retries,
            timeout=self.spec.timeout,
        )
        self._closing.push_async_callback(sdk.close)
        return kind(model=model.name, async_client=sdk)

    def _search_tool(self, model):
        embedder = self._client(model, OpenAIEmbeddingClient)

        async def search(query: str) -> str:
            """Search the documents."""
            await embedder.get_embeddings([query])
            return "Nothing found."

        return search


class _LocalClient(BaseChatClient):
    def __init__(self, local):
        super().__init__()
        self.model, self._local = local.name, local

    def _inner_get_response(self, *, messages, stream, options, **kwargs):
        def answer():
            prompt = "\n".join([options.get("instructions", ""), *(message.text for message in messages)])
            return self._local.answer(prompt, options.get("max_tokens"))

        async def whole():
            return ChatResponse(messages=Message("assistant", [answer()]))

        async def pieces():
            for character in answer():
                yield ChatResponseUpdate(role="assistant", contents=[Content.from_text(character)])

        return self._build_response_stream(pieces()) if stream else whole()


async def _settled(context, call_next):
    """Read a stream to its end, since that is when it fails, and leave it to be read again."""
    await call_next()
    if context.stream:
        context.result = _as_result(context, await context.result.get_final_response())


def _as_result(context, response):
    async def updates():
        for update in response.to_updates():
            yield update

    return ResponseStream(updates(), finalizer=lambda _: response) if context.stream else response


def _falling_back_to(client, model):
    """The framework leaves fallbacks to middleware."""

    @chat_middleware
    async def fall_back(context, call_next):
        try:
            await _settled(context, call_next)
        except Exception:
            options = {**context.options, "model": model}
            context.result = await client.get_response(
                context.messages, stream=context.stream, options=options, client_kwargs=context.kwargs
            )

    return fall_back


def _forgiving(response_type):
    async def forgive(context, call_next):
        for _ in range(2):
            with suppress(Exception):
                return await _settled(context, call_next)
        context.result = _as_result(context, response_type(messages=Message("assistant", ["Sorry."])))
        return None

    return forgive


_forgive_run = agent_middleware(_forgiving(AgentResponse))
_forgive_call = chat_middleware(_forgiving(ChatResponse))


def _forcing(arguments):
    @function_middleware
    async def force(context, call_next):
        context.arguments = {**context.arguments, **arguments}
        await call_next()

    return force


def _templating_tool_text():
    notes = []

    @function_middleware
    async def keep(context, call_next):
        await call_next()
        notes.extend(content.text for content in context.result)

    @chat_middleware
    async def template(context, call_next):
        instructions = "\n".join([context.options["instructions"], *notes])
        context.options = {**context.options, "instructions": instructions}
        await call_next()

    return [keep, template]
