"""What holds for the requests of Gemini, Anthropic, Bedrock and Ollama alike."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats.estimate import estimate_tokens
from tests.core.formats.sdk_bench import MASK, SECRET, objects_in, redact, request_for, shown


def gemini(text):
    return {
        "systemInstruction": {"parts": [{"text": text}]},
        "contents": [
            {"role": "user", "parts": [{"text": text}, {"inlineData": {"data": "AAAA"}}]},
            {"role": "model", "parts": [{"functionCall": {"name": "f", "args": {"q": text}}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "f", "response": {"id": text}}}]},
        ],
        "tools": [{"functionDeclarations": [{"name": "f", "description": text}]}],
    }


def interaction(text):
    steps = [
        {
            "type": "user_input",
            "content": [{"type": "text", "text": text}, {"type": "image", "data": "AAAA"}],
        },
        {"type": "thought", "summary": [{"type": "text", "text": text}]},
        {"type": "function_call", "id": "1", "name": "f", "arguments": {"q": text}},
        {"type": "function_result", "call_id": "1", "result": [{"type": "text", "text": text}]},
    ]
    return {"model": "m", "input": steps, "tools": [{"type": "function", "name": "f", "description": text}]}


def anthropic(text):
    image = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}
    result = {"type": "tool_result", "tool_use_id": "1", "content": [{"type": "text", "text": text}, image]}
    return {
        "model": "m",
        "system": text,
        "messages": [
            {
                "role": "user",
                "content": [{"type": "search_result", "title": text, "content": [{"text": text}]}],
            },
            {
                "role": "assistant",
                "content": [{"type": "tool_use", "id": "1", "name": "f", "input": {"id": text}}],
            },
            {"role": "user", "content": [result]},
        ],
        "tools": [{"name": "f", "description": text, "input_schema": {}, "input_examples": [{"id": text}]}],
    }


def converse(text):
    image = {"image": {"format": "png", "source": {"bytes": "AAAA"}}}
    return {
        "system": [{"text": text}],
        "messages": [
            {"role": "user", "content": [{"text": text}, image]},
            {
                "role": "assistant",
                "content": [{"toolUse": {"toolUseId": "1", "name": "f", "input": {"q": text}}}],
            },
            {"role": "user", "content": [{"toolResult": {"toolUseId": "1", "content": [{"text": text}]}}]},
        ],
        "promptVariables": {"topic": {"text": text}},
    }


def ollama(text):
    call = {"function": {"name": "f", "arguments": {"q": text}}}
    return {
        "model": "m",
        "messages": [
            {"role": "user", "content": text, "images": ["AAAA"]},
            {"role": "assistant", "thinking": text, "tool_calls": [call]},
            {"role": "tool", "content": text},
        ],
    }


REQUESTS = {
    "/v1beta/models/m:generateContent": gemini,
    "/v1beta/models/m:countTokens": lambda text: {"generateContentRequest": gemini(text)},
    "/v1beta/models/m:embedContent": lambda text: {"content": {"parts": [{"text": text}]}, "title": text},
    "/v1beta/interactions": interaction,
    "/v1/messages": anthropic,
    "/model/m/converse": converse,
    "/model/meta.llama3/invoke": lambda text: {"prompt": text},
    "/api/chat": ollama,
}


@pytest.mark.parametrize("path", REQUESTS)
@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(before=st.text(max_size=5), after=st.text(max_size=5))
def test_a_redaction_leaves_no_copy_and_changes_nothing_else(path, before, after):
    request = request_for(path, REQUESTS[path](before + SECRET + after) | {"later": 7})
    shown(request)
    redact(request)
    assert json.loads(request.encode()) == REQUESTS[path](before + MASK + after) | {"later": 7}


def variants(path):
    for position in range(len(list(objects_in(REQUESTS[path]("a"))))):
        body = REQUESTS[path]("a")
        yield body, list(objects_in(body))[position]


@pytest.mark.parametrize("path", REQUESTS)
def test_text_in_an_unknown_member_is_shown_and_can_be_redacted(path):
    for body, owner in variants(path):
        # There an unknown member is a built-in tool, whose settings can hold credentials.
        if "functionDeclarations" not in owner:
            owner["future"] = {"words": [SECRET]}
            request = request_for(path, body)
            redact(request)
            assert json.loads(request.encode()) == json.loads(json.dumps(body).replace(SECRET, MASK)), owner


@pytest.mark.parametrize("path", REQUESTS)
def test_a_member_of_the_wrong_type_is_read_or_refused_and_never_a_crash(path):
    for body, owner in variants(path):
        for key, original in list(owner.items()):
            for wrong in (None, 3, "x", [], ["x"], [{}], {"x": 1}):
                owner[key] = wrong
                with suppress(Unreadable, CannotApply):
                    request = request_for(path, body)
                    if request is not None and (content := request.content()) is not None:
                        assert "input_messages" in json.dumps(content.to_json())
                        assert estimate_tokens(content) < 500
                        request.set_max_tokens(5)
                        request.set_model("other")
                        request.check_movable()
            owner[key] = original


@pytest.mark.parametrize(
    "path",
    [
        "/v1beta/models/old:%67enerateContent",
        "/v1/projects/p/locations/eu/publishers/anthropic/models/old:%72awPredict",
        "//model/old/converse/",
    ],
)
def test_a_new_model_reaches_a_path_that_is_oddly_spelled(path):
    request = request_for(path, {})
    request.set_model("new")
    assert request_for(request.path, json.loads(request.encode())).model == "new"


LINK = f"https://files.test/{SECRET}.png"


def one_block(block):
    return {"model": "m", "messages": [{"role": "user", "content": [block]}]}


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/messages", one_block({"type": "image", "source": {"type": "url", "url": LINK}})),
        ("/model/m/converse", one_block({"image": {"source": {"s3Location": {"uri": LINK}}}})),
        ("/v1beta/models/m:generateContent", {"contents": [{"parts": [{"fileData": {"file_uri": LINK}}]}]}),
        ("/v1beta/interactions", {"model": "m", "input": [{"type": "image", "uri": LINK}]}),
    ],
)
def test_the_address_of_linked_media_can_be_redacted(path, body):
    request = request_for(path, body)
    redact(request)
    assert json.loads(request.encode()) == json.loads(json.dumps(body).replace(SECRET, MASK))
