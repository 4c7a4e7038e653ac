"""Questions that the Guardian keeps, through a Guard and the adapter kit."""

import asyncio
import contextvars
import json
import multiprocessing
import pickle
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from ag_ui.core import RunAgentInput, RunFinishedEvent, RunStartedEvent

from acs_harness import ConfigError, Guard, NotWaiting, Pending, cli
from acs_harness.adapter import Pausing, call_tool, current_run, drop_tool_call, run_async, run_sync
from acs_harness.ag_ui import guarded_events
from acs_harness_guardian.admin import approvals
from acs_harness_guardian.engine import received
from acs_harness_guardian.policy import load_policy
from acs_harness_guardian.state import Kind, open_store
from tests.core.toy import ToyDenied, run_agent, toy_run
from tests.guardian.client import KEY_ID, Session
from tests.guardian.fleet import write_keys

RULE = """
- id: refunds
  hook: toolCallRequest
  when: tool.name == "refund"
  ask: {question: 'Send it?', wait: 48h}
"""
every_store = pytest.mark.parametrize("store", ["sqlite", "redis"])


def refund(run, amount=500, call_id="call_1", name="refund", **pausing):
    return call_tool(run, name, {"amount": amount}, lambda _: "sent", pausing=Pausing(call_id, **pausing))


def try_refund(guard, *, session="order-7", user="ada", tenant="eu", agent="support", **call):
    """Gives "sent", "blocked" or the id of the question that the call waits on."""
    caller = {"session": session, "user": user, "tenant": tenant, "agent": agent}
    outcome = run_agent(guard, lambda: run_sync(refund(current_run(), **call)), **caller)
    return outcome.pause["approval_id"] if outcome.pause else outcome.value or "blocked"


@pytest.fixture
def verdicts():
    return []


@pytest.fixture
def guard_for(write_policy, state_in, guard_at, verdicts):
    def note(verdict):
        if verdict.method == "steps/toolCallRequest":
            verdicts.append(verdict)

    def make(rules=RULE, store="sqlite", **settings):
        return guard_at(write_policy(rules, version=2), state_in(store), on_verdict=note, **settings)

    return make


@every_store
def test_a_yes_releases_its_call_once(guard_for, store, state_in, verdicts):
    guard = guard_for(store=store, approver=lambda _: pytest.fail("The approver was asked."))
    amount = {"empty": {}, "none": [], "exact": 0.1 + 0.2, "text": "é"}
    asked = try_refund(guard, amount=amount)
    assert try_refund(guard, amount=amount, resumed=True) == asked
    (question,) = guard.approvals()
    assert (question.id, question.question, question.tool) == (asked, "Send it?", "refund")
    assert (question.agent, question.user, question.tenant) == ("support", "ada", "eu")
    assert question.arguments == {"amount": amount}
    assert abs(question.expires - datetime.now(UTC) - timedelta(hours=48)) < timedelta(minutes=5)

    guard.answer(asked, approve=True, by="grace")
    kept = open_store(state_in(store), "state", sessions=1)
    assert (guard.approvals(), kept.scan(Kind.QUESTION)) == ([], {})
    kept.close()
    assert [try_refund(guard_for(store=store), amount=amount) for _ in range(2)] == ["sent", "blocked"]
    assert [verdict.approval["state"] for verdict in verdicts] == ["waiting", "waiting", "approved", "used"]
    assert (verdicts[2].approval["by"], verdicts[3].reason_codes) == ("grace", ["refunds", "approval_used"])
    assert guard.approvals() == []


def test_a_yes_covers_no_other_call(guard_for):
    guard = guard_for()
    guard.answer(asked := try_refund(guard), approve=True, by="grace")
    others = {"amount": 501, "call_id": "call_2", "session": "8", "user": "bob", "tenant": "us", "agent": "x"}
    ids = {try_refund(guard, **{name: value}) for name, value in others.items()}
    assert ids == {question.id for question in guard.approvals()}
    assert (len(ids), asked in ids, try_refund(guard)) == (len(others), False, "sent")


def _resume_at_once(policy, ready, results):
    guard = Guard(policy_file=policy)
    for number in range(10):
        ready.wait(60)
        results.put((number, try_refund(guard, call_id=f"call_{number}", resumed=True)))


