"""One pair per attempt, where libraries sit on each other, retry by themselves or sign."""

import hashlib
import io
import json
import re

import aiohttp
import anthropic
import httpx
import pytest
import requests
import urllib3
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from acs_harness import Denied
from tests.core.wire.checks import outcomes
from tests.core.wire.clients import JSON, chat, chat_url, rendered
from tests.core.wire.sdks import AWS_KEY_ID, AWS_SECRET, bedrock_client
from tests.support.provider import Provider

HELLO = [{"role": "user", "content": "I say hunter2"}]


class OverRequests(httpx.BaseTransport):
    """Sends to each of `urls`, or to the request's own, and returns the last answer."""

    def __init__(self, *urls):
        self.urls = urls

    def handle_request(self, request):
        for url in self.urls or [str(request.url)]:
            got = requests.post(url, request.read(), headers=JSON)
        return httpx.Response(got.status_code, headers=dict(got.headers), content=got.content)


class OverAiohttp(httpx.AsyncBaseTransport):
    """As LiteLLM and the SDKs' aiohttp clients do it."""

    async def handle_async_request(self, request):
        async with aiohttp.request(
            "POST", str(request.url), data=request.stream, headers=request.headers
        ) as got:
            return httpx.Response(
                got.status, headers=got.raw_headers, stream=httpx.ByteStream(await got.read())
            )


async def test_httpx_over_aiohttp_is_judged_once(guardian, provider):
    guardian.on("modelCallRequest").cap(5)
    async with httpx.AsyncClient(transport=OverAiohttp()) as client, guardian.guard().scope():
        for body in (chat(), chat(stream=True)):
            assert (await client.post(chat_url(provider), content=body)).status_code == 200
    assert outcomes(guardian) == ["success"] * 2
    assert [sent.max_tokens for sent in provider.requests] == [5, 5]


def test_httpx_over_requests_is_judged_once(guardian, provider):
    with httpx.Client(transport=OverRequests()) as client, guardian.guard().scope():
        client.post(chat_url(provider), content=chat())
    assert outcomes(guardian) == ["success"]


def test_what_a_transport_sends_beyond_the_judged_request_is_judged(guardian, provider, inhouse):
    guardian.on("modelCallRequest", when=lambda step: step.payload["server"]["port"] == inhouse.port).deny()
    transport = OverRequests(chat_url(inhouse), chat_url(provider), chat_url(provider))
    with httpx.Client(transport=transport) as client, guardian.guard().scope():
        client.post(chat_url(provider), content=chat())
    ports = [step.payload["server"]["port"] for step in guardian.received("modelCallRequest")]
    assert ports == [provider.port, inhouse.port, provider.port]
    assert (len(provider.requests), len(inhouse.requests)) == (2, 0)


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_mock_transports_answer_is_judged(guardian, provider, is_async):
    guardian.on("modelCallResult").redact("two")
    transport = httpx.MockTransport(lambda _: httpx.Response(200, json=json.loads(rendered("One two"))))
    client = (httpx.AsyncClient if is_async else httpx.Client)(transport=transport)
    with guardian.guard(send_content=True).scope():
        response = client.post(chat_url(provider), content=chat())
        response = await response if is_async else response
    assert response.json()["choices"][0]["message"]["content"] == "One [REDACTED]"


def test_each_of_urllib3s_own_retries_is_judged(guardian, provider):
    provider.reply(status=503).reply(cut=True).reply(status=503)
    guardian.on("modelCallRequest", times=1).cap(5)
    guardian.on("modelCallRequest", times=2).allow()
    guardian.on("modelCallRequest").deny()
    retries = urllib3.Retry(9, allowed_methods=None, status_forcelist=[503])
    with requests.Session() as session, guardian.guard().scope():
        session.mount("http://", requests.adapters.HTTPAdapter(max_retries=retries))
        assert session.post(chat_url(provider), io.BytesIO(chat())).status_code == 403
    assert outcomes(guardian) == ["503", "ProtocolError", "503"]
    assert [(sent.model, sent.max_tokens) for sent in provider.requests] == [
        ("main-model", limit) for limit in (5, None, None)
    ]


