"""Posts to a provider's host or under a route: unknown endpoints, and uploads."""

import io
import json

import anthropic
import httpx
import openai
import pytest
import requests
from genai_prices.data import providers
from google import genai

from acs_harness import Denied, Guard, ModelRoute
from acs_harness.calls.providers import is_model_host, model_paths_at, provider_of_host
from acs_harness.formats import recognition
from acs_harness.formats.recognition import is_upload

DENY = {"id": "no", "deny": "No."}
REDACT = {"id": "hide", "redact": "hunter2"}


@pytest.fixture
def guard_for(tmp_path):
    def make(version, *rules, **settings):
        file = tmp_path / f"policy{len(list(tmp_path.iterdir()))}.yaml"
        file.write_text(json.dumps({"version": version, "rules": rules}))
        return Guard(policy_file=file, **settings)

    return make


@pytest.fixture
def host():
    """Stands for any host, with no socket. `host.got` is the bodies that reached it."""
    got = []

    def answer(request):
        got.append(request.read())
        return httpx.Response(200, json={"data": [{"text": "found hunter2"}]})

    with httpx.Client(transport=httpx.MockTransport(answer)) as client:
        client.got = got
        yield client


@pytest.mark.parametrize(
    ("address", "name"),
    [
        ("mtls-eu.api.openai.com", "openai"),
        ("API.OpenAI.com.", "openai"),
        ("claude.googleapis.com", "anthropic"),
        ("aws-external-anthropic.us-east-1.api.aws", "anthropic"),
        ("bedrock-mantle.us-east-1.api.aws", "aws.bedrock"),
        ("bedrock-runtime.us-east-1.api.aws", "aws.bedrock"),
        ("vpce-0a1-b2.bedrock-runtime.eu-west-1.vpce.amazonaws.com", "aws.bedrock"),
        ("aiplatform.eu.rep.googleapis.com", "gcp.vertex_ai"),
        ("x1.us-east-1.aws.endpoints.huggingface.cloud", "huggingface"),
        ("private.us-south.ml.cloud.ibm.com", "ibm.watsonx.ai"),
        ("storage.googleapis.com", "unknown"),
        ("huggingface.co", "unknown"),
        ("api.together.xyz.example.test", "unknown"),
    ],
)
def test_a_host_has_its_providers_name(address, name):
    assert (provider_of_host(address), is_model_host(address)) == (name, name != "unknown")


def test_each_fixed_host_of_the_price_list_is_known():
    patterns = (
        provider.api_pattern.removeprefix("https://").removesuffix("(?:/|$)") for provider in providers
    )
    hosts = [pattern.partition("/")[0].replace("\\.", ".") for pattern in patterns]
    fixed = [host for host in hosts if not set(host) & set("([") and not host.endswith(".")]
    assert len(fixed) > 20 and not [host for host in fixed if model_paths_at(host) is None]


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("url", "judged"),
    [
        ("https://api.openai.com/v1/brand/new", True),
        ("https://api.openai.com/v1/agents/a1/run", True),
        ("https://api.cloudflare.com/client/v4/accounts/a/ai/run/@cf/meta/llama", True),
        ("https://api.cloudflare.com/client/v4/zones/z/purge_cache", False),
        ("https://gateway.test/llm/brand/new", True),
        ("https://gateway.test/llm-admin/new", False),
        ("https://other.test/llm/brand/new", False),
    ],
)
def test_an_unknown_post_is_judged_at_a_model_host_or_under_a_route(guard_for, host, version, url, judged):
    with guard_for(version, DENY, routes={"own": ModelRoute("https://gateway.test/llm")}).scope():
        for body in ({"json": {"question": "Hi"}}, {"content": iter([b"\0sound"])}, {"files": {"a": b"b"}}):
            assert host.post(url, **body).status_code == (403 if judged else 200)
        assert host.post(url).status_code == host.get(url).status_code == 200
    assert len(host.got) == (2 if judged else 5)


def test_another_guards_route_is_not_a_model_host(guard_for, host):
    ModelRoute("https://gateway.test")
    with guard_for(2, DENY).scope():
        assert host.post("https://gateway.test/new", json={"a": "b"}).status_code == 200


def test_an_unknown_endpoint_is_redacted_both_ways(guard_for, host):
    with guard_for(1, REDACT | {"hook": ["modelCallRequest", "modelCallResult"]}).scope():
        answer = host.post("https://api.writer.com/v1/graphs/question", json={"question": "Is it hunter2?"})
    assert json.loads(host.got[0]) == {"question": "Is it [REDACTED]?"}
    assert answer.json() == {"data": [{"text": "found [REDACTED]"}]}


@pytest.mark.parametrize(
    "path",
    [
        "/v1/files",
        "/v1/uploads/u/parts",
        "/v1/vector_stores/vs_1/search",
        "/v1/vector_stores/vs_1/file_batches",
        "/v1/assistants",
        "/v1/assistants/asst_1",
        "/v1/threads",
        "/v1/agents/a",
        "/v1/skills/s/versions",
        "/v1/conversations",
        "/v1/memory_stores/m/memories",
        "/v1/agents/automations/a/pause",
        "/v1/deployments/d",
        "/v1/fine_tuning/jobs",
        "/v1/audio/voices",
        "/v1/chat/completions/chatcmpl-1",
        "/v1/containers/c/files",
        "/v1/traces/ingest",
        "/v1/evals",
        "/upload/v1beta/files",
        "/upload/v1beta/fileSearchStores/s:uploadToFileSearchStore",
        "/v1beta/auth_tokens",
        "/v1beta/tunedModels",
        "/v1/projects/p/locations/l/tuningJobs:validateReinforcementTuningReward",
        "/v1/projects/p/locations/l/reasoningEngines/r/sessions/s:appendEvent",
        "/v1/models/veo:fetchPredictOperation",
        "/v1/organization/projects",
        "/api/show",
    ],
)
def test_what_stores_or_manages_is_an_upload(path):
    assert is_upload(path)


