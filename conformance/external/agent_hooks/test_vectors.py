"""Runs every vector of the kit, and holds the README to the results."""

import re
from pathlib import Path

import pytest
from agent_hooks.ctk import load_vectors, run_vector

from acs_harness.errors import NEUTRAL_SENTENCE
from conformance.external.agent_hooks import host
from conformance.external.agent_hooks.host import Host

README = Path(__file__).with_name("README.md").read_text(encoding="utf-8")
VECTORS = {vector["id"].removeprefix("AH-CTK-"): vector for vector in load_vectors()}
LISTED = {
    number: result
    for numbers, result in re.findall(r"^\| (\d[\d, ]*) \| ([a-z ]+) \| \S.* \|$", README, re.MULTILINE)
    for number in numbers.split(", ")
}


@pytest.fixture
def run(guardian, provider):
    return lambda number: run_vector(Host(guardian, provider), VECTORS[number])


@pytest.mark.parametrize("number", VECTORS)
async def test_vector(number, run, guardian):
    result = await run(number)
    outcome = {"pass": "passes" if guardian.steps else "no agent runs", "fail": "fails", "skip": "skipped"}
    assert outcome[result.status] == LISTED.get(number, "passes"), result.failures or result.detail


def test_the_readme_counts_are_true():
    passing = len(VECTORS) - len(LISTED)
    assert LISTED.keys() <= VECTORS.keys()
    assert f"{passing} of the {len(VECTORS)} vectors pass" in README and f"other {len(LISTED)} are" in README
    assert passing >= 45


@pytest.mark.parametrize("number", ["090", "091"])
async def test_a_large_integer_is_shown_as_its_digits(number, run, guardian):
    await run(number)
    (call,) = VECTORS[number]["scenario"]["model_script"][0]["respond"]["tool_calls"]
    (request,) = guardian.received("toolCallRequest")
    assert request.payload["arguments"] == {name: {"value": str(n)} for name, n in call["args"].items()}


async def test_a_denied_result_is_withheld_without_its_reason(run, provider):
    (failure,) = (await run("100")).failures
    assert "ctk:tainted-result" in failure
    assert (
        NEUTRAL_SENTENCE in provider.requests[-1].text and "SECRET-RESULT" not in provider.requests[-1].text
    )


async def test_a_second_ask_is_a_deny(run, guardian, provider):
    await run("105")
    assert [step.decision for step in guardian.received("toolCallRequest")] == ["ask", "ask"]
    assert NEUTRAL_SENTENCE in provider.requests[-1].text


@pytest.mark.parametrize("number", ["001", "010", "020", "030"])
async def test_vectors_fail_without_the_adapter(number, run, monkeypatch):
    monkeypatch.setattr(host, "acs_middleware", lambda guard: [])
    assert (await run(number)).status == "fail"