def test_a_pools_own_redirect_is_judged(guardian, provider):
    provider.reply(status=307, headers={"location": "/v2/chat/completions"})
    with urllib3.HTTPConnectionPool("127.0.0.1", provider.port) as pool, guardian.guard().scope():
        response = pool.urlopen("POST", "/v1/chat/completions", chat(stream=True), JSON)
    assert b"[DONE]" in response.data and b"usage" not in response.data
    assert outcomes(guardian) == ["307", "success"] and provider.requests[1].path.startswith("/v2")


def test_through_a_proxy_the_guardian_hears_of_the_provider(guardian, provider):
    guardian.on("modelCallRequest").cap(5)
    with Provider() as proxy, guardian.guard().scope():
        requests.post(chat_url(provider), chat(), proxies={"http": proxy.url}).raise_for_status()
    assert guardian.received("modelCallRequest")[0].payload["server"]["port"] == provider.port
    assert [(sent.path, sent.max_tokens) for sent in proxy.requests] == [(chat_url(provider), 5)]


def assert_signed(sent, provider):
    """Works the signature out again, from what the server received."""
    names, signature = re.search(
        r"SignedHeaders=(\S+), Signature=(\w+)", sent.headers["authorization"]
    ).groups()
    headers = {name: sent.headers[name] for name in names.split(";")}
    request = AWSRequest("POST", provider.url + sent.path, headers, sent.body)
    request.context["timestamp"] = sent.headers["x-amz-date"]
    auth = SigV4Auth(Credentials(AWS_KEY_ID, AWS_SECRET), "bedrock", "us-east-1")
    canonical = auth.canonical_request(request)
    assert canonical.endswith(hashlib.sha256(sent.body).hexdigest())
    assert auth.signature(auth.string_to_sign(request, canonical), request) == signature


def test_an_edited_bedrock_request_is_signed_again_at_each_attempt(guardian, provider):
    provider.reply(status=500, headers={"x-amz-retry-after": "1"})
    guardian.on("modelCallRequest").redact("hunter2").override(model="us.anthropic.claude-v1:0")
    body = json.dumps({"anthropic_version": "bedrock-2023-05-31", "max_tokens": 9, "messages": HELLO})
    with guardian.guard(send_content=True).scope():
        bedrock_client(provider, attempts=2).invoke_model(modelId="m", body=io.BytesIO(body.encode()))
    assert outcomes(guardian) == ["500", "success"]
    for sent in provider.requests:
        assert sent.path == "/model/us.anthropic.claude-v1%3A0/invoke" and "I say [REDACTED]" in sent.text
        assert_signed(sent, provider)


def test_botocore_raises_the_refusal_and_does_not_retry(guardian, provider):
    guardian.on("modelCallRequest").deny()
    client = bedrock_client(provider, attempts=3)
    guardian.guard().install()
    with pytest.raises(Denied):
        client.converse(modelId="m", messages=[])
    assert len(guardian.received("modelCallRequest")) == 1 and not provider.requests


def test_a_signed_body_that_we_cannot_sign_is_sent_as_it_is_or_not_at_all(guardian, provider):
    client = anthropic.AnthropicBedrock(AWS_SECRET, AWS_KEY_ID, "us-east-1", base_url=provider.url)
    with pytest.raises(Denied) as refusal, client, guardian.guard().scope():
        client.messages.create(model="m", max_tokens=9, messages=HELLO)
        guardian.on("modelCallRequest").cap(5)
        client.messages.create(model="m", max_tokens=9, messages=HELLO)
    assert refusal.value.reason_codes == ["modify_unsupported"] and "signed" in refusal.value.reasoning
    assert outcomes(guardian) == ["success", "not_sent"]
    [sent] = provider.requests
    assert_signed(sent, provider)
