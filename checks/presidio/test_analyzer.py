"""The real Presidio analyzer as an outside detector."""

import json
import re
from contextlib import closing

import httpx
import pytest

from acs_harness import Denied, Guard
from acs_harness.protocol.placeholders import PLACEHOLDER
from tests.support.provider import Answer


@pytest.fixture
def repeat(presidio_url, provider, tmp_path):
    """Has the model repeat a text. Returns what the provider got, and what the caller got."""

    def repeat(text, rule="mask: {detect: [person]}", options="entities: [PERSON]"):
        policy = tmp_path / "policy.yaml"
        detector = f"{{url: '{presidio_url}', timeout: 60, {options}}}"
        policy.write_text(f"version: 2\ndetectors: {{person: {detector}}}\nrules: [{{id: r, {rule}}}]")
        provider.reply(lambda request: Answer(request.json["messages"][0]["content"]))
        body = {"model": "m", "messages": [{"role": "user", "content": text}]}
        with closing(Guard(policy_file=policy)) as guard, guard.scope():
            answer = httpx.post(f"{provider.base_url}/chat/completions", json=body).raise_for_status()
        sent = provider.requests[-1].json["messages"][0]["content"]
        return re.sub(PLACEHOLDER, "#", sent), answer.json()["choices"][0]["message"]["content"]

    return repeat


def test_names_are_masked_and_restored(repeat):
    text = "\U0001f600 Tell Maria Garcia that John Smith is in Berlin."
    assert repeat(text) == ("\U0001f600 Tell # that # is in Berlin.", text)


def test_json_keeps_its_keys_and_its_other_values(repeat):
    rows = [
        {"name": "Maria Garcia", "plan": "basic"},
        {"name": "John Smith", "note": 'It is "late".', "age": 41},
    ]
    sent, answer = repeat(json.dumps(rows))
    assert json.loads(sent) == [row | {"name": "#"} for row in rows]
    assert json.loads(answer) == rows


def test_a_score_above_presidios_finds_nothing(repeat):
    assert repeat("Tell John Smith.", options="entities: [PERSON], score: 0.9")[0] == "Tell John Smith."


def test_without_entities_all_count(repeat):
    sent, _ = repeat("John Smith is at john@example.com", "redact: {detect: [person], with: X}", "score: 0.6")
    assert sent == "X is at X"


@pytest.mark.parametrize("options", ["entities: [PERSONN]", "language: xx"])
def test_what_presidio_does_not_know_is_not_taken_as_nothing_found(options, repeat, provider):
    with pytest.raises(Denied, match="HTTP status 500"):
        repeat("Tell John Smith.", options=options)
    assert not provider.requests
