import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from openai._streaming import SSEDecoder

from acs_harness.errors import Unreadable
from acs_harness.formats import sse
from acs_harness.formats.openai.chat_stream import ChatReader
from acs_harness.formats.sse import ServerSentEvent, Splitter, SseSplitter


def events_of(chunks, splitter):
    events = [event for chunk in chunks for event in splitter.feed(chunk)]
    last = splitter.finish()
    return [*events, last] if last else events


def bytewise(stream):
    return [bytes([byte]) for byte in stream]


@pytest.mark.parametrize(
    ("stream", "data"),
    [
        (b"data: a\n\ndata:b\r\n\r\ndata: c\r\rdata: d\n\r\n", [b"a", b"b", b"c", b"d"]),
        (b"\xef\xbb\xbfdata: a\n\n", [b"a"]),
        (b": comment\n\nid: 1\nretry: 5\nnovel: x\ndata: a\n\n", [b"a"]),
        (b"data: a\ndata\ndata: b\n\n", [b"a\n\nb"]),
        (b"\n\n\ndata: a\n\n\n\ndata: b", [b"a", b"b"]),
        ("data: a\u2028b\n\n".encode(), ["a\u2028b".encode()]),
        (b'{"error": 1}\n', [b'{"error": 1}']),
    ],
)
def test_the_grammar_of_server_sent_events(stream, data):
    for chunks in [stream], bytewise(stream):
        events = events_of(chunks, SseSplitter())
        assert [event.data for event in events if event.data] == data
        assert b"".join(event.raw for event in events) == stream


@settings(
    max_examples=200, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([b"data: a", b"data:b", b"", b": c", b"event: e"]),
            st.sampled_from([b"\n", b"\r", b"\r\n"]),
        )
    )
)
def test_we_find_the_data_that_the_openai_sdk_finds(lines):
    stream = b"".join(line + end for line, end in lines) + b"\n\n"
    events = events_of([stream], SseSplitter())
    assert [event.raw for event in events_of(bytewise(stream), SseSplitter())] == [
        event.raw for event in events
    ]
    expected = [event.data for event in SSEDecoder().iter_bytes(iter([stream])) if event.data]
    assert [event.data.decode() for event in events if event.data] == expected


def test_an_edited_event_keeps_its_other_lines():
    event = ServerSentEvent(b'id: 7\r\nevent: e\r\ndata: {"a":\r\ndata: "old"}\r\n: note\r\n\r\n')
    event.json()["a"] = "new"
    assert event.encode() == b'id: 7\r\nevent: e\r\ndata: {"a":"new"}\r\n: note\r\n\r\n'


def test_json_lines():
    first, second = events_of(bytewise(b'{"a": 1}\r\n{"a": 2}'), Splitter())
    first.json()["a"] = 3
    assert (first.encode(), json.loads(second.encode())) == (b'{"a":3}\r\n', {"a": 2})


def test_a_comment_cannot_carry_an_event_for_a_client_that_splits_lines_otherwise():
    with pytest.raises(Unreadable):
        SseSplitter().feed(": a\u2028data: {}\n\n".encode())


def test_half_an_event_is_never_delivered():
    reader = ChatReader()
    assert reader.feed(b'data: {}\n\ndata: {"choices": [{"delta": {"content": "unjudged') == b"data: {}\n\n"
    answer = reader.finish()
    assert (answer.error_type, reader.withheld(), answer.encode()) == (
        "incomplete_stream",
        b"",
        b"data: {}\n\n",
    )


def test_a_stream_has_a_size_limit(monkeypatch):
    monkeypatch.setattr(sse, "MAX_ANSWER_BYTES", 10)
    with pytest.raises(Unreadable, match="longer than"):
        ChatReader().feed(b"data: " + b"a" * 5)
