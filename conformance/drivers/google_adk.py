"""Google ADK, on its stock Gemini client."""

import json
import uuid
from contextlib import aclosing, closing
from typing import ClassVar

from google import genai
from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.apps import App
from google.adk.apps.app import EventsCompactionConfig
from google.adk.apps.llm_event_summarizer import LlmEventSummarizer
from google.adk.models import BaseLlm, FallbackModel, Gemini, LlmRequest, LlmResponse
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.adk.tools import AgentTool
from google.adk.workflow import RetryConfig
from google.genai import types

from acs_harness_google_adk import ACSPlugin
from conformance.driver import BaseDriver, Feature, Resume, Seen

CONFIRMATION = "adk_request_confirmation"


def _answer(text, **fields):
    return LlmResponse(content=types.ModelContent(text), **fields)


class _InProcess(BaseLlm):
    local: object

    async def generate_content_async(self, llm_request, stream=False):
        texts = [part.text or "" for content in llm_request.contents for part in content.parts]
        config = llm_request.config
        text = self.local.answer("\n".join([config.system_instruction, *texts]), config.max_output_tokens)
        if stream:
            yield _answer(text, partial=True)
        yield _answer(text)


class Driver(BaseDriver):
    api = "gemini"
    subagent_argument = "request"
    lacks: ClassVar = {
        Feature.UNNAMED_RUNS: "every run names its session",
        Feature.TOOL_TIMEOUT: "it limits the time of a node, not of an agent's tool",
    }

    def __init__(self, spec):
        super().__init__(spec)
        self._clients = []
        compaction = spec.compaction and EventsCompactionConfig(
            summarizer=LlmEventSummarizer(self._gemini(spec.compaction)),
            compaction_interval=2,
            overlap_size=0,
        )
        app = App(
            name="conformance",
            root_agent=self._agent("assistant", spec),
            plugins=[ACSPlugin(spec.guard)] if spec.guard else [],
            events_compaction_config=compaction,
        )
        self._saved = {} if spec.saved is None else spec.saved
        sessions = self._saved.setdefault("sessions", InMemorySessionService())
        self._runner = Runner(app=app, session_service=sessions, auto_create_session=True)
        self._user = spec.user or "user"

    async def run(self, prompt):
        return self._outcome([event async for event in self._runner.run_async(**self._turn(prompt))])

    async def stream(self, prompt):
        async with aclosing(self._runner.run_async(**self._turn(prompt, StreamingMode.SSE))) as events:
            async for event in events:
                yield self._piece(event)

    def run_sync(self, prompt):
        return self._outcome(list(self._runner.run(**self._turn(prompt))))

    def stream_sync(self, prompt):
        with closing(self._runner.run(**self._turn(prompt, StreamingMode.SSE))) as events:
            yield from map(self._piece, events)

    async def history(self):
        session = await self._runner.session_service.get_session(
            app_name="conformance", user_id=self._user, session_id=self.spec.session
        )
        return session.events if session else []

    async def pauses(self):
        events = await self.history()
        answered = {response.id for event in events for response in event.get_function_responses()}
        asked = {
            call.id: call.args["toolConfirmation"]["payload"]
            for event in events
            for call in event.get_function_calls()
            if call.name == CONFIRMATION and call.id not in answered
        }
        self._saved["asked"] = list(asked)
        return list(asked.values())

    async def aclose(self):
        await self._runner.close()
        for client in self._clients:
            await client.aio.aclose()
            client.close()

    def _turn(self, prompt, streaming=StreamingMode.NONE):
        image = self.spec.image
        images = [types.Part.from_bytes(data=image, mime_type="image/png")] if image else []
        return {
            "user_id": self._user,
            "session_id": self.spec.session or str(uuid.uuid4()),
            "new_message": types.UserContent([*self._parts(prompt), *images]),
            "run_config": RunConfig(streaming_mode=streaming),
        }

    def _parts(self, prompt):
        if not isinstance(prompt, Resume):
            return [prompt]
        answer = {"name": CONFIRMATION, "response": {"confirmed": prompt.approve}}
        return [types.Part(function_response={"id": asked, **answer}) for asked in self._saved["asked"]]

    def _outcome(self, events):
        return Seen("".join(self._text(event) for event in events if event.is_final_response()), events)

    def _piece(self, event):
        adds_text = event.is_final_response() if self.spec.output_type else event.partial
        return Seen(self._text(event) if adds_text else "", event)

    def _text(self, event):
        text = "".join(part.text or "" for part in event.content.parts) if event.content else ""
        if text and self.spec.output_type:
            return self.spec.output_type(**json.loads(text)).model_dump_json()
        return text

    def _agent(self, name, spec):
        tools, options = list(spec.tools), {}
        if spec.subagent:
            agent = self._agent("delegate", spec.subagent)
            tools.append(AgentTool(agent, include_plugins=spec.subagent.guard is not None))
        if spec.embedder:
            tools.append(self._search(spec.embedder))
        if spec.mcp_server:
            tools.append(_mcp_tools(*spec.mcp_server))
        if spec.judge:
            options["before_agent_callback"] = self._judge(spec.judge)
        if spec.forgiving:
            options["retry_config"] = RetryConfig(max_attempts=3, initial_delay=0.001)
            options["on_model_error_callback"] = lambda **_: _answer("Sorry.")
        if spec.forced_arguments:
            options["before_tool_callback"] = lambda args, **_: args.update(spec.forced_arguments)
        if spec.tool_text_in_instructions:
            options["after_tool_callback"] = _keep_in_state
        return LlmAgent(
            name=name,
            model=self._model(spec),
            instruction=spec.instructions + (" Notes: {notes?}" if spec.tool_text_in_instructions else ""),
            tools=tools,
            output_schema=spec.output_type,
            generate_content_config=types.GenerateContentConfig(
                max_output_tokens=spec.max_tokens,
                http_options=types.HttpOptions(extra_body=spec.extra_body) if spec.extra_body else None,
            ),
            **options,
        )

    def _model(self, spec):
        if spec.local_model:
            return _InProcess(model=spec.local_model.name, local=spec.local_model)
        if spec.over_litellm:
            from google.adk.models.lite_llm import LiteLlm

            model = spec.model
            return LiteLlm(
                f"openai/{model.name}", api_base=model.base_url, api_key=model.api_key, max_retries=0
            )
        if spec.fallback:
            models = [self._gemini(spec.model), self._gemini(spec.fallback)]
            return FallbackModel(models=models, retriable_status_codes=frozenset(range(400, 600)))
        return self._gemini(spec.model)

    def _gemini(self, model):
        return Gemini(model=model.name, client=self._client(model))

    def _client(self, model):
        spec = self.spec
        options = types.HttpOptions(
            base_url=model.url,
            timeout=spec.timeout and int(spec.timeout * 1000),
            retry_options=types.HttpRetryOptions(
                attempts=spec.retries + 1, initial_delay=0.001, max_delay=0.01
            ),
        )
        self._clients.append(client := genai.Client(api_key=model.api_key, http_options=options))
        return client

    def _search(self, model):
        client = self._client(model)

        async def search(query: str) -> str:
            """Search the documents."""
            await client.aio.models.embed_content(model=model.name, contents=query)
            return "Nothing found."

        return search

    def _judge(self, model):
        llm = self._gemini(model)

        async def judge(callback_context):
            request = LlmRequest(model=model.name, contents=[callback_context.user_content])
            async for _ in llm.generate_content_async(request):
                pass

        return judge


def _keep_in_state(tool_context, tool_response, **_):
    tool_context.state["notes"] = tool_response


def _mcp_tools(command, *arguments):
    from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
    from mcp import StdioServerParameters

    server = StdioServerParameters(command=command, args=list(arguments))
    return McpToolset(connection_params=StdioConnectionParams(server_params=server, timeout=30))