@pytest.mark.parametrize("path", ["/v1/threads/runs", "/v1/reasoningEngines/r:query", "/v1/agents/a/chat"])
def test_what_runs_something_stored_is_no_upload(path):
    assert not is_upload(path)


def sdk_uploads(url):
    """Each gives one post, to a server that answers `{"ok": true}`."""
    file = ("notes.txt", b"It is hunter2.", "text/plain")
    gpt = openai.OpenAI(base_url=url + "/v1", api_key="k", max_retries=0)
    claude = anthropic.Anthropic(base_url=url, api_key="k", max_retries=0)
    gemini = genai.Client(api_key="k", http_options={"base_url": url})
    with gpt, claude, gemini:
        yield lambda: gpt.files.create(file=file, purpose="assistants")
        yield lambda: gpt.vector_stores.create(name="It is hunter2.")
        yield lambda: claude.beta.files.upload(file=file)
        yield lambda: gemini.file_search_stores.create(config={"display_name": "It is hunter2."})
        yield lambda: requests.post(
            url + "/v1/files", data=io.BytesIO(file[1]), timeout=30
        ).raise_for_status()


def test_uploads_pass_unseen_under_version_1_and_a_guardian_that_does_not_know_them(
    guard_for, guardian, provider
):
    routes, verdicts = {"own": ModelRoute(provider.url)}, []
    guardian.on("modelCallRequest").deny()
    older = guard_for(1, DENY, routes=routes, on_verdict=verdicts.append)
    with older.scope(), guardian.guard(routes=routes).scope():
        for upload in sdk_uploads(provider.url):
            upload()
    assert len(provider.requests) == 5 and not guardian.received("modelCallRequest")
    assert not [verdict for verdict in verdicts if "modelCall" in verdict.method]


def test_uploads_are_denied_under_version_2_and_only_that_guardian_hears_of_them(
    guard_for, guardian, provider
):
    routes = {"own": ModelRoute(provider.url)}
    guard = guard_for(2, DENY | {"when": 'operation == "upload" && model.provider == "own"'}, routes=routes)
    for upload in sdk_uploads(provider.url):
        with pytest.raises(Denied, match="No"), guardian.guard().scope(), guard.scope():
            upload()
    assert not provider.requests and not guardian.received("modelCallRequest")


def test_uploads_are_redacted_and_free_under_version_2(guard_for, provider):
    spent = [{"id": "usd", "budget": {"usd": 0}}, {"id": "tokens", "budget": {"tokens": 0}}]
    rules = [REDACT, *spent, {"id": "cap", "max_tokens": 5}]
    with guard_for(2, *rules, routes={"own": ModelRoute(provider.url)}).scope():
        for upload in sdk_uploads(provider.url):
            upload()
    assert [b"It is [REDACTED]." in request.body for request in provider.requests] == [True] * 5


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_uploaded_file_is_redacted_in_its_own_encoding(guard_for, host, encoding):
    with guard_for(2, REDACT).scope():
        host.post("https://api.openai.com/v1/files", files={"file": ("a.csv", "é,hunter2".encode(encoding))})
    assert b"\r\n\r\n%s\r\n" % "é,[REDACTED]".encode(encoding) in host.got[0]


def test_what_a_search_finds_is_redacted_under_version_2(guard_for, host):
    with guard_for(2, REDACT | {"hook": "modelCallResult"}).scope():
        found = host.post("https://api.openai.com/v1/vector_stores/vs_1/search", json={"query": "a"})
    assert found.json() == {"data": [{"text": "found [REDACTED]"}]}


def test_a_stored_credential_is_neither_shown_nor_changed(guard_for, host):
    with guard_for(2, REDACT | {"hook": ["modelCallRequest", "modelCallResult"]}).scope():
        answer = host.post("https://api.anthropic.com/v1/vaults/v/credentials", json={"token": "hunter2"})
    assert b"hunter2" in host.got[0] and "hunter2" in answer.text


def test_a_piece_of_a_resumable_upload_cannot_be_redacted(guard_for, host):
    url = "https://generativelanguage.googleapis.com/upload/v1beta/files?upload_id=1"
    with guard_for(2, REDACT).scope():
        refusal = host.post(url, content=b"hunter2", headers={"x-goog-upload-command": "upload, finalize"})
        assert host.post(url, content=b"other", headers={"x-goog-upload-command": "upload"}).is_success
    assert refusal.status_code == 403 and host.got == [b"other"]


def test_a_file_too_large_to_read_goes_only_where_no_rule_needs_its_text(guard_for, host, monkeypatch):
    monkeypatch.setattr(recognition, "MAX_REQUEST_BYTES", 10)
    for rules, status in ([], 200), ([REDACT], 403):
        with guard_for(2, *rules).scope():
            assert host.post("https://api.openai.com/v1/files", files={"file": b"a"}).status_code == status
    assert len(host.got) == 1


def test_a_temperature_below_zero_is_left_to_the_provider(guard_for, provider):
    body = {"model": "m", "messages": [], "temperature": -1}
    with guard_for(2).scope():
        assert httpx.post(provider.url + "/v1/chat/completions", json=body).is_success
    assert json.loads(provider.requests[0].body) == body
