"""What holds for the answers of Gemini, Anthropic, Bedrock and Ollama alike."""

import base64
import json
from contextlib import suppress

import pytest
from botocore.eventstream import EventStreamBuffer
from hypothesis import given, settings
from hypothesis import strategies as st

from acs_harness.errors import Unreadable
from tests.core.formats import canned_answers as canned
from tests.core.formats.sdk_bench import (
    FRAMES,
    MASK,
    as_chunks,
    as_events,
    as_frames,
    as_json,
    as_lines,
    leaves,
    objects_in,
    output_parts,
    read,
    redact,
    request_for,
    shown,
)

quick = settings(max_examples=20, derandomize=True, deadline=None, database=None)
# No JSON that the test makes has these characters anywhere but in the secret.
SECRET = "ЖЩЮЯ"
PIECES = ["Hello ", "wörld 🌍", '"}\\']
filler = st.text(st.sampled_from('ab é🌍"\\{}[],\n\r\u2028'), max_size=6)


def read_case(name, data, cuts=()):
    target, body, content_type, _ = canned.ANSWERS[name]
    return read(request_for(target, body), content_type, data, cuts)


def made(name, pieces=PIECES):
    return canned.ANSWERS[name][3](pieces)


def payloads(name, data):
    """The JSON in an answer's bytes, out of its frames and base64."""
    if canned.ANSWERS[name][2] != FRAMES:
        return data
    parser = EventStreamBuffer()
    parser.add_data(data)
    wrappers = [(json.loads(message.payload), message.payload) for message in parser]
    return b"".join(
        base64.b64decode(wrapper["bytes"]) if "bytes" in wrapper else raw for wrapper, raw in wrappers
    )


def facts(answer):
    return (
        shown(answer),
        answer.model,
        answer.response_id,
        answer.finish_reasons,
        answer.usage,
        answer.error_type,
    )


@pytest.mark.parametrize("name", canned.ANSWERS)
def test_text_tool_call_and_usage_are_described(name):
    answer, _, _ = read_case(name, made(name))
    text, *calls = output_parts(answer)
    assert text == {"type": "text", "content": "".join(PIECES)}
    assert (answer.usage["input_tokens"], answer.usage["output_tokens"], answer.error_type) == (100, 25, None)
    expected = [] if name == "bedrock llama" else [("tool_call", "save", canned.arguments(PIECES))]
    assert [(call["type"], call["name"], call["arguments"]) for call in calls] == expected
    assert answer.finish_reasons == ["tool_call" if expected else "stop"]


@pytest.mark.parametrize("name", canned.STREAMS)
def test_a_live_stream_passes_text_and_withholds_the_tool_call_and_the_end(name):
    data = made(name)
    answer, live, withheld = read_case(name, data)
    assert live + withheld == data == answer.encode()
    assert "wörld".encode() in payloads(name, live)
    assert b"save" not in payloads(name, live)
    assert withheld


@pytest.mark.parametrize("name", canned.STREAMS)
@quick
@given(pieces=st.lists(filler, min_size=1, max_size=4), choices=st.data())
def test_how_the_bytes_are_split_changes_nothing(name, pieces, choices):
    data = made(name, pieces)
    cuts = choices.draw(st.lists(st.integers(0, len(data)), max_size=20) | st.just(range(len(data))))
    whole, *expected = read_case(name, data)
    split, *passed = read_case(name, data, cuts)
    assert (facts(split), passed) == (facts(whole), expected)


@pytest.mark.parametrize("name", canned.ANSWERS)
@quick
@given(before=filler, after=filler, cut=st.integers(0, len(SECRET)))
def test_a_redaction_leaves_no_copy_and_keeps_unknown_members(name, before, after, cut):
    answer, _, _ = read_case(name, made(name, [before + SECRET[:cut], SECRET[cut:] + after]))
    redact(answer, SECRET)
    edited = answer.encode()
    for letter in SECRET:
        assert letter.encode() not in payloads(name, edited)
        assert json.dumps(letter)[1:-1].encode() not in payloads(name, edited)
    assert b'"later"' in payloads(name, edited)
    again, _, _ = read_case(name, edited)
    assert output_parts(again)[0]["content"] == before + MASK + after
    assert (again.usage, again.finish_reasons) == (answer.usage, answer.finish_reasons)


