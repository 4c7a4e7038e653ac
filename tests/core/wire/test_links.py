"""The link to a gateway, on each HTTP library. It goes to no other host."""

import gzip

import pytest

from acs_harness import Denied, Guard, ModelRoute
from acs_harness.adapter import LINK_HEADER
from acs_harness.calls.linking import warn_of_unguarded_gateway
from tests.core.wire.clients import CLIENTS, JSON, chat, chat_url, fetch
from tests.core.wire.raw_clients import http_client

MOVE = """[{id: move, when: 'model.name == "moved"', reroute: {route: inhouse}}]"""


@pytest.fixture
def guard_with(tmp_path, inhouse):
    def make(*gateways, rules=MOVE, **settings):
        (policy := tmp_path / "policy.yaml").write_text(f"version: 2\nrules: {rules}")
        routes = {"inhouse": ModelRoute(inhouse.base_url, "key")}
        return Guard(policy_file=policy, routes=routes, gateways=gateways, **settings)

    return make


def linked(server):
    return [LINK_HEADER in sent.headers for sent in server.requests]


@pytest.mark.parametrize("mode", ["enforce", "watch"])
async def test_the_request_gains_the_link_and_nothing_else(post, guard_with, provider, mode):
    verdicts, body, headers = [], gzip.compress(chat()), JSON | {"content-encoding": "gzip"}
    await fetch(post, chat_url(provider) + "?v=a%20b", body, headers=headers)
    with guard_with(provider.base_url, mode=mode, on_verdict=verdicts.append).scope():
        await fetch(post, chat_url(provider) + "?v=a%20b", body, headers=headers)
    bare, sent = provider.requests
    assert sent.headers.pop(LINK_HEADER)
    assert (sent.query, sent.headers, sent.body) == (bare.query, bare.headers, bare.body)
    assert {verdict.sent["provider"] for verdict in verdicts if verdict.sent} == {"gateway"}


async def test_a_redirect_does_not_take_the_link_along(post, guard_with, provider, inhouse):
    provider.reply(status=307, headers={"location": chat_url(inhouse)}, raw=b"")
    with guard_with(provider.url).scope():
        await fetch(post, chat_url(provider), chat())
    assert linked(provider) == [True] and not any(linked(inhouse))


async def test_only_a_route_at_a_gateway_gets_the_link(post, guard_with, provider, inhouse):
    for gateway in (provider, inhouse):
        with guard_with(gateway.url).scope():
            await fetch(post, chat_url(provider), chat(model="moved"))
    assert linked(inhouse) == [False, True] and not provider.requests


async def test_an_outer_guards_reroute_does_not_take_the_link_along(guard_with, provider, inhouse):
    with guard_with().scope(), guard_with(provider.url, mode="watch", rules="[]").scope():
        await fetch(CLIENTS["httpx"], chat_url(provider), chat(model="moved"))
    assert linked(inhouse) == [False]


async def test_another_path_of_the_gateways_host_is_no_gateway(post, guard_with, provider):
    with guard_with(f"{provider.url}/litellm/v1/").scope():
        for path in ("/litellm", "/litellm/anthropic", "/litellm-old", ""):
            await fetch(post, f"{provider.url}{path}/v1/chat/completions", chat())
    assert linked(provider) == [True, True, False, False]


async def test_a_gateway_without_the_callback_is_warned_of_once(guard_with, provider, caplog):
    warn_of_unguarded_gateway.cache_clear()
    with guard_with(provider.url).scope():
        for _ in range(2):
            await fetch(CLIENTS["httpx"], chat_url(provider), chat())
    assert caplog.text.count("did not take the link") == 1


async def test_a_guardian_that_gives_no_links(post, guardian, provider, monkeypatch):
    monkeypatch.setenv("ACS_HARNESS_GATEWAYS", f"http://litellm:4000, {provider.url}")
    with guardian.guard().scope():
        await fetch(post, chat_url(provider), chat())
    (step,) = guardian.received("modelCallRequest")
    assert step.payload["model"]["provider"] == "gateway" and "gateways" not in step.payload["x_harness"]
    assert linked(provider) == [False]


async def test_an_unknown_endpoint_at_a_gateway_is_linked(guard_with, provider):
    provider.reply(raw=b"{}")
    with guard_with(provider.url).scope():
        await fetch(CLIENTS["httpx"], provider.url + "/v1/rag/query", b'{"query": "Hi"}')
    assert linked(provider) == [True]


async def test_a_client_that_cannot_carry_the_link_does_not_pass_as_the_gateways(guard_with, provider):
    rules = """[{id: only, when: 'model.provider != "gateway"', deny: Use the gateway.}]"""
    with pytest.raises(Denied), guard_with(provider.url, rules=rules).scope():
        await http_client("127.0.0.1", int(provider.url.rpartition(":")[2]))
    assert not provider.requests
