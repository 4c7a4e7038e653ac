"""Endpoints with no codec of their own, as their SDKs call them, and their namesakes in other services."""

import json

import pytest

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats.recognition import recognise
from tests.core.formats.sdk_bench import JSON, MASK, SECRET, redact, request_for

SAID = [{"role": "user", "content": SECRET}]
CALLS = [
    ("/v1/agents/completions", {"agent_id": "ag_1", "messages": SAID}, "chat", None),
    ("/v1/conversations", {"model": "m", "inputs": SECRET}, "chat", "m"),
    ("/v1/conversations", {"agent_id": "ag_1", "inputs": SAID}, "chat", None),
    ("/v1/conversations/conv_1", {"inputs": SECRET}, "chat", None),
    ("/v1/conversations/conv_1/restart", {"inputs": SECRET, "from_entry_id": "e"}, "chat", None),
    ("/v1/classifications", {"model": "m", "input": [SECRET]}, "classification", "m"),
    ("/v1/chat/classifications", {"model": "m", "input": {"messages": SAID}}, "classification", "m"),
    ("/v1/prompts/pp-1/completions", {"variables": {"city": SECRET}}, "chat", None),
    ("/v1/ocr", {"model": "m", "document": {"document_url": SECRET}}, "ocr", "m"),
    ("/embeddings?api-version=2024-05-01-preview", {"input": [SECRET]}, "embeddings", None),
    (
        "/v1/multimodalembeddings",
        {"model": "m", "inputs": [{"content": [{"text": SECRET}]}]},
        "embeddings",
        "m",
    ),
    ("/v1/contextualizedembeddings", {"model": "m", "inputs": [[SECRET]]}, "embeddings", "m"),
    ("/v1/embed", {"texts": [SECRET]}, "embeddings", None),
    ("/v2/embed", {"model": "m", "texts": [SECRET], "input_type": "search_query"}, "embeddings", "m"),
    ("/v1/generate", {"prompt": SECRET, "stream": False}, "text_completion", None),
    ("/v1/summarize", {"text": SECRET}, "text_completion", None),
    ("/v1/classify", {"inputs": [SECRET], "examples": []}, "classification", None),
    ("/v1/tokenize", {"model": "m", "text": SECRET}, "count_tokens", "m"),
    ("/v1/chat", {"model": "palmyra", "messages": SAID}, "chat", "palmyra"),
    ("/hf-inference/models/org/e/pipeline/feature-extraction", {"inputs": SECRET}, "embeddings", "org/e"),
    ("/hf-inference/models/org/m", {"inputs": {"question": SECRET}}, "generate_content", "org/m"),
    ("/models/org/m", {"inputs": SECRET, "parameters": {}}, "generate_content", "org/m"),
    ("/", {"inputs": SECRET, "parameters": {"max_new_tokens": 9}}, "generate_content", None),
    ("/generate_stream", {"inputs": SECRET}, "text_completion", None),
    ("/embed", {"inputs": [SECRET]}, "embeddings", None),
    ("/rerank", {"query": "q", "texts": [SECRET]}, "rerank", None),
    ("/predict", {"inputs": [[SECRET, "b"]]}, "classification", None),
    ("/similarity", {"inputs": {"source_sentence": SECRET, "sentences": []}}, "embeddings", None),
    ("/v1/predictions", {"version": "ac73", "input": {"prompt": SECRET}}, "generate_content", "ac73"),
    ("/v1/models/meta/llama/predictions", {"input": {"prompt": SECRET}}, "generate_content", "meta/llama"),
    ("/ml/v1/text/generation?version=1", {"model_id": "m", "input": SECRET}, "text_completion", "m"),
    ("/ml/v1/deployments/d/text/chat_stream", {"messages": SAID}, "chat", "d"),
    ("/ml/v1/text/embeddings", {"model_id": "m", "inputs": [SECRET]}, "embeddings", "m"),
    ("/knowledgebases/KB/retrieve", {"retrievalQuery": {"text": SECRET}}, "retrieval", None),
    ("/guardrail/g/version/1/apply", {"content": [{"text": {"text": SECRET}}]}, "guardrail", None),
    ("/runtimes/arn%3Aaws%3Aruntime%2Fa/invocations", {"ask": SECRET}, "invoke_agent", None),
    ("/runtimes/a/invocations", {"jsonrpc": "2.0", "params": {"message": SECRET}}, "invoke_agent", None),
    ("/harnesses/invoke", {"messages": SAID, "model": {"config": {"modelId": "m"}}}, "invoke_agent", "m"),
]


