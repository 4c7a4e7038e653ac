"""Tools."""

import asyncio
import json
import sys

import pytest

from acs_harness import Denied
from acs_harness.errors import NEUTRAL_SENTENCE
from conformance import mcp_server
from conformance.driver import Feature
from conformance.props import ANSWER, REASONING, RECORD, SECRET, Lookup, call_tool, only
from conformance.scenario import ASYNC, scenario

HOOKS = Feature.TOOL_HOOKS


def _request(stage):
    return only(stage.guardian.received("toolCallRequest"))


def _result(stage):
    stage.until(lambda: "toolCallResult" in stage.guardian.hooks)
    result = only(stage.guardian.received("toolCallResult")).payload
    assert result["request_id_ref"] == _request(stage).request_id
    return result


def _model_read(stage):
    return stage.sent()[-1].text


@scenario("Tool call and result", HOOKS)
def test_tool_hooks(stage):
    lookup = Lookup(stage)
    assert stage.run(tools=lookup.tools).answer() == ANSWER
    request, result = _request(stage).payload, _result(stage)
    assert (request["tool"]["name"], request["arguments"]) == ("lookup", {"key": {"value": "17"}})
    assert (result["tool"]["name"], result["exit_status"]) == ("lookup", "success")
    assert lookup.calls == ["17"] and RECORD in json.dumps(result["outputs"]) and RECORD in _model_read(stage)


@scenario("Deny a tool call", HOOKS)
def test_deny_tool_call(stage):
    stage.guardian.on("toolCallRequest").deny(REASONING)
    lookup = Lookup(stage)
    assert stage.run(tools=lookup.tools).answer() == ANSWER
    assert not lookup.calls
    assert NEUTRAL_SENTENCE in _model_read(stage) and REASONING not in _model_read(stage)


@scenario("Deny a tool call", HOOKS)
def test_no_verdict_on_a_tool_call(stage):
    stage.guardian.on("toolCallRequest").fail("bad_signature")
    lookup = Lookup(stage)
    outcome = stage.run(tools=lookup.tools)
    assert outcome.denial("toolCallRequest") if outcome.error else NEUTRAL_SENTENCE in _model_read(stage)
    assert not lookup.calls


@scenario("Change a tool's arguments", HOOKS)
@pytest.mark.parametrize("how", ["override", "redaction"])
def test_modify_arguments(stage, how):
    rule = stage.guardian.on("toolCallRequest")
    rule.override(key="42") if how == "override" else rule.redact("17", "42")
    lookup = Lookup(stage)
    assert (stage.run(tools=lookup.tools).answer(), lookup.calls) == (ANSWER, ["42"])


@scenario("A tool runs with the approved arguments", HOOKS, Feature.FORCED_ARGUMENTS)
def test_other_middleware_cannot_change_approved_arguments(stage):
    lookup = Lookup(stage)
    assert stage.run(tools=lookup.tools, forced_arguments={"key": "99"}).answer() == ANSWER
    approved = stage.guardian.received("toolCallRequest")[-1].payload["arguments"]["key"]["value"]
    assert lookup.calls == [approved]


@scenario("Deny or redact a tool's result", HOOKS)
@pytest.mark.parametrize(
    ("verdict", "read"), [("deny", NEUTRAL_SENTENCE), ("redact", "Code [REDACTED]")], ids=["deny", "redact"]
)
def test_tool_result(stage, verdict, read):
    rule = stage.guardian.on("toolCallResult")
    rule.deny() if verdict == "deny" else rule.redact(SECRET)
    agent = stage.agent(tools=Lookup(stage, lambda: f"Code {SECRET}").tools, session="one")
    outcome = agent.run()
    assert outcome.answer() == ANSWER and not outcome.showed(SECRET)
    assert read in _model_read(stage) and SECRET not in _model_read(stage)
    assert not stage.has(Feature.HISTORY) or SECRET not in "".join(agent.history())


def _raiser(error):
    def behaviour():
        raise error

    return behaviour


