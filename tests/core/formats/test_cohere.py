"""Cohere's two chat APIs, in the shapes of its SDK's types."""

import json

import pytest

from acs_harness.errors import CannotApply
from tests.core.formats.sdk_bench import (
    FRAMES,
    JSON,
    MASK,
    SECRET,
    SSE,
    as_chunks,
    as_events,
    as_json,
    as_lines,
    output_parts,
    read,
    redact,
    request_for,
    shown,
)

COUNTS = {
    "billed_units": {"input_tokens": 7.0, "output_tokens": 2},
    "tokens": {"input_tokens": 69, "output_tokens": 3},
}
CITATION = {"start": 2, "end": 5, "text": "hun", "sources": [{"type": "tool", "tool_output": {"a": "b"}}]}
ARGUMENTS = json.dumps({"key": SECRET})
V2_CALL = {"id": "c1", "type": "function", "function": {"name": "crm", "arguments": ARGUMENTS}}
V1_CALL = {"name": "crm", "parameters": {"key": SECRET}}
V2_REQUEST = {
    "model": "m",
    "messages": [
        {"role": "system", "content": SECRET},
        {"role": "user", "content": [{"type": "text", "text": SECRET}]},
        {"role": "assistant", "tool_plan": SECRET, "tool_calls": [V2_CALL]},
        {
            "role": "tool",
            "tool_call_id": "c1",
            "content": [{"type": "document", "document": {"data": SECRET}}],
        },
    ],
    "documents": [SECRET, {"data": {"status": SECRET}}],
    "tools": [{"type": "function", "function": {"name": "crm", "description": SECRET, "parameters": {}}}],
}
V1_REQUEST = {
    "message": SECRET,
    "preamble": SECRET,
    "chat_history": [{"role": "CHATBOT", "message": SECRET, "tool_calls": [V1_CALL]}],
    "tool_results": [{"call": V1_CALL, "outputs": [{"owes": SECRET}]}],
    "documents": [{"id": SECRET}],
    "tools": [{"name": "crm", "description": SECRET, "parameter_definitions": {"key": {"type": "str"}}}],
}
V2_ANSWER = {
    "id": "r1",
    "finish_reason": "TOOL_CALL",
    "usage": COUNTS,
    "logprobs": [{"text": "ter2"}],
    "message": {
        "role": "assistant",
        "tool_plan": "Look",
        "content": [{"type": "text", "text": f"a {SECRET}"}],
        "citations": [CITATION],
        "tool_calls": [V2_CALL],
    },
}
V1_ANSWER = {
    "response_id": "r1",
    "text": f"a {SECRET}",
    "citations": [CITATION],
    "tool_calls": [V1_CALL],
    "chat_history": [{"role": "CHATBOT", "message": f"a {SECRET}", "tool_calls": [V1_CALL]}],
    "finish_reason": "COMPLETE",
    "meta": COUNTS,
}


def event(kind, **message):
    return {"type": kind, "index": 0, "delta": {"message": message}}


V2_EVENTS = [
    {"id": "r1"} | event("message-start", role="assistant", content=[], tool_plan="", tool_calls=[]),
    event("tool-plan-delta", tool_plan="Look"),
    event("content-start", content={"type": "text", "text": ""}),
    *(event("content-delta", content={"text": text}) for text in ("a hun", "ter2")),
    event("citation-start", citations=CITATION),
    event("tool-call-start", tool_calls=V2_CALL | {"function": {"name": "crm", "arguments": ""}}),
    *(
        event("tool-call-delta", tool_calls={"function": {"arguments": a}})
        for a in (ARGUMENTS[:12], ARGUMENTS[12:])
    ),
    {"type": "message-end", "delta": {"finish_reason": "TOOL_CALL", "usage": COUNTS}},
]
V1_EVENTS = [
    {"event_type": "stream-start", "generation_id": "g1"},
    *({"event_type": "text-generation", "text": text} for text in ("a hun", "ter2")),
    {"event_type": "citation-generation", "citations": [CITATION]},
    *(
        {"event_type": "tool-calls-chunk", "tool_call_delta": {"index": 0, "parameters": piece}}
        for piece in (ARGUMENTS[:12], ARGUMENTS[12:])
    ),
    {"event_type": "tool-calls-generation", "tool_calls": [V1_CALL]},
    {"event_type": "stream-end", "finish_reason": "COMPLETE", "response": V1_ANSWER},
]
STREAM = {"stream": True}


@pytest.mark.parametrize(("path", "body"), [("/v2/chat", V2_REQUEST), ("/v1/chat", V1_REQUEST)])
def test_all_the_text_of_a_request_is_redacted(path, body):
    request = request_for(path, body)
    content = shown(request)
    assert content["system_instructions"] == [{"type": "text", "content": SECRET}]
    assert [tool["name"] for tool in content["tool_definitions"]] == ["crm"]
    assert request.content().parts("input_messages", "tool_call_response")
    redact(request)
    assert json.loads(request.encode()) == json.loads(json.dumps(body).replace(SECRET, MASK))


@pytest.mark.parametrize(
    ("path", "body", "content_type", "data"),
    [
        ("/v2/chat", V2_REQUEST, JSON, as_json(V2_ANSWER)),
        ("/v2/chat", V2_REQUEST | STREAM, SSE, as_events(V2_EVENTS, "type") + b"data: [DONE]\n\n"),
        ("/v1/chat", V1_REQUEST, JSON, as_json(V1_ANSWER)),
        ("/v1/chat", V1_REQUEST | STREAM, "application/stream+json", as_lines(V1_EVENTS)),
        ("/model/cohere.command-r-v1/invoke-with-response-stream", V1_REQUEST, FRAMES, as_chunks(V1_EVENTS)),
    ],
    ids=["v2", "v2 stream", "v1", "v1 stream", "bedrock"],
)
def test_an_answer_is_read_and_a_redaction_leaves_no_copy(path, body, content_type, data):
    answer, passed, withheld = read(request_for(path, body), content_type, data, range(0, len(data), 11))
    assert passed + withheld == data and b"key" not in passed
    assert (answer.response_id, answer.finish_reasons) == ("r1", ["tool_call"])
    assert answer.usage == {"input_tokens": 7, "output_tokens": 2}
    parts = output_parts(answer)
    assert next(part["content"] for part in parts if part["type"] == "text") == f"a {SECRET}"
    assert [part["arguments"] for part in parts if part["type"] == "tool_call"] == [{"key": SECRET}]

    redact(answer)
    delivered = answer.encode()
    after = json.dumps(output_parts(read(request_for(path, body), content_type, delivered)[0]))
    assert f"a {MASK}" in after and "hun" not in after and b"ter2" not in delivered


def test_a_call_is_capped_and_moved():
    request = request_for("/v2/chat", V2_REQUEST | {"thinking": {"type": "enabled", "token_budget": 500}})
    request.set_max_tokens(100)
    request.set_model("other")
    request.check_movable()
    assert request.for_route("key") == ("/chat", {"authorization": "Bearer key"})
    sent = json.loads(request.encode())
    assert (sent["model"], sent["max_tokens"], sent["thinking"]["token_budget"]) == ("other", 100, 50)


def test_a_connectors_token_is_not_shown_and_its_call_cannot_be_moved():
    request = request_for("/v1/chat", {"message": "a", "connectors": [{"user_access_token": SECRET}]})
    assert SECRET not in json.dumps(shown(request))
    with pytest.raises(CannotApply):
        request.check_movable()