@pytest.mark.parametrize(("target", "body", "operation", "model"), CALLS, ids=[call[0] for call in CALLS])
def test_a_call_is_known_anywhere_and_can_be_redacted(target, body, operation, model):
    request = request_for(target, body)
    assert (request.operation, request.model) == (operation, model)
    redact(request)
    assert json.loads(request.encode()) == json.loads(json.dumps(body).replace(SECRET, MASK))


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/conversations", {"title": "Standup", "inputs": []}),
        ("/v1/chat", {"message": "hi", "room": 7}),
        ("/reports/generate", {"inputs": {"year": 2026}}),
        ("/predict", {"inputs": [[1.5, 2.5]]}),
        ("/embed", {"url": "https://video.example/7"}),
        ("/league/predictions", {"match": 7, "input": {"home": 2}}),
        ("/workflows/ci/dispatches", {"ref": "main", "inputs": {"level": "debug"}}),
        ("/forms/7", {"inputs": ["name"]}),
        ("/runtimes/a/invocations", {"jsonrpc": "2.0", "method": "tools/list"}),
    ],
)
def test_a_namesake_passes(path, body):
    assert request_for(path, body) is None


@pytest.mark.parametrize(
    ("path", "body", "capped"),
    [
        ("/generate", {"inputs": "a"}, {"parameters": {"max_new_tokens": 5, "temperature": 0.5}}),
        ("/v1/chat", {"model": "m", "messages": SAID}, {"max_tokens": 5, "temperature": 0.5}),
        (
            "/v1/conversations/conv_1",
            {"inputs": "a", "completion_args": {"max_tokens": 99, "top_p": 1}},
            {"completion_args": {"max_tokens": 5, "top_p": 1, "temperature": 0.5}},
        ),
        (
            "/v1/predictions",
            {"input": {"max_new_tokens": 99, "temperature": 1}},
            {"input": {"max_new_tokens": 5, "temperature": 0.5}},
        ),
        ("/embed", {"inputs": "a"}, {}),
    ],
)
def test_a_cap_is_written_where_the_api_or_the_request_has_one(path, body, capped):
    request = request_for(path, body)
    request.set_max_tokens(5)
    request.set_temperature(0.5)
    assert json.loads(request.encode()) == body | capped


def test_only_a_call_that_names_its_model_can_be_moved():
    request = request_for("/v2/embed", {"model": "m", "texts": ["a"]})
    request.check_movable()
    assert request.for_route("key") == ("/embed", {"authorization": "Bearer key"})
    with pytest.raises(CannotApply):
        request_for("/embed", {"inputs": "a"}).set_model("other")


@pytest.mark.parametrize("path", ["/v1/embed-jobs", "/v2/batches"])
def test_coheres_jobs_are_refused(path):
    with pytest.raises(Unreadable, match="batch"):
        request_for(path, {"model": "m", "dataset_id": "d"})


def test_a_predictions_later_answer_is_judged():
    def get(path, accept=""):
        return recognise("GET", path, "", "", bytes, header=lambda name: accept)

    poll = get("/v1/predictions/" + "a2" * 13)
    answer = poll.read_answer(JSON, json.dumps({"urls": {}, "output": ["hun", "ter2", "!"]}).encode())
    redact(answer)
    assert poll.stored_answer and json.loads(answer.encode())["output"] == [MASK, "", "!"]
    assert get("/v1/streams/" + "a2" * 26, "text/event-stream").stored_answer
    assert get("/v1/predictions/7") is None and get("/v1/files/" + "a2" * 26) is None
