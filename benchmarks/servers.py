"""Starts each server in a process of its own, on loopback."""

from __future__ import annotations

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from acs_harness import Guard

SECRET = secrets.token_hex(32)
KEY_ID = "benchmark"
# As `acs-harness serve` sets them.
_UVICORN_OPTIONS = "--ws none --no-access-log --no-proxy-headers --no-server-header --timeout-keep-alive 75"


def guardian(policy: Path, *options: str) -> AbstractContextManager[str]:
    return _server("acs_harness", "serve", "--policy", str(policy), *options)


def app(name: str, module: str = "apps", options: Sequence[str] = ()) -> AbstractContextManager[str]:
    return _server("uvicorn", f"benchmarks.{module}:{name}", *_UVICORN_OPTIONS.split(), *options)


@contextmanager
def redis() -> Iterator[str]:
    """Gives the URL of a Redis server that stores nothing on disk."""
    if not shutil.which("redis-server"):
        raise RuntimeError("This benchmark needs redis-server on the PATH.")
    with _program("redis-server", "--bind", "127.0.0.1", "--save", "") as origin:
        yield origin.replace("http:", "redis:")


def remote_guard(origin: str, **settings) -> Guard:
    return Guard(url=f"{origin}/acs", secret=SECRET, key_id=KEY_ID, send_content=True, **settings)


def _server(*command: str) -> AbstractContextManager[str]:
    return _program(sys.executable, "-m", *command)


@contextmanager
def _program(*command: str) -> Iterator[str]:
    """Gives the server's origin."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(
            [*command, "--port", str(port)],
            cwd=Path(__file__).parent.parent,
            env={**os.environ, "ACS_HMAC_SECRET": SECRET, "ACS_HMAC_KEY_ID": KEY_ID},
            stdout=log,
            stderr=log,
        ) as process,
    ):
        try:
            deadline = time.monotonic() + 120
            while not _listens(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    log.seek(0)
                    raise RuntimeError(f"{' '.join(command)} did not start:\n{log.read()}")
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def _listens(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
