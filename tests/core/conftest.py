import asyncio

import pytest

from tests.core.toy import ToyModel, arun_agent, run_agent


@pytest.fixture
def model():
    return ToyModel()


@pytest.fixture(params=["sync", "async"])
def ask(request, model):
    """Runs an agent that makes one model call, through each of the two drivers."""

    def run(guard, prompt="Hello", settings=None, **identity):
        if request.param == "sync":
            return run_agent(guard, lambda: model.ask(prompt, **settings or {}), **identity)
        return asyncio.run(arun_agent(guard, lambda: model.aask(prompt, **settings or {}), **identity))

    return run
