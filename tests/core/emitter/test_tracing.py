import threading

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from acs_harness import Denied
from acs_harness.adapter import call_tool, current_run, judge_user_message, run_sync
from tests.core.toy import run_agent


@pytest.fixture
def tracer_provider(monkeypatch):
    monkeypatch.delenv("OTEL_SDK_DISABLED", raising=False)
    provider = TracerProvider(shutdown_on_exit=False)
    # The real setter works only once in a process.
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", provider)
    return provider


@pytest.fixture
def exporter(tracer_provider):
    exporter = InMemorySpanExporter()
    tracer_provider.add_span_processor(SimpleSpanProcessor(exporter))
    return exporter


def test_each_step_is_a_span_with_its_decision_and_no_text(guardian, exporter, model):
    references = [{"policy_id": "p", "rule_id": "r"}]
    guardian.on("modelCallRequest").reply({"policy_references": references})
    guard = guardian.guard(send_content=True)

    def agent():
        run_sync(judge_user_message(current_run(), ["MARKER"]))
        run_sync(call_tool(current_run(), "lookup", {"q": "MARKER"}, lambda arguments: "MARKER"))
        model.ask("MARKER")

    with trace.get_tracer("app").start_as_current_span("request") as request:
        run_agent(guard, agent, user="ada")
    guard.close()

    spans = {span.name: span for span in exporter.get_finished_spans() if span.name != "request"}
    assert list(spans) == [
        *("acs.session", "acs.turn", "acs.message.user", "gen_ai.tool.call", "gen_ai.tool.result"),
        *("acs.model.request", "acs.model.result", "acs.message.agent", "acs.turn.end", "acs.session.end"),
    ]
    for span, step in zip(spans.values(), guardian.steps[1:], strict=True):
        assert (span.attributes["acs.request_id"], span.attributes["acs.session.id"]) == (
            step.request_id,
            step.session_id,
        )
        assert span.parent.span_id == request.get_span_context().span_id
        assert span.events[0].attributes["acs.decision"] == "allow"
        assert "MARKER" not in span.to_json()
    result, event = spans["acs.model.result"].attributes, spans["acs.model.request"].events[0].attributes
    assert (result["gen_ai.request.model"], result["gen_ai.response.model"]) == ("toy", "toy-1")
    assert (result["gen_ai.usage.input_tokens"], result["gen_ai.usage.output_tokens"]) == (3, 2)
    assert (event["acs.policy.rule_ids"], event["acs.policy.versions"]) == (("r",), ("",))


def test_a_failure_is_its_own_event(guardian, exporter, ask):
    guardian.on("modelCallRequest").error(-32603)
    guard = guardian.guard()
    with pytest.raises(Denied):
        ask(guard)
    guard.close()
    [event] = next(span for span in exporter.get_finished_spans() if span.name == "acs.model.request").events
    failure = {name.removeprefix("acs.failure."): value for name, value in event.attributes.items()}
    assert event.name == "acs.decision.failure"
    assert (failure["class"], failure["posture"], failure["error_code"]) == (
        "guardian_error",
        "fail_closed",
        -32603,
    )


def test_a_stuck_or_broken_exporter_holds_nothing_up(guardian, tracer_provider, ask):
    run_ended = threading.Event()

    class Stuck(SpanProcessor):
        def on_end(self, span):
            run_ended.wait()
            raise RuntimeError

    tracer_provider.add_span_processor(Stuck())
    guard = guardian.guard()
    assert ask(guard) == "Fine."
    run_ended.set()
    guard.close()
