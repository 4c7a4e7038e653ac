"""The Gemini codec, with requests from google-genai and answers parsed by it."""

import hashlib
import json

import pytest
from google import genai
from google.genai import types
from google.oauth2.credentials import Credentials

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats.gemini import GeminiAnswer, GeminiRequest
from tests.core.formats import canned_answers as canned
from tests.core.formats.sdk_bench import (
    JSON,
    MASK,
    SECRET,
    SSE,
    Bench,
    as_events,
    as_json,
    output_parts,
    read,
    redact,
    request_for,
    shown,
)

PIECES = ["key: hun", "ter2."]
MASKED = f"key: {MASK}."
GENERATE = "/v1beta/models/g:generateContent"
VERTEX = "/v1/projects/p/locations/eu"


@pytest.fixture
def bench():
    with Bench() as server:
        yield server


@pytest.fixture
def client(bench):
    with genai.Client(api_key="k", http_options={"base_url": bench.url}) as sdk:
        yield sdk


@pytest.fixture
def vertex(bench):
    options = {"base_url": bench.url, "api_version": "v1"}
    with genai.Client(
        vertexai=True, project="p", location="eu", credentials=Credentials("t"), http_options=options
    ) as sdk:
        yield sdk


def candidate(*parts, **more):
    return {"candidates": [{"content": {"role": "model", "parts": list(parts)}, **more}]}


def history():
    call = types.Part(function_call={"name": "crm", "args": {"q": SECRET}}, thought_signature=b"sig")
    return [
        types.UserContent(
            [f"find {SECRET}", types.Part.from_bytes(data=b"\xff\xfe\xfd", mime_type="image/png")]
        ),
        types.ModelContent([call]),
        types.UserContent([types.Part.from_function_response(name="crm", response={"rows": [SECRET]})]),
    ]


def test_a_request_is_described_and_edited(bench, client):
    bench.answers(JSON, as_json(canned.gemini_whole(PIECES)))
    schema = {
        "type": "OBJECT",
        "properties": {"q": {"type": "STRING", "description": SECRET, "max_length": 9}},
    }
    tools = [{"function_declarations": [{"name": "crm", "description": "Look up", "parameters": schema}]}]
    config = {"system_instruction": "Be brief", "max_output_tokens": 500, "temperature": 0.5, "tools": tools}
    client.models.generate_content(model="gemini-x", contents=history(), config=config)

    request = bench.request
    assert (request.model, request.max_tokens, request.temperature, request.stream) == (
        "gemini-x",
        500,
        0.5,
        False,
    )
    content = shown(request)
    assert content["system_instructions"] == [{"type": "text", "content": "Be brief"}]
    assert [message["role"] for message in content["input_messages"]] == ["user", "assistant", "tool"]
    digest = hashlib.sha256(b"\xff\xfe\xfd").hexdigest()
    image = {"type": "media", "size": 3, "sha256": digest, "mime_type": "image/png"}
    assert content["input_messages"][0]["parts"][1] == image
    assert content["input_messages"][2]["parts"] == [
        {"type": "tool_call_response", "id": None, "name": "crm", "response": {"rows": [SECRET]}}
    ]
    assert content["tool_definitions"][0]["parameters"]["type"] == "object"

    redact(request)
    request.set_max_tokens(9)
    sent = request.encode()
    assert (SECRET.encode() in sent, sent.count(MASK.encode())) == (False, 4)
    assert json.loads(sent)["generationConfig"] == {"maxOutputTokens": 9, "temperature": 0.5}
    assert json.loads(sent)["contents"][1]["parts"][0]["thoughtSignature"] == "c2ln"
    assert b'"OBJECT"' in sent


def test_the_sdk_parses_a_redacted_answer(bench, client):
    bench.answers(JSON, as_json(canned.gemini_whole(PIECES)))
    response = client.models.generate_content(model="g", contents="hi")
    assert (response.text, response.function_calls[0].args) == (MASKED, {"note": MASKED})
    assert response.parts[-1].thought_signature == b"sig"
    assert (bench.answer.model, bench.answer.response_id) == ("gemini-x-001", "r1")
    assert bench.answer.usage == {
        "input_tokens": 100,
        "output_tokens": 25,
        "cache_read_input_tokens": 60,
        "reasoning_output_tokens": 5,
    }


def test_the_sdk_parses_a_redacted_stream_on_vertex(bench, vertex):
    bench.answers(SSE, as_events(canned.gemini_chunks(PIECES)))
    chunks = list(vertex.models.generate_content_stream(model="gemini-x", contents="hi"))
    assert "".join(part.text or "" for chunk in chunks for part in chunk.parts) == MASKED
    assert (bench.request.model, bench.request.stream) == ("gemini-x", True)


