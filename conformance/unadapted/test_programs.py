"""Under `acs-harness run`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from acs_harness.errors import NEUTRAL_SENTENCE
from conformance.ledger import Call, Ledger, model_of
from conformance.props import ANSWER, REDACTED_ANSWER, SECRET, SECRET_ANSWER, only
from conformance.scenario import scenario
from tests.support.provider import Answer, ToolCall

both_ways = {"modes": ("plain", "streamed")}


def final(text):
    """smolagents takes the final answer through a tool."""

    def answer(request):
        if any(tool["function"]["name"] == "final_answer" for tool in request.json["tools"]):
            return Answer(tool_calls=[ToolCall("final_answer", {"answer": text})])
        return Answer(text)

    return answer


@pytest.fixture
def run(pytestconfig, guardian, provider, inhouse, mode, wire):
    name = pytestconfig.getoption("framework").replace("-", "_")
    program = Path(__file__).parent / "programs" / f"{name}_agent.py"
    environment = {
        **os.environ,
        **guardian.env,
        "ACS_HARNESS_SEND_CONTENT": "1",
        "ACS_HARNESS_ROUTES": json.dumps({"inhouse": {"base_url": inhouse.base_url, "api_key": "route-key"}}),
        "OPENAI_BASE_URL": provider.base_url,
        "OPENAI_API_KEY": "provider-key",
    }

    def run(prompt="What is new?"):
        command = [sys.executable, str(program), prompt, *["--stream"] * (mode == "streamed")]
        launcher = [sys.executable, "-m", "acs_harness", "run", "--"]
        done = subprocess.run(
            launcher + command, env=environment, capture_output=True, text=True, timeout=150
        )

        ledger = Ledger(guardian, inhouse.port)
        sent = [(request, server.port) for server in (provider, inhouse) for request in server.requests]
        assert not ledger.unfinished(), done.stderr
        ledger.check([Call(request.model, port) for request, port in sent])
        assert all(request.stream == (mode == "streamed") for request, _ in sent)
        return done

    return run


@scenario("Every call of a tool loop is judged", **both_ways)
def test_tool_loop(run, guardian, provider):
    provider.reply(tool_calls=[ToolCall("lookup", {"key": "17"})]).reply(final(ANSWER))
    done = run()
    assert done.returncode == 0 and ANSWER in done.stdout, done.stderr
    assert "Customer 17 lives in Springfield" in provider.requests[1].text
    results = guardian.received("modelCallResult")
    assert [(model_of(step), step.payload["usage"]["output_tokens"]) for step in results] == [
        ("main-model-2026", 7)
    ] * 2


@scenario("Deny a request", **both_ways)
def test_deny_request(run, guardian, provider):
    guardian.on("modelCallRequest").deny()
    done = run()
    assert done.returncode != 0 and NEUTRAL_SENTENCE in done.stderr, done.stderr
    assert not provider.requests


@scenario("Reroute, cap and redact a request; redact its answer", **both_ways)
def test_modify(run, guardian, provider, inhouse):
    guardian.on("modelCallRequest").reroute("inhouse", "inhouse-model").cap(50).redact(SECRET)
    guardian.on("modelCallResult").redact(SECRET)
    inhouse.reply(final(SECRET_ANSWER))
    done = run(f"I say {SECRET}")
    assert REDACTED_ANSWER in done.stdout and SECRET not in done.stdout + done.stderr, done.stderr
    sent = only(inhouse.requests)
    assert (sent.model, sent.api_key, sent.max_tokens) == ("inhouse-model", "route-key", 50)
    assert "I say [REDACTED]" in sent.text and SECRET not in sent.text and not provider.requests


@scenario("Deny an answer", **both_ways)
def test_deny_answer(run, guardian, provider):
    guardian.on("modelCallResult").deny()
    provider.reply(final(SECRET_ANSWER), times=None)
    done = run()
    assert done.returncode != 0 and NEUTRAL_SENTENCE in done.stderr, done.stderr
    assert provider.requests and SECRET not in done.stdout + done.stderr


@scenario("Guardian down", modes=("plain",))
def test_guardian_down(run, guardian, provider):
    guardian.stop()
    done = run()
    assert done.returncode != 0 and NEUTRAL_SENTENCE in done.stderr, done.stderr
    assert not provider.requests
