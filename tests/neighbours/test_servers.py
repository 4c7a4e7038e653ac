"""Servers and workers, started with the commands that their users type."""

import os
import subprocess
from pathlib import Path

import httpx
import pytest
from celery import Celery

from tests.guardian.processes import free_port, wait_until
from tests.neighbours.calls import ANSWERS, PROMPTS, SENT, prompts_at
from tests.support.provider import ToolCall

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def port():
    return free_port()


@pytest.fixture
def client(port):
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120) as client:
        yield client


def test_a_langchain_agent_in_fastapi_with_sentry_under_uvicorn(start, port, client, provider, sentry):
    server = start(f"uvicorn app:app --port {port}", port)
    assert client.get("/loop").json() == "uvloop"
    for path in ("/async", "/sync"):
        provider.reset()
        provider.reply(tool_calls=[ToolCall("look_up", {"order": "17"})]).reply("It is paid.")
        answered = client.get(path, params={"prompt": "Is order 17 paid?"})
        assert answered.text == '"It is paid."', server.log.read_text()
        refused = client.get(path, params={"prompt": "It is a secret"})
        assert (refused.status_code, refused.json()) == (403, "Secrets stay here.")
        assert prompts_at(provider) == ["Is order 17 paid?", "Order 17 was paid with [REDACTED]."]
    sentry.wait_for()


@pytest.mark.parametrize("options", ["--preload --workers 2", "--worker-class gevent"])
def test_gunicorn(options, start, port, client, provider):
    start(f"gunicorn wsgi:app --bind 127.0.0.1:{port} {options}", port, HOME=os.getcwd())
    for path in ("/direct", "/thread", "/greenlet", "/pool"):
        provider.reset()
        assert [client.post(path, content=prompt).text for prompt in PROMPTS] == ANSWERS, path
        assert prompts_at(provider) == SENT
    assert "cannot be judged" in client.post("/no-gate").text


def test_a_celery_worker(environment, provider, tmp_path):
    sender = Celery(broker="filesystem://", backend=f"file://{tmp_path}")
    sender.conf.broker_transport_options = {
        name: str(tmp_path / folder)
        for name, folder in (("data_folder_in", ""), ("data_folder_out", ""), ("control_folder", "control"))
    }
    with subprocess.Popen(["celery", "-A", "tasks", "worker"], cwd=tmp_path, env=environment) as worker:
        try:
            answers = []
            for prompt in PROMPTS:
                result = sender.send_task("ask", [prompt])
                wait_until(lambda result=result: result.ready() or worker.poll() is not None)
                answers.append(result.result)
        finally:
            worker.terminate()
    assert answers == ANSWERS and prompts_at(provider) == SENT


def test_the_litellm_proxy(start, port, client, provider):
    keys = {"LITELLM_MASTER_KEY": f"sk-{os.urandom(16).hex()}", "ADA_KEY": "sk-ada", "BOB_KEY": "sk-bob"}
    for name in ("OPENAI", "ANTHROPIC", "GEMINI"):
        keys |= {f"{name}_API_BASE": provider.base_url, f"{name}_API_KEY": "provider-key"}
    start(
        f"litellm --config {EXAMPLES}/litellm_proxy/config.yaml --host 127.0.0.1 --port {port}", port, **keys
    )
    client.headers["authorization"] = "Bearer sk-ada"
    bodies = ({"model": "gpt", "messages": [{"role": "user", "content": prompt}]} for prompt in PROMPTS)
    assert [client.post("/v1/chat/completions", json=body).status_code for body in bodies] == [200, 200, 403]
    assert prompts_at(provider) == SENT
