"""Past each limit comes a refusal, in a process whose memory is capped below what reading on would take."""

import itertools
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the memory cap")

CAP = 768 << 20
PROGRAM = """
import itertools, resource, sys
import httpx
from acs_harness import ConfigError, Denied, Guard

cap, case, url = int(sys.argv[1]), sys.argv[2], sys.argv[3]
resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
body = {"model": "m", "messages": [{"role": "user", "content": "Hello"}], "stream": case == "stream"}
request = {
    "large request": {"content": itertools.repeat(b" " * 65536)},
    "deep request": {"content": b'{"messages":' + b"[" * 5_000_000},
}.get(case, {"json": body})
try:
    with Guard(streaming="hold").scope():
        httpx.post(url + "/chat/completions", timeout=120, **request).raise_for_status()
except Denied as denied:
    print(denied.reasoning)
except ConfigError as error:
    print(error)
"""
CHUNK = {"choices": [{"index": 0, "delta": {"content": "a" * 60_000}}]}
ENDLESS = {
    "answer": ("application/json", b" " * 65536),
    "reply": ("application/json", b" " * 65536),
    "stream": ("text/event-stream", f"data: {json.dumps(CHUNK)}\n\n".encode()),
}


class Endless(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["content-length"]))
        case = self.path.split("/")[1]
        self.send_response(200)
        self.send_header("content-type", ENDLESS.get(case, ENDLESS["answer"])[0])
        self.end_headers()
        pieces = (
            [b'{"choices":' + b"[" * 5_000_000]
            if case == "deep"
            else itertools.repeat(ENDLESS[case][1], 20_000)
        )
        with suppress(OSError):
            self.wfile.writelines(pieces)

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def endless():
    with ThreadingHTTPServer(("127.0.0.1", 0), Endless) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def refusal(case, url, variables):
    command = [sys.executable, "-c", PROGRAM, str(CAP), case, url]
    done = subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize(
    ("case", "said"),
    [
        ("large request", "64 MiB"),
        ("deep request", "128 levels"),
        ("answer", "128 MiB"),
        ("stream", "128 MiB"),
        ("deep", "128 levels"),
    ],
)
def test_a_request_or_an_answer(guardian, endless, case, said):
    assert said in refusal(case, f"{endless}/{case.split()[-1]}", guardian.env)


def test_a_guardians_reply(guardian, endless, provider):
    variables = {**guardian.env, "ACS_GUARDIAN_URL": f"{endless}/reply"}
    assert "16,777,216 bytes" in refusal("plain", provider.base_url, variables)
    assert provider.requests == []


ALIAS_BOMB = "a0: &a0 [x]\n" + "".join(f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]\n" for n in range(1, 12))


@pytest.mark.parametrize(
    ("text", "said"),
    [("#" * (2 << 20), "1,048,576 bytes"), ("rules: " + "[" * 100_000, "16 levels"), (ALIAS_BOMB, "100,000")],
    ids=["size", "nesting", "aliases"],
)
def test_a_policy(provider, tmp_path, text, said):
    (tmp_path / "policy.yaml").write_text(text)
    assert said in refusal("plain", provider.base_url, {"ACS_HARNESS_POLICY": str(tmp_path / "policy.yaml")})
