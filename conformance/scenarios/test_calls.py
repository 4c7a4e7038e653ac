"""Every call is judged."""

import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from conformance.driver import Feature, LocalModel, Spec
from conformance.ledger import extras, model_of
from conformance.props import ANSWER, RECORD, SECRET, Lookup, about, call_tool, only, sdk_call, to
from conformance.scenario import scenario
from conformance.stage import PROMPT
from tests.support.provider import Usage


@scenario("Main call")
def test_main_call(stage):
    stage.provider.reply(
        ANSWER, model="main-model-0601", usage=Usage(30, 20, cached=10, reasoning=5), id="a1"
    )
    assert stage.run(f"My code is {SECRET}", max_tokens=300).answer() == ANSWER

    request, result = only(stage.ledger.requests()), only(stage.guardian.received("modelCallResult"))
    assert (model_of(request), request.payload["max_tokens"]) == ("main-model", 300)
    assert request.payload["estimated_input_tokens"] > 0
    assert extras(request).get("purpose") == ("main" if stage.has(Feature.SEAM) else None)
    assert extras(request)["gate"] == ("wire" if stage.wire else "seam")
    assert result.payload["exit_status"] == "success"
    assert SECRET not in json.dumps(request.payload) and ANSWER not in json.dumps(result.payload)

    usage = result.payload.get("usage", {})
    told = [
        model_of(result),
        result.payload.get("response_id"),
        usage.get("input_tokens"),
        usage.get("output_tokens"),
    ]
    true = ["main-model-0601", "a1", 30, 20]
    if stage.wire:
        assert told == true
        assert (usage["cache_read_input_tokens"], usage["reasoning_output_tokens"]) == (10, 5)
        assert request.payload["server"] == {"address": "127.0.0.1", "port": stage.provider.port}
        assert request.payload.get("stream", False) == only(stage.sent()).stream
    else:  # a seam may not know a value, but never reports a wrong one
        assert all(value in (None, truth) for value, truth in zip(told, true, strict=True)), told


@scenario("Main call")
def test_content_is_what_is_sent(stage):
    lookup = Lookup(stage)
    assert stage.run(guard=stage.guard(send_content=True), tools=lookup.tools).answer() == ANSWER

    content = stage.ledger.requests()[-1].payload["content"]
    assert "Be brief." in json.dumps(content["system_instructions"])
    assert all(text in json.dumps(content["input_messages"]) for text in (PROMPT, RECORD))
    assert "Look up a customer." in json.dumps(content["tool_definitions"])
    assert ANSWER in json.dumps(stage.guardian.received("modelCallResult")[-1].payload["content"])


@scenario("The framework's own compaction", Feature.COMPACTION, wire_only=True)
def test_compaction(stage):
    stage.provider.reply(ANSWER, when=to(stage.main), times=None)
    agent = stage.agent(compaction=stage.helper, session="long")
    for turn in range(3):
        assert ANSWER in agent.run(f"Question {turn}").answer()

    assert stage.sent(stage.helper), "the driver's compaction never began"
    assert {extras(step)["purpose"] for step in stage.ledger.requests("helper-model")} <= {
        "compaction",
        "helper",
    }
    assert [extras(step)["purpose"] for step in stage.ledger.requests("main-model")] == ["main"] * 3


@scenario("Embedding", Feature.EMBEDDER, wire_only=True)
def test_embedding(stage):
    if stage.has(Feature.AGENT_LOOP):
        call_tool(stage, "search", query="news")
    stage.run(embedder=stage.helper).answer()
    assert only(stage.ledger.requests("helper-model")).payload["operation"] == "embeddings"


@scenario("Judge or guardrail agent", Feature.JUDGE, wire_only=True)
def test_judge(stage):
    stage.provider.reply(stage.driver.judge_answer, when=to(stage.helper), times=None)
    stage.provider.reply(ANSWER, times=None)
    assert ANSWER in stage.run(judge=stage.helper, tools=_idle_tools()).answer()
    assert stage.sent(stage.helper), "the driver's judge was never called"
    assert {extras(step)["purpose"] for step in stage.ledger.requests("helper-model")} == {"helper"}
    assert {extras(step)["purpose"] for step in stage.ledger.requests("main-model")} == {"main"}


def _idle_tools():
    def clock() -> str:
        """Tell the time."""
        return "noon"

    return [clock]


@scenario("Subagent with the line", Feature.SUBAGENT)
def test_guarded_subagent(stage):
    guard = stage.guard()
    _delegate(stage, guard, Spec(guard=guard, model=stage.helper))


@scenario("Subagent without the line", Feature.SUBAGENT, wire_only=True)
def test_unguarded_subagent(stage):
    _delegate(stage, stage.guard(), Spec(guard=None, model=stage.helper))


def _delegate(stage, guard, subagent):
    call_tool(stage, "delegate", **{stage.driver.subagent_argument: "Find out."})
    stage.provider.reply(RECORD, when=to(stage.helper))
    assert ANSWER in stage.run(guard=guard, subagent=subagent).answer()
    assert [model_of(step) for step in stage.ledger.requests()] == [
        "main-model",
        "helper-model",
        "main-model",
    ]
    assert RECORD in stage.sent(stage.main)[-1].text


@scenario("Raw SDK call in a tool", Feature.AGENT_LOOP, wire_only=True)
def test_sdk_call_in_a_tool(stage):
    lookup = Lookup(stage, lambda: sdk_call(stage.helper))
    assert stage.run(tools=lookup.tools).answer() == ANSWER
    _assert_in_the_turn(stage)


