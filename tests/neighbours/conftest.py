"""One served Guardian for all these tests, and a way to start the programs that they run under it."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.guardian.client import KEY_ID, SECRET
from tests.guardian.processes import Process, Served
from tests.support.provider import Provider, bedrock

PROGRAMS = Path(__file__).with_name("programs")
POLICY = """
version: 1
rules:
  - {id: no-secrets, when: 'text.contains("secret")', deny: Secrets stay here.}
  - {id: cards, redact: '4111[0-9]+'}
"""


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    (policy := tmp_path_factory.mktemp("guardian") / "policy.yaml").write_text(POLICY)
    server = Served(policy)
    yield server
    server.client.close()
    server.kill()


@pytest.fixture
def provider():
    with Provider() as server:
        server.formats.append(bedrock)
        yield server


@pytest.fixture
def sentry():
    """Takes the reports that Sentry sends."""
    with Provider() as server:
        yield server


@pytest.fixture
def environment(served, provider, sentry):
    return os.environ | {
        "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
        "PYTHONPATH": os.pathsep.join([str(PROGRAMS), str(PROGRAMS.parents[2])]),
        "PYTHONUNBUFFERED": "1",
        "ACS_GUARDIAN_URL": served.url,
        "ACS_HMAC_SECRET": SECRET.decode(),
        "ACS_HMAC_KEY_ID": KEY_ID,
        "ACS_HARNESS_SEND_CONTENT": "1",
        "OPENAI_BASE_URL": provider.base_url,
        "OPENAI_API_KEY": "provider-key",
        # Sentry traces no request to its own host, so that has another name than the provider's.
        "SENTRY_DSN": f"http://key@localhost:{sentry.port}/1",
    }


@pytest.fixture
def start(environment, tmp_path, monkeypatch):
    """Runs a server's command, and waits until it listens."""
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:

        def start(command, port, **variables):
            server = Process(command.split(), port, tmp_path / "server.log", environment | variables)
            stack.callback(server.kill)
            return server

        yield start
