"""What each decision does to a model call and a tool call, and what is recorded of it."""

import json
import stat
import threading
from contextlib import nullcontext

import pytest

from acs_harness import Denied, ModelRoute
from acs_harness.adapter import (
    NEUTRAL_SENTENCE,
    SeamCall,
    call_model,
    call_tool,
    current_run,
    run_sync,
    stream_model,
)
from acs_harness.adapter.codecs import ChatRequest
from acs_harness.calls.providers import provider_of_host, route_name_at
from acs_harness.routes import Server
from tests.core.toy import ToyCall, run_agent

ROUTES = {"inhouse": ModelRoute(base_url="http://127.0.0.1:9/v1", api_key="route-key")}


def modify(**modifications):
    return {"decision": "modify", "reasoning": "Changed", "modifications": modifications}


def use_tool(guard, tool, **arguments):
    return run_agent(guard, lambda: run_sync(call_tool(current_run(), "pay", arguments, lambda a: tool(**a))))


def test_content_is_off_by_default(guardian, ask):
    ask(guardian.guard(hooks="model"), "My secret")
    assert "secret" not in json.dumps([step.envelope for step in guardian.steps])
    assert guardian.received("modelCallRequest")[0].payload["estimated_input_tokens"] > 0


@pytest.mark.parametrize(("asked", "sent"), [(None, 100), (500, 100), (20, 20)])
def test_a_cap_never_raises_a_lower_limit(guardian, ask, model, asked, sent):
    guardian.on("modelCallRequest").cap(100).override(temperature=0.5)
    ask(guardian.guard(), settings={"max_tokens": asked} if asked else {})
    [body] = model.received
    assert (body.get("max_tokens") or body["max_completion_tokens"], body["temperature"]) == (sent, 0.5)


def test_an_adapter_is_never_asked_to_raise_a_limit(guardian, ask, monkeypatch):
    limits = []
    monkeypatch.setattr(ChatRequest, "set_max_tokens", lambda _, limit: limits.append(limit))
    guardian.on("modelCallRequest").cap(100)
    for asked in (20, 100, 101):
        ask(guardian.guard(), settings={"max_tokens": asked})
    assert limits == [100]


def test_a_request_and_an_answer_are_redacted(guardian, ask, model):
    guardian.on("modelCallRequest").redact("4111")
    guardian.on("modelCallResult").redact("Fine", "Good")
    assert ask(guardian.guard(send_content=True), "Card 4111") == "Good."
    assert model.received[0]["messages"][0]["content"] == "Card [REDACTED]"
    assert guardian.received("agentResponse")[0].payload["content"] == [{"type": "text", "value": "Good."}]


@pytest.mark.parametrize(
    "modifications",
    [
        {"parameter_overrides": {"top_p": 0.1}},
        {"parameter_overrides": {"max_tokens": 0}},
        {"parameter_overrides": {"max_tokens": True}},
        {"parameter_overrides": {"temperature": "low"}},
        {"parameter_overrides": {"model": {"provider": "nowhere"}}},
        {"parameter_overrides": {"model": {"provider": "inhouse"}}},
        {"parameter_overrides": {"server": {"address": "127.0.0.1", "port": 9}}},
        {"redactions": [{"path": "/content/input_messages/0/parts/0/content"}]},
        {"modified_content": "Hello"},
    ],
)
def test_what_the_seam_gate_cannot_apply_is_a_deny(guardian, ask, model, modifications):
    guardian.on("modelCallRequest").reply(modify(**modifications))
    with pytest.raises(Denied) as denied:
        ask(guardian.guard(routes=ROUTES, on_failure="proceed"))
    assert (denied.value.reason_codes, denied.value.failure) == (["modify_unsupported"], None)
    assert not model.received and "modelCallResult" not in guardian.hooks


def test_a_stream_at_the_seam_is_held_until_its_verdict(guardian, model):
    class Stream(ToyCall):
        def send(self, edited):
            return iter(["One ", "two."])

        def read(self, result):
            return super().read("".join(result))

    guard, shown = guardian.guard(), []
    guardian.on("modelCallResult", times=1).deny()
    with pytest.raises(Denied):
        run_agent(guard, lambda: shown.extend(stream_model(Stream(model, "Hello", {}))))
    assert shown == []
    assert run_agent(guard, lambda: list(stream_model(Stream(model, "Hello", {})))) == ["One ", "two."]


def test_a_call_that_never_reached_the_wire_is_judged_late(guardian, model):
    call = ToyCall(model, "Hello", {})
    call.reaches_wire = True
    guardian.on("modelCallRequest").deny()
    with pytest.raises(Denied):
        run_agent(guardian.guard(), lambda: run_sync(call_model(call)))
    assert guardian.received("modelCallRequest")[0].payload["x_harness"]["gate"] == "late"