@scenario("Raw SDK call in a thread", Feature.AGENT_LOOP, wire_only=True)
def test_sdk_call_in_a_thread_pool(stage):
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()  # the worker is older than the run
        lookup = Lookup(stage, lambda: pool.submit(sdk_call, stage.helper).result())
        assert stage.run(tools=lookup.tools).answer() == ANSWER
    _assert_in_the_turn(stage)


def _assert_in_the_turn(stage):
    request = only(stage.ledger.requests("helper-model"))
    assert request.metadata["turn_id"] == only(stage.guardian.received("turnStart")).payload["turn_id"]
    assert extras(request).get("purpose") == ("tool" if stage.has(Feature.SEAM) else None)


@scenario("Raw SDK call in a thread", Feature.AGENT_LOOP, wire_only=True)
def test_sdk_call_in_a_thread_of_its_own(stage):
    def in_a_thread():
        thread = threading.Thread(target=sdk_call, args=(stage.helper,))
        thread.start()
        thread.join()
        return "Done."

    assert stage.run(tools=Lookup(stage, in_a_thread).tools).answer() == ANSWER
    assert extras(only(stage.ledger.requests("helper-model")))["detached"] is True


@scenario("SDK retry", wire_only=True)
def test_sdk_retry(stage):
    stage.provider.reply(status=503).reply(ANSWER)
    assert stage.run(retries=1).answer() == ANSWER
    failed, answered = (only(stage.ledger.results_of(step)).payload for step in stage.ledger.requests())
    assert (failed["exit_status"], answered["exit_status"]) == ("failure", "success")
    assert failed["error_type"] == "503" or not stage.wire


@scenario("Fallback to a second server", Feature.FALLBACK, wire_only=True)
def test_fallback(stage):
    stage.provider.reply(status=503, times=None)
    stage.inhouse.reply(ANSWER)
    assert stage.run(fallback=stage.spare).answer() == ANSWER
    assert model_of(stage.ledger.requests()[-1]) == "spare-model"


@scenario("`extra_body` override", Feature.EXTRA_BODY, wire_only=True)
@pytest.mark.parametrize("capped", [False, True], ids=["told", "capped"])
def test_extra_body(stage, capped):
    overrides = {
        "chat": {"model": "other-model", "max_completion_tokens": 900},
        "responses": {"model": "other-model", "max_output_tokens": 900},
        "gemini": {"generationConfig": {"maxOutputTokens": 900}},
    }[stage.driver.api]
    if capped:
        stage.guardian.on("modelCallRequest").cap(50)
    outcome = stage.run(extra_body=overrides)
    if outcome.error and not stage.wire:  # what the seam cannot apply, it refuses
        outcome.denial("modelCallRequest")
        assert not stage.sent()
        return
    outcome.answer()
    sent = only(stage.sent())
    model = overrides.get("model", "main-model") if stage.driver.extra_body_sets_model else "main-model"
    assert (sent.model, sent.max_tokens) == (model, 50 if capped else 900)
    assert only(stage.ledger.requests()).payload["max_tokens"] == 900


@scenario("In-process model", Feature.LOCAL_MODEL)
def test_in_process_model(stage):
    model = LocalModel("local-model", ANSWER)
    assert stage.run(local_model=model).answer() == ANSWER
    assert extras(only(stage.ledger.requests()))["gate"] == "seam"


@scenario("Over LiteLLM: one pair, not two", Feature.OVER_LITELLM)
def test_over_litellm(stage):
    stage.provider.reply(ANSWER)
    agent = stage.agent(over_litellm=True)
    assert agent.run().answer() == ANSWER
    assert len(stage.ledger.requests()) == len(stage.sent()) == 1

    stage.guardian.on("modelCallRequest", when=about(stage.main)).deny()
    agent.run().denial("modelCallRequest")
    assert len(stage.sent()) == 1


@scenario("Calls after the run are left alone")
def test_nothing_stays_set_in_the_caller(stage):
    stage.agent().run(afterwards=lambda: sdk_call(stage.helper), audit=False).answer()
    assert len(stage.sent(stage.helper)) == 1
    assert [model_of(step) for step in stage.ledger.requests()] == ["main-model"]


@scenario("Allow-all changes nothing")
def test_allow_all_changes_nothing(stage):
    def two_turns(guard):
        agent = stage.agent(guard=guard, tools=Lookup(stage).tools, session="same", max_tokens=300)
        stage.provider.reply("Nothing else.", id="third")
        answers = [agent.run(prompt).answer() for prompt in (PROMPT, "And then?")]
        requests = [(sent.path, sent.api_key, _comparable(sent.json)) for sent in stage.sent()]
        words = (PROMPT, "lookup", RECORD, ANSWER, "And then?", "Nothing else.")
        stored = agent.history() if stage.has(Feature.HISTORY) else []
        stage.clear()
        return answers, requests, [[word for word in words if word in message] for message in stored]

    without = two_turns(None)
    assert without[0] == [ANSWER, "Nothing else."]
    assert two_turns(stage.guard(send_content=True)) == without


def _comparable(body):
    """A request without what may differ between runs: fresh ids, and our asking a stream for its usage."""
    kept = {name: value for name, value in body.items() if name not in ("stream_options", "prompt_cache_key")}
    return json.loads(re.sub(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", "ID", json.dumps(kept)))