@every_store
def test_two_processes_that_resume_at_once_run_the_tool_once(write_policy, guard_at, state_in, store):
    guard = guard_at(policy := write_policy(RULE), state_in(store))
    for number in range(10):
        guard.answer(try_refund(guard, call_id=f"call_{number}"), approve=True, by="grace")
    context = multiprocessing.get_context("spawn")
    ready, results = context.Barrier(2), context.Queue()
    processes = [context.Process(target=_resume_at_once, args=(policy, ready, results)) for _ in range(2)]
    for process in processes:
        process.start()
    outcomes = sorted(results.get(timeout=120) for _ in range(20))
    for process in processes:
        process.join()
    assert outcomes == [(number, outcome) for number in range(10) for outcome in ("blocked", "sent")]


@every_store
def test_a_yes_that_is_taken_between_read_and_commit_releases_nothing(guard_for, store, monkeypatch):
    guard, rival = guard_for(store=store), guard_for(store=store)
    guard.answer(try_refund(guard), approve=True, by="grace")
    kept, rivals = guard._harness.emitter.channel._guardian._store, []

    def read(addresses, links=(), read=kept.read):
        found = read(addresses, links)
        if not rivals and any(kind is Kind.APPROVAL for kind, _ in addresses):
            rivals.append(contextvars.Context().run(try_refund, rival))
        return found

    monkeypatch.setattr(kept, "read", read)
    assert (try_refund(guard), rivals) == ("blocked", ["sent"])


def test_an_answer_that_finds_no_waiting_question_changes_nothing(guard_for, monkeypatch):
    guard = guard_for()
    used, rejected, approved, late = (try_refund(guard, call_id=name) for name in "abcd")
    for key, approve in ((used, True), (rejected, False), (approved, True)):
        guard.answer(key, approve=approve, by="grace")
    assert try_refund(guard, call_id="a") == "sent"
    for key, approve, cause in (
        ("nothing", True, "No question has that id"),
        (used, True, "already been used"),
        (rejected, True, "already been rejected"),
        (approved, False, "already been approved"),
    ):
        with pytest.raises(NotWaiting, match=cause):
            guard.answer(key, approve=approve, by="mallory")
    for wrong, cause in (({"approve": "no"}, "True or False"), ({"by": " "}, "who answers")):
        with pytest.raises(ConfigError, match=cause):
            guard.answer(late, **{"approve": True, "by": "grace"} | wrong)
    assert [try_refund(guard, call_id=name) for name in "abcd"] == ["blocked", "blocked", "sent", late]

    for module in (received, approvals):
        monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: time.time() + 49 * 3600))
    with pytest.raises(NotWaiting, match="has expired"):
        guard.answer(late, approve=True, by="grace")
    assert (try_refund(guard, call_id="d"), guard.approvals()) == ("blocked", [])


@pytest.mark.parametrize(
    ("store", "call", "cause"),
    [
        ("memory", {}, "ACS_HARNESS_STATE"),
        ("sqlite", {"session": None}, "no name"),
        ("sqlite", {"call_id": None}, "no id"),
    ],
)
def test_a_question_that_cannot_be_kept_is_a_deny(guard_for, verdicts, store, call, cause):
    guard = guard_for(store=store, approver=lambda _: True)
    assert (try_refund(guard, **call), guard.approvals()) == ("blocked", [])
    assert cause in verdicts[0].reasoning


def test_an_approvers_answer_does_not_release_a_kept_question(write_policy, embed, state_in):
    session = Session(embed(write_policy(RULE), state_in("sqlite")).handle)
    hello = session.hello_payload()
    hello["x_harness"]["session"] = {"name": "order-7"}
    session.send("handshake/hello", **hello)
    call = {"tool": {"name": "refund"}, "arguments": {}, "x_harness": {"call_id": "call_1"}}
    asked = session.send("toolCallRequest", **call)
    answer = {"ask_request_id": asked["request_id"], "answer": "approve"}
    assert session.send("toolCallRequest", **call, x_acs_lab_ask_answer=answer)["decision"] == "ask"


@every_store
def test_other_rules_still_apply_after_a_yes(guard_for, store):
    guard = guard_for(store=store)
    guard.answer(asked := try_refund(guard), approve=True, by="grace")
    for other in ("deny: Closed today.", "budget: {calls: 0}", "ask: Sure"):
        stricter = guard_for(f"{RULE}- {{id: other, hook: toolCallRequest, {other}}}", store)
        assert try_refund(stricter) == "blocked"
    # A rule that has come to hold puts the question again.
    second = RULE + RULE.replace("id: refunds", "id: second")
    assert try_refund(guard_for(second, store)) == asked
    guard.answer(asked, approve=True, by="grace")
    both = guard_for(f"{second}- {{id: other, hook: toolCallRequest, ask: Sure}}", store, approver=bool)
    assert [try_refund(both), try_refund(both)] == ["sent", "blocked"]


