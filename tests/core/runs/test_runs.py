"""Sessions, turns, scopes and where a Run follows its work."""

import asyncio
import contextvars
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from multiprocessing.pool import ThreadPool

import pytest

from acs_harness import Denied
from acs_harness.adapter import current_run, stream_run
from acs_harness.emitter import sessions
from acs_harness.testing import ScriptedGuardian
from tests.core.toy import ToyDenied, ToyModel, arun_agent, run_agent, toy_run

PAIR = ["modelCallRequest", "modelCallResult"]


def user_of(step):
    return step.metadata.get("user_context", {}).get("user_id")


def test_an_unnamed_run_has_a_session_that_ends_with_it(guardian, ask):
    ask(guardian.guard(), agent="clerk", model="toy")
    assert guardian.hooks == [
        "hello",
        "sessionStart",
        "turnStart",
        *PAIR,
        "agentResponse",
        "turnEnd",
        "sessionEnd",
    ]
    [start] = guardian.received("turnStart")
    assert (start.payload["model"], start.metadata["agent_id"]) == ({"name": "toy"}, "clerk")
    turn_ids = [step.metadata.get("turn_id") for step in guardian.steps]
    assert turn_ids == [None, None, *[start.request_id] * 5, None]
    assert current_run() is None


def test_a_named_session_shakes_hands_once_even_for_two_equal_guards(guardian, ask):
    guards = guardian.guard(), guardian.guard()
    for guard in guards:
        ask(guard, session="chat")
    assert guardian.hooks.count("hello") == guardian.hooks.count("sessionStart") == 1
    assert "sessionEnd" not in guardian.hooks


def test_a_session_id_is_the_same_in_every_release(guardian, ask):
    ask(guardian.guard(), session="chat", agent="clerk", user="ada", tenant="acme")
    assert guardian.steps[0].session_id == "0c60fb29-a812-5630-b703-b0754eb0199c"


def test_one_name_is_another_session_for_another_user_or_tenant(guardian, ask):
    guard = guardian.guard()
    for caller in ({}, {"user": "a"}, {"user": "b"}, {"tenant": "a"}):
        ask(guard, session="chat", **caller)
    assert len({step.session_id for step in guardian.steps}) == 4
    guard.end_session("chat", user="b")
    assert [user_of(step) for step in guardian.received("sessionEnd")] == ["b"]


def test_a_name_used_after_its_end_gets_a_new_session_also_in_another_process(guardian, ask):
    here, elsewhere = guardian.guard(), guardian.guard(hooks="model")
    ask(here, session="chat")
    ask(elsewhere, session="chat")
    here.end_session("chat")
    ask(here, session="chat")
    ask(elsewhere, session="chat")
    first, second, third, fourth = (step.session_id for step in guardian.received("modelCallRequest"))
    assert first == second != third == fourth


def test_memory_for_named_sessions_is_bounded(guardian, ask, monkeypatch):
    monkeypatch.setattr(sessions, "MAX_NAMED_SESSIONS", 2)
    guard = guardian.guard()
    for name in "abca":
        ask(guard, session=name)
    hellos = [step.session_id for step in guardian.received("hello")]
    assert len(hellos) == 4 and hellos[0] == hellos[3]


def test_a_named_session_recovers_from_a_failed_handshake_and_from_a_forgetful_guardian(guardian, ask):
    guard = guardian.guard()
    guardian.on("hello", times=1).fail(503)
    with pytest.raises(Denied):
        ask(guard, session="chat")
    assert ask(guard, session="chat") == "Fine."
    guardian.on("turnStart", times=1).error(-32003)
    assert ask(guard, session="chat") == "Fine."
    assert guardian.hooks.count("hello") == 3


def test_a_denied_turn_is_closed_as_denied_at_start(guardian, ask, model):
    guardian.on("turnStart").deny("Not now", "closed")
    with pytest.raises(ToyDenied) as denied:
        ask(guardian.guard())
    assert guardian.received("turnEnd")[0].payload["outcome"] == "denied_at_start"
    assert not model.received
    copy = pickle.loads(pickle.dumps(denied.value))
    assert (type(copy), copy.reasoning, copy.reason_codes) == (ToyDenied, "Not now", ["closed"])
    assert "Not now" not in str(copy) + repr(copy) and "Not now" in copy.__notes__[0]


