import argparse
import asyncio
import inspect
import json

import pytest

from acs_harness.text.detectors import BUILT_IN
from acs_harness.text.scanning import find_spans
from acs_harness.text.spans import replace
from tests.core.text import corpus

WRITTEN = corpus.written()
MADE = corpus.made(300)


def shown(text, spans):
    return [(kind, text[start:end]) for kind, start, end in sorted(spans, key=lambda span: span[1])]


@pytest.mark.parametrize(("text", "labels"), WRITTEN, ids=range(len(WRITTEN)))
def test_each_labelled_line(text, labels):
    assert shown(text, corpus.found_in(text)) == shown(text, labels)


@pytest.mark.parametrize(
    ("kind", "least_recall"),
    [("email", 0.98), ("iban", 0.98), ("us_ssn", 0.98), ("ip", 0.98), ("card", 0.98), ("phone", 0.8)],
)
def test_precision_and_recall(kind, least_recall):
    precision, recall = corpus.scores(WRITTEN + MADE, kind)
    assert precision >= 0.95
    assert recall >= least_recall


def test_under_one_log_record_in_a_hundred_is_flagged():
    flagged = [
        shown(record, found) for record in corpus.log_records(1000) if (found := corpus.found_in(record))
    ]
    assert len(flagged) < 10, flagged


def test_no_unix_timestamp_is_flagged():
    times = [seconds * unit for seconds in range(10**9, 2 * 10**9, 1_999_993) for unit in (1, 10**3, 10**6)]
    assert not corpus.found_in("\n".join(f"at {time}" for time in times))


@pytest.mark.parametrize("module", [argparse, asyncio.base_events, json.decoder, inspect])
def test_ordinary_code_is_left_alone(module):
    source = inspect.getsource(module)
    # Some modules name their authors.
    assert [found for found in shown(source, corpus.found_in(source)) if found[0] != "email"] == []


def test_what_was_redacted_gives_no_more_matches():
    for text, _ in WRITTEN:
        clean = replace(text, find_spans(BUILT_IN.values(), text))
        assert not corpus.found_in(clean), clean
