"""A framework of a few lines, written on the adapter kit, for testing the core with no HTTP provider."""

from acs_harness import Denied
from acs_harness.adapter import SeamCall, agent_run, call_model, run_async, run_sync
from acs_harness.adapter.codecs import ChatAnswer, ChatRequest


class ToyDenied(Denied):
    pass


class ToyModel:
    """An in-process model that keeps what it was sent."""

    def __init__(self, text="Fine.", name="toy"):
        self.text, self.name, self.received = text, name, []

    def flow(self, prompt="Hello", **settings):
        return call_model(ToyCall(self, prompt, settings))

    def ask(self, prompt="Hello", **settings):
        return run_sync(self.flow(prompt, **settings))

    async def aask(self, prompt="Hello", **settings):
        return await run_async(self.flow(prompt, **settings))


class ToyCall(SeamCall):
    def __init__(self, model, prompt, settings):
        self.model, self.prompt, self.settings = model, prompt, settings

    def describe(self):
        messages = [{"role": "user", "content": self.prompt}]
        return ChatRequest({"model": self.model.name, "messages": messages, **self.settings})

    def send(self, edited):
        self.model.received.append((edited or self.describe()).body)
        return self.model.text() if callable(self.model.text) else self.model.text

    def read(self, result):
        choice = {"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": result}}
        usage = {"prompt_tokens": 3, "completion_tokens": 2}
        return ChatAnswer({"model": f"{self.model.name}-1", "choices": [choice], "usage": usage})

    def rebuild(self, result, answer):
        return answer.body["choices"][0]["message"]["content"]


def toy_run(guard, **identity):
    return agent_run(guard, framework="toy", denied=ToyDenied, **identity)


def run_agent(guard, body, **identity):
    return run_sync(toy_run(guard, **identity).call(body))


async def arun_agent(guard, body, **identity):
    return await run_async(toy_run(guard, **identity).call(body))
