"""The conformance suite's own checks notice what they are there to notice."""

from types import SimpleNamespace

import pytest

from acs_harness.testing import ScriptedGuardian, Step
from conformance.ledger import Call, Ledger, NotCovered
from conformance.outcome import all_text

CALL = Call("m", 1)


def step(hook, request_id, payload, decision="allow"):
    params = {"request_id": request_id, "metadata": {}, "payload": payload}
    return Step({"method": f"steps/{hook}", "params": params}, {"result": {"decision": decision}})


def request(name="r", decision="allow", **extras):
    payload = {"model": {"name": "m"}, "server": {"port": 1}, "x_harness": extras}
    return step("modelCallRequest", name, payload, decision)


def result(name="r"):
    return step("modelCallResult", "-", {"request_id_ref": name})


def ledger(*steps):
    guardian = ScriptedGuardian()
    guardian.steps.extend(steps)
    return Ledger(guardian, route_port=2)


def test_a_superseded_request_counts_once():
    assert ledger(request(), request("wire", supersedes="r"), result("wire"), result()).judged() == [CALL]


@pytest.mark.parametrize("made", [[CALL, CALL], [Call("other", 1)], [Call("m", 2)]])
def test_a_call_that_was_not_judged_as_made(made):
    with pytest.raises(NotCovered):
        ledger(request(), result()).check(made)


@pytest.mark.parametrize(
    ("steps", "made", "complaint"),
    [
        ([request(), result()], [], "judged but not made"),
        ([request(), result(), result()], [CALL], "2 results"),
        ([request(decision="deny"), result()], [CALL], "got a result"),
        ([request(decision="deny")], [CALL], "refused, but made"),
        ([request(gate="late"), result()], [CALL], "only after"),
        ([result()], [], "names no request"),
    ],
)
def test_faults_that_no_wire_setting_excuses(steps, made, complaint):
    with pytest.raises(AssertionError, match=complaint) as raised:
        ledger(*steps).check(made)
    assert not isinstance(raised.value, NotCovered)


def test_an_allowed_request_is_unfinished_until_its_result():
    assert [len(ledger(*steps).unfinished()) for steps in ([request()], [request(), result()])] == [1, 0]


def test_text_is_found_in_raw_and_cyclic_objects():
    event = SimpleNamespace(text="shown", _raw={"chunks": [b"hidden"]})
    event.parent = event
    assert all_text(event).split() == ["shown", "hidden"]
