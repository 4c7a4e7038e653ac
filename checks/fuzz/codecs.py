"""Requests, answers and streams of every codec. Only `Unreadable` and `CannotApply` may come out."""

import json
from contextlib import suppress

from acs_harness.errors import CannotApply, Unreadable
from acs_harness.formats.estimate import estimate_tokens
from acs_harness.formats.recognition import recognise
from acs_harness.protocol.canonical import canonical_json
from acs_harness.protocol.projection import to_json
from checks.fuzz import seeds
from checks.fuzz.bench import MASK, SECRET, Target
from tests.core.formats.sdk_bench import FRAMES, as_chunks, as_frames, leaves, read, request_for


def check_request(case, choices, data):
    path, content_type = case

    def parsed(body):
        at_model_host = path in seeds.AT_MODEL_HOST
        return recognise("POST", path, "", content_type, lambda: body, at_model_host=at_model_host)

    try:
        request = parsed(data)
        content = request and request.content()
    except Unreadable:
        return
    if content is None:
        return
    assert estimate_tokens(content) >= 0
    if _redact(content):
        # Text that is not UTF-8 is refused only when it is written back.
        with suppress(CannotApply):
            _assert_no_copy(parsed(request.encode()))
    with suppress(CannotApply, Unreadable):
        request.set_max_tokens(7)
        request.set_temperature(0.5)
        request.set_model("other")
        request.check_movable()
        request.ask_for_usage()
        request.for_route("key")
        request.encode()


def check_answer(case, choices, data):
    target, body, content_type = case
    if content_type == seeds.FRAMED_LINES:
        content_type, data = FRAMES, _framed(target, data)

    def outcome(data, cuts=()):
        try:
            answer, passed, withheld = read(request_for(target, body), content_type, data, cuts)
            return answer, answer.content(), passed, withheld
        except Unreadable:
            return None

    whole = outcome(data)
    if request_for(target, body).stream_reader(content_type):
        cuts = [choices.randint(0, len(data)) for _ in range(choices.choice([1, 8, 64]))]
        assert _facts(outcome(data, cuts)) == _facts(whole), "the split changed the outcome"
    if whole is None:
        return
    answer, content, passed, withheld = whole
    # Half an event at the end is dropped, and reported.
    assert passed + withheld == data or (answer.error_type and data.startswith(passed + withheld))
    if passed and (early := outcome(passed)):
        assert not early[1].parts("output_messages", "tool_call"), "a tool call went on before its verdict"
    if _redact(content):
        try:
            delivered = outcome(answer.encode())
        except CannotApply:
            return
        assert delivered is not None, "a redaction made the answer unreadable"
        _assert_no_copy(delivered[0])


def _facts(outcome):
    if outcome is None:
        return None
    answer, content, passed, withheld = outcome
    return repr(content.to_json()), passed, withheld, answer.model, answer.usage, answer.error_type


def _redact(content):
    """Mask the secret wherever the Guardian would see it. False if it is not there, or that is refused."""
    shown = content.to_json()
    with suppress(Unreadable):
        canonical_json(to_json(shown))
    found = [(path, text) for path, text in leaves(shown) if SECRET in text]
    try:
        for path, text in found:
            content.redact(path, text.replace(SECRET, MASK))
    except CannotApply:
        return False
    return bool(found)


def _assert_no_copy(described):
    left = [path for path, text in leaves(described.content().to_json()) if SECRET in text]
    assert not left, f"a redaction left a copy at {left}"


def _framed(target, data):
    frames = []
    for line in data.splitlines():
        with suppress(ValueError, TypeError, AttributeError, RecursionError):
            frames.append((as_frames if "converse" in target else as_chunks)([json.loads(line)]))
    return b"".join(frames)


TARGETS = {
    "requests": Target(check_request, seeds.REQUESTS),
    "answers": Target(check_answer, seeds.ANSWERS),
    "streams": Target(check_answer, seeds.STREAMS),
}
