"""Sentry and OpenTelemetry wrap the same clients and threads as the harness, above it or below it."""

import json
import subprocess
import sys

import pytest

from tests.neighbours.calls import ANSWERS, CALLERS, SENT, prompts_at


@pytest.mark.parametrize("guard_first", [True, False])
@pytest.mark.parametrize(
    ("neighbour", "header"), [("sentry", "sentry-trace"), ("opentelemetry", "traceparent")]
)
def test_each_client_is_judged_and_still_traced(neighbour, header, guard_first, environment, provider):
    steps = ["guard", neighbour] if guard_first else [neighbour, "guard"]
    command = [sys.executable, "-m", "instrumented", *steps]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    clients = [*CALLERS, "thread"]
    assert json.loads(done.stdout) == dict.fromkeys(clients, ANSWERS)
    assert prompts_at(provider) == SENT * len(clients)
    # Each client sent one request as it was, and one that was edited.
    traced = [header in request.headers for request in provider.requests]
    assert any(traced) and traced[0::2] == traced[1::2]
