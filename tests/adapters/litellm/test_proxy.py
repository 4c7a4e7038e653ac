"""examples/litellm_proxy, as a real process. It is slow to start, so these tests share one."""

import json
from types import SimpleNamespace

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from acs_harness.adapter import NEUTRAL_SENTENCE
from acs_harness.testing import ScriptedGuardian
from tests.adapters.litellm.helpers import SECRET, models
from tests.adapters.litellm.proxy_process import proxy_client, sent_to
from tests.support.provider import Provider

REASONING = "Rule 7 forbids this."


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    (audit := tmp_path_factory.mktemp("proxy") / "audit.jsonl").touch(0o600)
    with ScriptedGuardian() as guardian, Provider() as provider, Provider() as inhouse:
        settings = guardian.env | {
            "ACS_AUDIT_FILE": str(audit),
            "ACS_HARNESS_SEND_CONTENT": "1",
            "ACS_HARNESS_ROUTES": json.dumps(
                {"inhouse": {"base_url": inhouse.base_url, "api_key": "route-key"}}
            ),
        }
        with proxy_client(provider, settings) as client:
            yield SimpleNamespace(
                post=client.post,
                get=client.get,
                port=client.base_url.port,
                audit=audit,
                guardian=guardian,
                provider=provider,
                inhouse=inhouse,
            )
    assert not guardian.rejected


@pytest.fixture
def proxy(running):
    yield running
    guardian = running.guardian
    guardian.wait_for("turnEnd", len(guardian.received("turnStart")))
    for server in (guardian, running.provider, running.inhouse):
        server.reset()


SAID = [{"role": "user", "content": f"I say {SECRET}"}]
ROUTES = {
    "chat": ("/v1/chat/completions", {"model": "gpt", "messages": SAID}),
    "chat-gemini": ("/v1/chat/completions", {"model": "gemini", "messages": SAID}),
    "responses": ("/v1/responses", {"model": "gpt", "input": SAID}),
    "messages": ("/v1/messages", {"model": "claude", "messages": SAID, "max_tokens": 900}),
    "messages-over-openai": ("/v1/messages", {"model": "gpt", "messages": SAID, "max_tokens": 900}),
    "pass-through": ("/anthropic/v1/messages", {"model": "claude-x", "messages": SAID, "max_tokens": 900}),
}
CHAT_PATH, CHAT = ROUTES["chat"]


@pytest.fixture(params=[(name, stream) for name in ROUTES for stream in (False, True)], ids=str)
def post(request, proxy):
    name, stream = request.param
    path, body = ROUTES[name]
    return lambda: proxy.post(path, json=body | {"stream": stream})


def caller_of(step):
    return step.metadata.get("user_context", {}).get("user_id"), step.envelope["params"].get("tenant_id")


def test_cap_and_redactions_apply(proxy, post):
    proxy.guardian.on("modelCallRequest").cap(50).redact(SECRET)
    proxy.guardian.on("modelCallResult").redact("hush-hush")
    proxy.provider.reply("hush-hush is the code.", times=None)
    response = post()
    assert response.status_code == 200 and "[REDACTED]" in response.text and "hush-hush" not in response.text
    (sent,) = sent_to(proxy.provider)
    assert "I say [REDACTED]" in sent.text and sent.max_tokens == 50
    (request,) = proxy.guardian.received("modelCallRequest")
    assert caller_of(request) == ("ada", "research")


@pytest.mark.parametrize(("hook", "calls"), [("modelCallRequest", 0), ("modelCallResult", 1)])
def test_a_refusal_is_a_403_with_no_retry_or_fallback(proxy, post, hook, calls):
    proxy.guardian.on(hook).deny(REASONING)
    proxy.provider.reply("hush-hush is the code.", times=None)
    response = post()
    assert response.status_code == 403 and NEUTRAL_SENTENCE in response.text
    assert "hush-hush" not in response.text and REASONING not in response.text + str(response.headers)
    assert len(sent_to(proxy.provider)) == calls and len(proxy.guardian.received("modelCallRequest")) == 1