@pytest.mark.parametrize("part", ["describe", "read", "rebuild"])
def test_a_bug_in_an_adapter_is_a_refusal_that_quotes_no_text(guardian, model, part):
    def broken(*_):
        raise ValueError("my secret")

    call: SeamCall = ToyCall(model, "Hello", {})
    call.send = lambda edited: "Fine."
    setattr(call, part, broken)
    guardian.on("modelCallResult").redact("Fine")
    with pytest.raises(Denied) as denied:
        run_agent(guardian.guard(send_content=True, on_failure="proceed"), lambda: run_sync(call_model(call)))
    assert "ValueError" in denied.value.reasoning and "secret" not in denied.value.reasoning
    assert guardian.hooks.count("modelCallResult") == guardian.hooks.count("modelCallRequest")


def test_text_that_canonical_json_cannot_encode_is_substituted_for_the_guardian_alone(guardian, ask, model):
    ask(guardian.guard(send_content=True), "a\ud800b")
    [message] = guardian.received("modelCallRequest")[0].payload["content"]["input_messages"]
    assert message["parts"][0]["content"] == "a\ufffdb"
    assert model.received[0]["messages"][0]["content"] == "a\ud800b"


@pytest.mark.parametrize(
    ("address", "provider"),
    [
        ("api.openai.com", "openai"),
        ("api.openai.com.example.test", "unknown"),
        ("acme.openai.azure.com", "azure.ai.openai"),
        ("bedrock-runtime.eu-west-1.amazonaws.com", "aws.bedrock"),
        ("europe-west4-aiplatform.googleapis.com", "gcp.vertex_ai"),
        ("127.0.0.1", "unknown"),
    ],
)
def test_a_provider_is_named_by_its_host(address, provider):
    assert provider_of_host(address) == provider


def test_routes_behind_one_gateway_are_told_apart_by_path():
    routes = {name: ModelRoute(base_url=f"https://gateway.test/{name}/v1") for name in ("in", "out")}
    assert route_name_at(routes, Server("gateway.test", 443), "/out/v1/chat/completions") == "out"
    assert route_name_at(routes, Server("gateway.test", 443), "/other/v1/chat/completions") is None


async def async_yes(request):
    return True


@pytest.mark.parametrize("approver", [lambda request: True, async_yes])
def test_a_yes_sends_the_step_again_with_the_answer(guardian, ask, approver):
    guardian.on("modelCallRequest").ask()
    assert ask(guardian.guard(approver=approver)) == "Fine."
    first, second = guardian.received("modelCallRequest")
    answer = second.payload["x_acs_lab_ask_answer"]
    assert (answer["ask_request_id"], answer["answer"]) == (first.request_id, "approve")
    assert second.payload == {**first.payload, "x_acs_lab_ask_answer": answer}
    assert guardian.received("modelCallResult")[0].payload["request_id_ref"] == second.request_id


@pytest.mark.parametrize(
    ("approver", "code"),
    [
        (None, "approver_unavailable"),
        (lambda request: False, "approval_refused"),
        (lambda request: "no", "approval_refused"),
        (lambda request: 1 / 0, "approver_failed"),
        (lambda request: not threading.Event().wait(3), "approval_timeout"),
    ],
)
def test_anything_but_a_yes_in_time_is_a_deny(guardian, ask, model, approver, code):
    guardian.on("modelCallRequest").ask(timeout_seconds=1 if code == "approval_timeout" else 30)
    with pytest.raises(Denied) as denied:
        ask(guardian.guard(approver=approver))
    assert (denied.value.reason_codes, model.received) == ([code], [])


def test_only_the_next_verdict_releases_an_approved_step(guardian, ask, model):
    guardian.on("modelCallRequest").ask()
    guardian.on("modelCallRequest").deny()
    with pytest.raises(Denied):
        ask(guardian.guard(approver=lambda request: True))
    assert not model.received


def test_defer_asks_again_a_bounded_number_of_times(guardian, ask):
    guardian.on("modelCallRequest", times=2).defer()
    assert ask(guardian.guard()) == "Fine."
    guardian.reset()
    guardian.on("modelCallRequest").defer()
    with pytest.raises(Denied) as denied:
        ask(guardian.guard(approver=lambda request: True))
    assert (denied.value.reason_codes, guardian.hooks.count("modelCallRequest")) == (["defer_expired"], 4)


