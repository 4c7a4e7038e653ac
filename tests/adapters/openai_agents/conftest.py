import agents
import pytest
from openai import AsyncOpenAI

from acs_harness_openai_agents import ACSRunner

# The default processor would post each trace to OpenAI.
agents.set_trace_processors([])


@pytest.fixture
async def client(provider):
    async with AsyncOpenAI(base_url=provider.base_url, api_key="key", max_retries=0) as client:
        yield client


@pytest.fixture
def model(client):
    return agents.OpenAIResponsesModel("main-model", client)


@pytest.fixture
def runner(guardian):
    return ACSRunner(guardian.guard(send_content=True))


@pytest.fixture
def session():
    session = agents.SQLiteSession("chat")
    yield session
    session.close()


@pytest.fixture(params=["plain", "streamed"])
def run(request):
    """Runs an agent to its end in either mode. `run.events` is what the streams gave."""

    async def run(runner, agent, input="Hello", **options):
        if request.param == "plain":
            return await runner.run(agent, input, **options)
        result = runner.run_streamed(agent, input, **options)
        async for event in result.stream_events():
            run.events.append(event)
        return result

    run.events = []
    return run
