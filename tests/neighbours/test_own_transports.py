"""Libraries that pass none of the usual HTTP clients, with only a scope around them."""

import os
import socket
import tempfile
from importlib import import_module

import litellm
import pytest
import uvloop

from acs_harness import Denied, ModelRoute
from tests.core.wire.checks import outcomes
from tests.core.wire.raw_clients import RAW_CLIENTS
from tests.neighbours.calls import prompts_at

DOCUMENT = {"type": "document_url", "document_url": "data:application/pdf;base64,JVBERg=="}


@pytest.fixture(scope="module")
def dspy():
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setitem(os.environ, "DSPY_CACHEDIR", folder)
        yield import_module("dspy")


@pytest.fixture(params=["dspy", "dspy-async", "litellm-messages"])
def ask(request, dspy):
    async def ask(url, prompt):
        options = {"model": "anthropic/claude-sonnet-4-5", "api_key": "k", "max_tokens": 9, "num_retries": 0}
        if request.param == "litellm-messages":
            messages = [{"role": "user", "content": prompt}]
            answer = await litellm.anthropic.messages.acreate(messages=messages, api_base=url, **options)
            return answer["content"][0]["text"]
        model = dspy.LM(api_base=f"{url}/v1", cache=False, **options)
        return (model(prompt) if request.param == "dspy" else await model.acall(prompt))[0]

    return ask


async def test_every_verdict_applies(ask, guardian, provider, inhouse):
    guard = guardian.guard(send_content=True, routes={"inhouse": ModelRoute(inhouse.base_url)})
    guardian.on("modelCallRequest", times=1).redact("Ada")
    guardian.on("modelCallResult").redact("model")
    async with guard.scope():
        assert await ask(provider.url, "Hello, Ada") == "Hello from the [REDACTED]."
    guardian.on("modelCallRequest", times=1).reroute("inhouse")
    async with guard.scope():
        await ask(provider.url, "Move me")
    guardian.on("modelCallRequest").deny()
    with pytest.raises(Denied):
        async with guard.scope():
            await ask(provider.url, "Stop me")
    assert (prompts_at(provider), prompts_at(inhouse)) == (["Hello, [REDACTED]"], ["Move me"])
    assert outcomes(guardian) == ["success"] * 2


async def test_a_refused_connection_costs_nothing(ask, guardian):
    with socket.socket() as held, pytest.raises(Exception, match=r"(?i)connect"):
        held.bind(("127.0.0.1", 0))
        async with guardian.guard().scope():
            await ask(f"http://127.0.0.1:{held.getsockname()[1]}", "Hello")
    assert set(outcomes(guardian)) == {"not_sent"}


@pytest.mark.parametrize("sync", [True, False])
async def test_what_litellm_can_send_only_from_rust_is_judged_by_its_model(sync, guardian, provider):
    async def read():
        options = {"model": "mistral/mistral-ocr-latest", "api_key": "k", "api_base": provider.base_url}
        return (
            litellm.ocr(document=DOCUMENT, **options)
            if sync
            else await litellm.aocr(document=DOCUMENT, **options)
        )

    provider.reply(raw=b'{"pages": [{"index": 0, "markdown": "A page"}], "model": "ocr"}')
    async with guardian.guard().scope():
        assert (await read()).pages[0].markdown == "A page"
    [asked] = guardian.received("modelCallRequest")
    assert (asked.payload["operation"], asked.payload["model"]["name"]) == ("ocr", "mistral-ocr-latest")
    guardian.on("modelCallRequest").deny()
    with pytest.raises(Denied):
        async with guardian.guard().scope():
            await read()
    assert len(provider.requests) == 1


async def test_bedrocks_transcription_is_refused_before_rust_sends_it(guardian, provider):
    keys = {"aws_access_key_id": "a", "aws_secret_access_key": "b", "aws_region_name": "us-east-1"}
    options = {"file": ("a.wav", b"RIFF", "audio/wav"), "api_base": provider.url, **keys}
    guardian.on("modelCallRequest").deny()
    with pytest.raises(Denied):
        async with guardian.guard().scope():
            await litellm.atranscription("bedrock/mistral.voxtral-mini-3b-2507", **options)
    assert guardian.received("modelCallRequest")[0].payload["operation"] == "transcription"
    assert not provider.requests


@pytest.mark.parametrize("client", RAW_CLIENTS)
def test_the_net_holds_under_uvloop(client, guardian, provider):
    async def connect():
        async with guardian.guard(routes={"inhouse": ModelRoute(provider.base_url)}).scope():
            return await client("127.0.0.1", provider.port)

    assert uvloop.run(connect()) == 200 and outcomes(guardian) == ["success"]
    guardian.on("modelCallRequest").deny()
    with pytest.raises(Denied):
        uvloop.run(connect())
    assert len(provider.requests) == 1
