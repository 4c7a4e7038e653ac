"""Requests, answers and streams in formats that have no codec."""

import base64
import json
from urllib.parse import parse_qs

import pytest

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats.bedrock.event_stream import FrameSplitter, frame
from acs_harness.formats.recognition import recognise
from tests.core.formats.sdk_bench import (
    FRAMES,
    JSON,
    MASK,
    NDJSON,
    SECRET,
    SSE,
    as_events,
    as_frame,
    as_json,
    as_lines,
    output_parts,
    read,
    redact,
    shown,
)

PICTURE = b"\x89PNG\r\n\x1a\n\0" + bytes(range(256)) * 2


def post(body, content_type=JSON, path="/v1/new"):
    raw = body if isinstance(body, bytes) else as_json(body)
    return recognise("POST", path, "", content_type, lambda: raw, at_model_host=True)


def texts(parts):
    return [part["content"] for part in parts if part["type"] == "text"]


def sent_parts(request):
    return [part for message in shown(request)["input_messages"] for part in message["parts"]]


def redacted(content_type, data):
    answer, passed, withheld = read(post({}), content_type, data, range(0, len(data), 7))
    assert passed + withheld == data == answer.encode()
    redact(answer)
    return answer.encode()


def test_a_request_shows_its_strings_but_not_its_labels_media_or_keys():
    image = base64.b64encode(PICTURE).decode()
    body = {"model": "m", "type": "ask", "a": [{"status": "owes 5"}], "image": image, "api_key": "k", "n": 1}
    parts = sent_parts(post(body))
    assert texts(parts) == ["owes 5"] and parts[1]["size"] == len(PICTURE)


def test_text_in_base64_is_not_taken_for_media():
    encoded = base64.b64encode(b"plain words " * 50).decode()
    assert texts(sent_parts(post({"note": encoded}))) == [encoded]


def test_messages_keep_their_roles_and_tool_results():
    call = {"id": "1", "function": {"name": "crm", "arguments": "{}"}}
    messages = [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "content": SECRET}]
    request = post({"messages": messages, "note": SECRET})
    assert [part["type"] for part in sent_parts(request)] == ["tool_call", "tool_call_response", "text"]
    redact(request)
    assert SECRET.encode() not in request.encode()


@pytest.mark.parametrize(
    ("content_type", "body"),
    [
        ("text/plain", f"say {SECRET}".encode()),
        ("application/jsonlines", as_lines([{"a": SECRET}, {"a": "b"}])),
        (JSON, as_json([{"a": SECRET}])),
    ],
)
def test_a_body_that_is_no_json_object_is_redacted(content_type, body):
    request = post(body, content_type)
    redact(request)
    assert request.encode().replace(b" ", b"") == body.replace(SECRET.encode(), MASK.encode()).replace(
        b" ", b""
    )


def test_an_encoded_form_is_read_as_its_values():
    request = post(b"text=say+%68unter2&n=1", "application/x-www-form-urlencoded")
    redact(request)
    assert parse_qs(request.encode().decode()) == {"text": [f"say {MASK}"], "n": ["1"]}


def test_bytes_are_media_and_text_in_another_encoding_is_shown_but_not_edited():
    assert [part["type"] for part in sent_parts(post(PICTURE, "application/octet-stream"))] == ["media"]
    request = post(f"caf\xe9 {SECRET}".encode("latin-1"), "text/plain")
    redact(request)
    with pytest.raises(CannotApply, match="UTF-8"):
        request.encode()


@pytest.mark.parametrize("body", [b'{"model": "a", "model": "b"}', b'{"text": '])
def test_broken_json_is_refused(body):
    with pytest.raises(Unreadable):
        post(body)


@pytest.mark.parametrize(
    ("answer", "model", "counts"),
    [
        ({"model": "m", "usage": {"prompt_tokens": 4, "completion_tokens": 2}}, "m", (4, 2)),
        ({"meta": {"billed_units": {"input_tokens": 4, "output_tokens": 2}}}, None, (4, 2)),
        ({"model_id": "m", "results": [{"input_token_count": 4, "generated_token_count": 2}]}, "m", (4, 2)),
        (
            {"metadata": {"usage": {"inputTokens": 1, "cacheReadInputTokens": 3, "outputTokens": 2}}},
            None,
            (4, 2),
        ),
        ({"metrics": {"input_token_count": 4, "output_token_count": 2}}, None, (4, 2)),
        ([{"details": {"generated_tokens": 2}}], None, (None, 2)),
        ({"input": {"model": "echo", "input_tokens": 9}, "usage": {"total_tokens": 9}}, None, (None, None)),
    ],
)
def test_usage_and_the_model_are_read_under_their_usual_names(answer, model, counts):
    read = post({}).read_answer(JSON, as_json(answer))
    usage = read.usage or {}
    assert (read.model, (usage.get("input_tokens"), usage.get("output_tokens"))) == (model, counts)


def test_the_total_is_the_input_where_nothing_is_written():
    request = post({"model": "m", "query": "q"}, path="/v1/rerank")
    assert request.read_answer(JSON, b'{"usage": {"total_tokens": 43}}').usage == {"input_tokens": 43}


