import json

import pytest

from acs_harness.errors import Unreadable
from acs_harness.formats.json_body import dump, parse
from acs_harness.limits import MAX_DEPTH


@pytest.mark.parametrize(
    "data",
    [
        b'{"a":123456789012345678901234567890}',
        b'{"a":-Infinity}',
        b'{"a":"\\ud83d"}',
        b'{"a":1,"a":1}',
        '{"a":"é"}'.encode("utf-8-sig"),
        '{"a":"é"}'.encode("utf-16"),
        b"[" * MAX_DEPTH + b"]" * MAX_DEPTH + b" ",
    ],
)
def test_what_python_reads_survives_an_edit(data):
    assert json.loads(dump(parse(data, "it"))) == json.loads(data)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b'{"a":"secret","a":""}', "twice"),
        (b'{"b":[{"a":"secret","\\u0061":""}]}', "twice"),
        (b'{"a":"secret"} more', "not valid JSON"),
        (b'{"a":"secret\xff"}', "not valid JSON"),
        (b"[" * (MAX_DEPTH + 1) + b"]" * (MAX_DEPTH + 1), "deeper"),
        (b"[" * 100_000, "deeper"),
    ],
    ids=range(6),
)
def test_what_could_hide_text_is_refused_without_quoting_it(data, reason):
    with pytest.raises(Unreadable, match=reason) as caught:
        parse(data, "it")
    assert "secret" not in str(caught.value)
    assert caught.value.__context__ is None
