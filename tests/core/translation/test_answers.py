"""A route's answer in each format, as that format's own codec reads it."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acs_harness.translation import Translation
from tests.core.formats.sdk_bench import read, shown
from tests.core.translation.samples import (
    CONVERSATIONS,
    STREAMED,
    USAGE,
    call_delta,
    chunk,
    request_in,
    stream_of,
    written,
)
from tests.support.provider.script import sse

every_format = pytest.mark.parametrize("name", STREAMED)
FIRST, SECOND = '{"key": "é1"}', '{"key": "2"}'
CALLS = {
    "whole": [call_delta(0, FIRST, "a", "crm"), call_delta(1, SECOND, "b", "mail")],
    "split": [
        *(call_delta(0, "", "a", "crm"), call_delta(0, FIRST[:5]), call_delta(0, FIRST[5:])),
        *(call_delta(1, SECOND[:3], "b", "mail"), call_delta(1, SECOND[3:])),
    ],
    "interleaved": [
        *(call_delta(0, FIRST[:5], "a", "crm"), call_delta(1, SECOND[:3], "b", "mail")),
        *(call_delta(0, FIRST[5:]), call_delta(1, SECOND[3:])),
    ],
    "without an index": [call_delta(None, FIRST, "a", "crm"), call_delta(None, SECOND, "b", "mail")],
    "already parsed": [
        call_delta(0, json.loads(FIRST), "a", "crm"),
        call_delta(1, json.loads(SECOND), "b", "mail"),
    ],
}


def answer_to(name, data, **members):
    request = request_in(name, **members)
    return read(request, *written(Translation(request, "local"), data))[0]


def parts_of(answer, kind):
    messages = shown(answer)["output_messages"]
    return [part for message in messages for part in message["parts"] if part["type"] == kind]


def text_of(answer):
    return "".join(part["content"] for part in parts_of(answer, "text"))


def calls_of(answer):
    return [(part["id"], part["name"], part["arguments"]) for part in parts_of(answer, "tool_call")]


@every_format
@pytest.mark.parametrize("how", CALLS)
def test_parallel_calls_arrive_whole(name, how):
    answer = answer_to(name, stream_of({"content": "Look"}, *CALLS[how], {"content": "ing."}, finish="stop"))
    assert calls_of(answer) == [("a", "crm", {"key": "é1"}), ("b", "mail", {"key": "2"})]
    assert (text_of(answer), list(answer.finish_reasons)) == ("Looking.", ["tool_call"])


@every_format
@pytest.mark.parametrize("finish", ["stop", "length", "content_filter"])
def test_the_finish_reason_the_model_and_the_usage_are_the_routes(name, finish):
    answer = answer_to(name, stream_of({"content": "Yes."}, finish=finish))
    assert (list(answer.finish_reasons), answer.error_type) == ([finish], None)
    assert answer.model == (None if name == "converse" else "local-0601")
    assert (answer.usage["input_tokens"], answer.usage["output_tokens"]) == (30, 20)
    assert answer.usage.get("cache_read_input_tokens") == (None if name == "ollama" else 10)


@every_format
def test_usage_that_the_route_leaves_out_stays_unknown(name):
    assert answer_to(name, sse(chunk({"content": "Yes."}, "stop"))).usage is None


@every_format
def test_blank_text_and_the_routes_reasoning_never_enter_a_history_that_would_be_rejected(name):
    answer = answer_to(name, stream_of({"reasoning_content": "Hm."}, {"content": "\n\n"}, *CALLS["whole"]))
    assert text_of(answer) == "" and len(calls_of(answer)) == 2
    assert [part["content"] for part in parts_of(answer, "reasoning")] == (
        ["Hm."] if name == "ollama" else []
    )


def test_gemini_gets_the_reasoning_if_it_asked_for_thoughts():
    config = {"thinkingConfig": {"includeThoughts": True}}
    answer = answer_to(
        "gemini", stream_of({"reasoning": "Hm."}, {"content": "Yes."}), generationConfig=config
    )
    assert [part["content"] for part in parts_of(answer, "reasoning")] == ["Hm."]


def test_an_id_that_the_first_provider_would_reject_is_replaced():
    given_ids = ["c1", "functions.crm:0", None, "new", "new"]
    deltas = [call_delta(index, "{}", call_id, "crm") for index, call_id in enumerate(given_ids)]
    answer = answer_to("anthropic", stream_of(*deltas), **CONVERSATIONS["anthropic"][0])
    ids = [call_id for call_id, _, _ in calls_of(answer)]
    assert len(set(ids) - {"c1"}) == 5 and ids[3] == "new" and all(map(str.isidentifier, ids))


@every_format
@pytest.mark.parametrize("arguments", ["", '{"key": "'])
def test_a_call_that_the_limit_cut_off_is_left_out(name, arguments):
    answer = answer_to(
        name, stream_of(CALLS["whole"][0], call_delta(1, arguments, "b", "mail"), finish="length")
    )
    assert ([call[1] for call in calls_of(answer)], list(answer.finish_reasons)) == (["crm"], ["length"])


@pytest.mark.parametrize("name", sorted(STREAMED.keys() - {"responses"}))
def test_arguments_that_are_no_object_are_an_error(name):
    answer = answer_to(name, stream_of(call_delta(0, '{"key": ', "a", "crm")))
    assert answer.error_type and not calls_of(answer)


@every_format
@pytest.mark.parametrize(
    "ending",
    [
        b"",
        b'data: {"choi',
        sse({"error": {"message": "Busy.", "code": 503}}),
        sse("no JSON"),
        b": one line\x0cor two\n\n",
    ],
)
def test_a_stream_that_breaks_off_ends_in_an_error_and_gives_no_call(name, ending):
    answer = answer_to(name, sse(chunk({"content": "Look"})) + sse(chunk(CALLS["whole"][0])) + ending)
    assert answer.error_type and not calls_of(answer) and text_of(answer).startswith("Look")


@every_format
def test_a_refusal_is_shown(name):
    assert text_of(answer_to(name, stream_of({"refusal": "I will "}, {"refusal": "not."}))) == "I will not."


def test_the_stop_sequence_is_named_where_the_server_names_it():
    translation = Translation(request_in("anthropic", stop_sequences=["END"], stream=False), "local")
    body = json.loads(translation.whole(200, stream_of({"content": "Yes."}, stop_reason="END")).body)
    assert (body["stop_reason"], body["stop_sequence"]) == ("stop_sequence", "END")


@every_format
def test_a_route_that_does_not_stream_still_gives_a_stream(name):
    request = request_in(name)
    whole = {"model": "local-0601", "choices": [{"message": {"content": "Yes."}}], "usage": USAGE}
    status, headers, body = Translation(request, "local").whole(200, json.dumps(whole).encode())
    answer = read(request, dict(headers)["content-type"], body)[0]
    assert (status, text_of(answer), answer.usage["output_tokens"]) == (200, "Yes.", 20)


@pytest.mark.parametrize(
    ("status", "body", "expected", "message"),
    [
        (400, b'{"object": "error", "message": "Too long."}', 400, "Too long."),
        (404, b'{"detail": "Not Found"}', 404, "Not Found"),
        (500, b'{"error": "Out of memory."}', 500, "Out of memory."),
        (504, b"<h1>Timed out</h1>", 504, "<h1>Timed out</h1>"),
        (503, b"", 503, "The route answered with status 503."),
        (200, b'{"error": {"message": "Slow down.", "code": 429}}', 429, "Slow down."),
        (200, b"<html>Sign in</html>", 502, "The route's answer cannot be read: it is not valid JSON."),
        (200, b"{}", 502, "The route's answer cannot be read: it has no `choices`."),
    ],
)
def test_any_servers_error_keeps_its_message(status, body, expected, message):
    translated = Translation(request_in("anthropic"), "local").whole(status, body)
    assert (translated.status, json.loads(translated.body)["error"]["message"]) == (expected, message)


texts = st.lists(st.text(st.sampled_from('aé😀 \n"\\\u2028'), max_size=4), max_size=4)


@st.composite
def streams(draw):
    """A route's stream, with the text and the calls that it spells."""
    pieces, keys = draw(texts), ["".join(key) for key in draw(st.lists(texts, max_size=3))]
    lanes = [[{"content": piece} for piece in pieces]]
    for index, key in enumerate(keys):
        arguments = json.dumps({"key": key}, ensure_ascii=draw(st.booleans()))
        cut = draw(st.integers(0, len(arguments)))
        lanes.append(
            [call_delta(index, arguments[:cut], f"c{index}", "crm"), call_delta(index, arguments[cut:])]
        )
    turns = draw(st.permutations([number for number, lane in enumerate(lanes) for _ in lane]))
    chunks = [*(chunk(lanes[number].pop(0)) for number in turns), chunk({}, "stop") | {"usage": USAGE}]
    newline = draw(st.sampled_from(["\n", "\r\n"]))
    events = [
        ": keep-alive",
        *(f"data: {json.dumps(item, ensure_ascii=False)}" for item in chunks),
        "data: [DONE]",
    ]
    text = "".join(pieces)
    calls = [(f"c{index}", "crm", {"key": key}) for index, key in enumerate(keys)]
    return "".join(event + newline * 2 for event in events).encode(), text if text.strip() else "", calls