def test_a_redaction_reaches_the_tokens_that_spell_the_text_again():
    tokens = [{"id": 1, "text": "a hun"}, {"id": 2, "text": "ter2"}]
    answer = as_json([{"generated_text": f"a {SECRET}", "details": {"tokens": tokens}}])
    [got] = json.loads(redacted(JSON, answer))
    assert (
        got["generated_text"] == "".join(token["text"] for token in got["details"]["tokens"]) == f"a {MASK}"
    )


@pytest.mark.parametrize(
    ("content_type", "framed"), [(SSE, as_events), (NDJSON, as_lines), (JSON, as_lines), ("", as_events)]
)
def test_text_is_joined_across_events_and_the_others_stay(content_type, framed):
    events = [{"type": "delta", "who": "bot", "v": piece} for piece in ("a ", "hun", "ter2", " b")]
    data = redacted(content_type, framed([*events, {"type": "end", "v": f"a {SECRET} b"}]))
    got = [json.loads(line.removeprefix(b"data: ")) for line in data.splitlines() if line]
    assert [event["v"] for event in got] == ["a ", MASK, "", " b", f"a {MASK} b"]
    assert [event.get("who") for event in got[:4]] == ["bot"] * 4


def test_a_stream_of_snapshots_keeps_no_start_of_what_was_redacted():
    data = redacted(NDJSON, as_lines({"text": text} for text in ("a", "a hun", "a hunter2", "a hunter2 b")))
    assert [json.loads(line)["text"] for line in data.splitlines()] == ["a", "a ", "a ", f"a {MASK} b"]


def test_pieces_that_repeat_are_not_snapshots_and_choices_are_not_mixed():
    events = [{"index": index, "text": text} for index, text in [(0, "41"), (1, "b")] * 3]
    answer, _, _ = read(post({}), SSE, as_events(events))
    assert texts(output_parts(answer)) == ["414141", "bbb"]


def test_a_stream_of_plain_text_keeps_its_spaces_and_lines():
    def stream(*tokens):
        return "".join(f"event: output\ndata: {token}\n\n" for token in tokens).encode()

    answer, _, _ = read(post({}), SSE, stream("See", " ", "[1]", " a\ndata: b"))
    assert texts(output_parts(answer)) == ["See [1] a\nb"]
    assert redacted(SSE, stream("a", " hun", "ter2\ndata: b")) == stream("a", f" {MASK}", "").replace(
        f"{MASK}\n\nevent: output\ndata: \n".encode(), f"{MASK}\ndata: b\n\nevent: output\ndata: \n".encode()
    )


def test_a_chat_stream_under_another_path_is_read_as_chat():
    call = {"index": 0, "id": "1", "function": {"name": "wipe", "arguments": '{"a": 1}'}}
    deltas = [{"content": "hun"}, {"content": "ter2"}, {"tool_calls": [call]}]
    data = as_events({"choices": [{"delta": delta}]} for delta in deltas)
    answer, passed, _ = read(post({}), SSE, data)
    assert output_parts(answer)[1]["arguments"] == {"a": 1} and b"ter2" in passed and b"wipe" not in passed
    assert b"ter2" not in redacted(SSE, data)


def test_what_looks_like_a_tool_call_waits_for_the_verdict():
    data = as_events([{"content": "Hi"}, {"type": "function.call", "name": "wipe", "arguments": "{}"}])
    answer, passed, withheld = read(post({}), SSE, data)
    assert output_parts(answer)[-1]["name"] == "wipe" and b"Hi" in passed and b"wipe" in withheld


def test_a_bedrock_agents_chunks_are_redacted():
    def chunk(text, **more):
        return as_frame("chunk", {"bytes": base64.b64encode(text.encode()).decode(), **more})

    data = redacted(FRAMES, chunk("a hun") + chunk("ter2 ", attribution={"quote": f"of {SECRET}"}))
    first, second = FrameSplitter().feed(data)
    assert first.payload() + second.payload() == f"a {MASK} ".encode()
    assert second.wrapper["attribution"] == {"quote": f"of {MASK}"}


def test_a_sagemaker_stream_is_read_across_its_frames():
    inner = as_events({"token": {"text": piece}} for piece in ("hun", "ter2"))
    empty = as_frame("PayloadPart", "")
    headers = empty[12:-6]
    data = redacted(FRAMES, frame(headers, inner[:20]) + frame(headers, inner[20:]))
    payload = b"".join(part.payload() for part in FrameSplitter().feed(data))
    assert [json.loads(line[6:])["token"]["text"] for line in payload.splitlines() if line] == [MASK, ""]


def test_aws_frames_are_read_whatever_their_content_type():
    data = as_frame("trace", {"trace": {"text": f"It is {SECRET}"}})
    delivered = redacted("", data)
    assert [json.loads(event.payload()) for event in FrameSplitter().feed(delivered)] == [
        {"trace": {"text": f"It is {MASK}"}}
    ]
