"""A marker in keys, prompts, answers and tool traffic must turn up in nothing that we write or raise."""

import logging
import traceback
from contextlib import suppress

import httpx
import pytest

from acs_harness import Denied, Guard, ModelRoute
from acs_harness.adapter import call_tool, current_run, judge_user_message, run_sync
from acs_harness.testing import ScriptedGuardian
from tests.core.emitter.test_tracing import exporter, tracer_provider
from tests.core.toy import run_agent

__all__ = ["exporter", "tracer_provider"]

MARKER = "MARK" + "ER"
BODY = {"model": "m", "messages": [{"role": "user", "content": MARKER}]}
BAD_REDACTION = {
    "decision": "modify",
    "reasoning": "x",
    "modifications": {"redactions": [{"path": "/content/x"}]},
}
TROUBLES = {
    "none": lambda guardian, provider: None,
    "deny": lambda guardian, provider: guardian.on("modelCallResult").deny(),
    "ask": lambda guardian, provider: guardian.on("toolCallRequest").ask(),
    "reroute": lambda guardian, provider: guardian.on("modelCallRequest").reroute("inhouse"),
    "bad modify": lambda guardian, provider: guardian.on("modelCallRequest").reply(BAD_REDACTION),
    "bad signature": lambda guardian, provider: guardian.on("toolCallResult").fail("bad_signature"),
    "down": lambda guardian, provider: guardian.on("modelCallRequest").fail("down"),
    "provider error": lambda guardian, provider: provider.reply(status=500, raw=MARKER.encode()),
    "unreadable answer": lambda guardian, provider: provider.reply(raw=f'{{"choices": {MARKER}'.encode()),
}
POLICIES = {
    "redact": "- {id: r, hook: [modelCallRequest, toolCallResult], redact: 'MAR.ER'}",
    "failing rule": "- {id: r, when: 'int(text) > 1', deny: no number}",
    "failing lookup": "- {id: r, hook: toolCallRequest, when: 'context[tool.args.query] == 1', deny: x}",
}


def everything_written(make_guard, provider, exporter, caplog, tmp_path):
    caplog.set_level(logging.DEBUG, logger="acs_harness")
    caplog.set_level(logging.DEBUG, logger="acs_harness_guardian")
    objects = []
    route = ModelRoute(provider.base_url, MARKER, headers={"x-key": MARKER})
    guard = make_guard(
        routes={"inhouse": route},
        send_content=True,
        audit_file=tmp_path / "audit.jsonl",
        on_verdict=objects.append,
        approver=objects.append,
    )

    def failing_tool(arguments):
        raise KeyError(MARKER)

    def agent():
        run = current_run()
        run_sync(judge_user_message(run, [MARKER]))
        objects.extend([run, run_sync(call_tool(run, "lookup", {"query": MARKER}, lambda arguments: MARKER))])
        with suppress(KeyError):
            run_sync(call_tool(run, "lookup", {"query": MARKER}, failing_tool))
        url = f"{provider.base_url}/chat/completions?key={MARKER}"
        for request in ({"json": BODY}, {"content": f'{{"messages": {MARKER}'}):
            response = httpx.post(url, headers={"authorization": f"Bearer {MARKER}"}, **request)
            objects.append(getattr(response, "acs_refusal", None))

    provider.reply(MARKER, times=None)
    run_agent(guard, agent)
    guard.close()
    refusals = [refusal for refusal in objects if isinstance(refusal, Denied)]
    assert refusals and exporter.get_finished_spans()
    return "\n".join(
        [
            *map(repr, [guard, route, guard._harness.settings, *objects]),
            *("".join(traceback.format_exception(refusal)) for refusal in refusals),
            *(span.to_json() for span in exporter.get_finished_spans()),
            caplog.text,
            (tmp_path / "audit.jsonl").read_text(),
        ]
    )


@pytest.mark.parametrize("trouble", TROUBLES)
def test_with_a_remote_guardian(provider, exporter, caplog, tmp_path, trouble):
    with ScriptedGuardian() as guardian:
        TROUBLES[trouble](guardian, provider)
        written = everything_written(guardian.guard, provider, exporter, caplog, tmp_path)
        assert MARKER not in written and guardian.env["ACS_HMAC_SECRET"] not in written


@pytest.mark.parametrize("policy", POLICIES)
def test_with_the_embedded_guardian(provider, exporter, caplog, capfd, tmp_path, write_policy, policy):
    def make_guard(**settings):
        return Guard(policy_file=write_policy(POLICIES[policy]), **settings)

    assert MARKER not in everything_written(make_guard, provider, exporter, caplog, tmp_path)
    assert MARKER not in "".join(capfd.readouterr())
