"""Decisions, stored interactions and hosted jobs, through the providers' own SDKs."""

import json

import anthropic
import httpx
import openai
import pytest
from google import genai
from google.oauth2.credentials import Credentials

from acs_harness import Denied, ModelRoute
from acs_harness.errors import Unreadable
from acs_harness.formats.recognition import recognise
from tests.core.formats import canned_answers as canned
from tests.core.formats.sdk_bench import MASK, SECRET, as_events, as_json, request_for
from tests.core.wire.checks import last_result

JSON = {"content-type": "application/json"}
SCORES = {
    "model": "m-1",
    "answers": [{"type": "predicate", "name": "safe", "probability": 0.25}],
    "usage": {"input_tokens": 9, "output_tokens": 1},
}


@pytest.fixture
def openai_sdk(provider):
    with openai.OpenAI(base_url=provider.base_url, api_key="k", max_retries=0) as sdk:
        yield sdk


@pytest.fixture(params=["gemini", "vertex"])
def google_sdk(request, provider):
    vertex = {"vertexai": True, "project": "p", "location": "eu", "credentials": Credentials("token")}
    account = vertex if request.param == "vertex" else {"api_key": "k"}
    with genai.Client(http_options={"base_url": provider.url}, **account) as sdk:
        yield sdk


def decision(text):
    state = {"type": "input_json", "data": {"id": text, text: 7}}
    choices = [{"value": "a", "description": text}, {"value": True}]
    return {
        "model": "m",
        "input": [{"role": "system", "content": text}, {"role": "user", "content": [state]}],
        "questions": [
            {"type": "predicate", "name": "safe", "instructions": text},
            {"type": "choice", "instructions": [state], "choices": choices},
        ],
    }


def test_an_openai_decision_is_redacted_and_moved_and_takes_no_cap(guardian, provider, inhouse, openai_sdk):
    guardian.on("modelCallRequest").redact(SECRET, MASK).cap(5).reroute("inhouse")
    inhouse.reply(raw=as_json(SCORES), headers=JSON)
    with guardian.guard(send_content=True, routes={"inhouse": ModelRoute(inhouse.base_url, "key")}).scope():
        assert openai_sdk.decisions.create(**decision(SECRET)).answers[0].probability == 0.25
    [sent] = inhouse.requests
    assert (sent.path, sent.json) == ("/v1/decisions", decision(MASK)) and not provider.requests
    result = last_result(guardian)
    [part] = result["content"]["output_messages"][0]["parts"]
    assert json.loads(part["content"]) == {"answers": SCORES["answers"]}
    assert (result["model"]["name"], result["usage"]) == ("m-1", SCORES["usage"])


@pytest.mark.parametrize(("hook", "text"), [("modelCallRequest", "7"), ("modelCallResult", "safe")])
def test_a_redaction_that_would_break_json_or_change_a_score_is_a_deny(
    guardian, provider, openai_sdk, hook, text
):
    guardian.on(hook).redact(text)
    provider.reply(raw=as_json(SCORES), headers=JSON)
    with pytest.raises(Denied) as refusal, guardian.guard(send_content=True).scope():
        openai_sdk.decisions.create(**decision("Hello"))
    assert refusal.value.reason_codes == ["modify_unsupported"]


def test_a_gemini_decision_is_redacted(guardian, provider, google_sdk):
    def asked(text):
        question = {"type": "choice", "instructions": text, "criteria": {"status": text, text: "Other"}}
        return {"model": "g", "input": text, "questions": {"topic": question}}

    answers = {"topic": {"type": "choice", "choice": "status", "confidence": 1, "probabilities": {}}}
    provider.reply(raw=as_json({"answers": answers, "usage": {"total_input_tokens": 9}}), headers=JSON)
    guardian.on("modelCallRequest").redact(SECRET, MASK).cap(5)
    with guardian.guard(send_content=True).scope():
        assert google_sdk.decisions.create(**asked(SECRET)).answers["topic"].choice == "status"
    assert provider.requests[0].json == asked(MASK)
    assert last_result(guardian)["usage"] == {"input_tokens": 9}


