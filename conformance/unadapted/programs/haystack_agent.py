"""A Haystack agent with one tool. Arguments: the prompt, and optionally --stream."""

import sys

from haystack.components.agents import Agent
from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.dataclasses import ChatMessage
from haystack.tools import tool


@tool
def lookup(key: str) -> str:
    """Look up a customer."""
    return f"Customer {key} lives in Springfield"


def show(chunk):
    print(chunk.content, flush=True)


agent = Agent(
    chat_generator=OpenAIChatGenerator(model="main-model"),
    tools=[lookup],
    streaming_callback=show if "--stream" in sys.argv else None,
)
print(agent.run(messages=[ChatMessage.from_user(sys.argv[1])])["last_message"].text)
