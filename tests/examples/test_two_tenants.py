"""The FastAPI and AG-UI example, as a real server."""

import json
import os
import socket
import subprocess
import sys

import httpx

from acs_harness.adapter import NEUTRAL_SENTENCE


def run(url, token, **forwarded):
    body = {
        "threadId": "thread-1",
        "runId": "run-1",
        "messages": [{"id": "1", "role": "user", "content": "Hello"}],
        "forwardedProps": forwarded,
        "state": {},
        "tools": [],
        "context": [],
    }
    response = httpx.post(url, json=body, headers={"authorization": f"Bearer {token}"}, timeout=120)
    return [json.loads(line[5:]) for line in response.text.splitlines() if line.startswith("data:")]


def test_two_tenants_get_different_models_and_limits(provider, inhouse):
    environment = {
        **os.environ,
        "OPENAI_BASE_URL": provider.base_url,
        "OPENAI_API_KEY": "outside-key",
        "INHOUSE_BASE_URL": inhouse.base_url,
        "INHOUSE_API_KEY": "inhouse-key",
    }
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/agent"
        command = [
            sys.executable,
            "-m",
            "uvicorn",
            "--app-dir=examples/two_tenants",
            "--no-access-log",
            "app:app",
        ]
        server = subprocess.Popen(
            [*command, f"--fd={listener.fileno()}"],
            pass_fds=[listener.fileno()],
            env=environment,
            stdout=subprocess.PIPE,
            text=True,
        )
    try:
        clinic = run(url, "clinic-token")
        shop = run(url, "shop-token", tenant="clinic")
        denied = run(url, "shop-token", mode="research")
        assert run(url, "wrong-token") == []
    finally:
        server.terminate()
        printed = server.communicate()[0]

    [inside], [outside] = inhouse.requests, provider.requests
    assert (inside.model, inside.max_tokens, inside.api_key) == ("inhouse-70b", 1024, "inhouse-key")
    assert (outside.model, outside.max_tokens, outside.api_key) == ("gpt-4.1-mini", 256, "outside-key")
    assert [event["type"] for event in (clinic[0], clinic[1], clinic[-1])] == [
        "RUN_STARTED",
        "CUSTOM",
        "RUN_FINISHED",
    ]
    assert "in-house" in clinic[1]["value"]["text"] and "in-house" not in inside.text
    assert "".join(event.get("delta", "") for event in shop) == provider.DEFAULT_TEXT
    _, notice, error = denied
    assert (notice["name"], notice["value"]) == ("acs.notice", {"text": "Research is not part of your plan."})
    assert (error["type"], error["message"], error["code"]) == ("RUN_ERROR", NEUTRAL_SENTENCE, "acs_denied")
    assert printed.splitlines() == [
        *("clinic: run started", "clinic: run finished"),
        *("shop: run started", "shop: run finished"),
        *("shop: run started", "shop: run failed"),
    ]
