"""A moved call leaves through our own client, and comes back as the caller's kind of response."""

import ssl
import threading

import httpx
import openai
import pytest
import trustme

from acs_harness import Denied, ModelRoute
from tests.core.wire.checks import last_result, outcomes
from tests.core.wire.clients import CLIENTS, JSON, chat, chat_url, fetch
from tests.support.provider import Provider

FIRST = {"authorization": "Bearer first", "api-key": "first", "cookie": "s=first", "x-tenant": "first"}


@pytest.fixture
def scope(guardian, inhouse):
    guardian.on("modelCallRequest").reroute("inhouse")

    def scope(route=None, **settings):
        route = route or ModelRoute(inhouse.base_url, "route-key", headers={"x-team": "blue"})
        return guardian.guard(routes={"inhouse": route}, **settings).scope()

    return scope


@pytest.mark.parametrize("streaming", ["hold", "live"])
async def test_nothing_of_the_first_provider_follows(post, scope, guardian, provider, inhouse, streaming):
    inhouse.reply("Inhouse", headers={"x-request-id": "r1", "set-cookie": "route=1"})
    with scope(streaming=streaming):
        response = await fetch(
            post, chat_url(provider) + "?key=first", chat(stream=True), headers=JSON | FIRST
        )
    [sent] = inhouse.requests
    assert (sent.api_key, sent.headers["x-team"]) == ("route-key", "blue") and not provider.requests
    assert "first" not in f"{sent.headers}{sent.query}"
    assert b"Inhouse" in response.body and b"usage" not in response.body
    assert response.headers["x-request-id"] == "r1" and "set-cookie" not in response.headers
    assert last_result(guardian)["usage"]["output_tokens"] == 7


def test_a_call_that_depends_on_the_first_provider_goes_nowhere(scope, provider, inhouse):
    with (
        pytest.raises(Denied) as refusal,
        scope(),
        openai.OpenAI(base_url=provider.base_url, api_key="k") as sdk,
    ):
        sdk.responses.create(model="m", input="Go on", previous_response_id="resp_1")
    assert refusal.value.reason_codes == ["modify_unsupported"]
    assert not provider.requests and not inhouse.requests


async def test_a_routes_error_is_passed_on_and_its_redirect_is_not(post, scope, guardian, provider, inhouse):
    inhouse.reply("Busy.", status=503).reply(status=307, headers={"location": chat_url(provider)})
    with scope():
        busy, moved = [await fetch(post, chat_url(provider), chat(), headers=JSON | FIRST) for _ in range(2)]
    assert (busy.status, moved.status) == (503, 307) and b"Busy." in busy.body
    assert outcomes(guardian) == ["503", "307"] and not provider.requests


async def test_the_callers_timeout_holds_and_is_its_own_kind_of_error(
    post, scope, guardian, provider, inhouse
):
    for server in (provider, inhouse):
        server.reply(gate=threading.Event())
    with pytest.raises(Exception) as bare:
        await fetch(post, chat_url(provider), chat(), timeout=0.1)
    with pytest.raises(Exception) as moved, scope():
        await fetch(post, chat_url(provider), chat(), timeout=0.1)
    assert isinstance(bare.value, type(moved.value)) and outcomes(guardian) == ["timeout"]


async def test_a_route_that_is_down_is_a_failure(post, scope, guardian, provider, inhouse):
    inhouse.stop()
    with pytest.raises(Exception) as error, scope():
        await fetch(post, chat_url(provider), chat())
    assert not isinstance(error.value, Denied) and not provider.requests
    assert last_result(guardian)["exit_status"] == "failure"


def test_neither_the_callers_transport_nor_a_proxy_variable_is_used(scope, provider, inhouse, monkeypatch):
    for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, provider.url)
    transport = httpx.MockTransport(lambda request: pytest.fail("the caller's transport was used"))
    with httpx.Client(transport=transport) as client, scope():
        assert client.post(chat_url(provider), content=chat()).json()["model"]
    assert len(inhouse.requests) == 1 and not provider.requests


async def test_a_routes_own_proxy_is_used(scope, provider, inhouse):
    with Provider() as proxy, scope(ModelRoute(inhouse.base_url, proxy=proxy.url)):
        await fetch(CLIENTS["httpx"], chat_url(provider), chat())
    assert [sent.path for sent in proxy.requests] == [chat_url(inhouse)] and not inhouse.requests


@pytest.mark.parametrize("client", ["requests", "aiohttp"])
async def test_a_routes_own_ca_is_trusted(client, scope, provider, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with Provider(tls=context) as private:
        with scope(ModelRoute(private.base_url, verify=tmp_path / "ca.pem")):
            assert (await fetch(CLIENTS[client], chat_url(provider), chat())).status == 200
        with pytest.raises(Exception, match="CERTIFICATE_VERIFY_FAILED"), scope(ModelRoute(private.base_url)):
            await fetch(CLIENTS[client], chat_url(provider), chat())
    assert len(private.requests) == 1


def test_an_sdks_raw_response_works_after_a_move(scope, provider):
    with openai.OpenAI(base_url=provider.base_url, api_key="first") as client, scope():
        raw = client.chat.completions.with_raw_response.create(model="m", messages=[])
    assert raw.parse().choices and raw.elapsed.total_seconds() > 0
