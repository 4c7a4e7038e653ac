"""The Bedrock codecs, with requests from boto3 and answers parsed by it."""

import json
import sys

import boto3
import pytest
from botocore.exceptions import EventStreamError

from acs_harness.errors import CannotApply, Unreadable
from tests.core.formats import canned_answers as canned
from tests.core.formats.sdk_bench import (
    FRAMES,
    JSON,
    MASK,
    SECRET,
    Bench,
    as_chunks,
    as_frame,
    as_frames,
    as_json,
    output_parts,
    read,
    redact,
    request_for,
    shown,
)

PIECES = ["key: hun", "ter2."]
MASKED = f"key: {MASK}."
PROFILE = "arn:aws:bedrock:eu-west-1:1:inference-profile/eu.anthropic.claude-x-v1:0"
HELLO = [{"role": "user", "content": [{"text": SECRET}]}]


@pytest.fixture(scope="module")
def bench():
    with Bench() as server:
        yield server


@pytest.fixture(scope="module")
def client(bench):
    session = boto3.Session(aws_access_key_id="a", aws_secret_access_key="s", region_name="eu-west-1")
    sdk = session.client("bedrock-runtime", endpoint_url=bench.url)
    yield sdk
    sdk.close()


def streamed(events):
    return read(request_for("/model/m/converse-stream", {}), FRAMES, as_frames(events))[0]


def test_a_converse_request_is_described_and_edited(bench, client):
    bench.answers(JSON, as_json(canned.converse_whole(PIECES)))
    image = {"image": {"format": "png", "source": {"bytes": b"abc"}}}
    document = {"document": {"format": "txt", "name": "notes", "source": {"text": SECRET}}}
    result = {"toolResult": {"toolUseId": "c0", "content": [{"json": {"status": SECRET}}, image]}}
    spec = {"name": "crm", "description": SECRET, "inputSchema": {"json": {"type": "object"}}}
    response = client.converse(
        modelId=PROFILE,
        system=[{"text": SECRET}, {"cachePoint": {"type": "default"}}],
        messages=[
            {"role": "user", "content": [document, {"guardContent": {"text": {"text": SECRET}}}]},
            {
                "role": "assistant",
                "content": [{"toolUse": {"toolUseId": "c0", "name": "crm", "input": {"q": SECRET}}}],
            },
            {"role": "user", "content": [result]},
        ],
        toolConfig={"tools": [{"toolSpec": spec}]},
        inferenceConfig={"maxTokens": 9000, "temperature": 0.5},
        additionalModelRequestFields={"thinking": {"type": "enabled", "budget_tokens": 8000}},
    )
    text, call = response["output"]["message"]["content"]
    assert (text["text"], call["toolUse"]["input"]) == (MASKED, {"note": MASKED})
    assert bench.answer.model is None

    request = bench.request
    assert (request.model, request.max_tokens, request.temperature) == (PROFILE, 9000, 0.5)
    turns = shown(request)["input_messages"]
    assert [turn["role"] for turn in turns] == ["user", "assistant", "tool"]
    assert (turns[2]["parts"][0]["response"], turns[2]["parts"][1]["size"]) == ({"status": SECRET}, 3)
    redact(request)
    request.set_max_tokens(4000)
    request.set_model("amazon.nova-v1:0")
    sent = request.encode()
    assert (sent.count(MASK.encode()), SECRET.encode() in sent) == (6, False)
    assert json.loads(sent)["inferenceConfig"] == {"maxTokens": 4000, "temperature": 0.5}
    assert json.loads(sent)["additionalModelRequestFields"]["thinking"]["budget_tokens"] == 2000
    assert request.path == "/model/amazon.nova-v1%3A0/converse"
    assert request.for_route("k") == (request.path, {"authorization": "Bearer k"})


def test_boto3_parses_a_redacted_stream(bench, client):
    bench.answers(FRAMES, as_frames(canned.converse_events(PIECES)))
    events = list(client.converse_stream(modelId="m", messages=HELLO)["stream"])
    deltas = [event["contentBlockDelta"]["delta"] for event in events if "contentBlockDelta" in event]
    assert "".join(delta.get("text", "") for delta in deltas) == MASKED
    assert json.loads("".join(delta["toolUse"]["input"] for delta in deltas if "toolUse" in delta)) == {
        "note": MASKED
    }