@pytest.mark.parametrize("name", canned.STREAMS)
def test_a_stream_cut_anywhere_delivers_only_what_was_read(name):
    data = made(name)
    for end in range(0, len(data), 37):
        answer, live, withheld = read_case(name, data[:end])
        shown(answer)
        assert data.startswith(live + withheld)
        assert live + withheld == data[:end] or answer.error_type == "incomplete_stream"


@pytest.mark.parametrize("name", canned.STREAMS)
def test_an_event_that_is_not_json_is_refused(name):
    data = made(name)
    broken = data.replace(b"{", b"{{" if name != "gemini array" else b"{,", 1)
    with pytest.raises(Unreadable):
        read_case(name, broken)


SOURCES = {
    "gemini": (canned.gemini_chunks, as_events),
    "interactions": (canned.interaction_events, as_events),
    "anthropic": (canned.anthropic_events, as_events),
    "converse": (canned.converse_events, as_frames),
    "bedrock nova": (canned.converse_events, as_chunks),
    "bedrock llama": (canned.llama_chunks, as_chunks),
    "ollama": (canned.ollama_lines, as_lines),
    "gemini whole": (canned.gemini_whole, as_json),
    "interactions whole": (canned.interaction, as_json),
    "anthropic whole": (canned.anthropic_whole, as_json),
    "converse whole": (canned.converse_whole, as_json),
    "ollama whole": (canned.ollama_whole, as_json),
}


def variants(name):
    """A fresh answer for each of its objects, with that object."""
    source = json.dumps(SOURCES[name][0](["a"]))
    for position in range(len(list(objects_in(json.loads(source))))):
        document = json.loads(source)
        owner = list(objects_in(document))[position]
        # There the outer object only names a frame's type.
        if name != "converse" or not any(owner is event for event in document):
            yield document, owner


@pytest.mark.parametrize("name", SOURCES)
def test_text_in_an_unknown_member_is_shown_and_can_be_redacted(name):
    figures = {"promptTokenCount", "input_tokens", "inputTokens", "total_input_tokens", "inputTokenCount"}
    figures |= {"latencyMs"}
    # These quote the answer, and go when it is edited.
    quotes = {"segment", "token", "chosenCandidates"}
    for document, owner in variants(name):
        if owner.keys() & (figures | quotes) or (owner.keys() == {"text"} and name.startswith("gemini")):
            continue
        owner["future"] = {"words": [SECRET]}
        answer, _, _ = read_case(name, SOURCES[name][1](document))
        assert any(SECRET in text for _, text in leaves(shown(answer))), owner
        redact(answer, SECRET)
        assert SECRET.encode() not in payloads(name, answer.encode()), owner


@pytest.mark.parametrize("name", SOURCES)
def test_a_member_of_the_wrong_type_is_read_or_refused_and_never_a_crash(name):
    for document, owner in variants(name):
        for key, original in list(owner.items()):
            for wrong in (None, 3, "x", [], ["x"], [{}], {"x": 1}):
                owner[key] = wrong
                with suppress(Unreadable):
                    answer, _, _ = read_case(name, SOURCES[name][1](document))
                    assert json.dumps(answer.content().to_json()).startswith('{"output_messages"')
            owner[key] = original


@pytest.mark.parametrize(
    ("path", "answer"),
    [
        ("/v1/messages", {"usage": {"input_tokens": 0, "output_tokens": 0}}),
        ("/v1/models/m:generateContent", {"usageMetadata": {"promptTokenCount": 0, "totalTokenCount": 0}}),
        ("/model/m/converse", {"usage": {"inputTokens": 0, "outputTokens": 0}}),
        ("/api/chat", {"prompt_eval_count": 0, "eval_count": 0}),
    ],
)
def test_a_server_that_sends_zeros_has_not_counted(path, answer):
    request = request_for(path, {"model": "m", "messages": []})
    assert request.read_answer("application/json", as_json(answer)).usage is None
