"""Azure's and Vertex AI's paths and legacy completions, through the providers' own SDKs."""

import anthropic
import openai
import pytest
from google import genai
from google.oauth2.credentials import Credentials

from acs_harness import Denied, ModelRoute
from tests.core.formats import canned_answers as canned
from tests.core.formats.sdk_bench import MASK, SECRET, as_events, as_json
from tests.core.wire.checks import last_result

# The SDK says so of legacy completions.
pytestmark = pytest.mark.filterwarnings("ignore:deprecated:DeprecationWarning")
PROMPT = [{"role": "user", "content": f"key: {SECRET}"}]
JSON, EVENTS = {"content-type": "application/json"}, {"content-type": "text/event-stream"}


def azure(provider, stream, api_version="2024-10-21"):
    provider.reply(SECRET)
    settings = {"azure_endpoint": provider.url, "azure_deployment": "asked", "api_version": api_version}
    with openai.AzureOpenAI(api_key="first-key", **settings) as sdk:
        answer = sdk.chat.completions.create(model="ignored", messages=PROMPT, stream=stream)
        if not stream:
            return answer.choices[0].message.content
        return "".join(choice.delta.content or "" for chunk in answer for choice in chunk.choices)


def completions(provider, stream):
    def piece(text, reason=None):
        return {"id": "c1", "model": "m", "choices": [{"index": 0, "text": text, "finish_reason": reason}]}

    if stream:
        provider.reply(raw=as_events([piece(SECRET[:3]), piece(SECRET[3:], "stop")]), headers=EVENTS)
    else:
        provider.reply(raw=as_json(piece(SECRET, "stop")), headers=JSON)
    with openai.OpenAI(base_url=provider.base_url, api_key="first-key") as sdk:
        answer = sdk.completions.create(model="asked", prompt=f"key: {SECRET}", stream=stream)
        return "".join(chunk.choices[0].text for chunk in (answer if stream else [answer]))


def vertex_gemini(provider, stream):
    provider.reply(SECRET)
    account = {"project": "p", "location": "eu", "credentials": Credentials("first-key")}
    with genai.Client(vertexai=True, http_options={"base_url": provider.url}, **account) as sdk:
        generate = sdk.models.generate_content_stream if stream else sdk.models.generate_content
        answer = generate(model="asked", contents=f"key: {SECRET}")
        return "".join(chunk.text or "" for chunk in (answer if stream else [answer]))


def vertex_claude(provider, stream):
    if stream:
        provider.reply(raw=as_events(canned.anthropic_events([SECRET]), "type"), headers=EVENTS)
    else:
        provider.reply(raw=as_json(canned.anthropic_whole([SECRET])), headers=JSON)
    account = {"project_id": "p", "region": "eu", "access_token": "first-key"}
    with anthropic.AnthropicVertex(base_url=provider.base_url, **account) as sdk:
        answer = sdk.messages.create(model="asked", max_tokens=99, messages=PROMPT, stream=stream)
        if not stream:
            return "".join(getattr(block, "text", "") for block in answer.content)
        return "".join(getattr(getattr(event, "delta", None), "text", "") for event in answer)


FORMS = pytest.mark.parametrize("call", [azure, completions, vertex_gemini, vertex_claude])


@FORMS
def test_a_deny_sends_nothing(guardian, provider, call):
    guardian.on("modelCallRequest").deny("No.")
    with pytest.raises(Denied), guardian.guard().scope():
        call(provider, stream=False)
    assert guardian.received("modelCallRequest")[0].payload["model"]["name"] == "asked"
    assert provider.requests == []


@FORMS
@pytest.mark.parametrize("stream", [False, True])
def test_a_cap_and_both_redactions_arrive(guardian, provider, call, stream):
    guardian.on("modelCallRequest").cap(17).redact(SECRET, MASK)
    guardian.on("modelCallResult").redact(SECRET, MASK)
    with guardian.guard(send_content=True).scope():
        assert call(provider, stream) == MASK
    [sent] = provider.requests
    assert (sent.max_tokens, MASK in sent.text, SECRET in sent.text) == (17, True, False)
    assert last_result(guardian)["exit_status"] == "success"


@pytest.mark.parametrize(
    ("call", "path"),
    [(azure, "/v1/chat/completions"), (vertex_gemini, "/v1/models/local:generateContent")],
)
def test_a_reroute_leaves_the_path_and_the_key_behind(guardian, provider, inhouse, call, path):
    guardian.on("modelCallRequest").reroute("inhouse", model="local").cap(17)
    with guardian.guard(routes={"inhouse": ModelRoute(base_url=inhouse.base_url, api_key="own")}).scope():
        assert call(provider, stream=False) == inhouse.DEFAULT_TEXT
    [sent] = inhouse.requests
    assert (provider.requests, sent.path, sent.model, sent.api_key) == ([], path, "local", "own")
    assert "first-key" not in str(sent.headers)
    # Servers such as Ollama ignore the name that Azure would have been sent.
    assert (sent.max_tokens, "max_completion_tokens" in sent.json) == (17, False)


@pytest.mark.parametrize(
    ("api_version", "limit"),
    [
        ("2024-06-01", "max_tokens"),
        ("2024-08-01-preview", "max_tokens"),
        ("2024-10-21", "max_completion_tokens"),
        ("preview", "max_completion_tokens"),
    ],
)
def test_azure_gets_the_limit_that_its_api_version_knows(guardian, provider, api_version, limit):
    guardian.on("modelCallRequest").cap(17)
    with guardian.guard().scope():
        azure(provider, False, api_version)
    assert [key for key in provider.requests[0].json if key.startswith("max_")] == [limit]