def test_a_no_outlasts_its_rule(guard_for):
    guard = guard_for()
    guard.answer(try_refund(guard), approve=False, by="grace")
    try_refund(guard, call_id="call_2")
    lenient = guard_for("[]")
    assert try_refund(lenient, resumed=True) == "blocked"
    assert try_refund(lenient, call_id="call_2", rejected=True) == "blocked"
    # This no was for a pause of the tool's own.
    assert try_refund(lenient, call_id="call_3", rejected=True) == "sent"


def test_a_dropped_call_closes_its_question_and_opens_none(guard_for):
    guard = guard_for()
    try_refund(guard)

    def drop():
        return [run_sync(drop_tool_call(current_run(), "refund", name)) for name in ("call_1", "call_2")]

    assert run_agent(guard, drop, session="order-7", user="ada", tenant="eu", agent="support") == [
        True,
        False,
    ]
    assert (try_refund(guard), guard.approvals()) == ("blocked", [])


@every_store
def test_a_yes_is_given_back_if_a_second_guard_stops_the_call(
    guard_for, write_policy, guard_at, tmp_path, store
):
    inner, outer = guard_for(store=store), guard_at(write_policy(RULE), str(tmp_path / "outer.db"))

    def resume():
        with outer.scope(session="order-7"):
            return try_refund(inner)

    inner.answer(resume(), approve=True, by="grace")
    outer.answer(resume(), approve=True, by="grace")
    assert [resume(), resume()] == ["sent", "blocked"]


def test_a_subagents_question_outlives_its_session(guard_for):
    guard = guard_for()

    def delegate():
        return run_agent(guard, lambda: try_refund(guard, session=None, agent="helper"), session="order-7")

    guard.answer(delegate(), approve=True, by="grace")
    assert [delegate(), delegate()] == ["sent", "blocked"]


@pytest.mark.parametrize("nested", [False, True])
def test_a_run_that_cannot_pause_ends_with_pending(guard_for, nested):
    guard = guard_for()

    def swallowing():
        with pytest.raises(Pending):
            tool = lambda _: try_refund(guard, possible=False)  # noqa: E731
            run_sync(
                call_tool(current_run(), "delegate", {}, tool)
                if nested
                else refund(current_run(), possible=False)
            )

    with pytest.raises(Pending) as raised:
        run_agent(guard, swallowing, session="order-7")
    (question,) = guard.approvals()
    assert isinstance(raised.value, ToyDenied)
    assert pickle.loads(pickle.dumps(raised.value)).approval_id == question.id


def test_watching_keeps_no_question(guard_for, verdicts):
    for guard in (guard_for(mode="watch"), guard_for(RULE + "  watch: true")):
        assert (try_refund(guard), guard.approvals()) == ("sent", [])
    assert (verdicts[0].decision, verdicts[1].watched) == ("ask", [{"rule_id": "refunds", "decision": "ask"}])


def test_a_server_takes_answers_only_from_an_admin(
    write_policy, state_in, serve, cleanup, tmp_path, guard_at
):
    log, audit = tmp_path / "decisions.jsonl", tmp_path / "audit.jsonl"
    options = "--state", state_in("sqlite"), "--keys", str(write_keys(tmp_path)), "--log", str(log)
    server = serve(write_policy(RULE), *options)

    def with_key(key_id, **settings):
        guard = Guard(
            url=server.url, key_id=key_id, secret=(tmp_path / f"{key_id}.key").read_text(), **settings
        )
        cleanup.callback(guard.close)
        return guard

    agent = guard_at(server, on_failure="proceed", on_startup_failure="proceed")
    ours, theirs = try_refund(agent), try_refund(agent, tenant="us")
    for guard, key_id in ((agent, KEY_ID), (with_key("support"), "support")):
        with pytest.raises(ConfigError, match=f"`{key_id}` is no admin"):
            guard.answer(ours, approve=True, by="myself")
        with pytest.raises(ConfigError, match="is no admin"):
            guard.approvals()
    admin = with_key("ops-eu", audit_file=audit)
    assert [question.id for question in asyncio.run(admin.aapprovals())] == [ours]
    with pytest.raises(NotWaiting, match="No question"):
        admin.answer(theirs, approve=True, by="grace")
    asyncio.run(admin.aanswer(ours, approve=True, by="grace"))
    assert [try_refund(agent), try_refund(agent, tenant="us")] == ["sent", theirs]

    lines = [json.loads(line) for file in (log, audit) for line in file.read_text().splitlines()]
    answered = [line for line in lines if line.get("approval", {}).get("by") == "grace"]
    assert [(line["event"], line.get("key")) for line in answered] == [
        ("approval_answered", "ops-eu"),
        ("verdict", KEY_ID),
        ("approval_answered", None),
    ]
    assert len({datetime.fromisoformat(line["approval"]["at"]) for line in answered}) == 1
    assert "amount" not in log.read_text()

    # No posture lets a resumed call go without the Guardian's word.
    server.kill()
    assert try_refund(agent, call_id="new") == "sent"
    assert try_refund(agent, tenant="us", resumed=True) == "blocked"
    assert try_refund(agent, session="another", resumed=True) == "blocked"