def test_dicts_in_snake_case_are_edited_in_place():
    contents = [content.model_dump(exclude_none=True) for content in history()]
    body = {"model": "models/g", "contents": contents, "generation_config": {"max_output_tokens": 50}}
    request = GeminiRequest(body)
    assert (request.model, request.max_tokens) == ("g", 50)
    redact(request)
    request.set_max_tokens(5)
    request.set_model("other")
    assert (body["model"], body["generation_config"]) == ("models/other", {"max_output_tokens": 5})
    assert types.Content(**contents[2]).parts[0].function_response.response == {"rows": [MASK]}

    whole = canned.gemini_whole(PIECES)
    del whole["later"]
    answer = GeminiAnswer(types.GenerateContentResponse(**whole).model_dump(exclude_none=True))
    redact(answer)
    assert SECRET not in repr(answer.body)
    assert (answer.finish_reasons, answer.usage["output_tokens"]) == (["tool_call"], 25)


def test_the_looser_forms_of_protocol_buffer_json_are_read():
    body = {
        "system_instruction": {"parts": {"text": "a"}},
        "contents": {"parts": {"text": "b", "futurePart": {"words": "c"}}},
        "generationConfig": {"max_output_tokens": "7", "responseSchema": {"description": "d"}},
    }
    request = request_for("/v1/models/g%3AgenerateContent", body)
    assert request.max_tokens == 7
    texts = [part["content"] for message in shown(request)["input_messages"] for part in message["parts"]]
    assert texts == ["b", "c", "d"]
    with pytest.raises(Unreadable, match="both"):
        request_for(GENERATE, body | {"systemInstruction": {"parts": []}}).content()


def test_signed_thoughts_are_shown_but_cannot_be_redacted():
    thoughts = [
        {"text": "hun", "thought": True},
        {"text": "ter2", "thought": True, "thoughtSignature": "c2ln"},
    ]
    answer = GeminiAnswer([candidate(part) for part in thoughts])
    assert output_parts(answer) == [{"type": "reasoning", "content": SECRET}]
    with pytest.raises(CannotApply):
        redact(answer)