@every_format
@settings(max_examples=25, deadline=None)
@given(stream=streams(), data=st.data())
def test_a_stream_means_the_same_however_both_sides_are_cut(name, stream, data):
    raw, text, calls = stream
    request = request_in(name)
    translation = Translation(request, "local")
    content_type, whole = written(translation, raw)
    assert written(translation, raw, data.draw(st.lists(st.integers(0, len(raw)))))[1] == whole
    answer, live, withheld = read(
        request, content_type, whole, data.draw(st.lists(st.integers(0, len(whole))))
    )
    assert (text_of(answer), sorted(calls_of(answer)), answer.error_type) == (text, calls, None)
    assert live + withheld == whole and b"crm" not in live


@every_format
def test_a_stream_is_the_same_byte_by_byte_and_fails_wherever_it_ends_early(name):
    raw = stream_of({"content": "é😀"}, *CALLS["interleaved"][::2], finish="tool_calls")
    request = request_in(name)
    translation = Translation(request, "local")
    assert written(translation, raw, range(len(raw))) == written(translation, raw)
    finished_at = raw.index(b"\n", raw.index(b'"finish_reason": "tool_calls"'))
    for end in range(finished_at):
        answer = read(request, *written(translation, raw[:end]))[0]
        assert answer.error_type and "tool_call" not in answer.finish_reasons, end
