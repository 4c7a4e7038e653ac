"""llama.cpp's server and `acs-harness serve`, each a process on loopback."""

import os
import secrets
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from typing import NamedTuple

import httpx

from conformance.driver import Model

STARTUP_SECONDS = 180


class Work(NamedTuple):
    """Tokens, by the server's own counters."""

    read: int  # of prompts, less those that it had cached
    written: int


class ModelServer:
    """It has a name and a key of its own, so only a call that is meant for it succeeds."""

    def __init__(self, name):
        self.port = free_port()
        self.model = Model(name, f"http://127.0.0.1:{self.port}", secrets.token_hex(8))
        self._counted = Work(0, 0)

    def running(self, program, weights, log):
        command = [
            *(program, "--model", weights, "--alias", self.model.name, "--api-key", self.model.api_key),
            *("--host", "127.0.0.1", "--port", str(self.port), "--offline", "--no-webui", "--metrics"),
            *("--threads", "1", "--parallel", "1", "--ctx-size", "1024", "--cache-ram", "0"),
            # The same prompt gets the same answer, and one with no limit still ends soon.
            *("--temp", "0", "--n-predict", "64"),
        ]
        return running(command, log, lambda: httpx.get(f"{self.model.url}/health").is_success)

    def work(self):
        """What it has done since it was last asked."""
        headers = {"authorization": f"Bearer {self.model.api_key}"}
        page = httpx.get(f"{self.model.url}/metrics", headers=headers, timeout=60).raise_for_status().text
        counters = dict(line.split() for line in page.splitlines() if line.startswith("llamacpp:"))
        before = self._counted
        self._counted = Work(
            int(counters["llamacpp:prompt_tokens_total"]), int(counters["llamacpp:tokens_predicted_total"])
        )
        return Work(self._counted.read - before.read, self._counted.written - before.written)


@contextmanager
def guardian_server(policy, log):
    """Yields the `Guard` arguments that reach it."""
    port, secret = free_port(), secrets.token_hex(32)
    command = [sys.executable, "-m", "acs_harness", "serve", "--policy", policy, "--port", str(port)]

    def listening():
        with socket.create_connection(("127.0.0.1", port)):
            return True

    with running(command, log, listening, ACS_HMAC_SECRET=secret, ACS_HMAC_KEY_ID="check"):
        yield {"url": f"http://127.0.0.1:{port}/acs", "secret": secret, "key_id": "check"}


@contextmanager
def running(command, log, is_ready, **variables):
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=os.environ | variables)
    try:
        deadline = time.monotonic() + STARTUP_SECONDS
        while not _succeeds(is_ready):
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{command[0]} did not start:\n{log.read_text(errors='replace')[-2000:]}")
            time.sleep(0.1)
        yield
    finally:
        process.kill()
        process.wait()


def _succeeds(probe):
    try:
        return probe()
    except (OSError, httpx.TransportError):
        return False


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
