"""A LlamaIndex agent with one tool. Arguments: the prompt, and optionally --stream."""

import asyncio
import os
import sys

from llama_index.core.agent.workflow import AgentStream, FunctionAgent
from llama_index.llms.openai_like import OpenAILike


def lookup(key: str) -> str:
    """Look up a customer."""
    return f"Customer {key} lives in Springfield"


async def main(prompt, stream):
    llm = OpenAILike(
        model="main-model",
        api_base=os.environ["OPENAI_BASE_URL"],
        api_key=os.environ["OPENAI_API_KEY"],
        is_chat_model=True,
        is_function_calling_model=True,
    )
    handler = FunctionAgent(tools=[lookup], llm=llm, streaming=stream).run(prompt)
    async for event in handler.stream_events():
        if isinstance(event, AgentStream):
            print(event.delta, flush=True)
    print(await handler)


asyncio.run(main(sys.argv[1], "--stream" in sys.argv))