def test_the_command_lists_and_answers(write_policy, guard_at, state_in, monkeypatch, capsys, tmp_path):
    guard = guard_at(policy := write_policy(RULE), state_in("sqlite"))
    monkeypatch.setenv("ACS_HARNESS_POLICY", str(policy))
    monkeypatch.setenv("ACS_AUDIT_FILE", audit := str(tmp_path / "audit.jsonl"))
    monkeypatch.setattr(approvals, "PAGE_SIZE", 1)

    def command(*words):
        return cli.main(words), "".join(capsys.readouterr())

    first, second = try_refund(guard, user="\x1b[2Jada"), try_refund(guard, amount="\u202e5")
    assert {each["id"] for each in json.loads(command("approvals", "--json")[1])} == {first, second}
    assert len(guard.approvals()) == 2
    listing = command("approvals")[1]
    assert ('refund {"amount": 500}' in listing, listing.replace("\n", "").isprintable()) == (True, True)
    assert command("approvals", "--approve", first)[0] == 2
    assert command("approvals", "--approve", first, "--by", "grace") == (
        0,
        f"grace approved the question {first}.\n",
    )
    assert command("approvals", "--reject", second, "--by", "grace")[0] == 0
    status, message = command("approvals", "--approve", second, "--by", "grace")
    assert (status, "already been rejected" in message) == (2, True)
    assert command("approvals") == (0, "No question is waiting.\n")
    assert command("log", audit)[1].count("grace") == 2
    assert [try_refund(guard, user="\x1b[2Jada"), try_refund(guard, amount="\u202e5")] == ["sent", "blocked"]


@pytest.mark.parametrize("can_pause", [True, False])
def test_ag_ui_clients_see_the_pause(guard_for, can_pause):
    guard, ids = guard_for(), {"thread_id": "order-7", "run_id": "1"}

    async def events():
        yield RunStartedEvent(**ids)
        await run_async(toy_run(guard).call(lambda: run_async(refund(current_run(), possible=can_pause))))
        yield RunFinishedEvent(**ids)

    async def read():
        return [event async for event in guarded_events(guard, RunAgentInput(**ids, messages=[]), events)]

    _, pause, last = asyncio.run(read())
    (question,) = guard.approvals()
    carried = {"approval_id": question.id, "question": "Send it?", "tool": "refund", "tool_call_id": "call_1"}
    assert (pause.name, pause.value) == ("acs.approval", carried)
    assert getattr(last, "code", None) == (None if can_pause else "acs_pending")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("48h", "31d", "up to 30 days"),
        ("48h", "0m", "up to 30 days"),
        ("48h", "48", "`30m`"),
        (", wait: 48h", "", "no `wait`"),
        ("question:", "qestion:", "`question`"),
        ('hook: toolCallRequest\n  when: tool.name == "refund"', "hook: modelCallRequest", "toolCallRequest"),
    ],
)
def test_mistakes_in_the_rule(write_policy, old, new, cause):
    with pytest.raises(ConfigError, match=cause):
        load_policy(write_policy(RULE.replace(old, new)))


@every_store
def test_one_yes_serves_two_guards_that_share_their_state(guard_for, store):
    inner, outer = (guard_for(store=store, agent_id="support") for _ in range(2))

    def resume():
        with outer.scope(session="order-7", user="ada", tenant="eu"):
            return try_refund(inner)

    inner.answer(resume(), approve=True, by="grace")
    assert [resume(), resume(), try_refund(inner)] == ["sent", "blocked", "blocked"]
