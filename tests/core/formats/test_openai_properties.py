import itertools
import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from acs_harness.errors import CannotApply, Unreadable
from tests.core.formats.openai_samples import (
    JSON,
    MASK,
    SECRET,
    chat_chunks,
    mask,
    parts_of,
    pointers,
    read_stream,
    request_for,
    response_events,
    shown,
    sse,
)
from tests.core.formats.test_openai_responses import AGENTS_CALLS, OTHER_ITEMS

quick = settings(
    max_examples=40, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
formats = pytest.mark.parametrize(
    ("path", "events_for"), [("/v1/chat/completions", chat_chunks), ("/v1/responses", response_events)]
)
cuts = st.lists(st.floats(0, 1), max_size=12)
ODD_VALUES = [None, True, -1, 1.5, 10**30, "", "x", [], ["x"], [[]], [{}], {}, {"type": []}]


def cut(whole, fractions):
    points = [0, *sorted(int(len(whole) * fraction) for fraction in fractions), len(whole)]
    return [whole[start:end] for start, end in itertools.pairwise(points)]


def streaming(path):
    return request_for(path, {"model": "m", "input": "", "stream": True})


@formats
@quick
@given(text=st.text(min_size=1), newline=st.sampled_from(["\n", "\r", "\r\n"]), fractions=cuts)
def test_how_bytes_are_split_changes_nothing(path, events_for, text, newline, fractions):
    stream = b"\xef\xbb\xbf" + sse(events_for([text, text], ["{", "}"]), newline=newline)
    whole, *whole_bytes = read_stream(streaming(path), stream)
    split, *split_bytes = read_stream(streaming(path), cut(stream, fractions))
    assert split_bytes == whole_bytes
    assert b"".join(split_bytes) == split.encode() == stream
    assert split.content().to_json() == whole.content().to_json()
    assert {"type": "text", "content": text * 2} in split.content().to_json()["output_messages"][0]["parts"]


@formats
@quick
@given(secret=st.text("жщюя😀", min_size=3), text_cuts=cuts, argument_cuts=cuts)
def test_a_redaction_leaves_no_copy(path, events_for, secret, text_cuts, argument_cuts):
    arguments = json.dumps({"to": [secret]}, ensure_ascii=False)
    events = events_for(cut(f"a {secret} b", text_cuts), cut(arguments, argument_cuts))
    answer, _, _ = read_stream(streaming(path), sse(events))
    assert mask(answer, secret) == 2
    delivered = answer.encode()
    assert delivered.isascii()
    assert b"\\u" not in delivered
    assert b'"bytes"' not in delivered
    parts = parts_of(read_stream(streaming(path), delivered)[0])
    assert {"type": "text", "content": f"a {MASK} b"} in parts
    assert parts[-1]["arguments"] == {"to": [MASK]}


def damaged(document):
    """The document with one value, at any depth, replaced by one of another type."""
    paths = sorted({path[:depth] for path, _ in pointers(document) for depth in range(1, len(path) + 1)})

    def replace(path, value):
        copy = node = json.loads(json.dumps(document))
        for position, token in enumerate(path, 1):
            key = int(token) if isinstance(node, list) else token
            if position == len(path):
                node[key] = json.loads(json.dumps(value))
            node = node[key]
        return copy

    return st.builds(replace, st.sampled_from(paths), st.sampled_from(ODD_VALUES))


@formats
@settings(quick, max_examples=120)
@given(data=st.data())
def test_a_damaged_stream_is_described_or_refused(path, events_for, data):
    events = data.draw(damaged(events_for([SECRET], [json.dumps({"to": SECRET})])))
    stream = b"".join(b"data: %s\n\n" % json.dumps(event).encode() for event in events)
    try:
        answer, _, _ = read_stream(streaming(path), stream)
        mask(answer)
    except (Unreadable, CannotApply):
        return
    delivered = read_stream(streaming(path), answer.encode())[0]
    assert SECRET not in json.dumps(shown(delivered), ensure_ascii=False)


@settings(quick, max_examples=120)
@given(items=damaged(AGENTS_CALLS + OTHER_ITEMS))
def test_damaged_items_are_described_or_refused(items):
    request = request_for("/v1/responses", {"model": "m", "input": items})
    try:
        for described in request, request.read_answer(JSON, json.dumps({"output": items}).encode()):
            content = described.content()
            assert SECRET in json.dumps(content.to_json(), ensure_ascii=False)
        request.check_movable()
    except (Unreadable, CannotApply):
        return
