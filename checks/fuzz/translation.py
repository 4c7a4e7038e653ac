"""Translated calls. A request is carried or refused, and whatever a route sends becomes a readable answer."""

import json

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.translation import Translation
from checks.fuzz.bench import Target
from tests.core.formats.sdk_bench import read, request_for
from tests.core.translation.samples import (
    CONVERSATIONS,
    STREAMED,
    USAGE,
    call,
    call_delta,
    request_in,
    stream_of,
    written,
)


def check(case, choices, data):
    name, side = case
    if side == "request":
        _check_request(name, data)
        return
    request = request_in(name)
    translation = Translation(request, "local")
    if side == "whole":
        status, headers, body = translation.whole(choices.choice([200, 200, 200, 400]), data)
        if status != 200:
            assert json.loads(body)
            return
        content_type = dict(headers)["content-type"]
    else:
        content_type, body = written(translation, data)
        cuts = [choices.randint(0, len(data)) for _ in range(choices.choice([1, 8, 64]))]
        again = written(translation, data, cuts)[1]
        # An answer with no time of its own gets the clock's, which may have moved on.
        assert again == body or written(translation, data)[1] != body, "the split changed the outcome"
    read(request, content_type, body)[0].content()


def _check_request(name, data):
    try:
        request = request_for(STREAMED[name][0], json.loads(data))
    except (ValueError, RecursionError, Unreadable):
        return
    try:
        translated = request and Translation(request, "local")
    except CannotApply:
        return
    if translated:
        assert isinstance(json.loads(translated.encode())["messages"], list)


_STREAM = stream_of(
    {"reasoning_content": "Hm."},
    {"content": "Looking."},
    call_delta(0, '{"key":', "a", "crm"),
    call_delta(1, "{}", "b", "mail"),
    call_delta(0, '"1"}'),
    finish="tool_calls",
)
_MESSAGE = {"content": "Looking.", "refusal": None, "tool_calls": [call("a", "1")]}
_WHOLE = {"model": "m", "choices": [{"message": _MESSAGE, "finish_reason": "tool_calls"}], "usage": USAGE}
_SEEDS = [
    *(
        ((name, "request"), json.dumps(STREAMED[name][1] | members).encode())
        for name, (members, _) in CONVERSATIONS.items()
    ),
    *(((name, "stream"), _STREAM) for name in STREAMED),
    *(((name, "whole"), json.dumps(_WHOLE).encode()) for name in STREAMED),
]
TARGETS = {"translation": Target(check, _SEEDS)}