def test_code_that_the_provider_ran_is_shown_and_is_no_tool_call():
    code = {"executableCode": {"language": "PYTHON", "code": "print(1)"}}
    answer = GeminiAnswer(candidate(code, {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": "1"}}))
    assert [part.get("content", part["type"]) for part in output_parts(answer)] == [
        "server_tool_call",
        "print(1)",
        "server_tool_call_response",
        "1",
    ]


def test_streamed_arguments_are_joined_and_redacted():
    def arguments(*values):
        return candidate({"functionCall": {"partialArgs": list(values), "willContinue": True}})

    chunks = [
        candidate({"functionCall": {"name": "save", "willContinue": True}}),
        arguments({"jsonPath": "$.rows[0].note", "stringValue": "hun", "willContinue": True}),
        arguments(
            {"jsonPath": "$.rows[0].note", "stringValue": "ter2"}, {"jsonPath": "$.n", "numberValue": 2}
        ),
        candidate({"functionCall": {}}, finishReason="STOP"),
    ]
    answer = GeminiAnswer(chunks)
    assert [part["arguments"] for part in output_parts(answer)] == [{"rows": [{"note": SECRET}], "n": 2}]
    redact(answer)
    assert output_parts(GeminiAnswer(chunks))[0]["arguments"]["rows"] == [{"note": MASK}]


def test_candidates_are_kept_apart():
    chunks = [candidate({"text": text}, index=index) for index, text in [(0, "a"), (1, "x"), (0, "b")]]
    messages = shown(GeminiAnswer(chunks))["output_messages"]
    assert [message["parts"][0]["content"] for message in messages] == ["ab", "x"]


def test_a_blocked_prompt_wrote_nothing():
    body = {"promptFeedback": {"blockReason": "SAFETY"}, "usageMetadata": {"promptTokenCount": 9}}
    assert GeminiAnswer(body).usage == {"input_tokens": 9, "output_tokens": 0}


def test_a_blocked_prompt_and_an_error_in_a_stream_are_reported():
    assert GeminiAnswer({"promptFeedback": {"blockReason": "SAFETY"}}).finish_reasons == ["content_filter"]
    data = as_events([candidate({"text": "a"})]) + b'{\n  "error": {\n    "code": 503\n  }\n}\n'
    answer, live, withheld = read(request_for("/v1/models/g:streamGenerateContent?alt=sse", {}), SSE, data)
    assert (answer.error_type, answer.usage, live + withheld) == ("503", None, data)


def test_embeddings_counts_and_cache_uploads_carry_the_prompt(bench, client, vertex):
    vector = {"embeddings": {"values": [1.0], "statistics": {"token_count": 4}}}
    calls = [
        (lambda: client.models.embed_content(model="gemini-embedding-001", contents=SECRET), {}, None),
        (
            lambda: vertex.models.embed_content(model="text-embedding-005", contents=[SECRET, "b"]),
            {"predictions": [vector, vector]},
            {"input_tokens": 8},
        ),
        (lambda: client.models.count_tokens(model="g", contents=SECRET), {"totalTokens": 4}, None),
        (
            lambda: vertex.caches.create(model="g", config={"contents": [SECRET]}),
            {"usageMetadata": {"totalTokenCount": 4}},
            {"input_tokens": 4, "cache_write_input_tokens": 4},
        ),
    ]
    operations = []
    for call, reply, usage in calls:
        bench.answers(JSON, as_json(reply))
        call()
        request = bench.request
        operations.append(request.operation)
        assert shown(request)["input_messages"][0]["parts"] == [{"type": "text", "content": SECRET}]
        assert (bench.answer.usage, bench.output) == (usage, [])
        redact(request)
        request.set_max_tokens(5)
        request.set_model("other")
        sent = request.path.encode() + request.encode()
        assert b"models/other" in sent
        assert not any(gone in sent for gone in (SECRET.encode(), b"embedding-00", b"maxOutput"))
    assert operations == ["embeddings", "embeddings", "count_tokens", "create_cache"]


@pytest.mark.parametrize(
    ("path", "model", "renamed"),
    [
        ("/v1beta/models/gemini/g", "gemini/g", "/v1beta/models/a%2Fb"),
        ("/v1beta/tunedModels/t", "tunedModels/t", "/v1beta/models/a%2Fb"),
        (VERTEX + "/publishers/google/models/g", "g", VERTEX + "/publishers/google/models/a%2Fb"),
        (VERTEX + "/endpoints/12", "endpoints/12", VERTEX + "/publishers/google/models/a%2Fb"),
    ],
)
def test_the_model_is_in_the_path_and_a_route_gets_no_old_key(path, model, renamed):
    request = request_for(path + ":streamGenerateContent?key=old&alt=sse", {"contents": []})
    assert request.model == model
    request.set_model("a/b")
    assert request.path == renamed + ":streamGenerateContent"
    request.check_movable()
    assert request.for_route("new") == (
        "/models/a%2Fb:streamGenerateContent?alt=sse",
        {"x-goog-api-key": "new"},
    )


@pytest.mark.parametrize(
    ("path", "body"),
    [
        (GENERATE, {"cachedContent": "cachedContents/1"}),
        (GENERATE, {"contents": [{"parts": [{"fileData": {"fileUri": "files/1"}}]}]}),
        ("/v1beta/cachedContents", {"model": "models/g"}),
        ("/v1beta/interactions", {"model": "g", "input": "hi", "previous_interaction_id": "1"}),
    ],
)
def test_what_the_first_provider_holds_cannot_move(path, body):
    with pytest.raises(CannotApply):
        request_for(path, body).check_movable()


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1beta/models/g:batchGenerateContent", {}),
        ("/v1beta/models/g:asyncBatchEmbedContent", {}),
        (VERTEX + "/batchPredictionJobs", {}),
        ("/gateway/interactions", {"model": "g", "input": "hi", "background": True}),
        ("/v1beta/models/g:batchEmbedContents", {"requests": [{"model": "models/other"}]}),
        (GENERATE, ["not an object"]),
    ],
)
def test_what_cannot_be_judged_is_refused(path, body):
    with pytest.raises(Unreadable):
        request_for(path, body)


def test_other_formats_are_judged_by_model_and_other_traffic_passes():
    image = request_for("/v1beta/models/imagen-4:predict", {"instances": [{"prompt": "a cat"}]})
    assert image.model == "imagen-4" and "a cat" in json.dumps(image.content().to_json())
    assert request_for("/crm/interactions", {"customer": 1, "input": "called back"}) is None


def test_an_interaction_through_the_sdk(bench, client):
    bench.answers(JSON, as_json(canned.interaction(PIECES)))
    steps = [
        {"type": "user_input", "content": [{"type": "text", "text": SECRET}]},
        {"type": "function_call", "id": "c0", "name": "crm", "arguments": {"q": SECRET}},
        {"type": "function_result", "call_id": "c0", "name": "crm", "result": {"rows": [SECRET]}},
    ]
    tools = [{"type": "function", "name": "crm", "parameters": {"type": "object"}}, {"type": "google_search"}]
    result = client.interactions.create(model="g", input=steps, system_instruction=SECRET, tools=tools)
    assert (result.steps[0].content[0].text, result.steps[1].arguments) == (MASKED, {"note": MASKED})
    request = bench.request
    assert [message["role"] for message in shown(request)["input_messages"]] == ["user", "assistant", "tool"]
    redact(request)
    request.set_max_tokens(5)
    assert SECRET.encode() not in request.encode()
    assert request.body["generation_config"] == {"max_output_tokens": 5}

    bench.answers(SSE, as_events(canned.interaction_events(PIECES), "event_type"))
    events = list(client.interactions.create(model="g", input="hi", stream=True))
    deltas = [event.delta for event in events if event.event_type == "step.delta"]
    assert "".join(delta.text for delta in deltas if delta.type == "text") == MASKED


def test_a_new_cache_names_its_model():
    request = request_for("/v1beta/cachedContents", {"model": "models/g"})
    assert request.read_answer("application/json", b'{"model": "models/g-001"}').model == "models/g-001"
