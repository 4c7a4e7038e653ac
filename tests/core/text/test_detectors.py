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


KEY = "Zq8xK2mN7pL4vB9tR3wY6cF1hJ5dG0sA"
PEM = ["-----BEGIN PRIVATE KEY-----", KEY * 2, KEY * 2, "Ab3=", "-----END PRIVATE KEY-----"]


def redacted(text):
    return replace(text, find_spans(BUILT_IN.values(), text))


@pytest.mark.parametrize(
    ("around", "value", "kind"),
    [
        ("_{}_", "4111111111111111", "card"),
        ("Visa-{}", "4111-1111-1111-1111", "card"),
        ("cc_{}.csv", "4111111111111111", "card"),
        ("__{}__", "DE89370400440532013000", "iban"),
        ("My SSN is: {}", "536221234", "us_ssn"),
        ("exports/{}.json", "ada@example.com", "email"),
        ("{}", "ada@self.com", "email"),
        ("ip.addr=={}", "203.0.113.9", "ip"),
        *(("Ring {}.", each, "phone") for each in ("(+34) 612 345 678", "+49 30/901820", "+43 1 / 5131234")),
        *((each, "4155552671", "phone") for each in ("Phone - {}", "<phone>{}</phone>", "| Phone | {} |")),
        *((each, f"ghp_{KEY}", "secret") for each in ("Bearer%20{}", "_{}_", "token_{}")),
        *(
            (each, KEY, "secret")
            for each in (
                "The API key is: `{}`",
                'os.environ["MISTRAL_API_KEY"] = "{}"',
                'api_key: str = "{}"',
                "'api_key' => '{}'",
                "aws_secret_access_key    = {}",
                "<SecretAccessKey>{}</SecretAccessKey>",
            )
        ),
        ("Use jdbc:postgresql://db/prod?user=app&password={}, please.", "hunter2!", "secret"),
        ("jdbc:sqlserver://db;Password={};encrypt=true", "hunter2", "secret"),
        *(("{}", gap.join(PEM), "secret") for gap in ("\n> ", "\n-", "\n    12\t", '\\n" +\n    "', "\n# ")),
    ],
)
def test_a_value_is_found_however_it_is_set(around, value, kind):
    assert redacted(around.format(value)) == around.format(f"[{kind.upper()}]")


@pytest.mark.parametrize(
    "text",
    [
        "iPhone 15 1299.00, microphone 44100 16000",
        "job__4111111111111111 and 4111111111111111_a",
        "pip==23.1.2.3, icon@2x.dark.png, x@self.network",
        "https://db/prod?password=${DB_PASSWORD}&user=app, /login?password=",
        "use_sk-learn-style-estimators-guide",
    ],
)
def test_lookalikes_are_left_alone(text):
    assert redacted(text) == text
