"""However a text is cut, filtering its pieces gives what redacting the whole gives."""

import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acs_harness.filtering.redactions import redactions_of
from acs_harness.filtering.restoring import Restoring
from acs_harness.filtering.text_filter import TextFilter
from acs_harness.masking.answers import Restorer
from acs_harness.masking.memory import MaskMemory
from acs_harness.protocol.placeholders import MaskRule
from acs_harness.text.detectors import BUILT_IN
from acs_harness.text.patterns import pattern_matcher
from tests.core.filtering.samples import PATTERNS, cut_texts, made_up_patterns, small_texts, texts

MANY = settings(max_examples=int(os.environ.get("ACS_EXAMPLES", 300)), deadline=None)


def redacting(*patterns, detect=()):
    matchers = [pattern_matcher(pattern, replacement=f"[{n}]") for n, pattern in enumerate(patterns)]
    return redactions_of((*matchers, *(BUILT_IN[kind] for kind in detect)))


def filtered(pieces, *rewriters):
    text = TextFilter(rewriters)
    return [*(final for piece in pieces for final in text.feed(piece)), *text.finish()]


@MANY
@given(cut_texts(texts), st.lists(st.sampled_from(PATTERNS), max_size=2), st.booleans())
def test_real_patterns_and_detectors(pieces, patterns, detect):
    rewriter = redacting(*patterns, detect=BUILT_IN if detect else ())
    final = filtered(pieces, rewriter)
    assert len(final) == len(pieces)
    assert "".join(final) == rewriter.rewrite("".join(pieces))


@MANY
@given(cut_texts(small_texts), st.lists(made_up_patterns, min_size=1, max_size=2), made_up_patterns)
def test_any_patterns_at_two_hooks(pieces, patterns, later):
    first, second = redacting(*patterns), redacting(later)
    assert "".join(filtered(pieces, first, second)) == second.rewrite(first.rewrite("".join(pieces)))


_AROUND_PLACEHOLDERS = ["EMAIL_k3f9a2b7", "<EMAIL_k3f9a2b7>", "EMAIL_aaaaaaaa", "```json\n", *'<> "aA_1請']


@MANY
@given(cut_texts(st.lists(st.sampled_from(_AROUND_PLACEHOLDERS), min_size=1, max_size=8).map("".join)))
def test_restoring_pieces_gives_what_restoring_the_whole_gives(pieces):
    memory = MaskMemory()
    memory.learn([MaskRule("r", frozenset({"EMAIL"}), None, {"<EMAIL_k3f9a2b7>": 'a"@b.co'})])
    restore = Restorer([memory]).restore
    assert "".join(filtered(pieces, Restoring(restore))) == restore("".join(pieces))


def test_prose_comes_back_as_it_was_cut_and_one_piece_late():
    pieces = ["The", " weather", " in", " Paris", " is", " mild", ",", " and", " dry", "."]
    text = TextFilter([redacting(detect=BUILT_IN)] * 2)
    assert [text.feed(piece) for piece in pieces[:5]] == [[], ["The"], [" weather"], [" in"], [" Paris"]]


def test_text_before_a_match_does_not_wait_for_its_end():
    text = TextFilter([redacting(r"sk-\w+")])
    assert text.feed("The key is sk-a") + text.feed("bc") == ["The key is "]
    assert text.feed("d") == []
    assert "".join(text.feed(" today. ")) == "[0] today. "


def test_a_surrogate_pair_may_be_cut_in_two():
    assert "".join(filtered(["a \ud83d", "\ude00 b \ud83d", "\ude01"], redacting("😀"))) == "a [0] b 😁"


def test_json_stays_valid():
    pieces = ['{"card": 4111', "111111111111, ", '"n": 1}']
    assert "".join(filtered(pieces, redacting(detect=["card"]))) == '{"card": "[CARD]", "n": 1}'


@pytest.mark.parametrize("opening", ['"Well," she said', "[1] says that", "{name} stands for", "data is"])
def test_prose_that_opens_like_json_or_a_file_flows(opening):
    assert TextFilter([redacting("secret")]).feed(opening + " this. ") == [opening + " this. "]
