import json

import pytest

from acs_harness.errors import CannotApply
from tests.core.formats.sdk_bench import (
    JSON,
    MASK,
    SECRET,
    SSE,
    as_events,
    as_json,
    output_parts,
    read,
    redact,
    request_for,
)


def test_a_repeated_text_is_shown_once_and_redacted_everywhere():
    def response(text):
        message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        return {"output": [message], "gateway": {"echo": [text, text]}}

    request = request_for("/v1/responses", {"model": "m", "input": "Hello"})
    answer = request.read_answer(JSON, as_json(response(SECRET)))
    assert output_parts(answer) == [{"type": "text", "content": SECRET}]
    redact(answer)
    assert json.loads(answer.encode()) == response(MASK)


def chat_stream(*deltas):
    return as_events({"choices": [{"index": 0, "delta": delta}]} for delta in deltas)


def redacted(stream):
    answer, _, _ = read(request_for("/v1/chat/completions", {"model": "m", "messages": []}), SSE, stream)
    redact(answer)
    return answer.encode()


@pytest.mark.parametrize(("kind", "member"), [("function", "arguments"), ("custom", "input")])
@pytest.mark.parametrize("times", [1, 2])
def test_streamed_arguments_that_come_parsed_are_redacted_and_lose_nothing(kind, member, times):
    def stream(text):
        call = {
            "index": 0,
            kind: {"name": "save", member: {"note": text, "rows": [1, text], "urgent": False}},
        }
        return chat_stream(*[{"tool_calls": [call]}] * times)

    assert redacted(stream(SECRET)).replace(b" ", b"") == stream(MASK).replace(b" ", b"")


@pytest.mark.parametrize(
    "delta",
    [
        {"role": "tool", "content": {"note": SECRET}},
        {"content": [{"type": "input_json", "data": {"note": SECRET}}]},
    ],
)
def test_a_redaction_that_cannot_reach_the_chunks_is_refused(delta):
    with pytest.raises(CannotApply):
        redacted(chat_stream(delta))