def test_a_scope_gives_its_turn_and_values_to_an_adapter_which_fills_the_rest(guardian, model):
    guard = guardian.guard()
    for _ in range(2):
        with guard.scope(user="ada", roles=["admin"], tenant="acme", context={"plan": "pro"}):
            run_agent(guard, model.ask, agent="clerk", session="thread-1", user="eve")
    assert (guardian.hooks.count("hello"), guardian.hooks.count("turnStart")) == (1, 2)
    for step in guardian.steps:
        assert step.metadata["user_context"] == {"user_id": "ada", "roles": ["admin"]}
        assert (step.metadata["agent_id"], step.envelope["params"]["tenant_id"]) == ("clerk", "acme")
        assert step.metadata["x_harness"]["context"] == {"plan": "pro"}


def test_two_callers_in_one_scope_are_kept_apart(guardian, model):
    guard = guardian.guard()
    with guard.scope():
        for user in ("ada", "bob"):
            run_agent(guard, model.ask, user=user)
    assert [user_of(step) for step in guardian.received("modelCallRequest")] == ["ada", "bob"]


def test_an_unused_scope_is_still_a_turn(guardian):
    with guardian.guard().scope():
        pass
    assert guardian.hooks == ["hello", "sessionStart", "turnStart", "turnEnd", "sessionEnd"]


def test_an_agent_inside_an_agent_is_a_subagent_with_its_caller(guardian, model):
    guard = guardian.guard()
    run_agent(guard, lambda: run_agent(guard, model.ask, agent="child"), agent="parent", user="ada")
    [start], [stop] = guardian.received("subagentStart"), guardian.received("subagentStop")
    [call] = guardian.received("modelCallRequest")
    assert start.session_id == stop.session_id != call.session_id == start.payload["subagent_session_id"]
    assert (user_of(call), stop.payload["outcome"]) == ("ada", "completed")
    assert guardian.hooks[-4:] == ["sessionEnd", "subagentStop", "turnEnd", "sessionEnd"]


def test_a_denied_spawn_is_closed_and_never_runs(guardian, model):
    guard = guardian.guard()
    guardian.on("subagentStart").deny()
    with pytest.raises(Denied):
        run_agent(guard, lambda: run_agent(guard, model.ask))
    assert guardian.received("subagentStop")[0].payload["outcome"] == "denied_at_spawn"
    assert not model.received and guardian.hooks.count("hello") == 1


@pytest.mark.parametrize("strict", ["inner", "outer"])
def test_under_two_guards_both_must_allow(guardian, model, strict):
    with ScriptedGuardian() as other:
        guardians = {"inner": guardian, "outer": other}
        guardians[strict].on("modelCallRequest").deny()
        with pytest.raises(Denied), other.guard().scope():
            run_agent(guardian.guard(), model.ask)
    assert not model.received
    results = [step.payload["error_type"] for step in guardian.received("modelCallResult")]
    assert results == (["not_sent"] if strict == "outer" else [])


@pytest.mark.parametrize("make_pool", [ThreadPoolExecutor, ThreadPool])
def test_a_shared_pool_files_each_item_under_its_own_caller(guardian, model, make_pool):
    guard = guardian.guard()
    with make_pool(1) as pool:
        for user in ("ada", "bob"):
            with guard.scope(user=user):
                list(pool.map(model.ask, ["Hello"]))
        assert list(pool.map(lambda _: current_run(), [0])) == [None]
    assert [user_of(step) for step in guardian.received("modelCallRequest")] == ["ada", "bob"]


