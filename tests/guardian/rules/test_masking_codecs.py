"""In each codec, masking and then restoring any text gives it back, and no masked value is sent."""

import json
import re
from itertools import pairwise

import httpx
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from acs_harness import Guard
from acs_harness.protocol.placeholders import PLACEHOLDER
from tests.core.formats import canned_answers as canned
from tests.core.formats import openai_samples as samples
from tests.core.formats import test_block_requests as blocks
from tests.core.formats.sdk_bench import JSON, SSE, as_json, leaves, read, request_for

EMAIL = "ada@example.com"


def chat(text):
    call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": json.dumps({"q": text})}}
    messages = [
        {"role": "system", "content": text},
        {"role": "user", "content": [{"type": "text", "text": text}]},
        {"role": "assistant", "reasoning_content": text, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": text},
    ]
    return {"model": "m", "messages": messages}


def responses(text):
    items = [
        {"role": "user", "content": text},
        {"type": "function_call", "call_id": "1", "name": "f", "arguments": json.dumps({"q": text})},
        {"type": "function_call_output", "call_id": "1", "output": text},
    ]
    return {"model": "m", "instructions": text, "input": items}


def chat_whole(pieces):
    function = {"name": "save", "arguments": json.dumps(canned.arguments(pieces))}
    calls = [{"id": "1", "type": "function", "function": function}]
    return as_json(samples.completion({"content": "".join(pieces), "tool_calls": calls}))


def streamed(events_of):
    return lambda pieces: samples.sse(events_of(pieces, canned.argument_pieces(pieces)))


ANSWERS = canned.ANSWERS | {
    "chat": ("/v1/chat/completions", {"stream": True}, SSE, streamed(samples.chat_chunks)),
    "chat whole": ("/v1/chat/completions", {}, JSON, chat_whole),
    "responses": ("/v1/responses", {"stream": True}, SSE, streamed(samples.response_events)),
    "responses whole": (
        "/v1/responses",
        {},
        JSON,
        lambda pieces: as_json(samples.response([samples.message_item("".join(pieces))])),
    ),
}
REQUESTS = {
    "gemini": blocks.gemini,
    "interactions": blocks.interaction,
    "anthropic": blocks.anthropic,
    "converse": blocks.converse,
    "nova": blocks.converse,
    "llama": lambda text: {"prompt": text},
    "ollama": blocks.ollama,
    "chat": chat,
    "responses": responses,
}

awkward = st.text(
    st.one_of(st.sampled_from('"\\\n<>{}\u00fc\U0001f600'), st.characters(codec="utf-8")), max_size=6
)


@st.composite
def texts(draw):
    """A text, and the values in it that must be masked. Some are JSON, with JSON inside."""
    prose = f"{draw(awkward)} {EMAIL} {draw(awkward)}"
    if draw(st.booleans()):
        return prose, [EMAIL]
    name = f"Zo{draw(awkward)}la"
    record = {
        "customer_name": name,
        "note": prose,
        "inner": json.dumps([f"Dear {name}."], ensure_ascii=False),
    }
    return json.dumps(record, ensure_ascii=False), [EMAIL, name]


def strings_at_any_depth(value):
    for _, text in leaves(value):
        yield text
        try:
            yield from strings_at_any_depth(json.loads(text))
        except ValueError:
            continue


@pytest.fixture(scope="module")
def guard(tmp_path_factory):
    policy = tmp_path_factory.mktemp("mask") / "policy.yaml"
    policy.write_text("version: 2\nrules: [{id: m, mask: {detect: [email], keys: [customer_name]}}]")
    guard = Guard(policy_file=policy)
    yield guard
    guard.close()


@pytest.mark.parametrize("name", ANSWERS)
@settings(max_examples=12, derandomize=True, deadline=None, database=None)
@given(sample=texts(), cuts=st.lists(st.integers(1, 60), max_size=4))
def test_masking_and_then_restoring_gives_the_text_back(guard, name, sample, cuts):
    text, values = sample
    assume(not re.search(PLACEHOLDER, text))
    target, fixed, content_type, answer_of = ANSWERS[name]
    body = fixed | REQUESTS[name.removeprefix("bedrock ").split()[0]](text)
    seen = []

    def provider(request):
        seen.append(json.loads(request.content))
        masked = next(each for _, each in leaves(seen[0]) if "<EMAIL_" in each and '"q"' not in each)
        seen.append(masked)
        edges = sorted({0, *(cut for cut in cuts if cut < len(masked)), len(masked)})
        data = answer_of([masked[start:end] for start, end in pairwise(edges)])
        return httpx.Response(200, headers={"content-type": content_type}, content=iter([data]))

    with guard.scope(), httpx.Client(transport=httpx.MockTransport(provider)) as client:
        data = client.post(f"http://127.0.0.1{target}", json=body).raise_for_status().content

    sent, masked = seen
    assert not [value for value in values for each in strings_at_any_depth(sent) if value in each]
    if len(values) > 1:
        assert json.loads(json.loads(masked)["inner"]) == [f"Dear {json.loads(masked)['customer_name']}."]
    [message] = read(request_for(target, body), content_type, data)[0].content().to_json()["output_messages"]
    assert text in [part.get("content") for part in message["parts"]]
    assert all(
        part["arguments"] == {"note": text} for part in message["parts"] if part["type"] == "tool_call"
    )
    assert not re.search(PLACEHOLDER.encode(), data)