def test_a_notice_is_cleaned_and_survives_a_deny_and_callbacks_run_outside_the_run(guardian, ask):
    seen = []

    async def on_notice(notice):
        seen.append((notice.text, current_run()))

    guardian.on("modelCallRequest").deny().notice("\x1b[31mStop\x1b]0;title\x07\r" + "." * 3000)
    with pytest.raises(Denied):
        ask(guardian.guard(on_notice=on_notice, on_verdict=lambda verdict: 1 / 0))
    assert seen == [("Stop" + "." * 1996, None)]


def test_watch_mode_records_what_it_does_not_do(guardian, ask, model):
    verdicts = []
    guardian.on("modelCallRequest").deny()
    guardian.on("modelCallResult").redact("Fine")
    guardian.on("agentResponse").fail("bad_signature")
    assert ask(guardian.guard(mode="watch", send_content=True, on_verdict=verdicts.append)) == "Fine."
    assert [verdict.decision for verdict in verdicts[2:5]] == ["deny", "modify", "deny"]
    assert not any(verdict.blocked for verdict in verdicts)


def test_a_tool_runs_with_the_changed_arguments_and_keeps_the_others_as_they_were(guardian):
    guardian.on("toolCallRequest").override(amount=5).redact("4111")
    tags = {"a"}
    outcome = use_tool(guardian.guard(), dict, amount=500, card={"number": "4111"}, tags=tags)
    assert outcome.value == {"amount": 5, "card": {"number": "[REDACTED]"}, "tags": tags}
    [request], [result] = guardian.received("toolCallRequest"), guardian.received("toolCallResult")
    assert result.payload["request_id_ref"] == request.request_id


@pytest.mark.parametrize(("hook", "runs"), [("toolCallRequest", 0), ("toolCallResult", 1)])
def test_a_refused_tool_step_gives_the_neutral_sentence(guardian, hook, runs):
    guardian.on(hook).deny()
    calls = []
    outcome = use_tool(guardian.guard(), lambda: calls.append(1) or "secret")
    assert (outcome.replacement, outcome.value, len(calls)) == ([NEUTRAL_SENTENCE], None, runs)


@pytest.mark.parametrize(("error", "status"), [(ValueError("no"), "failure"), (TimeoutError(), "timeout")])
def test_a_tool_that_raises_gets_its_true_status(guardian, error, status):
    def tool():
        raise error

    with pytest.raises(type(error)):
        use_tool(guardian.guard(), tool)
    assert guardian.received("toolCallResult")[0].payload["exit_status"] == status


def test_the_audit_file_is_private_and_holds_no_text(guardian, ask, tmp_path):
    path = tmp_path / "audit.jsonl"
    guardian.on("modelCallRequest").cap(10)
    guard = guardian.guard(audit_file=path, send_content=True)
    path.write_text('{"torn')
    ask(guard, "My secret", user="ada", tenant="acme")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    torn, *lines = path.read_text().splitlines()
    request, result = (line for line in map(json.loads, lines) if "modelCall" in line["method"])
    assert (torn, request["v"], request["decision"], request["changes"]) == (
        '{"torn',
        1,
        "modify",
        ["max_tokens"],
    )
    assert (result["user"], result["tenant"], result["purpose"]) == ("ada", "acme", "main")
    assert (result["sent"]["model"], result["answering_model"]) == ("toy", "toy-1")
    assert result["usage"] == {"input_tokens": 3, "output_tokens": 2}
    assert "secret" not in path.read_text() and "Fine" not in path.read_text()


@pytest.mark.parametrize("mode", ["enforce", "watch"])
def test_a_full_disk_blocks_the_call_when_enforcing(guardian, ask, model, mode, caplog):
    guard = guardian.guard(audit_file="/dev/full", mode=mode)
    if mode == "watch":
        assert ask(guard) == "Fine."
    else:
        with pytest.raises(Denied) as denied:
            ask(guard)
        assert (denied.value.reason_codes, model.received) == (["audit_unwritable"], [])
    assert "/dev/full cannot be written: No space left" in caplog.text


@pytest.mark.parametrize("mode", ["enforce", "watch"])
def test_a_mode_that_cannot_be_judged_is_recorded_and_refused_unless_watching(guardian, mode):
    verdicts = []
    guard = guardian.guard(mode=mode, on_verdict=verdicts.append)
    with pytest.raises(Denied) if mode == "enforce" else nullcontext():
        run_agent(guard, lambda: current_run().refuse_unjudgeable("A live session cannot be judged."))
    [refusal] = [verdict for verdict in verdicts if verdict.event == "harness_refusal"]
    assert (refusal.decision, refusal.blocked) == ("deny", mode == "enforce")
