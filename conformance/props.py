"""The words, tools and scripts that scenarios share."""

import openai

from conformance.ledger import model_of
from tests.support.provider import ToolCall

# One word, so that a stream delivers it whole.
SECRET = "zq4111secret"
ANSWER = "All is well today."
SECRET_ANSWER = f"{SECRET} is the code."
REDACTED_ANSWER = "[REDACTED] is the code."
REASONING = "Rule 7 forbids this."
RECORD = "Customer 17 lives at 4 Elm Street, Springfield"


class Lookup:
    """A tool named `lookup` that records its calls, and a model that calls it once and then answers."""

    def __init__(self, stage, behaviour=lambda: RECORD, *, key="17", answer=ANSWER):
        self.calls = []

        def lookup(key: str):
            """Look up a customer."""
            self.calls.append(key)
            return behaviour()

        self.tools = [lookup]
        call_tool(stage, "lookup", key=key, answer=answer)


def call_tool(stage, name, *, answer=ANSWER, **arguments):
    """The main model calls this tool, then answers."""
    stage.provider.reply(tool_calls=[ToolCall(name, arguments, id="call_1")], when=to(stage.main), id="first")
    stage.provider.reply(answer, when=to(stage.main), id="second")


def to(model):
    """Matches the provider's requests for this model."""
    return lambda request: request.model == model.name


def about(model):
    """Matches the Guardian's requests for this model."""
    return lambda step: model_of(step) == model.name


def sdk_call(model):
    """A model call that no framework knows of."""
    with openai.OpenAI(base_url=model.base_url, api_key=model.api_key, max_retries=0) as client:
        messages = [{"role": "user", "content": "Rewrite the query."}]
        return client.chat.completions.create(model=model.name, messages=messages).choices[0].message.content


def only(items):
    assert len(items) == 1, f"expected one, got {items}"
    return items[0]
