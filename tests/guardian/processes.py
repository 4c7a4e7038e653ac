"""Real servers on loopback: Redis, and `acs-harness serve`."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import httpx
import pytest
import uvicorn
from starlette.testclient import TestClient

from tests.guardian.client import KEY_ID, SECRET, over_http


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)


class Process:
    def __init__(self, command, port, log, env=None):
        self.command, self.port, self.log, self.env = command, port, log, env
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, stdout=log, stderr=log, env=self.env, start_new_session=True
            )
        try:
            wait_until(self._listens)
        except BaseException:
            self.kill()
            raise

    def _listens(self):
        assert self.process.poll() is None, self.log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def signal(self, number):
        os.killpg(self.process.pid, number)

    def kill(self):
        if self.process.poll() is None:
            self.signal(signal.SIGKILL)
            self.process.wait()


class RedisServer(Process):
    def __init__(self, directory, *settings):
        if not (program := shutil.which("redis-server")):
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("redis-server is not on PATH")
        port = free_port()
        self.url = f"redis://127.0.0.1:{port}/0"
        (directory := directory / f"redis-{port}").mkdir()
        # A Sentinel needs a file, which it rewrites.
        (file := directory / "redis.conf").write_text("\n".join(settings) + "\n")
        options = ["--bind", "127.0.0.1", "--port", str(port), "--dir", str(directory)]
        if any(line.startswith("sentinel") for line in settings):
            options.append("--sentinel")
        else:
            options += ["--save", "", "--appendonly", "yes", "--appendfsync", "no"]
            options += ["--repl-diskless-sync-delay", "0"]
        super().__init__([program, str(file), *options], port, directory / "redis.log")


class Served(Process):
    def __init__(self, policy, *options, env=None, verify=None):
        port = free_port()
        self.base_url = f"{'https' if verify else 'http'}://127.0.0.1:{port}"
        self.url = f"{self.base_url}/acs"
        self.client = httpx.Client(
            base_url=self.base_url,
            timeout=60,
            verify=verify or False,
            limits=httpx.Limits(max_connections=None),
        )
        self.handle = over_http(self.client)
        command = [sys.executable, "-m", "acs_harness", "serve", "--policy", policy, "--port", port, *options]
        keys = {"ACS_HMAC_SECRET": SECRET.decode(), "ACS_HMAC_KEY_ID": KEY_ID}
        log = policy.with_name(f"serve-{port}.log")
        super().__init__([str(part) for part in command], port, log, {**os.environ, **keys, **(env or {})})


class Replicas(ExitStack):
    """Applications behind one address. `current` is the index of the one that answers."""

    def __init__(self, apps):
        super().__init__()
        self.apps, self.current = apps, 0
        for app in apps:
            # This runs the application's start and end.
            self.enter_context(TestClient(app))
        listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/acs"
        options = {
            "interface": "asgi3",
            "lifespan": "off",
            "log_config": None,
            "loop": "asyncio",
            "ws": "none",
        }
        server = uvicorn.Server(uvicorn.Config(self._balance, timeout_keep_alive=600, **options))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        self.callback(thread.join)
        self.callback(setattr, server, "should_exit", True)

    async def _balance(self, scope, receive, send):
        await self.apps[self.current](scope, receive, send)
