import json

from tests.formats.sdk_bench import JSON, MASK, SECRET, as_json, output_parts, redact, request_for


def test_a_repeated_text_is_shown_once_and_redacted_everywhere():
    def response(text):
        message = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
        return {"output": [message], "gateway": {"echo": [text, text]}}

    request = request_for("/v1/responses", {"model": "m", "input": "Hello"})
    answer = request.read_answer(JSON, as_json(response(SECRET)))
    assert output_parts(answer) == [{"type": "text", "content": SECRET}]
    redact(answer)
    assert json.loads(answer.encode()) == response(MASK)
