"""Models, agents and ways to run them."""

import asyncio
import json
import warnings
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.utils.function_calling import convert_to_openai_tool
from langchain_openai import ChatOpenAI
from pydantic import BaseModel

from acs_harness_langchain import ACSMiddleware

SECRET = "zq4111secret"
SECRET_ANSWER = f"{SECRET} is the code."
REDACTED_ANSWER = "[REDACTED] is the code."
INPUT = {"messages": [{"role": "user", "content": "What is new?"}]}
THREAD = {"configurable": {"thread_id": "one"}}
MODES = ["messages", "updates", "values", "custom", "tools", "debug", "tasks", "checkpoints"]


class Code(BaseModel):
    code: str


class Local(BaseChatModel):
    """Answers from a script, and tells its callbacks each word, as many real classes do."""

    script: Any
    calls: Any
    model: str = "local-model"
    max_tokens: int | None = None
    temperature: float | None = None

    @classmethod
    def saying(cls, *answers, **fields):
        script = [AIMessage(answer) if isinstance(answer, str) else answer for answer in answers]
        return cls(script=script, calls=[], **fields)

    @property
    def _llm_type(self):
        return "local"

    def bind_tools(self, tools, **kwargs):
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])

    def _next(self, messages):
        self.calls.append(
            {"messages": messages, "max_tokens": self.max_tokens, "temperature": self.temperature}
        )
        return (self.script.pop(0) if len(self.script) > 1 else self.script[0]).model_copy()

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        message = self._next(messages)
        for chunk in chunks_of(message) if run_manager else ():
            run_manager.on_llm_new_token(chunk.text, chunk=chunk)
        return ChatResult(generations=[ChatGeneration(message=message)])


class StreamingLocal(Local):
    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        for chunk in chunks_of(self._next(messages)):
            if run_manager:
                run_manager.on_llm_new_token(chunk.text, chunk=chunk)
            yield chunk


def chunks_of(message):
    for index, word in enumerate(message.text.split(" ")):
        yield ChatGenerationChunk(message=AIMessageChunk(f" {word}" if index else word))
    for index, call in enumerate(message.tool_calls):
        piece = {"name": call["name"], "args": json.dumps(call["args"]), "id": call["id"], "index": index}
        yield ChatGenerationChunk(message=AIMessageChunk("", tool_call_chunks=[piece]))


def calling(name, **arguments):
    return AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": "call_1"}])


def chat(server, model="main-model", **settings):
    return ChatOpenAI(model=model, base_url=server.base_url, api_key="key", max_retries=0, **settings)


def agent_on(model, guard, tools=(), *, middleware=(), **options):
    return create_agent(model, list(tools), middleware=[ACSMiddleware(guard), *middleware], **options)


def last_text(state):
    return state["messages"][-1].text


def extras(guardian, name):
    return [step.payload["x_harness"].get(name) for step in guardian.received("modelCallRequest")]


def outcomes(guardian):
    return [step.payload["outcome"] for step in guardian.received("turnEnd")]


def _read(stream, seen):
    for item in stream:
        seen.append(repr(item))


def _aread(make_stream, seen):
    async def read():
        stream = make_stream()
        async for item in await stream if hasattr(stream, "__await__") else stream:
            seen.append(repr(item))

    asyncio.run(read())


async def _once(awaitable):
    yield await awaitable


_WAYS = {
    "invoke": lambda agent, seen: _read([agent.invoke(INPUT)], seen),
    "ainvoke": lambda agent, seen: _aread(lambda: _once(agent.ainvoke(INPUT)), seen),
    "batch": lambda agent, seen: _read(agent.batch([INPUT]), seen),
    "abatch": lambda agent, seen: _aread(lambda: _once(agent.abatch([INPUT])), seen),
    "stream": lambda agent, seen: _read(agent.stream(INPUT, stream_mode=MODES, subgraphs=True), seen),
    "astream": lambda agent, seen: _aread(
        lambda: agent.astream(INPUT, stream_mode=MODES, version="v2"), seen
    ),
    "astream_events_v2": lambda agent, seen: _aread(lambda: agent.astream_events(INPUT, version="v2"), seen),
    "stream_events_v3": lambda agent, seen: _read(agent.stream_events(INPUT, version="v3"), seen),
    "astream_events_v3": lambda agent, seen: _aread(lambda: agent.astream_events(INPUT, version="v3"), seen),
}
WAYS = list(_WAYS)


def watch(agent, way):
    """All that the caller was handed, as text, and the error that it got."""
    seen = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # v3 events are both in beta and deprecated
        try:
            _WAYS[way](agent, seen)
        except Exception as error:
            return "\n".join(seen), error
    return "\n".join(seen), None
