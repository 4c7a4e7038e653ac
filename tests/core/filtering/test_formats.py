"""In every format, a filtered stream gives what a held one gives, and gives it before the stream ends."""

import json
import os
import re
import threading
from itertools import pairwise

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acs_harness import Denied
from tests.core.filtering.samples import PATTERNS, cut_texts, texts
from tests.core.filtering.streams import FORMATS, SIGNING
from tests.core.wire.clients import NO_TRUST
from tests.support.provider import Provider
from tests.support.provider.script import PAUSE, Answer

ALL_KINDS = ["email", "phone", "card", "iban", "us_ssn", "ip", "secret"]
CARDS = {"hook": "modelCallResult", "redact": {"detect": ["card"]}}
MASK = {"mask": {"detect": ["email"]}}
SECRET = ["The card", " is 4111 11", "11 1111", " 1111, and", " that", " is", " all."]
EXAMPLES = int(os.environ.get("ACS_EXAMPLES", 15))
each_format = pytest.mark.parametrize("form", FORMATS.values(), ids=FORMATS)


@pytest.fixture(scope="module")
def receive():
    """receive(guard, form, answer): the bytes that the caller got, and the refusal if there was one.

    `answer` is the provider's frames, or a function from the request's placeholder to them. At a PAUSE the
    provider waits until the caller has text that `go_on_at` accepts.
    """

    def call(guard, form, answer, go_on_at=None):
        go_on, body = threading.Event(), b""

        def frames(request):
            return answer(re.search(r"<EMAIL_\w+>", request.text)[0]) if callable(answer) else answer

        provider.reset()
        provider.reply(lambda request: _answer(form, frames(request), go_on))
        try:
            with (
                guard.scope(user="ada"),
                client.stream("POST", provider.url + form.path, json=form.request) as got,
            ):
                for chunk in got.iter_bytes():
                    body += chunk
                    if go_on_at and not go_on.is_set() and go_on_at("".join(form.texts(form.parse(body)))):
                        go_on.set()
                if got.status_code == 403:
                    return b"", "held and refused"
        except Denied as refusal:
            return body, refusal
        return body, None

    with Provider() as provider, httpx.Client(verify=NO_TRUST, timeout=30) as client:
        yield call


def _answer(form, frames, go_on):
    return Answer(raw=frames, headers={"content-type": form.content_type}, pause=go_on)


def frames_of(form, pieces, thoughts=("Hm", "m."), signed=False, pause=False):
    """With `pause`, the provider stops before its last piece of text."""
    events = list(form.events(list(thoughts), pieces, signed))
    frames = form.frames(events)
    if pause:
        frames.insert(max(n for n, event in enumerate(events) if form.texts([event])), PAUSE)
    return frames


def without_pieces(form, events):
    """The events, with each piece of text or reasoning blanked."""
    return [
        sorted(re.findall(r'"(\w+)":', json.dumps(event)))
        if form.texts([event]) + form.thoughts([event])
        else event
        for event in events
    ]


@pytest.fixture(scope="module")
def guards(guard_for):
    made = {}

    def pair(patterns):
        rules = [
            {"hook": "modelCallResult", "redact": redact} for redact in (*patterns, {"detect": ALL_KINDS})
        ]
        if patterns not in made:
            made[patterns] = guard_for(*rules), guard_for(*rules, streaming="hold")
        return made[patterns]

    return pair


@each_format
@settings(max_examples=EXAMPLES, deadline=None)
@given(
    cut_texts(texts),
    cut_texts(texts),
    st.sampled_from([(), tuple(PATTERNS[:4]), tuple(PATTERNS[4:])]),
    st.data(),
)
def test_the_pieces_join_to_what_holding_gives(receive, guards, form, pieces, thoughts, patterns, data):
    """The pieces come in order and are never taken back, so none of them holds a part of a match."""
    whole = b"".join(frames_of(form, pieces, thoughts))
    cuts = sorted({0, len(whole), *data.draw(st.lists(st.integers(0, len(whole)), max_size=8))})
    frames = [whole[start:end] for start, end in pairwise(cuts)]
    (live, refusal), (held, _) = (receive(guard, form, frames) for guard in guards(patterns))
    assert refusal is None
    live, held = form.parse(live), form.parse(held)
    assert "".join(form.texts(live)) == "".join(form.texts(held))
    assert "".join(form.thoughts(live)) == "".join(form.thoughts(held))
    assert without_pieces(form, live) == without_pieces(form, held)


@each_format
def test_text_after_a_match_arrives_while_the_provider_still_writes(receive, guard_for, form):
    frames = frames_of(form, SECRET, thoughts=SECRET, pause=True)
    body, refusal = receive(guard_for(CARDS), form, frames, lambda text: "[CARD], and" in text)
    events = form.parse(body)
    assert refusal is None and "".join(form.texts(events)) == "The card is [CARD], and that is all."
    assert "11" not in json.dumps(events)


@each_format
def test_a_stream_with_no_match_is_passed_on_byte_for_byte(receive, guard_for, form):
    frames = frames_of(form, ["It", " is", " un", "believ", "able", "."], signed=True)
    assert receive(guard_for(CARDS), form, frames) == (b"".join(frames), None)


@each_format
def test_a_placeholder_is_restored_as_it_flows(receive, guard_for, form):
    def answer(placeholder):
        pieces = ["Sent to ", placeholder[:3], placeholder[3:9], placeholder[9:] + " just", " now", "."]
        return frames_of(form, pieces, thoughts=pieces, pause=True)

    body, refusal = receive(guard_for(MASK), form, answer, lambda text: "ada@example.com" in text)
    events = form.parse(body)
    assert refusal is None and "".join(form.texts(events)) == "Sent to ada@example.com just now."
    assert "".join(form.thoughts(events)) in ("", "Sent to ada@example.com just now.")


@each_format
def test_a_restored_value_is_still_redacted(receive, guard_for, form):
    guard = guard_for(MASK, {"hook": "modelCallResult", "redact": {"detect": ["email"]}})
    body, refusal = receive(guard, form, lambda placeholder: frames_of(form, [*f"To {placeholder} now."]))
    assert refusal is None and "".join(form.texts(form.parse(body))) == "To [EMAIL] now."


@pytest.mark.parametrize("name", SIGNING)
def test_signed_reasoning_keeps_its_placeholders_and_the_text_flows_on(receive, guard_for, name):
    form, written = FORMATS[name], []

    def answer(placeholder):
        written.append(f"Mail {placeholder} first.")
        pieces = ["Mail ", placeholder[:5], placeholder[5:], " first", "."]
        return frames_of(form, pieces, thoughts=pieces, signed=True, pause=True)

    body, refusal = receive(guard_for(MASK), form, answer, lambda text: "ada@example.com" in text)
    assert refusal is None and ["".join(form.thoughts(form.parse(body)))] == written


@pytest.mark.parametrize("name", SIGNING)
def test_a_match_in_signed_reasoning_is_never_shown(receive, guard_for, name):
    form = FORMATS[name]
    body, refusal = receive(guard_for(CARDS), form, frames_of(form, ["Done", "."], SECRET, signed=True))
    assert refusal.reason_codes == ["modify_unsupported"] and "11" not in json.dumps(form.parse(body))