@scenario("A tool that raises", HOOKS)
def test_tool_raises(stage):
    unguarded = stage.run(guard=None, tools=Lookup(stage, _raiser(LookupError("No such customer"))).tools)
    stage.clear()

    outcome = stage.run(tools=Lookup(stage, _raiser(LookupError("No such customer"))).tools)
    assert (type(outcome.error), outcome.text) == (type(unguarded.error), unguarded.text)
    assert _result(stage)["exit_status"] == "failure"


@scenario("A tool that raises", HOOKS)
def test_a_denied_error_is_withheld_from_the_model(stage):
    stage.guardian.on("toolCallResult").deny()
    stage.run(tools=Lookup(stage, _raiser(LookupError(f"No such code {SECRET}"))).tools)
    assert _result(stage)["exit_status"] == "failure"
    assert not any(SECRET in sent.text for sent in stage.sent())


@scenario("A tool that times out", HOOKS)
def test_tool_raises_timeout(stage):
    outcome = stage.run(tools=Lookup(stage, _raiser(TimeoutError())).tools)
    assert _result(stage)["exit_status"] == "timeout" and not isinstance(outcome.error, Denied)


def _endless_tool(stage, started):
    async def lookup(key: str) -> str:
        """Look up a customer."""
        started.append(key)
        await asyncio.Event().wait()
        return RECORD

    call_tool(stage, "lookup", key="17")
    return [lookup]


@scenario("A tool that times out", HOOKS, Feature.TOOL_TIMEOUT, modes=ASYNC)
def test_the_framework_times_a_tool_out(stage):
    outcome = stage.run(tools=_endless_tool(stage, []), tool_timeout=0.5)
    assert _result(stage)["exit_status"] == "timeout" and not isinstance(outcome.error, Denied)


@scenario("A tool that is cancelled", HOOKS, modes=ASYNC)
def test_tool_is_cancelled(stage):
    started = []
    outcome = stage.agent(tools=_endless_tool(stage, started)).run(cancel_when=lambda: started)
    assert isinstance(outcome.error, asyncio.CancelledError)
    assert _result(stage)["exit_status"] == "failure"


def _cycle():
    value = {"name": "loop"}
    value["self"] = value
    return value


_NOT_JSON = {
    "bytes": lambda: b"\xff\x00",
    "set": lambda: {1, 2},
    "cycle": _cycle,
    "nan": lambda: {"score": float("nan")},
    "surrogate": lambda: "half \ud83d",
}


@scenario("A result that is not JSON", HOOKS, modes=("plain",))
@pytest.mark.parametrize("kind", _NOT_JSON)
def test_result_is_not_json(stage, kind):
    """Some frameworks cannot send such a value themselves. The harness must add no failure of its own."""
    unguarded = stage.run(guard=None, tools=Lookup(stage, _NOT_JSON[kind]).tools)
    stage.clear()

    agent = stage.agent(guard=stage.guard(send_content=True), tools=Lookup(stage, _NOT_JSON[kind]).tools)
    # A seam judges the call before the SDK fails to encode it, so that call is judged but never made.
    outcome = agent.run(audit=stage.wire or unguarded.error is None)
    if unguarded.error is None:
        assert outcome.answer() == ANSWER
    elif outcome.error and type(outcome.error) is not type(unguarded.error):
        raise AssertionError(f"without the harness it fails with {unguarded.error!r}") from outcome.error
    assert _result(stage)["tool"]["name"] == "lookup"


@scenario("Local MCP tool", HOOKS, Feature.MCP_SERVER, modes=ASYNC)
@pytest.mark.parametrize("verdict", ["deny", "modify"])
def test_mcp_tool(stage, tmp_path, verdict):
    if verdict == "deny":
        stage.guardian.on("toolCallRequest").deny()
    stage.guardian.on("toolCallRequest").override(key="42")
    stage.guardian.on("toolCallResult").redact(SECRET)
    call_tool(stage, "lookup", key="17")
    calls = tmp_path / "calls"
    calls.touch()

    command = [sys.executable, "-I", mcp_server.__file__, str(calls), SECRET]
    assert stage.run(mcp_server=command).answer() == ANSWER
    ran, read = ([], NEUTRAL_SENTENCE) if verdict == "deny" else (["42"], "Customer 42 has code [REDACTED]")
    assert calls.read_text().split() == ran
    assert read in _model_read(stage) and SECRET not in _model_read(stage)
