"""Models and look-ups that the Pydantic AI tests share."""

import json

from openai import AsyncOpenAI
from pydantic_ai import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

SECRET = "zq4111secret"


class Local(FunctionModel):
    """An in-process model. Each answer is a text or a tool call, and the last one repeats."""

    def __init__(self, *answers, name="local", **options):
        super().__init__(self._answer, stream_function=self._stream, model_name=name, **options)
        self.answers = list(answers or ["Fine."])
        self.calls = []

    @property
    def seen(self):
        return repr(self.calls)

    def _next(self, messages, info):
        self.calls.append((list(messages), info))
        return self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]

    async def _answer(self, messages, info):
        answer = self._next(messages, info)
        return ModelResponse([TextPart(answer) if isinstance(answer, str) else answer])

    async def _stream(self, messages, info):
        answer = self._next(messages, info)
        if isinstance(answer, str):
            for index, word in enumerate(answer.split(" ")):
                yield f" {word}" if index else word
        else:
            yield {0: DeltaToolCall(answer.tool_name, answer.args, tool_call_id=answer.tool_call_id)}


def calls(name, /, **arguments):
    return ToolCallPart(name, json.dumps(arguments), tool_call_id=f"call_{name}")


def openai_provider(server):
    return OpenAIProvider(openai_client=AsyncOpenAI(base_url=server.base_url, api_key="key", max_retries=0))


def chat(server, name="main-model", **options):
    return OpenAIChatModel(name, provider=openai_provider(server), **options)


def judged(guardian, *facts):
    """Each model call's name, and these members of its `x_harness`."""
    return [
        (step.payload["model"].get("name"), *(step.payload["x_harness"].get(fact) for fact in facts))
        for step in guardian.received("modelCallRequest")
    ]


def about(name):
    return lambda step: step.payload["model"].get("name") == name


def texts(guardian, hook):
    return [part["value"] for step in guardian.received(hook) for part in step.payload["content"]]


async def _run(agent, prompt, **options):
    return (await agent.run(prompt, **options)).output


async def _run_stream(agent, prompt, **options):
    async with agent.run_stream(prompt, **options) as result:
        return await result.get_output()


async def _run_stream_events(agent, prompt, **options):
    async with agent.run_stream_events(prompt, **options) as events:
        return [event async for event in events][-1].result.output


async def _iter(agent, prompt, **options):
    async with agent.iter(prompt, **options) as run:
        async for _ in run:
            pass
        return run.result.output


async def _iter_streamed(agent, prompt, **options):
    async with agent.iter(prompt, **options) as run:
        async for node in run:
            if agent.is_model_request_node(node) or agent.is_call_tools_node(node):
                async with node.stream(run.ctx) as events:
                    async for _ in events:
                        pass
        return run.result.output


ENTRY_POINTS = [_run, _run_stream, _run_stream_events, _iter, _iter_streamed]
PLAIN_AND_STREAMED = [_run, _run_stream]
