"""The report, on audit files that real calls wrote."""

import json
from contextlib import suppress

import openai
import pytest
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from acs_harness import Denied, ModelRoute
from acs_harness_langchain import ACSMiddleware
from tests.support.provider import Usage


@pytest.fixture
def audit(tmp_path):
    return tmp_path / "audit.jsonl"


@pytest.fixture
def report(command, audit):
    return lambda: json.loads(command("report", audit, "--json")[1])


@pytest.fixture
def client(provider):
    with openai.OpenAI(base_url=provider.base_url, api_key="key") as client:
        yield client


@pytest.fixture
def ask(guardian, client, audit):
    def run(**settings):
        guard = guardian.guard(audit_file=audit, **settings)
        with suppress(Denied), guard.scope(user="ada", tenant="acme"):
            chat(client)

    return run


def chat(client):
    client.chat.completions.create(model="gpt-4.1", messages=[{"role": "user", "content": "Hi"}])


def counts(row):
    """Without the zeros and the figures of usage."""
    usage = ("name", "input_tokens", "output_tokens", "cost_usd")
    return {name: value for name, value in row.items() if value and name not in usage}


def test_cached_tokens_are_priced_as_such(ask, provider, report):
    provider.reply("Hello", model="gpt-4.1-2025-04-14", usage=Usage(input=1000, output=500, cached=400))
    ask()
    (user,) = report()["by_user"]
    assert (user["name"], user["input_tokens"], user["output_tokens"]) == ("acme/ada", 1000, 500)
    assert user["cost_usd"] == pytest.approx((600 * 2 + 400 * 0.5 + 500 * 8) / 1e6)


@pytest.mark.parametrize(
    ("hook", "script", "settings", "expected"),
    [
        ("Request", lambda rule: rule.deny("No"), {}, {"blocked": 1}),
        ("Result", lambda rule: rule.deny("No"), {}, {"sent": 1, "blocked": 1}),
        ("Request", lambda rule: rule.cap(5), {}, {"sent": 1, "changed": 1}),
        ("Request", lambda rule: rule.reroute("missing"), {}, {"blocked": 1}),
        ("Request", lambda rule: rule.ask("May I?"), {"approver": lambda _: True}, {"sent": 1}),
        ("Request", lambda rule: rule.ask("May I?"), {"approver": lambda _: False}, {"blocked": 1}),
        ("Result", lambda rule: rule.ask("May I?"), {"approver": lambda _: True}, {"sent": 1}),
        ("Request", lambda rule: rule.defer(), {}, {"blocked": 1}),
        ("Request", lambda rule: rule.fail("garbled"), {}, {"blocked": 1}),
        ("Request", lambda rule: rule.fail("garbled"), {"on_failure": "proceed"}, {"sent": 1}),
        ("Request", lambda rule: rule.deny("No"), {"mode": "watch"}, {"sent": 1, "would_block": 1}),
        ("Result", lambda rule: rule.deny("No"), {"mode": "watch"}, {"sent": 1, "would_block": 1}),
        ("Request", lambda rule: rule.fail("garbled"), {"mode": "watch"}, {"sent": 1, "would_block": 1}),
        ("Request", lambda rule: rule.ask("May I?"), {"mode": "watch"}, {"sent": 1, "would_ask": 1}),
        ("Request", lambda rule: rule.cap(5), {"mode": "watch"}, {"sent": 1, "would_change": 1}),
    ],
)
def test_a_call_counts_once_whatever_its_verdicts(
    ask, guardian, provider, report, hook, script, settings, expected
):
    provider.reply("Hello", model="gpt-4.1")
    script(guardian.on(f"modelCall{hook}"))
    ask(**settings)
    total = report()["total"]
    assert counts(total) == {"calls": 1, **expected}
    assert (total["sent"], total["input_tokens"]) == (len(provider.requests), 11 * len(provider.requests))


def test_a_rerouted_call_is_filed_where_it_went(ask, guardian, inhouse, report):
    guardian.on("modelCallRequest").reroute("inhouse", model="house-model")
    ask(routes={"inhouse": ModelRoute(inhouse.base_url)})
    found = report()
    assert [(row["name"], row["cost_usd"]) for row in found["by_model"]] == [("house-model", None)]
    assert [(flow["destination"], flow["outcome"]) for flow in found["flows"]] == [
        (f"inhouse (127.0.0.1:{inhouse.port})", "rerouted")
    ]


def test_a_watched_rule_is_named(ask, guardian, report):
    watched = [{"rule_id": "trial", "decision": "deny"}]
    guardian.on("modelCallRequest").reply({"policy_data": {"watched": watched}})
    ask()
    found = report()
    assert [(row["name"], counts(row)) for row in found["rules"]] == [("trial", {"would_block": 1})]
    assert (found["total"]["would_block"], found["total"]["blocked"]) == (1, 0)


@pytest.mark.parametrize("hook", ["hello", "sessionStart", "turnStart"])
def test_a_run_refused_before_any_call_is_shown(ask, guardian, report, hook):
    guardian.on(hook).deny("No")
    ask()
    found = report()
    assert found["total"]["calls"] == 0
    assert [(row["name"], counts(row)) for row in found["other_steps"]] == [(hook, {"blocked": 1})]


def test_calls_that_are_in_no_line_are_announced(ask, guardian, command, audit):
    guardian.on("hello").fail("down")
    ask(mode="watch")
    assert "The model calls of 1 session are missing" in command("report", audit)[1]


def test_an_unreadable_answer_counts_once(ask, provider, report):
    provider.reply(raw=b"{not json")
    ask()
    total = report()["total"]
    assert (total["calls"], total["blocked"], total["cost_usd"]) == (1, 1, None)


@pytest.mark.parametrize("failures", [0, 1])
def test_a_call_judged_at_the_seam_and_on_the_wire_counts_once_for_each_attempt(
    guardian, provider, client, audit, report, failures
):
    class Homemade(BaseChatModel):
        _llm_type = "homemade"

        def _generate(self, messages, stop=None, run_manager=None, **_):
            chat(client)
            return ChatResult(generations=[ChatGeneration(message=AIMessage("Hello"))])

    if failures:
        provider.reply(status=500)
    provider.reply("Hello", model="gpt-4.1")
    guardian.on("modelCallResult", when=lambda step: "error_type" not in step.payload).deny("No")
    guard = guardian.guard(audit_file=audit, mode="watch")
    ACSMiddleware(guard)
    with guard.scope():
        Homemade().invoke("Hi")
    assert len(guardian.received("modelCallRequest")) == failures + 2
    total = report()["total"]
    assert (total["calls"], total["errors"], total["would_block"]) == (failures + 1, failures, 1)
    assert (total["input_tokens"], total["unpriced"]) == (11, 0)
