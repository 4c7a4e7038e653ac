"""An application and its LiteLLM proxy, a real process, are one call."""

import json
from types import SimpleNamespace

import anthropic
import openai
import pytest
import yaml

from acs_harness import Denied, Guard
from acs_harness.adapter import LINK_HEADER
from acs_harness.calls.linking import warn_of_unguarded_gateway
from acs_harness.cli import main
from acs_harness_guardian.keys.keyring import Keyring
from acs_harness_guardian.server.app import create_app
from acs_harness_guardian.server.metrics import Metrics
from tests.adapters.litellm.proxy_process import ROOT, proxy_client, sent_to
from tests.guardian.client import KEY_ID, SECRET
from tests.guardian.fleet import samples, write_keys
from tests.guardian.processes import Replicas
from tests.support.provider import Answer, Provider

POLICY = """
version: 2
rules:
  - id: eu-only
    when: tenant == "eu" && model.name.startsWith("claude-")
    deny: EU data stays in the EU.
    notice: That model is outside the EU.
  - {id: customer, when: '"customer" in session.labels && model.provider != "gateway"', deny: It stays in.}
  - {id: swapped, hook: modelCallResult, when: 'user.id == "wary" && model.provider != "gateway"', deny: Odd.}
  - {id: asks, when: 'user.id == "asker" && model.provider != "gateway"', ask: 'Send it?'}
  - {id: dollars, budget: {usd: 5, per: user}}
  - {id: tokens, budget: {tokens: 1000, per: session}}
  - {id: once, when: 'user.id == "once"', budget: {calls: 1, per: user}}
"""
KEYS = {"app": {"agents": ["support"]}, "proxy": {"agents": ["litellm"], "tenants": ["eu", "us"]}}
HI = [{"role": "user", "content": "Hi"}]
# What the provider reports for each answer.
USED = 18


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gateway")
    (policy := folder / "policy.yaml").write_text(POLICY)
    config = yaml.safe_load((ROOT / "examples/litellm_proxy/config.yaml").read_text())
    config["general_settings"]["forward_client_headers_to_llm_api"] = True
    (folder / "config.yaml").write_text(json.dumps(config))
    (folder / "keys.py").write_text((ROOT / "examples/litellm_proxy/keys.py").read_text())
    keyring, log = Keyring({KEY_ID: SECRET}, str(write_keys(folder, KEYS))), folder / "decisions.jsonl"
    app = create_app(str(policy), keyring, log_file=str(log), metrics=Metrics(shared=False))
    with Replicas([app]) as guardian, Provider() as provider:
        variables = {
            "ACS_GUARDIAN_URL": guardian.url,
            "ACS_HMAC_KEY_ID": "proxy",
            "ACS_HMAC_SECRET_FILE": str(folder / "proxy.key"),
            "CONFIG_FILE_PATH": str(folder / "config.yaml"),
        }
        with proxy_client(provider, variables) as client:
            url, secret = str(client.base_url).rstrip("/"), (folder / "app.key").read_text()
            guard = Guard(url=guardian.url, key_id="app", secret=secret, agent_id="support", gateways=[url])
            yield SimpleNamespace(
                client=client,
                url=url,
                guard=guard,
                provider=provider,
                log=log,
                metrics=lambda: samples(client.get(guardian.url.replace("/acs", "/metrics")).text),
            )
            guard.close()


@pytest.fixture
def proxy(running):
    running.provider.reset()
    return running


def chat(proxy, model="gpt", *, stream=False):
    with openai.OpenAI(base_url=f"{proxy.url}/v1", api_key="sk-ada") as sdk:
        answer = sdk.chat.completions.create(model=model, messages=HI, stream=stream)
        if stream:
            return "".join(choice.delta.content or "" for chunk in answer for choice in chunk.choices)
        return answer.choices[0].message.content


def messages(proxy, model="claude", path="", *, stream=False):
    with anthropic.Anthropic(base_url=proxy.url + path, api_key="sk-ada") as sdk:
        answer = sdk.messages.create(model=model, messages=HI, max_tokens=5000, stream=stream)
        return list(answer) if stream else answer


WAYS = {
    "chat": lambda proxy, **options: chat(proxy, "claude", **options),
    "messages": messages,
    "pass-through": lambda proxy, **options: messages(proxy, "claude-sonnet-4-5", "/anthropic", **options),
}
every_way = pytest.mark.parametrize(
    "call",
    [lambda proxy, way=way, on=on: WAYS[way](proxy, stream=on) for way in WAYS for on in (False, True)],
)


