"""What a route receives for a call in each format, and what is refused by name."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.chat.completion_create_params import CompletionCreateParamsStreaming
from pydantic import TypeAdapter

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.translation import Translation
from acs_harness.translation.requests.gemini_schema import json_schema
from tests.core.formats.sdk_bench import objects_in, request_for
from tests.core.translation.samples import (
    CONVERSATIONS,
    CONVERSE_HI,
    GEMINI_HI,
    HI,
    PNG,
    PNG_URL,
    SCHEMA,
    request_in,
    sent_for,
)

TOOLS = [{"name": name, "input_schema": SCHEMA} for name in "abc"]
FUNCTIONS = [{"type": "function", "name": name, "parameters": SCHEMA} for name in "abc"]
DECLARED = [{"functionDeclarations": [{"name": name} for name in "abc"]}]
PDF = {"type": "base64", "media_type": "application/pdf", "data": "JVBERg=="}


@pytest.mark.parametrize("name", CONVERSATIONS)
def test_a_whole_conversation_is_carried(name):
    members, expected = CONVERSATIONS[name]
    request = request_in(name, **members)
    body = getattr(request, "inner", request).body
    before = copy.deepcopy(body)
    assert json.loads(Translation(request, "local").encode()) == expected
    assert body == before


def test_the_expected_request_fits_openais_own_types():
    checked = TypeAdapter(CompletionCreateParamsStreaming).validate_python(CONVERSATIONS["anthropic"][1])
    assert len(list(checked["messages"])) == 6 and checked.keys() == CONVERSATIONS["anthropic"][1].keys()


@pytest.mark.parametrize(
    ("name", "members", "choice", "offered"),
    [
        ("anthropic", {"tools": TOOLS, "tool_choice": {"type": "any"}}, "required", "abc"),
        ("anthropic", {"tools": TOOLS, "tool_choice": {"type": "none"}}, "none", "abc"),
        ("anthropic", {"tools": [], "tool_choice": {"type": "auto"}}, None, ""),
        ("responses", {"tools": FUNCTIONS, "tool_choice": "required"}, "required", "abc"),
        (
            "responses",
            {
                "tools": FUNCTIONS,
                "tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": FUNCTIONS[:1]},
            },
            "auto",
            "a",
        ),
        (
            "gemini",
            {
                "tools": DECLARED,
                "toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["a", "c"]}},
            },
            "required",
            "ac",
        ),
        (
            "converse",
            {"toolConfig": {"tools": [{"toolSpec": {"name": "a"}}], "toolChoice": {"any": {}}}},
            "required",
            "a",
        ),
    ],
)
def test_the_tool_choice_is_carried(name, members, choice, offered):
    sent = sent_for(name, **members)
    assert sent.get("tool_choice") == choice
    assert "".join(tool["function"]["name"] for tool in sent.get("tools", ())) == offered


@pytest.mark.parametrize(
    ("name", "members", "expected"),
    [
        (
            "anthropic",
            {"tools": TOOLS, "tool_choice": {"type": "auto", "disable_parallel_tool_use": True}, "top_k": 5},
            {"parallel_tool_calls": False, "top_k": 5},
        ),
        (
            "responses",
            {"text": {"format": {"type": "json_object"}}},
            {"response_format": {"type": "json_object"}},
        ),
        ("ollama", {"format": "json"}, {"response_format": {"type": "json_object"}}),
        (
            "ollama",
            {"options": {"seed": 0, "min_p": 0.1, "num_predict": -1}},
            {"seed": 0, "min_p": 0.1, "max_tokens": None},
        ),
        (
            "gemini",
            {"generationConfig": {"topK": 3.0, "seed": 7, "presencePenalty": 1}},
            {"top_k": 3, "seed": 7, "presence_penalty": 1},
        ),
        ("converse", {"additionalModelRequestFields": {"inferenceConfig": {"topK": 3}}}, {"top_k": 3}),
    ],
)
def test_a_setting_is_carried(name, members, expected):
    sent = sent_for(name, **members)
    assert {key: sent.get(key) for key in expected} == expected


def test_an_openai_model_gets_its_own_name_for_the_limit():
    body = Translation(request_in("anthropic"), "gpt-5.5").body
    assert (body["max_completion_tokens"], "max_tokens" in body) == (9, False)


def test_what_a_definition_cannot_hold_goes_into_its_description():
    [tool] = sent_for(
        "anthropic", tools=[TOOLS[0] | {"description": "Find.", "input_examples": [{"key": "7"}]}]
    )["tools"]
    assert tool["function"]["description"] == 'Find.\n\nExamples: [{"key":"7"}]'


def test_an_image_that_a_tool_returned_follows_the_results_and_a_long_id_is_shortened():
    call_id = "x" * 64
    picture = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
    history = [
        *HI,
        {"role": "assistant", "content": [{"type": "tool_use", "id": call_id, "name": "a", "input": {}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": [picture]}]},
    ]
    _, called, result, shown = sent_for("anthropic", messages=history)["messages"]
    assert called["tool_calls"][0]["id"] == result["tool_call_id"] and len(result["tool_call_id"]) <= 40
    assert shown == {"role": "user", "content": [{"type": "image_url", "image_url": {"url": PNG_URL}}]}


def test_results_with_no_ids_find_their_calls_by_name():
    calls = [{"functionCall": {"name": name}} for name in "ab"]
    results = [{"functionResponse": {"name": name, "response": {"from": name}}} for name in "ba"]
    contents = [*GEMINI_HI, {"role": "model", "parts": calls}, {"role": "user", "parts": results}]
    _, called, *answered = sent_for("gemini", contents=contents)["messages"]
    names = {call["id"]: call["function"]["name"] for call in called["tool_calls"]}
    assert [
        (names[result["tool_call_id"]], json.loads(result["content"])["from"]) for result in answered
    ] == [
        ("b", "b"),
        ("a", "a"),
    ]


def test_text_and_numbers_that_a_fast_encoder_refuses_are_kept():
    sent = sent_for("anthropic", tools=[{"name": "a", "input_schema": {"maximum": 2**70}}], system="\ud83d")
    assert (sent["messages"][0]["content"], sent["tools"][0]["function"]["parameters"]) == (
        "\ud83d",
        {"maximum": 2**70},
    )


def test_googles_schema_becomes_json_schema():
    googles = {
        "type": "OBJECT",
        "property_ordering": ["type", "nullable"],
        "properties": {
            "nullable": {
                "type": "ARRAY",
                "items": {"ref": "#/defs/Size"},
                "min_items": "1",
                "nullable": True,
            },
            "type": {"any_of": [{"type": "STRING", "default": "UPPER"}]},
        },
        "defs": {"Size": {"type": "INTEGER", "format": "enum", "enum": ["1", "2"]}},
    }
    converted = json_schema(googles)
    sizes = {"type": "array", "items": {"$ref": "#/$defs/Size"}, "minItems": 1}
    assert converted == {
        "type": "object",
        "properties": {
            "type": {"anyOf": [{"type": "string", "default": "UPPER"}]},
            "nullable": {"anyOf": [sizes, {"type": "null"}]},
        },
        "$defs": {"Size": {"type": "integer", "enum": [1, 2]}},
    }
    assert list(converted["properties"]) == ["type", "nullable"]


def said(*blocks):
    return [{"role": "user", "content": list(blocks)}]


@pytest.mark.parametrize(
    ("name", "members", "named"),
    [
        (
            "anthropic",
            {"tools": [{"type": "web_search_20260209", "name": "web_search"}]},
            "web_search_20260209",
        ),
        ("anthropic", {"tools": [TOOLS[0] | {"defer_loading": True}]}, "defer_loading"),
        ("anthropic", {"mcp_servers": [{"url": "https://mcp.example.com"}]}, "mcp_servers"),
        ("anthropic", {"messages": said({"type": "document", "source": PDF})}, "application/pdf"),
        ("anthropic", {"messages": said({"type": "document", "citations": {"enabled": True}})}, "citations"),
        ("anthropic", {"messages": said({"type": "compaction", "content": "So far"})}, "compaction"),
        ("anthropic", {"messages": [*HI, {"role": "assistant", "content": "{"}]}, "prefilled"),
        ("anthropic", {"next_years_option": 1}, "next_years_option"),
        ("responses", {"tools": [{"type": "web_search"}]}, "web_search"),
        ("responses", {"tools": [{"type": "custom", "name": "patch"}]}, "custom"),
        ("responses", {"input": [{"type": "computer_call"}]}, "computer_call"),
        ("responses", {"input": said({"type": "input_audio"})}, "input_audio"),
        ("responses", {"top_logprobs": 2}, "top_logprobs"),
        ("gemini", {"tools": [{"googleSearch": {}}]}, "googleSearch"),
        ("gemini", {"generationConfig": {"candidateCount": 2}}, "candidateCount"),
        ("gemini", {"generationConfig": {"responseModalities": ["IMAGE"]}}, "IMAGE"),
        ("gemini", {"generationConfig": {"responseMimeType": "text/x.enum"}}, "text/x.enum"),
        ("gemini", {"safetySettings": [{"threshold": "BLOCK_LOW_AND_ABOVE"}]}, "safetySettings"),
        (
            "gemini",
            {"contents": [{"parts": [{"inlineData": {"mimeType": "audio/wav", "data": PNG}}]}]},
            "audio/wav",
        ),
        (
            "gemini",
            {"contents": [{"parts": [{"inlineData": {"mimeType": "text/csv", "data": PNG}}]}]},
            "UTF-8",
        ),
        (
            "gemini",
            {"contents": [{"parts": [{"fileData": {"mimeType": "image/png", "fileUri": "gs://a/b"}}]}]},
            "web address",
        ),
        ("gemini", {"contents": [{"parts": [{"executableCode": {"code": "1"}}]}]}, "executableCode"),
        ("gemini", {"contents": [{"parts": [{"functionResponse": {"name": "a"}}]}]}, "answers no call"),
        ("converse", {"guardrailConfig": {"guardrailIdentifier": "g"}}, "guardrailConfig"),
        ("converse", {"messages": said({"video": {"format": "mp4"}})}, "video"),
        (
            "converse",
            {"messages": said({"image": {"source": {"s3Location": {"uri": "s3://a"}}}})},
            "s3Location",
        ),
        ("converse", {"toolConfig": {"tools": [{"systemTool": {"name": "nova_grounding"}}]}}, "systemTool"),
        ("ollama", {"logprobs": True}, "logprobs"),
    ],
)
def test_what_has_no_place_is_refused_by_name(name, members, named):
    with pytest.raises(CannotApply, match=named):
        sent_for(name, **members)


@pytest.mark.parametrize(
    ("target", "body", "named"),
    [
        ("/v1/embeddings", {"model": "m", "input": "Hi"}, "embeddings"),
        ("/api/embed", {"model": "m", "input": "Hi"}, "embeddings"),
        ("/v1beta/models/m:embedContent", {"content": GEMINI_HI[0]}, "embeddings"),
        ("/v1/messages/count_tokens", {"model": "m", "messages": HI}, "count_tokens"),
        ("/v1/responses/compact", {"model": "m", "input": "Hi"}, "compaction"),
        ("/api/generate", {"model": "m", "prompt": "Hi"}, "text_completion"),
        ("/v1beta/interactions", {"model": "m", "input": "Hi"}, "this format"),
        ("/model/amazon.nova-pro-v1:0/invoke", {"messages": CONVERSE_HI}, "this format"),
    ],
)
def test_other_calls_are_never_translated(target, body, named):
    request = request_for(target, body)
    assert Translation.is_needed(request, "openai-chat") and not Translation.is_needed(request, None)
    with pytest.raises(CannotApply, match=named):
        Translation(request, "local")


@settings(max_examples=300, deadline=None)
@given(st.sampled_from(sorted(CONVERSATIONS)), st.data())
def test_a_broken_request_is_translated_or_refused(name, data):
    members = copy.deepcopy(CONVERSATIONS[name][0])
    owner = data.draw(st.sampled_from([found for found in objects_in(members) if found]))
    owner[data.draw(st.sampled_from(sorted(owner)))] = data.draw(
        st.sampled_from([None, 7, True, "x", [], [7], ["x"], [{}], {}, {"x": []}])
    )
    try:
        request = request_in(name, **members)
        sent = request and json.loads(Translation(request, "local").encode())
    except (CannotApply, Unreadable):
        return
    assert request is None or sent["model"] == "local"