def test_an_exception_frame_is_reported_and_boto3_still_raises_it(bench, client):
    failure = as_frame("throttlingException", {"message": "Slow down"}, "exception")
    bench.answers(FRAMES, as_frames(canned.converse_events(["a"])[:2]) + failure)
    with pytest.raises(EventStreamError, match="Slow down"):
        list(client.converse_stream(modelId="m", messages=HELLO)["stream"])
    assert bench.answer.error_type == "throttlingException"


def test_signed_reasoning_is_shown_but_cannot_be_redacted():
    thoughts = [{"text": SECRET}, {"signature": "sig"}]
    answer = streamed(canned.converse_delta(0, {"reasoningContent": thought}) for thought in thoughts)
    assert output_parts(answer) == [{"type": "reasoning", "content": SECRET}]
    with pytest.raises(CannotApply):
        redact(answer)


def test_citations_and_a_guardrail_trace_keep_no_copy():
    answer = streamed(
        [
            canned.converse_delta(0, {"citation": {"sourceContent": [{"text": f"it is {SECRET}"}]}}),
            canned.converse_delta(0, {"text": SECRET}),
            {
                "metadata": {
                    "trace": {"guardrail": {"modelOutput": [SECRET]}, "promptRouter": {"invokedModelId": "b"}}
                }
            },
        ]
    )
    answer.content().redact(["output_messages", "0", "parts", "0", "content"], MASK)
    assert (SECRET.encode() in answer.encode(), answer.model) == (False, "b")


def test_text_with_a_new_index_for_each_piece_is_joined():
    answer = streamed(canned.converse_delta(index, {"text": piece}) for index, piece in enumerate(PIECES))
    assert output_parts(answer) == [{"type": "text", "content": "".join(PIECES)}]


@pytest.mark.parametrize(
    ("model", "body", "capped", "reply"),
    [
        (
            "meta.llama3",
            {"prompt": SECRET},
            {"max_gen_len": 5},
            {"generation": SECRET, "stop_reason": "stop"},
        ),
        (
            "mistral.mistral-7b",
            {"prompt": SECRET},
            {"max_tokens": 5},
            {"outputs": [{"text": SECRET, "stop_reason": "stop"}]},
        ),
        (
            "us.deepseek.r1-v1:0",
            {"prompt": SECRET, "max_tokens": 50},
            {"max_tokens": 5},
            {"choices": [{"text": SECRET, "stop_reason": "stop"}]},
        ),
        (
            "amazon.titan-text-express-v1",
            {"inputText": SECRET},
            {"textGenerationConfig": {"maxTokenCount": 5}},
            {"results": [{"outputText": SECRET, "completionReason": "FINISH"}]},
        ),
        (
            "cohere.command-text-v14",
            {"prompt": SECRET},
            {"max_tokens": 5},
            {"generations": [{"text": SECRET, "finish_reason": "COMPLETE"}]},
        ),
        (
            "us.amazon.nova-lite-v1:0",
            {"messages": HELLO, "inferenceConfig": {"max_new_tokens": 50}},
            {"inferenceConfig": {"max_new_tokens": 5}},
            {"output": {"message": {"content": [{"text": SECRET}]}}, "stopReason": "end_turn"},
        ),
        (
            "openai.gpt-oss-20b-1:0",
            {"messages": [{"role": "user", "content": SECRET}], "max_tokens": 50},
            {"max_tokens": 5},
            {"choices": [{"message": {"content": SECRET}, "finish_reason": "stop"}]},
        ),
        (
            PROFILE,
            {"anthropic_version": "bedrock", "messages": [{"role": "user", "content": SECRET}]},
            {"max_tokens": 5},
            {"content": [{"type": "text", "text": SECRET}], "stop_reason": "end_turn"},
        ),
    ],
)
def test_invoke_model_for_each_family(bench, client, model, body, capped, reply):
    bench.answers(JSON, as_json(reply))
    delivered = client.invoke_model(modelId=model, body=json.dumps(body))["body"].read()
    assert json.loads(delivered) == json.loads(json.dumps(reply).replace(SECRET, MASK))
    assert (bench.request.model, bench.answer.finish_reasons) == (model, ["stop"])
    assert shown(bench.request)["input_messages"] == [
        {"role": "user", "parts": [{"type": "text", "content": SECRET}]}
    ]
    redact(bench.request)
    bench.request.set_max_tokens(5)
    assert json.loads(bench.request.encode()) == json.loads(json.dumps(body | capped).replace(SECRET, MASK))