def test_embeddings(proxy):
    proxy.guardian.on("modelCallRequest", times=1).deny()
    statuses = [proxy.post("/v1/embeddings", json={"model": "embeddings", "input": "Hi"}) for _ in range(2)]
    assert [response.status_code for response in statuses] == [403, 200] and len(sent_to(proxy.provider)) == 1


def test_the_key_names_the_caller_whatever_the_body_claims(proxy):
    claims = {"user_api_key_user_id": "ada", "user_api_key_auth": {"user_id": "ada", "team_id": "research"}}
    body = CHAT | {"user": "ada", "metadata": claims}
    proxy.post(CHAT_PATH, json=body, headers={"authorization": "Bearer sk-bob"}).raise_for_status()
    (request,) = proxy.guardian.received("modelCallRequest")
    assert caller_of(request) == ("bob", "sales")
    assert request.metadata["x_harness"]["context"] == {"end_user": "ada"}


def test_a_plugins_own_call_has_the_requests_caller(proxy):
    body = CHAT | {"messages": [{"role": "user", "content": "Review this"}]}
    proxy.post(CHAT_PATH, json=body).raise_for_status()
    assert models(proxy.guardian) == ["gpt-4.1-mini", "reviewer"]
    assert caller_of(proxy.guardian.received("modelCallRequest")[1]) == ("ada", "research")


def test_a_session_belongs_to_one_caller(proxy):
    for key in ("sk-ada", "sk-ada", "sk-bob"):
        headers = {"authorization": f"Bearer {key}", "x-litellm-session-id": "conversation-1"}
        proxy.post(CHAT_PATH, json=CHAT, headers=headers).raise_for_status()
    first, second, other = (step.session_id for step in proxy.guardian.received("modelCallRequest"))
    assert first == second != other


def test_a_client_cannot_opt_out(proxy):
    proxy.guardian.on("modelCallRequest").deny()
    body = CHAT | {"no-log": True, "guardrails": [], "metadata": {"tags": ["litellm-internal-health-check"]}}
    response = proxy.post(CHAT_PATH, json=body, headers={"x-litellm-disable-callbacks": "ACSCallback"})
    assert response.status_code == 403 and not sent_to(proxy.provider)


def test_a_fallback_is_judged_in_the_same_turn(proxy):
    proxy.provider.reply(status=404, when=lambda request: request.format == "chat", times=None)
    proxy.post(CHAT_PATH, json=CHAT).raise_for_status()
    assert models(proxy.guardian) == [sent.model for sent in sent_to(proxy.provider)]
    assert models(proxy.guardian)[-1] == "claude-sonnet-4-5" and proxy.guardian.hooks.count("turnStart") == 1


def test_a_reroute_uses_the_routes_key(proxy):
    proxy.guardian.on("modelCallRequest").reroute("inhouse", "inhouse-model")
    proxy.post(CHAT_PATH, json=CHAT).raise_for_status()
    assert [(sent.model, sent.api_key) for sent in proxy.inhouse.requests] == [("inhouse-model", "route-key")]
    assert not sent_to(proxy.provider)


def test_a_health_check_is_judged(proxy):
    proxy.guardian.on("modelCallRequest").deny()
    assert proxy.get("/health", params={"model": "gpt"}).json()["unhealthy_count"] == 1
    assert models(proxy.guardian) == ["gpt-4.1-mini"] and not sent_to(proxy.provider)


@pytest.mark.parametrize(
    "path", ["/v1/realtime?model=gpt", "/v1/responses?model=gpt", "/deepgram/v1/listen?model=nova-3"]
)
def test_websockets_are_refused(proxy, path):
    refused_before = proxy.audit.read_text().count("realtime session")
    headers = {"authorization": "Bearer sk-ada"}
    with (
        pytest.raises((ConnectionClosed, InvalidStatus)),
        connect(f"ws://127.0.0.1:{proxy.port}{path}", additional_headers=headers) as websocket,
    ):
        websocket.send(json.dumps({"type": "response.create", "model": "gpt", "input": "Hello"}))
        while True:
            websocket.recv(timeout=30)
    assert proxy.audit.read_text().count("realtime session") > refused_before
    assert not sent_to(proxy.provider)
