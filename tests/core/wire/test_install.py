"""When the gate is installed, and what happens if a library has changed."""

import os
import subprocess
import sys

import httpx
import pytest

from acs_harness import ConfigError
from acs_harness.wire import install_wire_gate
from acs_harness.wire.hooks import check_hooks
from tests.core.wire.checks import outcomes
from tests.core.wire.clients import NO_TRUST, chat, chat_url

PROGRAM = """
import asyncio, sys
import httpx2
from acs_harness import Guard

url, body = sys.argv[1], b'{"model": "m", "messages": []}'
earlier = httpx2.Client()
Guard().install()
assert not {"aiohttp", "urllib3", "requests", "botocore", "websockets"} & sys.modules.keys()
import aiohttp, httpx, requests

async def with_aiohttp():
    async with aiohttp.request("POST", url, data=body) as response:
        return response.status

print(earlier.post(url, content=body).status_code, httpx.post(url, content=body).status_code)
print(requests.post(url, body).status_code, asyncio.run(with_aiohttp()))
"""


def test_clients_built_earlier_and_libraries_imported_later_are_gated(guardian, provider):
    guardian.on("modelCallRequest").deny()
    command, environment = [sys.executable, "-c", PROGRAM, chat_url(provider)], {**os.environ, **guardian.env}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert done.stdout.split() == ["403"] * 4, done.stderr
    assert not provider.requests


def test_installing_again_wraps_nothing_twice(guardian, provider):
    with httpx.Client(verify=NO_TRUST) as client, guardian.guard().scope():
        wrapper = httpx.Client._send_single_request
        install_wire_gate()
        client.post(chat_url(provider), content=chat())
    assert httpx.Client._send_single_request is wrapper and outcomes(guardian) == ["success"]


def test_a_guard_with_the_wire_off_is_not_asked(guardian, provider):
    install_wire_gate()
    with httpx.Client(verify=NO_TRUST) as client, guardian.guard(wire=False).scope():
        assert client.post(chat_url(provider), content=chat()).status_code == 200
    assert not guardian.received("modelCallRequest")


def test_a_changed_library_is_a_config_error(monkeypatch):
    assert {"httpx", "httpx2", "aiohttp", "urllib3", "botocore"} <= set(check_hooks())
    monkeypatch.delattr(httpx.AsyncClient, "_send_single_request")
    for check in (check_hooks, install_wire_gate):
        with pytest.raises(ConfigError, match=r"cannot guard httpx .*is gone\. Install httpx>="):
            check()
