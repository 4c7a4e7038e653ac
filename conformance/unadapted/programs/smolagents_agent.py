"""A smolagents agent with one tool. Arguments: the prompt, and optionally --stream."""

import sys

from smolagents import ChatMessageStreamDelta, FinalAnswerStep, OpenAIServerModel, ToolCallingAgent, tool


@tool
def lookup(key: str) -> str:
    """Look up a customer.

    Args:
        key: The customer's number.
    """
    return f"Customer {key} lives in Springfield"


prompt, stream = sys.argv[1], "--stream" in sys.argv
model = OpenAIServerModel("main-model")
agent = ToolCallingAgent([lookup], model, stream_outputs=stream, max_steps=2, verbosity_level=-1)
if stream:
    for event in agent.run(prompt, stream=True):
        if isinstance(event, ChatMessageStreamDelta | FinalAnswerStep):
            print(event, flush=True)
else:
    print(agent.run(prompt))
