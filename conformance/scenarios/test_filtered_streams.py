"""Streams that are filtered as they flow.

These use the real Guardian, which says what to filter.
"""

import json
import re
import threading

import pytest

from acs_harness import Guard
from conformance.driver import Feature
from conformance.scenario import STREAMED, scenario
from conformance.stage import PATIENCE
from tests.support.provider import Answer, ToolCall

EMAIL = "ada@example.com"


@pytest.fixture
def run_under(stage, tmp_path):
    """Runs an agent whose provider stops after the first piece until the caller has had some text."""
    go_on, gave_up, guards = threading.Event(), threading.Event(), []
    timer = threading.Timer(PATIENCE, lambda: (gave_up.set(), go_on.set()))

    def run(rule, text_for, *, tool_calls=(), **spec):
        policy = tmp_path / "policy.yaml"
        policy.write_text(json.dumps({"version": 2, "rules": [{"id": "rule", **rule}]}), encoding="utf-8")
        guards.append(Guard(policy_file=policy, wire=stage.wire))
        stage.provider.reply(lambda request: _Slow(text_for(request), tool_calls, pause=go_on))
        agent = stage.agent(guard=guards[-1], **spec)
        timer.start()
        outcome = agent.run(f"Write to {EMAIL}.", audit=False, on_text=go_on.set)
        assert not gave_up.is_set(), "the stream was held"
        return outcome

    yield run
    timer.cancel()
    for guard in guards:
        guard.close()


class _Slow(Answer):
    @property
    def pieces(self):
        """Two words, and then three characters at a time, so that each match is cut."""
        first, rest = re.fullmatch(r"(\S+ \S+ )(.*)", self.text).groups()
        return [first, *re.findall(".{1,3}", rest)]


@scenario("Live: a redaction is made as the text flows", modes=STREAMED)
@pytest.mark.parametrize("hook", ["modelCallResult", "agentResponse"])
def test_live_redaction(stage, run_under, hook):
    # A framework that runs no agent has no final response.
    hook = hook if stage.has(Feature.MESSAGE_HOOKS) else "modelCallResult"
    outcome = run_under(
        {"hook": hook, "redact": {"detect": ["email"]}}, lambda _: "I wrote: to z@qq.org now."
    )
    assert outcome.answer() == "I wrote: to [EMAIL] now."
    assert not outcome.showed("qq.")


@scenario("Live: a redaction is made as the text flows", modes=STREAMED)
def test_text_before_a_tool_call_is_filtered_and_the_run_goes_on(stage, run_under):
    looked_up = []

    def lookup(key: str) -> str:
        """Look up a customer."""
        looked_up.append(key)
        return "Found."

    rule = {"hook": "agentResponse", "redact": {"detect": ["email"]}}
    calls = [ToolCall("lookup", {"key": "k"})]
    outcome = run_under(rule, lambda _: f"I look: for {EMAIL} now.", tool_calls=calls, tools=[lookup])
    assert outcome.error is None and looked_up == ["k"]


@scenario("Live: a placeholder is restored as the text flows", modes=STREAMED)
def test_live_restore(stage, run_under):
    def text_for(request):
        return "I wrote: to {} now.".format(re.search(r"<EMAIL_\w+>", request.text)[0])

    outcome = run_under({"mask": {"detect": ["email"]}}, text_for)
    assert outcome.answer() == f"I wrote: to {EMAIL} now."
    assert not outcome.showed("EMAIL_") and not [sent for sent in stage.sent() if EMAIL in sent.text]
