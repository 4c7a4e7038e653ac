"""Masks and redactions in the streams and tool calls of Cohere, and of formats with no codec."""

import json
import re

import httpx
import pytest

from acs_harness import Guard
from tests.core.formats.sdk_bench import JSON, SSE, as_events, as_json, as_lines

ADDRESS = "ann@example.com"
ASKED = f"Write to {ADDRESS}"
MASK = {"id": "mask", "mask": {"detect": ["email"], "tools": ["mail"]}}
REDACT = {"id": "hide", "hook": "modelCallResult", "redact": "hunter2"}
LINES = "application/stream+json"


def cohere_v2(pieces):
    events = [
        {"type": "content-delta", "index": 0, "delta": {"message": {"content": {"text": piece}}}}
        for piece in pieces
    ]
    return as_events([*events, {"type": "message-end", "delta": {"finish_reason": "COMPLETE"}}], "type")


def cohere_v1(pieces):
    end = {"event_type": "stream-end", "finish_reason": "COMPLETE", "response": {"text": "".join(pieces)}}
    return as_lines([*({"event_type": "text-generation", "text": piece} for piece in pieces), end])


def tgi(pieces):
    events = [{"token": {"text": piece}} for piece in pieces] + [{"generated_text": "".join(pieces)}]
    return b"".join(b"data: " + as_json(event) + b"\n\n" for event in events)


MESSAGES = {"model": "m", "messages": [{"role": "user", "content": ASKED}]}
# The path, the request, the answer's type and its maker, and whether text flows before the stream ends.
STREAMS = {
    "cohere v2": ("/v2/chat", MESSAGES | {"stream": True}, SSE, cohere_v2, True),
    "cohere v1": ("/v1/chat", {"message": ASKED, "stream": True}, LINES, cohere_v1, True),
    "no codec": ("/generate_stream", {"inputs": ASKED}, SSE, tgi, False),
}


@pytest.fixture
def exchange(tmp_path):
    """Gives the body sent, the answer as the caller got it, and whether it began before the server's end."""

    def post(rule, path, body, content_type, answer_to, **settings):
        (tmp_path / "policy.yaml").write_text(json.dumps({"version": 2, "rules": [rule]}))
        sent, got, early = [], [], []

        def lines():
            placeholder = re.search(r"<EMAIL_\w+>|$", sent[0])[0]
            yield from answer_to(placeholder).splitlines(keepends=True)
            early.append(bool(got))

        def serve(request):
            sent.append(request.read().decode())
            return httpx.Response(200, headers={"content-type": content_type}, content=lines())

        with (
            Guard(policy_file=tmp_path / "policy.yaml", **settings).scope(),
            httpx.Client(transport=httpx.MockTransport(serve)) as client,
            client.stream("POST", "http://model.test" + path, json=body) as answer,
        ):
            got.extend(answer.iter_text())
        return sent[0], "".join(got), early[0]

    return post


def streamed_text(answer):
    return "".join(re.findall(r'"text": ?"([^"]*)"', answer.partition("stream-end")[0]))


@pytest.mark.parametrize("streaming", ["auto", "live"])
@pytest.mark.parametrize("name", STREAMS)
def test_a_placeholder_in_pieces_is_restored(exchange, name, streaming):
    *call, make, flows = STREAMS[name]

    def answer(placeholder):
        return make(["Sure. ", "I wrote ", placeholder[:5], placeholder[5:], " today."])

    sent, got, early = exchange(MASK, *call, answer, streaming=streaming)
    assert ADDRESS not in sent and "EMAI" not in got
    assert (streamed_text(got), early) == (f"Sure. I wrote {ADDRESS} today.", flows)


@pytest.mark.parametrize("name", STREAMS)
def test_a_match_in_pieces_is_redacted(exchange, name):
    *call, make, flows = STREAMS[name]
    _, got, early = exchange(REDACT, *call, lambda _: make(["Sure. ", "It is ", "hun", "ter2", " today."]))
    assert "hun" not in got and "ter2" not in got
    assert streamed_text(got) == "Sure. It is [REDACTED] today." and (flows or not early)


def v2_call(name, to):
    call = {"id": "c", "function": {"name": name, "arguments": json.dumps({"to": to})}}
    return as_json({"message": {"tool_calls": [call]}})


def v1_call(name, to):
    call, arguments = {"name": name, "parameters": {"to": to}}, json.dumps({"to": to})
    deltas = [{"name": name}, {"parameters": arguments[:12]}, {"parameters": arguments[12:]}]
    chunks = [{"event_type": "tool-calls-chunk", "tool_call_delta": {"index": 0} | delta} for delta in deltas]
    whole = {"event_type": "tool-calls-generation", "tool_calls": [call]}
    return as_lines([*chunks, whole, {"event_type": "stream-end", "response": {"tool_calls": [call]}}])


def mistral_call(name, to):
    return as_json(
        {"outputs": [{"type": "function.call", "name": name, "arguments": json.dumps({"to": to})}]}
    )


CONVERSATION = ("/v1/conversations", {"model": "m", "inputs": ASKED}, JSON)


@pytest.mark.parametrize("tool", ["mail", "search"])
@pytest.mark.parametrize(
    ("call", "make"),
    [
        (("/v2/chat", MESSAGES, JSON), v2_call),
        (STREAMS["cohere v1"][:3], v1_call),
        (CONVERSATION, mistral_call),
    ],
    ids=STREAMS,
)
def test_only_a_trusted_tool_gets_the_real_value_in_any_copy_of_its_call(exchange, call, make, tool):
    _, got, _ = exchange(MASK, *call, lambda placeholder: make(tool, placeholder))
    assert (ADDRESS in got, "<EMA" in got) == (tool == "mail", tool != "mail")


def test_a_made_up_placeholder_does_not_reach_a_trusted_tool_in_a_format_with_no_codec(exchange):
    _, got, _ = exchange(MASK, *CONVERSATION, lambda _: mistral_call("mail", "<EMAIL_a1b2c3d4>"))
    assert "blocked by policy" in got


def test_a_hosted_agents_answer_is_restored(exchange):
    call = ("/retrieveAndGenerate", {"input": {"text": ASKED}}, JSON)
    sent, got, _ = exchange(MASK, *call, lambda placeholder: as_json({"output": {"text": placeholder}}))
    assert ADDRESS not in sent and json.loads(got) == {"output": {"text": ADDRESS}}


def test_a_mask_redacts_where_there_is_no_answer_to_restore(exchange):
    sent, _, _ = exchange(MASK, "/embed", {"inputs": [ASKED]}, JSON, lambda _: b"[[0.5]]")
    assert json.loads(sent) == {"inputs": ["Write to [EMAIL]"]}