def test_boto3_parses_a_redacted_invoke_stream(bench, client):
    bench.answers(FRAMES, as_chunks(canned.llama_chunks(PIECES)))
    events = client.invoke_model_with_response_stream(modelId="meta.llama3", body='{"prompt": "hi"}')["body"]
    assert "".join(json.loads(event["chunk"]["bytes"])["generation"] for event in events) == MASKED


@pytest.mark.parametrize(
    "inputs", [{"texts": [SECRET]}, {"inputs": [{"content": [{"type": "text", "text": SECRET}]}]}]
)
def test_cohere_embeddings(bench, client, inputs):
    body = json.dumps({"input_type": "search_document", "embedding_types": ["float"], **inputs})
    bench.answers(JSON, as_json({"id": "1", "embeddings": {"float": [[1.0]]}}))
    client.invoke_model(modelId="us.cohere.embed-v4:0", body=body)
    assert (bench.request.operation, bench.answer.usage) == ("embeddings", None)
    assert shown(bench.request)["input_messages"][0]["parts"] == [{"type": "text", "content": SECRET}]
    redact(bench.request)
    assert json.loads(bench.request.encode()) == json.loads(body.replace(SECRET, MASK))


def test_embeddings_and_counts_carry_the_prompt(bench, client):
    bench.answers(JSON, as_json({"embedding": [1.0], "inputTextTokenCount": 4}))
    client.invoke_model(
        modelId="amazon.titan-embed-image-v1", body='{"inputText": "a", "inputImage": "AAAA"}'
    )
    assert [part["type"] for part in shown(bench.request)["input_messages"][0]["parts"]] == ["text", "media"]
    assert (bench.request.operation, bench.answer.usage) == ("embeddings", {"input_tokens": 4})

    client.count_tokens(modelId="m", input={"converse": {"messages": HELLO}})
    redact(bench.request)
    assert json.loads(bench.request.encode())["input"]["converse"]["messages"][0]["content"] == [
        {"text": MASK}
    ]


def test_other_formats_are_judged_by_model_and_text():
    image = request_for("/model/stability.sd3/invoke", {"prompt": "a cat"})
    assert image.model == "stability.sd3" and "a cat" in json.dumps(image.content().to_json())
    settings = {"type": "KNOWLEDGE_BASE", "knowledgeBaseConfiguration": {"modelArn": PROFILE}}
    hosted = request_for("/retrieveAndGenerate", {"input": {}, "retrieveAndGenerateConfiguration": settings})
    assert (hosted.model, hosted.operation) == (PROFILE, "invoke_agent")


@pytest.mark.parametrize(
    ("path", "body", "model"),
    [
        ("/agents/session-1", {"foundationModel": "m", "inputText": "hi"}, "m"),
        ("/agents/a/agentAliases/b/sessions/c/text", {"inputText": "hi"}, None),
        ("/rerank", {"rerankingConfiguration": {"a": {"modelConfiguration": {"modelArn": "m"}}}}, "m"),
        ("/endpoints/my-llama/invocations", {"inputs": "hi"}, "my-llama"),
    ],
)
def test_models_behind_other_aws_endpoints_are_judged(path, body, model):
    assert request_for(path, body).model == model
    assert request_for(path, {"name": "not a model call"}) is None


def test_an_invoke_body_cannot_go_to_another_vendor():
    request = request_for("/model/us.meta.llama3-1-8b-v1%3A0/invoke", {"prompt": "hi"})
    request.set_model("meta.llama3-70b-v1:0")
    with pytest.raises(CannotApply, match="vendor"):
        request.set_model(PROFILE)


@pytest.mark.parametrize(
    "path", ["/model-invocation-job", "/async-invoke", "/model/m/invoke-with-bidirectional-stream"]
)
def test_jobs_and_realtime_sessions_are_refused(path):
    with pytest.raises(Unreadable, match="call by call"):
        request_for(path, {"modelId": "m"})


def test_a_stream_without_botocore_is_refused_with_the_fix(monkeypatch):
    monkeypatch.setitem(sys.modules, "botocore.eventstream", None)
    with pytest.raises(Unreadable, match="needs botocore"):
        streamed(canned.converse_events(["a"]))
