"""Small ADK apps, and models for them."""

from typing import Any

from google import genai
from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.apps import App
from google.adk.models import BaseLlm, Gemini, LlmRequest, LlmResponse
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai import types

from acs_harness_google_adk import ACSPlugin

SECRET = "zq4111secret"
SSE = RunConfig(streaming_mode=StreamingMode.SSE)


def said(text, **fields):
    return LlmResponse(content=types.ModelContent(text), **fields)


def calls(name, /, **arguments):
    return said(types.Part.from_function_call(name=name, args=arguments))


class Local(BaseLlm):
    """In the process. Each item of `script` is the response, or the list of responses, to one call."""

    model: str = "local"
    script: list[Any] = []  # noqa: RUF012
    requests: list[Any] = []  # noqa: RUF012

    async def generate_content_async(self, llm_request, stream=False):
        self.requests.append(llm_request)
        step = self.script.pop(0) if self.script else said("Done.")
        for response in step if isinstance(step, list) else [step]:
            yield response


def gemini(provider, name="gemini-2.5-flash", kind=Gemini, **options):
    client = genai.Client(api_key="key", http_options=types.HttpOptions(base_url=provider.url, **options))
    return kind(model=name, client=client)


def lite(provider, name="openai/main-model", **options):
    from google.adk.models.lite_llm import LiteLlm

    return LiteLlm(name, api_base=provider.base_url, api_key="key", max_retries=0, **options)


def agent(model, name="assistant", **options):
    return LlmAgent(name=name, model=model, **options)


async def ask(llm, text="Judge this."):
    request = LlmRequest(model=llm.model, contents=[types.UserContent(text)])
    return [response async for response in llm.generate_content_async(request)]


class Chat:
    """One session of one app. `events` keeps what the caller was handed, also before an error."""

    def __init__(self, guard, root, *, before=(), after=(), **options):
        plugins = [*before, *([ACSPlugin(guard)] if guard else []), *after]
        app = App(name="app", root_agent=root, plugins=plugins, **options)
        self.runner = Runner(app=app, session_service=InMemorySessionService(), auto_create_session=True)
        self.events = []

    async def say(self, message="Hello", config=None):
        content = message if isinstance(message, types.Content) else types.UserContent(message)
        turn = self.runner.run_async(user_id="ada", session_id="one", new_message=content, run_config=config)
        async for event in turn:
            self.events.append(event)
        return texts(self.events[-1:])

    async def session(self):
        return await self.runner.session_service.get_session(app_name="app", user_id="ada", session_id="one")

    async def everything(self):
        """All that was shown or stored."""
        return repr((self.events, await self.session()))


def texts(events):
    return "".join(part.text or "" for event in events if event.content for part in event.content.parts)


def requests(guardian, member):
    """One of the harness's own members of each modelCallRequest."""
    return [step.payload["x_harness"].get(member) for step in guardian.received("modelCallRequest")]


def about(model):
    return lambda step: step.payload["model"].get("name") == model