def test_a_thread_and_a_late_call_are_judged_as_detached(guardian, model):
    with guardian.guard().scope(user="ada"):
        thread = threading.Thread(target=model.ask)
        thread.start()
        thread.join()
        late = contextvars.copy_context()
    late.run(model.ask)
    calls = guardian.received("modelCallRequest")
    assert [(call.payload["x_harness"]["detached"], user_of(call)) for call in calls] == [(True, None)] * 2


def test_install_judges_calls_outside_any_run_in_one_session(guardian, model):
    guard = guardian.guard()
    guard.install()
    try:
        model.ask()
        model.ask()
    finally:
        guard.close()
    assert guardian.hooks == ["hello", "sessionStart", *PAIR, *PAIR, "sessionEnd"]
    assert current_run() is None


async def test_the_turn_ends_after_a_call_that_outlives_the_run(guardian):
    entered, release = asyncio.Event(), asyncio.Event()

    async def slow():
        entered.set()
        await release.wait()
        return "Late."

    async with guardian.guard().scope():
        task = asyncio.create_task(ToyModel(slow).aask())
        await entered.wait()
    release.set()
    assert await task == "Late."
    assert guardian.hooks[-4:] == ["modelCallResult", "agentResponse", "turnEnd", "sessionEnd"]


async def test_a_sync_run_on_the_loop_does_not_wait_for_a_coroutines_handshake(guardian, model):
    guard = guardian.guard()
    guardian.on("hello").delay(0.2)
    task = asyncio.create_task(arun_agent(guard, model.aask, session="chat"))
    await asyncio.sleep(0.05)
    assert run_agent(guard, model.ask, session="chat") == await task == "Fine."
    assert guardian.hooks.count("hello") == 1


def test_a_stream_never_leaves_its_run_set_in_the_reader_and_closes_when_abandoned(guardian, model):
    stream = stream_run(toy_run(guardian.guard()), lambda: (model.ask() for _ in range(3)))
    assert (next(stream), current_run()) == ("Fine.", None)
    stream.close()
    assert guardian.received("turnEnd")[0].payload["outcome"] == "interrupted"


def test_a_swallowed_refusal_still_ends_the_run_and_is_asked_about_once(guardian, model):
    guardian.on("modelCallRequest").deny()

    def retrying():
        for _ in range(3):
            with suppress(Exception):
                return model.ask()
        return "Sorry."

    with pytest.raises(ToyDenied):
        run_agent(guardian.guard(), retrying)
    assert guardian.hooks.count("modelCallRequest") == 1


@pytest.mark.parametrize("hook", PAIR)
def test_a_fallback_may_answer_after_a_refused_request_but_not_after_a_refused_result(guardian, model, hook):
    guardian.on(hook, times=1).deny()
    fallback = ToyModel("Second.", name="other")

    def falling_back():
        try:
            return model.ask()
        except Denied:
            return fallback.ask()

    if hook == "modelCallRequest":
        assert run_agent(guardian.guard(), falling_back) == "Second."
    else:
        with pytest.raises(ToyDenied):
            run_agent(guardian.guard(), falling_back)
        assert not fallback.received


def test_an_unrelated_error_after_a_tolerated_refusal_leaves_the_scope_as_it_is(guardian, model):
    guardian.on("modelCallRequest").deny()
    with pytest.raises(KeyError), guardian.guard().scope():
        with suppress(Denied):
            run_agent(guardian.guard(), model.ask)
        raise KeyError


async def test_ping(guardian):
    guard = guardian.guard()
    assert guard.ping() and await guard.aping()
    guardian.stop()
    assert not guard.ping() and not await guard.aping()


@pytest.mark.parametrize(("user", "roles"), [(None, ["admin"]), ("ada", ["admin"]), ("bob", None)])
def test_an_inner_scope_for_another_user_does_not_inherit_the_roles(guardian, model, user, roles):
    guard = guardian.guard()
    with guard.scope(user="ada", roles=["admin"], tenant="acme"), guard.scope(user=user):
        model.ask()
    [call] = guardian.received("modelCallRequest")
    assert (user_of(call), call.metadata["user_context"].get("roles")) == (user or "ada", roles)
    assert call.envelope["params"]["tenant_id"] == "acme"