@pytest.mark.parametrize("verb", ["get", "cancel"])
def test_the_answer_of_a_background_interaction_is_judged_when_fetched(guardian, provider, google_sdk, verb):
    provider.reply(raw=as_json({"id": "r1", "status": "in_progress"}), headers=JSON)
    provider.reply(raw=as_json(canned.interaction([SECRET])), headers=JSON, times=None)
    guardian.on("modelCallRequest").cap(5)
    guardian.on("modelCallResult", when=lambda step: SECRET in str(step.payload), times=1).redact(
        SECRET, MASK
    )
    guard, fetch = guardian.guard(send_content=True), getattr(google_sdk.interactions, verb)
    with guard.scope():
        started = google_sdk.interactions.create(model="g", input="Hello", background=True)
        text, call = fetch(started.id).steps
    assert (text.content[0].text, call.arguments) == (MASK, {"note": MASK})
    guardian.on("modelCallResult").deny()
    with pytest.raises(Denied), guard.scope():
        fetch(started.id)


@pytest.mark.parametrize("skipped", [0, 2, 7], ids=["whole", "resumed in text", "resumed in a call"])
def test_a_stored_interactions_stream_is_redacted(guardian, provider, google_sdk, skipped):
    provider.reply(
        raw=[as_events(canned.interaction_events([SECRET[:3], SECRET[3:]])[skipped:], "event_type")]
    )
    guardian.on("modelCallResult").redact(SECRET, MASK)
    resume = {"last_event_id": "e1"} if skipped else {}
    with guardian.guard(send_content=True).scope():
        delivered = str(list(google_sdk.interactions.get("r1", stream=True, **resume)))
    assert MASK in delivered and SECRET[:3] not in delivered and SECRET[3:] not in delivered


def test_only_googles_interactions_are_taken_for_stored_answers():
    for path in ("/crm/interactions/7", "/v1/interactions/7", "/v1beta/interactions/7/auth_tokens"):
        assert recognise("GET", path, "", "", bytes) is None
    assert request_for("/v1/interactions/7/cancel", {}) is None
    for path in ("/gateway/interactions/v1_Chd", "/v1beta/%69nteractions/7", "/v1/responses/%72esp_1"):
        assert recognise("GET", path, "", "", bytes).path == path
    with pytest.raises(Unreadable, match="realtime"):
        recognise("GET", "/v1beta/interactions/live", "", "", bytes)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_the_prompt_of_a_video_remix_is_redacted(guardian, provider, openai_sdk):
    guardian.on("modelCallRequest").redact(SECRET, MASK)
    with guardian.guard(send_content=True).scope():
        openai_sdk.videos.remix("video_1", prompt=SECRET)
    assert provider.requests[0].json == {"prompt": MASK}


def test_anthropics_hosted_jobs_are_judged(guardian, provider):
    guardian.on("modelCallRequest").deny()
    events = [{"type": "user.message", "content": [{"type": "text", "text": "Hello"}]}]
    with anthropic.Anthropic(base_url=provider.url, api_key="k") as sdk:
        for job in (
            lambda: sdk.beta.deployments.create(
                agent="a", environment_id="e", name="n", initial_events=events
            ),
            lambda: sdk.beta.deployments.run("depl_1"),
            lambda: sdk.beta.dreams.create(model="m", inputs=[]),
        ):
            with pytest.raises(Denied), guardian.guard().scope():
                job()
    assert not provider.requests


@pytest.mark.parametrize(
    ("path", "body", "judged"),
    [
        ("/v1/agents/automations", {}, True),
        ("/v1/agents/automations/a/invocations", {}, True),
        ("/v1/fine_tuning/alpha/graders/run", {"model_sample": "Hello"}, True),
        ("/v1beta/triggers", {"interaction": {"agent": "a", "input": "Hello"}}, True),
        ("/v1beta/triggers/t/executions", {}, True),
        ("/v1/deployments", {"image": "web"}, False),
        ("/v1/deployments/7/run", {}, False),
        ("/v1/dreams", {"title": "Flying"}, False),
        ("/ci/triggers", {"branch": "main"}, False),
        ("/ci/triggers/7/executions", {}, False),
        ("/loans/decisions", {"input": {"amount": 1}, "questions": []}, False),
    ],
)
def test_hosted_jobs_are_told_from_their_namesakes(guardian, provider, path, body, judged):
    with guardian.guard().scope():
        httpx.post(provider.url + path, json=body, trust_env=False).raise_for_status()
    operations = [step.payload["operation"] for step in guardian.received("modelCallRequest")]
    assert operations == ["invoke_agent"] * judged
