"""In-process clients, and a way to run an agent plain or streamed."""

import pytest
from agent_framework import (
    BaseChatClient,
    ChatMiddlewareLayer,
    ChatResponse,
    Content,
    FunctionInvocationLayer,
    Message,
    ResponseStream,
)
from agent_framework.openai import OpenAIChatCompletionClient

SECRET = "zq4111secret"

both_ways = pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])


class Script:
    """Gives its answers in order, and then the last one again. An answer is text, a content or a response."""

    def __init__(self, *answers, model="local", **options):
        super().__init__(**options)
        self.model = model
        self.answers = list(answers) or ["Fine."]
        self.calls = []

    def answer(self, messages, stream, options, kwargs):
        self.calls.append({"messages": list(messages), "options": dict(options or {}), "kwargs": kwargs})
        answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        if not isinstance(answer, ChatResponse):
            answer = ChatResponse(messages=Message("assistant", [answer]))
        return as_stream(answer) if stream else _returning(answer)

    @property
    def prompts(self):
        return [" ".join(message.text for message in call["messages"]) for call in self.calls]


class RawClient(Script, BaseChatClient):
    def _inner_get_response(self, *, messages, stream, options, **kwargs):
        return self.answer(messages, stream, options, kwargs)


class Client(FunctionInvocationLayer, ChatMiddlewareLayer, RawClient):
    def __init__(self, *answers, **options):
        super().__init__(**options)
        self.answers = list(answers) or self.answers


class ProtocolClient(Script):
    """Has the shape of a client, and none of the framework's classes."""

    def get_response(self, messages, *, stream=False, options=None, **kwargs):
        return self.answer(messages, stream, options, kwargs.get("client_kwargs"))


async def _returning(value):
    return value


def as_stream(response):
    async def updates():
        for update in response.to_updates():
            yield update

    return ResponseStream(updates(), finalizer=lambda _: response)


def stock_client(provider, model="main", kind=OpenAIChatCompletionClient):
    return kind(model=model, base_url=provider.base_url, api_key="key")


def call(name, **arguments):
    return Content.from_function_call(call_id="call_1", name=name, arguments=arguments)


async def ask(agent, stream, prompt="Hello", *, shown=None, **arguments):
    """The final response. `shown` collects the updates."""
    if not stream:
        return await agent.run(prompt, **arguments)
    updates = agent.run(prompt, stream=True, **arguments)
    async for update in updates:
        if shown is not None:
            shown.append(update)
    return await updates.get_final_response()


def calls_of(guardian):
    """The model, purpose and gate of each request."""
    return [
        (step.payload["model"].get("name"), *map(step.payload["x_harness"].get, ("purpose", "gate")))
        for step in guardian.received("modelCallRequest")
    ]


def stored(session):
    return session.state.get("in_memory", {}).get("messages", [])


def about(model):
    return lambda step: step.payload["model"].get("name") == model
