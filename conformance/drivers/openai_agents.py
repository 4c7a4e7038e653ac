"""The OpenAI Agents SDK, on its Responses model."""

import asyncio
import json
from contextlib import AsyncExitStack, aclosing
from typing import ClassVar

import agents
from agents import Agent, ModelSettings, Runner
from agents.mcp import MCPServerStdio
from openai import AsyncOpenAI

from acs_harness_openai_agents import ACSRunner
from conformance.driver import BaseDriver, Feature, Resume, Seen, data_url
from tests.adapters.openai_agents.local_model import LocalModel


class Driver(BaseDriver):
    api = "responses"
    lacks: ClassVar = {
        Feature.SYNC_STREAM: "it streams only with asyncio",
        Feature.USER: "a run has no field for its user",
        Feature.FALLBACK: "it has no fallback model",
        Feature.EMBEDDER: "it has no embedding client",
    }

    def __init__(self, spec):
        super().__init__(spec)
        agents.set_tracing_disabled(True)
        self._clients = []
        self._sync_loop = None
        self._runner = ACSRunner(spec.guard) if spec.guard else Runner
        self._agent = self._make_agent(spec)
        self._store = agents.SQLiteSession(spec.session) if spec.session else None
        self._options = {"session": self._store, "context": []}
        if spec.saved is not None:
            self._options = {"session": spec.saved.setdefault("store", self._store)}
        if spec.compaction:
            self._options["session"] = self._compacting()
        if spec.forgiving:
            kinds = ("max_turns", "model_refusal", "invalid_final_output")
            self._options["error_handlers"] = dict.fromkeys(kinds, lambda _: "Sorry.")
        if spec.forced_arguments or spec.tool_text_in_instructions:
            self._options["hooks"] = _Hooks(spec.forced_arguments)

    async def run(self, prompt):
        async with AsyncExitStack() as stack:
            await self._connect_mcp(stack)
            result = await self._runner.run(self._agent, await self._input(prompt), **self._options)
            return _seen(self._save(result))

    def run_sync(self, prompt):
        # The SDK keeps using the thread's default loop, to which its clients are then bound.
        self._sync_loop = self._sync_loop or asyncio.new_event_loop()
        asyncio.set_event_loop(self._sync_loop)
        given = (
            self._sync_loop.run_until_complete(self._input(prompt)) if isinstance(prompt, Resume) else prompt
        )
        return _seen(self._save(self._runner.run_sync(self._agent, given, **self._options)))

    async def stream(self, prompt):
        async with AsyncExitStack() as stack:
            await self._connect_mcp(stack)
            result = self._runner.run_streamed(self._agent, await self._input(prompt), **self._options)
            async with aclosing(result.stream_events()) as events:
                try:
                    async for event in events:
                        is_text = (
                            getattr(getattr(event, "data", None), "type", "") == "response.output_text.delta"
                        )
                        yield Seen(event.data.delta if is_text and not self.spec.output_type else "", event)
                except GeneratorExit:
                    result.cancel()
                    raise
            self._save(result)
            yield _seen(result) if self.spec.output_type else Seen("", result)

    async def history(self):
        return await self._store.get_items()

    async def aclose(self):
        if self._store:
            self._store.close()
        if self._sync_loop:
            await asyncio.to_thread(self._sync_loop.run_until_complete, self._close_clients())
            self._sync_loop.close()
        else:
            await self._close_clients()

    async def pauses(self):
        return self.spec.saved["pauses"]

    def _save(self, result):
        if self.spec.saved is not None:
            pauses = [
                {"approval_id": item.approval_id, "question": item.question} for item in result.interruptions
            ]
            self.spec.saved.update(pauses=pauses, state=result.to_state().to_string())
        return result

    async def _input(self, prompt):
        if isinstance(prompt, Resume):
            state = await agents.RunState.from_string(self._agent, self.spec.saved["state"])
            for item in state.get_interruptions():
                (state.approve if prompt.approve else state.reject)(item)
            return state
        if self.spec.image is None:
            return prompt
        image = {"type": "input_image", "image_url": data_url(self.spec.image), "detail": "auto"}
        return [{"role": "user", "content": [{"type": "input_text", "text": prompt}, image]}]

    async def _close_clients(self):
        for client in self._clients:
            await client.close()

    async def _connect_mcp(self, stack):
        if command := self.spec.mcp_server:
            server = MCPServerStdio(
                {"command": command[0], "args": command[1:]}, client_session_timeout_seconds=30
            )
            self._agent.mcp_servers = [await stack.enter_async_context(server)]

    def _make_agent(self, spec):
        tools = [agents.function_tool(tool, timeout=spec.tool_timeout) for tool in spec.tools]
        if spec.subagent:
            tools.append(self._make_agent(spec.subagent).as_tool("delegate", "Hand a task to a colleague."))
        retry = None
        if spec.forgiving:
            retry = agents.ModelRetrySettings(
                max_retries=2, backoff={"initial_delay": 0}, policy=lambda _: True
            )

        def with_tool_text(context, _):
            return " ".join([spec.instructions, *context.context])

        return Agent(
            name="assistant",
            instructions=with_tool_text if spec.tool_text_in_instructions else spec.instructions,
            model=self._make_model(spec),
            model_settings=ModelSettings(max_tokens=spec.max_tokens, extra_body=spec.extra_body, retry=retry),
            tools=tools,
            output_type=spec.output_type,
            input_guardrails=[self._guardrail(spec.judge)] if spec.judge else [],
        )

    def _make_model(self, spec):
        if spec.local_model:
            return LocalModel(spec.local_model.name, spec.local_model.answer)
        if spec.over_litellm:
            from agents.extensions.models.litellm_model import LitellmModel

            return LitellmModel(f"openai/{spec.model.name}", spec.model.base_url, spec.model.api_key)
        return agents.OpenAIResponsesModel(spec.model.name, self._client(spec.model))

    def _client(self, model):
        spec = self.spec
        client = AsyncOpenAI(
            base_url=model.base_url, api_key=model.api_key, max_retries=spec.retries, timeout=spec.timeout
        )
        self._clients.append(client)
        return client

    def _guardrail(self, model):
        judge = Agent(name="judge", model=agents.OpenAIResponsesModel(model.name, self._client(model)))

        @agents.input_guardrail
        async def check(context, agent, input):
            verdict = (await Runner.run(judge, input)).final_output
            return agents.GuardrailFunctionOutput(verdict, tripwire_triggered=verdict != self.judge_answer)

        return check

    def _compacting(self):
        session = agents.OpenAIResponsesCompactionSession(
            self.spec.session,
            self._store,
            client=self._client(self.spec.compaction),
            should_trigger_compaction=lambda state: len(state["session_items"]) >= 4,
        )
        # The constructor takes only OpenAI's own model names.
        session.model = self.spec.compaction.name
        return session


class _Hooks(agents.RunHooks):
    def __init__(self, forced_arguments):
        self._forced_arguments = forced_arguments

    async def on_tool_start(self, context, agent, tool):
        if self._forced_arguments:
            context.tool_call.arguments = json.dumps(self._forced_arguments)

    async def on_tool_end(self, context, agent, tool, result):
        context.context.append(result)


def _seen(result):
    output = "" if result.interruptions else result.final_output
    return Seen(output if isinstance(output, str) else output.model_dump_json(), result)
