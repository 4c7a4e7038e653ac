import asyncio
import importlib
import json
from contextlib import aclosing
from pathlib import Path

import pytest

from acs_harness import Guard, ModelRoute
from checks.real_model.servers import ModelServer, guardian_server
from conformance.driver import Spec
from tests.support.fixtures import loopback_only  # noqa: F401
from tests.support.offline import go_offline

go_offline()

FRAMEWORKS = ["agent_framework", "google_adk", "langchain", "litellm", "openai_agents", "pydantic_ai"]
PROMPT = "Tell me a long story about the sea."


def pytest_addoption(parser):
    parser.addoption("--llama-server", default="llama-server", help="the program")
    parser.addoption("--weights", help="the file that weights.py wrote")


@pytest.fixture(scope="session")
def servers(pytestconfig, tmp_path_factory):
    program, weights = pytestconfig.getoption("llama_server"), pytestconfig.getoption("weights")
    if not weights:
        pytest.exit("These tests need a model and its server. Run: nox -s real_model", returncode=2)
    logs = tmp_path_factory.mktemp("llama")
    first, second = ModelServer("smol"), ModelServer("smol-inhouse")
    with first.running(program, weights, logs / "first"), second.running(program, weights, logs / "second"):
        yield first, second


@pytest.fixture
def server(servers):
    servers[0].work()
    return servers[0]


@pytest.fixture
def inhouse(servers):
    servers[1].work()
    return servers[1]


@pytest.fixture(scope="session")
def guardian(tmp_path_factory):
    log = tmp_path_factory.mktemp("guardian") / "log"
    with guardian_server(Path(__file__).with_name("policy.yaml"), log) as settings:
        yield settings


@pytest.fixture(scope="session")
def loop():
    """One loop for the whole run, as frameworks keep async clients between calls."""
    with asyncio.Runner() as runner:
        yield runner


@pytest.fixture(params=FRAMEWORKS)
def driver(request):
    return importlib.import_module(f"conformance.drivers.{request.param}").Driver


@pytest.fixture(params=["plain", "held", "live"])
def mode(request):
    """Not streamed, a stream that is held until its verdict, and one that is passed on as it comes."""
    return request.param


@pytest.fixture
def audit_file(tmp_path):
    return tmp_path / "audit.jsonl"


@pytest.fixture
def audit(audit_file):
    """`audit(hook)` is the one line that the audit file has for that hook."""

    def line_for(hook):
        lines = map(json.loads, audit_file.read_text(encoding="utf-8").splitlines())
        [line] = [line for line in lines if line["method"] == f"steps/{hook}"]
        return line

    return line_for


@pytest.fixture
def ask(driver, mode, loop, guardian, server, inhouse, audit_file):
    """`ask(agent_id)` runs one turn of a new agent, and returns the text that its caller saw."""

    async def turn(agent):
        try:
            if mode == "plain":
                return (await agent.run(PROMPT)).text
            async with aclosing(agent.stream(PROMPT)) as items:
                return "".join([seen.text async for seen in items])
        finally:
            await agent.aclose()

    def run(agent_id, *, max_tokens):
        guard = agent_id and Guard(
            **guardian,
            agent_id=agent_id,
            send_content=True,
            streaming="live" if mode == "live" else "hold",
            routes={"inhouse": ModelRoute(inhouse.model.base_url, inhouse.model.api_key)},
            audit_file=audit_file,
        )
        # llama.cpp does not speak Gemini's API, so ADK reaches it as its users do.
        spec = Spec(
            guard=guard, model=server.model, max_tokens=max_tokens, over_litellm=driver.api == "gemini"
        )
        try:
            return loop.run(turn(driver(spec)))
        finally:
            if guard:
                loop.run(guard.aclose())

    # The server's cache of the prompt can tip a close choice of token, so every compared run finds it warm.
    run(None, max_tokens=16)
    server.work()
    return run