@every_way
def test_a_call_is_charged_once_and_its_link_goes_no_further(proxy, call, caplog):
    warn_of_unguarded_gateway.cache_clear()
    with proxy.guard.scope(tenant="us", user="grace"):
        call(proxy), call(proxy)
    first, second = sent_to(proxy.provider)
    # The budget lowers each call's limit to what is left.
    assert first.max_tokens - second.max_tokens == USED
    assert LINK_HEADER not in str([first.headers, first.text]).lower()
    assert "did not take the link" not in caplog.text


@every_way
def test_a_refusal_at_the_proxy_reaches_the_application_with_its_notice(proxy, call):
    notices = []
    with pytest.raises(Denied) as refusal, proxy.guard.scope(tenant="eu", on_notice=notices.append):
        call(proxy)
    assert (refusal.value.method, refusal.value.reasoning) == (
        "steps/modelCallRequest",
        "EU data stays in the EU.",
    )
    assert [notice.text for notice in notices] == ["That model is outside the EU."]
    assert not sent_to(proxy.provider)


def test_the_link_covers_a_fallback(proxy):
    proxy.provider.reply(status=404, when=lambda request: request.format == "chat", times=None)
    with pytest.raises(Denied) as refusal, proxy.guard.scope(tenant="eu"):
        chat(proxy)
    assert refusal.value.reason_codes == ["eu-only"]
    assert {sent.model for sent in sent_to(proxy.provider)} == {"gpt-4.1-mini"}
    with proxy.guard.scope(tenant="us"):
        assert chat(proxy) == Provider.DEFAULT_TEXT


@pytest.mark.parametrize(
    ("caller", "method", "code"),
    [
        ({"labels": ["customer"]}, "modelCallRequest", "customer"),
        ({"user": "wary"}, "modelCallResult", "swapped"),
        # The proxy has no approver, and its key does not cover this tenant.
        ({"user": "asker"}, "modelCallRequest", "gateway_refused"),
        ({"tenant": "apac"}, "modelCallRequest", "gateway_refused"),
    ],
)
@pytest.mark.parametrize("stream", [False, True])
def test_other_refusals(proxy, caller, method, code, stream):
    with pytest.raises(Denied) as refusal, proxy.guard.scope(**{"tenant": "us"} | caller):
        chat(proxy, stream=stream)
    assert (refusal.value.method, refusal.value.reason_codes) == (f"steps/{method}", [code])
    assert len(sent_to(proxy.provider)) == (method == "modelCallResult")


def test_a_providers_403_is_not_a_refusal(proxy):
    proxy.provider.reply(status=403, times=None)
    with pytest.raises(openai.PermissionDeniedError), proxy.guard.scope(tenant="us"):
        chat(proxy, "claude")


def test_a_call_counts_once_in_limits_metrics_and_reports(proxy, capsys, tmp_path):
    def tokens():
        return sum(value for key, value in proxy.metrics().items() if key[0] == "tokens_total")

    before, logged = tokens(), proxy.log.stat().st_size
    with proxy.guard.scope(tenant="us", user="once"):
        chat(proxy)
    assert tokens() - before == USED
    (part := tmp_path / "part.jsonl").write_bytes(proxy.log.read_bytes()[logged:])
    assert main(["report", "--json", str(part)]) == 0
    total = json.loads(capsys.readouterr().out)["total"]
    assert (total["calls"], total["input_tokens"] + total["output_tokens"]) == (1, USED)
    with pytest.raises(Denied) as refusal, proxy.guard.scope(tenant="us", user="once"):
        chat(proxy)
    assert refusal.value.reason_codes == ["once"]


def test_a_made_up_or_lapsed_link_is_denied(proxy, provider):
    """Another listed gateway shows the link that the application sends."""

    def through_proxy(link):
        headers = {LINK_HEADER: link}
        return proxy.client.post(
            "/v1/chat/completions", json={"model": "gpt", "messages": HI}, headers=headers
        )

    def relay(request):
        while_open.append(through_proxy(request.headers[LINK_HEADER]).status_code)
        return Answer("Hello")

    while_open, settings = [], proxy.guard._harness.settings.remote
    guard = Guard(
        url=settings.url, key_id="app", secret=settings.secret, agent_id="support", gateways=provider.url
    )
    provider.reply(relay)
    with guard.scope(tenant="us"):
        chat(provider)
    guard.close()
    link = provider.requests[0].headers[LINK_HEADER]
    refused = [through_proxy(other).status_code for other in (link, link[:-32] + "0" * 32, "nonsense", "")]
    assert (while_open, refused, len(sent_to(proxy.provider))) == ([200], [403] * 4, 1)
