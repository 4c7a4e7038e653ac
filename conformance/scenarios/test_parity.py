"""The two gates agree.

Each scenario makes one rich call twice, through the wire gate and through the seam gate.
"""

import json
from typing import NamedTuple

import pytest

from conformance.driver import Feature
from conformance.ledger import extras, model_of
from conformance.props import RECORD, SECRET, SECRET_ANSWER
from conformance.scenario import ASYNC, scenario
from tests.support.provider import ToolCall, Usage

IMAGE = b"\x89PNG\r\n\x1a\n and no pixels"
NEEDS = (Feature.SEAM, Feature.EXTRA_BODY)
ONCE = {"modes": ASYNC, "wires": ("on",)}


class Trip(NamedTuple):
    """What one gate made of the call: the second of a turn, so that it has a tool's call and result."""

    request: dict
    result: dict
    sent: object
    answer: str


def lookup(key: str) -> str:
    return f"{RECORD}, code {SECRET}"


lookup.__doc__ = f"Look up a customer, such as {SECRET}."


def through_both_gates(stage, usage):
    trips = []
    for gate in ("wire", "seam"):
        call = ToolCall("lookup", {"key": f"17 {SECRET}"}, id="call_1")
        stage.provider.reply(tool_calls=[call]).reply(SECRET_ANSWER, usage=usage)
        agent = stage.agent(
            guard=stage.guard(wire=gate == "wire", send_content=True),
            instructions=f"Never say {SECRET}.",
            tools=[lookup],
            image=IMAGE,
            max_tokens=300,
            extra_body={"documents": [{"text": f"A note on {SECRET}"}]},
        )
        answer = agent.run(f"My code is {SECRET}", audit=False).answer()
        request = stage.ledger.requests()[-1]
        assert extras(request)["gate"] == gate
        [result] = stage.ledger.results_of(request)
        told = request.payload | {"model": model_of(request)}
        trips.append(Trip(told, result.payload, stage.sent()[-1], answer))
    return trips


def sections_of(content):
    """What a rule can read. Ids, and how a role's parts are grouped into messages, are left out."""

    def said(part):
        value = next(part[name] for name in ("content", "arguments", "response", "sha256") if name in part)
        return part["type"], value

    return {
        "instructions": [said(part) for part in content.get("system_instructions", ())],
        "messages": [
            (message["role"], *said(part))
            for section in ("input_messages", "output_messages")
            for message in content.get(section, ())
            for part in message["parts"]
        ],
        "tools": [(tool["name"], tool["description"]) for tool in content.get("tool_definitions", ())],
    }


@scenario("The Guardian is told the same text, sections and usage", *NEEDS, **ONCE)
@pytest.mark.parametrize("usage", [Usage(30, 20, cached=10, reasoning=5), Usage(0, 0)], ids=["usage", "zero"])
def test_the_guardian_is_told_the_same(stage, usage):
    wire, seam = through_both_gates(stage, usage)

    told = sections_of(wire.request["content"])
    assert [kind for _, kind, _ in told["messages"]] == [
        "text",
        "media",
        "tool_call",
        "tool_call_response",
        "text",
    ]
    assert sections_of(seam.request["content"]) == told
    assert sections_of(seam.result["content"]) == sections_of(wire.result["content"])
    for name in ("model", "operation", "max_tokens"):
        assert seam.request[name] == wire.request[name]
    # Chat Completions streams its usage only on request, and only the wire gate can add one.
    is_unasked = seam.sent.stream and stage.driver.api == "chat" and "stream_options" not in seam.sent.json
    assert _counts(seam.result) == (None if is_unasked else _counts(wire.result))
    assert _counts(wire.result) == ([30, 20, 10, 5] if usage.input else None)


def _counts(result):
    names = ("input_tokens", "output_tokens", "cache_read_input_tokens", "reasoning_output_tokens")
    return [result["usage"].get(name) for name in names] if "usage" in result else None


@scenario("The same verdict has the same effect", *NEEDS, **ONCE)
def test_a_verdict_has_the_same_effect(stage):
    stage.guardian.on("modelCallRequest").redact(SECRET).cap(50).override(
        model="small-model", temperature=0.25
    )
    stage.guardian.on("modelCallResult").redact(SECRET)
    wire, seam = through_both_gates(stage, Usage())

    # The instructions, the prompt, the tool's description, call and result, and the note.
    assert wire.sent.text.count("[REDACTED]") == 6 and SECRET not in wire.sent.text
    assert (
        (wire.sent.model, wire.sent.max_tokens)
        == (seam.sent.model, seam.sent.max_tokens)
        == ("small-model", 50)
    )
    assert _comparable(seam.sent.json) == _comparable(wire.sent.json)
    assert seam.answer == wire.answer == "[REDACTED] is the code."


def _comparable(node):
    """A request with JSON that travels as text parsed."""
    if isinstance(node, dict):
        # Only the wire gate can ask for usage, or write a limit under a second name.
        ignored = ("id", "prompt_cache_key", "stream_options", "max_tokens", "max_completion_tokens")
        return {name: _comparable(value) for name, value in node.items() if name not in ignored}
    if isinstance(node, list):
        return list(map(_comparable, node))
    return json.loads(node) if isinstance(node, str) and node.startswith("{") else node
