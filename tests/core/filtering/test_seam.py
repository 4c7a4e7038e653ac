"""At the seam gate, a filtered stream gives what a held one gives."""

import os
from collections import defaultdict
from types import SimpleNamespace

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from acs_harness.adapter import (
    Chunk,
    SeamAnswer,
    SeamCall,
    SeamRequest,
    Settings,
    attribute_of,
    stream_model,
    text_part,
)
from acs_harness.formats.sse import join_text
from acs_harness.text.detectors import BUILT_IN
from tests.core.filtering.samples import PATTERNS, cut_texts, texts
from tests.core.toy import run_agent

END = SimpleNamespace(part=None, text="")


class Call(SeamCall):
    """A model that streams each part of its answer in pieces. After an edit, each part is one item."""

    def __init__(self, parts):
        self.items = [SimpleNamespace(part=n, text=each) for n, pieces in enumerate(parts) for each in pieces]

    def describe(self):
        return SeamRequest(Settings({}, model="toy"), stream=True)

    def send(self, edited):
        yield from [*self.items, END]

    def read(self, result):
        self.parts = [SimpleNamespace(part=part, text=text) for part, text in by_part(result).items()]
        return SeamAnswer([[text_part(attribute_of(part, "text")) for part in self.parts]])

    def rebuild(self, result, answer):
        return [*self.parts, END]

    def read_chunk(self, item):
        return Chunk(item.text, waits=item is END, part=item.part)

    def with_text(self, item, text, reasoning, *, alone):
        return SimpleNamespace(part=item.part, text=text)


def by_part(items):
    pieces = defaultdict(list)
    for item in items:
        pieces[item.part].append(item.text)
    return {part: join_text(each) for part, each in pieces.items() if any(each)}


@pytest.fixture(scope="module")
def guards(guard_for):
    redactions = [*PATTERNS[:6], {"detect": list(BUILT_IN)}]
    rules = [{"hook": "modelCallResult", "redact": redact} for redact in redactions]
    return guard_for(*rules), guard_for(*rules, streaming="hold")


@settings(max_examples=int(os.environ.get("ACS_EXAMPLES", 60)), deadline=None)
@given(st.lists(cut_texts(texts), min_size=1, max_size=3))
@example([["Your card"], ["4111 1111 ", "1111 1111", " is on file."]])
@example([["Hi \ud83d", "\ude00 and ada@exam", "ple.com. Bye."]])
def test_each_part_joins_to_what_holding_gives(guards, parts):
    live, held = (run_agent(guard, lambda: list(stream_model(Call(parts)))) for guard in guards)
    assert by_part(live) == by_part(held)
